/* Something that has series, in one of the scopes: a process, an operator or a GPU, for example. */
#pragma once

#include "base/list.h"
#include "store/attribute.h"
#include "store/column.h"

#define ALIVE INT64_MAX

enum { ENTITY_NAME_MAX = 127, TREND_MARKS = 32 };

struct identity {
    int64_t uid; /* one entity for the whole run, though pids are reused */
    enum scope scope;
    int id;
    int parent; /* a thread's pid, a process's ppid */
    char *name;
};

/* A process has a ppid of 0 if it was imported, or its parent is outside the pid namespace. */
static inline int64_t identity_parent(const struct identity *is)
{
    return is->scope == SCOPE_PROCESS && is->parent == 0 ? UNKNOWN : is->parent;
}

struct entity {
    struct link link;
    struct identity is;
    int64_t first, last;  /* its samples; `last` is ALIVE until it ends */
    int64_t ended_at;     /* the sample in which its end was noticed: `last`, or the one after */
    int64_t described_at; /* the sample in which its name or an attribute last changed */
    int64_t changed_at;
    struct fact *facts;
    int64_t *trend; /* for entity_trend */
    struct column columns[];
};

static inline struct column *entity_column(const struct entity *entity, enum metric_id metric)
{
    return (struct column *)&entity->columns[layouts[entity->is.scope].column[metric]];
}

static inline size_t entity_size(enum scope scope)
{
    return sizeof(struct entity) + (size_t)layouts[scope].count * sizeof(struct column);
}

/* At each of the store's trend marks, a counter's growth so far or a gauge's value; 0 if unknown.
 * NULL if the scope keeps no trend of that metric. */
static inline int64_t *entity_trend(const struct entity *entity, enum metric_id metric)
{
    int8_t place = layouts[entity->is.scope].trend[metric];
    return place < 0 ? NULL : entity->trend + place * TREND_MARKS;
}

/* Over all of its samples, kept or not: a counter's growth, or a gauge's peak. */
static inline int64_t entity_total(const struct entity *entity, enum metric_id metric)
{
    const struct column *column = entity_column(entity, metric);
    if (metric == M_MEMORY_NEEDED && entity->facts)
        return max64(column->peak, entity->facts[A_UNDATED_PEAK].number);
    if (!metric_is_counter(metric) || column->peak == UNKNOWN)
        return column->peak;
    return max64(0, column->peak - max64(0, column->base));
}

static inline int64_t entity_number(const struct entity *entity, enum attribute_id id)
{
    enum metric_id metric = attribute_table[id].metric;
    return facts_number(entity->facts, id, metric ? entity_total(entity, metric) : UNKNOWN);
}
