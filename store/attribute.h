/* Facts about an entity that have no course over time. Each is a number or a text, and its latest
 * value holds. They stay with the entity's row in the ledger, and go into recordings. */
#pragma once

#include "base/buffer.h"
#include "store/metric.h"

enum { ATTRIBUTE_TEXT_MAX = 1023 };

/* A text that is a list has this after each item. */
#define FACT_ITEM_END '\x1f'

enum attribute_id {
#define ATTRIBUTE(id, ...) A_##id,
#include "store/attribute_table.h"
#undef ATTRIBUTE
    ATTRIBUTE_COUNT
};

extern const struct attribute {
    const char *name;
    enum metric_id metric;
    bool is_of_run;  /* it may not hold for a part of it */
    bool is_private; /* `arguments: off` and --redact leave it out */
} attribute_table[ATTRIBUTE_COUNT];

/* An entity or a row points to one of these for each attribute, or to NULL if it has none. */
struct fact {
    int64_t number; /* or UNKNOWN */
    char *text;     /* valid UTF-8, or NULL */
};

/* These return false if memory ran out. `text.at` is NULL for a number. */
bool facts_set(struct fact **facts, enum attribute_id id, int64_t number, struct span text);
/* A window must show things as they were then, so it leaves out those that have a metric or are of
 * the whole run. */
bool facts_copy(struct fact **facts, const struct fact *from, bool is_window);
void facts_free(struct fact *facts);
size_t facts_bytes(const struct fact *facts);

/* Adds an item to the text of a list. */
void fact_add_item(struct buffer *list, struct span item);

static inline bool fact_next_item(struct span *list, struct span *item)
{
    return span_next_field(list, FACT_ITEM_END, item);
}

static inline const char *facts_text(const struct fact *facts, enum attribute_id id)
{
    return facts ? facts[id].text : NULL;
}

/* A recording of version 1.0.0 has no attributes, so their metrics stand in. */
static inline int64_t facts_number(const struct fact *facts, enum attribute_id id,
                                   int64_t by_metric)
{
    return facts && facts[id].number != UNKNOWN ? facts[id].number : by_metric;
}
