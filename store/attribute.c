#include "store/attribute.h"

#include <stdlib.h>

#include "base/text.h"

const struct attribute attribute_table[ATTRIBUTE_COUNT] = {
#define ATTRIBUTE(id, ...) {__VA_ARGS__},
#include "store/attribute_table.h"
#undef ATTRIBUTE
};

bool facts_set(struct fact **facts, enum attribute_id id, int64_t number, struct span text)
{
    char clean[ATTRIBUTE_TEXT_MAX + 1];

    if (!*facts && (*facts = malloc(ATTRIBUTE_COUNT * sizeof **facts)))
        for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
            (*facts)[i] = (struct fact){UNKNOWN, NULL};
    if (!*facts)
        return false;
    text_clean(text, clean, sizeof clean);
    free((*facts)[id].text);
    (*facts)[id] = (struct fact){number, text.at ? strdup(clean) : NULL};
    return !text.at || (*facts)[id].text;
}

bool facts_copy(struct fact **facts, const struct fact *from, bool is_window)
{
    bool is_whole = true;

    for (enum attribute_id id = 0; from && id < ATTRIBUTE_COUNT; id++)
        if (!is_window || !(attribute_table[id].metric || attribute_table[id].is_of_run))
            is_whole &= facts_set(facts, id, from[id].number,
                                  from[id].text ? span_from(from[id].text) : (struct span){0});
    return is_whole;
}

void facts_free(struct fact *facts)
{
    for (size_t i = 0; facts && i < ATTRIBUTE_COUNT; i++)
        free(facts[i].text);
    free(facts);
}

size_t facts_bytes(const struct fact *facts)
{
    size_t bytes = 0;

    for (size_t i = 0; facts && i < ATTRIBUTE_COUNT; i++)
        bytes += sizeof *facts + (facts[i].text ? strlen(facts[i].text) : 0);
    return bytes;
}

void fact_add_item(struct buffer *list, struct span item)
{
    for (size_t i = 0; i < item.len; i++)
        buffer_add_char(list, item.at[i] == FACT_ITEM_END ? '?' : item.at[i]);
    buffer_add_char(list, FACT_ITEM_END);
}
