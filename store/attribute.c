#include "store/attribute.h"

#include <stdlib.h>

#include "base/text.h"

const struct attribute attribute_table[ATTRIBUTE_COUNT] = {
#define ATTRIBUTE(id, ...) {__VA_ARGS__},
#include "store/attribute_table.h"
#undef ATTRIBUTE
};

static bool set_clean(struct fact **facts, enum attribute_id id, int64_t number, const char *text)
{
    if (!*facts && (*facts = malloc(ATTRIBUTE_COUNT * sizeof **facts)))
        for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
            (*facts)[i] = (struct fact){UNKNOWN, NULL};
    if (!*facts)
        return false;
    free((*facts)[id].text);
    (*facts)[id] = (struct fact){number, text ? strdup(text) : NULL};
    return !text || (*facts)[id].text;
}

bool facts_set(struct fact **facts, enum attribute_id id, int64_t number, struct span text)
{
    char clean[ATTRIBUTE_TEXT_MAX + 1];

    text_clean(text, clean, sizeof clean);
    return set_clean(facts, id, number, text.at ? clean : NULL);
}

bool facts_copy(struct fact **facts, const struct fact *from, bool is_window)
{
    bool is_whole = true;

    for (enum attribute_id id = 0; from && id < ATTRIBUTE_COUNT; id++)
        if (!is_window || !(attribute_table[id].metric || attribute_table[id].is_of_run))
            is_whole &= set_clean(facts, id, from[id].number, from[id].text);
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
        buffer_add_char(list, (char)(item.at[i] == FACT_ITEM_END ? '?' : item.at[i]));
    buffer_add_char(list, FACT_ITEM_END);
}
