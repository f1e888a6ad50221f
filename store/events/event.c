#include "store/events/event.h"

#include <stdlib.h>

#include "base/text.h"

enum { PURGE_FROM = 4096 };

const char *const event_kind_names[EVENT_KIND_COUNT] = {
    [EVENT_REGION] = "region", [EVENT_RANGE] = "range",         [EVENT_MARK] = "mark",
    [EVENT_STEP] = "step",     [EVENT_STEP_PART] = "step_part", [EVENT_COMM] = "communication",
    [EVENT_API] = "api",       [EVENT_KERNEL] = "kernel",       [EVENT_COPY] = "copy",
};

void label_release(struct label *label)
{
    if (label && atomic_fetch_sub_explicit(&label->users, 1, memory_order_acq_rel) == 1)
        free(label);
}

static uint64_t mix(uint64_t hash, struct span text)
{
    const uint64_t prime = UINT64_C(0x100000001B3); /* FNV-1a */

    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (unsigned char)text.at[i]) * prime;
    return (hash ^ 0x100) * prime;
}

static int64_t key_of(struct span domain, struct span name)
{
    return (int64_t)(mix(mix(UINT64_C(0xCBF29CE484222325), domain), name) >> 1);
}

static struct label *label_new(struct span raw_domain, struct span raw_name)
{
    char domain[LABEL_TEXT_MAX + 1], name[LABEL_TEXT_MAX + 1];

    text_clean(raw_domain, domain, sizeof domain);
    text_clean(raw_name, name, sizeof name);
    size_t name_size = strlen(name) + 1;
    struct label *label = malloc(sizeof *label + name_size + strlen(domain) + 1);
    if (!label)
        return NULL;
    atomic_init(&label->users, 1);
    label->key = key_of(span_from(domain), span_from(name));
    memcpy(label->name, name, name_size);
    label->domain = memcpy(label->name + name_size, domain, strlen(domain) + 1);
    return label;
}

void labels_free(struct labels *labels)
{
    for (size_t i = 0; i < labels->by_raw_key.capacity; i++)
        label_release(labels->by_raw_key.slots[i].value);
    intmap_free(&labels->by_raw_key);
}

struct label *labels_get(struct labels *labels, struct span domain, struct span name)
{
    int64_t key = key_of(domain, name);
    struct label *label = intmap_get(&labels->by_raw_key, key);

    if (label)
        return label;
    /* Names with a counter in them never come back. The others are soon here again. */
    if (labels->by_raw_key.count >= PURGE_FROM)
        labels_free(labels);
    label = label_new(domain, name);
    if (label && intmap_put(&labels->by_raw_key, key, label))
        return label;
    free(label);
    return NULL;
}
