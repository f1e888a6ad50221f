/* Scopes, units and the table of metrics. */
#pragma once

#include "base/span.h"

enum scope {
    SCOPE_SYSTEM,
    SCOPE_CPU,
    SCOPE_TREE,
    SCOPE_OPERATOR,
    SCOPE_PROCESS,
    SCOPE_THREAD,
    SCOPE_SAMPLER,
    SCOPE_GPU,
    SCOPE_WAIT, /* these two are described in wait.h */
    SCOPE_WALL,
    SCOPE_PEER, /* the other end of TCP connections */
    SCOPE_COUNT
};

enum {
    ON_SYSTEM = 1 << SCOPE_SYSTEM,
    ON_TREE = 1 << SCOPE_TREE,
    ON_OPERATOR = 1 << SCOPE_OPERATOR,
    ON_PROCESS = 1 << SCOPE_PROCESS,
    ON_SAMPLER = 1 << SCOPE_SAMPLER,
    ON_GPU = 1 << SCOPE_GPU,
    ON_THREAD = 1 << SCOPE_THREAD,
    ON_WAIT = 1 << SCOPE_WAIT,
    ON_WALL = 1 << SCOPE_WALL,
    ON_PEER = 1 << SCOPE_PEER,
    ON_HOST = ON_SYSTEM | 1 << SCOPE_CPU,
    ON_OWNERS = ON_TREE | ON_OPERATOR | ON_PROCESS,
    ON_TASKS = ON_OWNERS | ON_THREAD,
};

enum unit {
    UNIT_CORE_PERCENT,  /* a counter of microseconds */
    UNIT_SHARE_PERCENT, /* a counter, shown as a share of the counter `per` */
    UNIT_PER_SECOND,
    UNIT_BYTES_PER_SECOND,
    UNIT_BYTES,
    UNIT_COUNT,
    UNIT_CORES,  /* a gauge of thousandths */
    UNIT_WATTS,  /* likewise */
    UNIT_JOULES, /* a counter of thousandths, shown as watts */
};

struct unit_info {
    const char *shown;  /* the unit of exported values */
    const char *stored; /* the unit of the column */
    bool is_counter;
    int decimals; /* a series value is the shown value times 10^decimals */
};

enum metric_id {
    M_NONE,
#define METRIC(id, ...) M_##id,
#include "store/metric_table.h"
#undef METRIC
    METRIC_COUNT
};

struct metric {
    const char *name, *help;
    enum unit unit;
    unsigned scopes;
    enum metric_id of, minus; /* if set, it has no column, and is the one less the other */
    enum metric_id per;
    bool has_trend;        /* findings need its course over the whole run */
    bool hidden;           /* exported only when asked for by its exact name */
    bool is_optional;      /* it starts unknown, and a task that never has it has no such series */
    bool needs_inspection; /* it is unknown in a run that has none */
};

/* Which column of a scope's entities holds which metric. */
struct layout {
    int count;
    enum metric_id metric[METRIC_COUNT];
    int8_t column[METRIC_COUNT]; /* -1: none */
    int trend_count;
    int8_t trend[METRIC_COUNT]; /* likewise */
};

extern const struct metric metrics[METRIC_COUNT];
extern const struct unit_info units[];
extern const char *const scope_names[SCOPE_COUNT];
extern struct layout layouts[SCOPE_COUNT];

/* Fills `layouts`. Any thread may call it, any number of times. */
void metric_init(void);
/* M_NONE, and SCOPE_COUNT, if there is none of that name. */
enum metric_id metric_find(enum scope scope, struct span name);
enum scope scope_find(struct span name);

static inline bool metric_is_counter(enum metric_id id)
{
    return units[metrics[id].unit].is_counter;
}

/* A GPU's nulls are shown, but not those of all the tasks that never used one. */
static inline bool metric_hides_nulls(enum metric_id id)
{
    return metrics[id].is_optional && !(metrics[id].scopes & ON_GPU);
}

static inline bool metric_applies(enum metric_id id, enum scope scope)
{
    return metrics[id].scopes & 1U << scope;
}
