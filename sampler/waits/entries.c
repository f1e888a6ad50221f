/* Gives each distinct wait an entity, for as long as it is in use. */
#include <stdlib.h>

#include "sampler/waits/internal.h"
#include "store/task_time.h"

#define KEPT_UNUSED_NS (10 * NS_PER_S)

enum { WITH_DETAIL_MAX = 2000, UNUSED_MAX = 500 };

static int64_t key_of(const struct description *is)
{
    const char *texts[] = {is->operator_name, is->on, is->on_operator, is->through};
    uint64_t key =
        (uint64_t)(is->scope << 24 | is->state << 16 | is->blocked_in << 8) | is->is_inferred;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = key * 1000003 + (texts[i] ? (uint64_t)intmap_text_key(texts[i]) : 0);
    return (int64_t)key;
}

static void set_text(struct store *store, struct entity *entity, enum attribute_id id,
                     const char *text)
{
    if (text && *text)
        store_set_fact(store, entity, id, UNKNOWN, span_from(text));
}

static struct entry *create(struct tick *tick, struct entries *entries,
                            const struct description *is)
{
    struct store *store = tick->store;
    struct entry *entry = intmap_add_new(&entries->by_key, key_of(is), sizeof *entry);

    if (!entry) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return NULL;
    }
    entry->key = key_of(is);
    entry->state = is->state;
    entry->is_awake = is->state == WAIT_RUNNING || is->blocked_in == WAIT_RUNNING;
    entries->next_id = entries->next_id % INT32_MAX + 1;
    entry->entity = store_add_entity(
        store, &(struct identity){0, is->scope, entries->next_id, 0, (char *)is->operator_name},
        store_newest(store));
    set_text(store, entry->entity, A_STATE, wait_kinds[is->state].name);
    set_text(store, entry->entity, A_ON, is->on);
    set_text(store, entry->entity, A_ON_OPERATOR, is->on_operator);
    set_text(store, entry->entity, A_THROUGH, is->through);
    if (is->blocked_in != WAIT_UNKNOWN)
        set_text(store, entry->entity, A_BLOCKED_IN, wait_kinds[is->blocked_in].name);
    if (is->is_inferred)
        store_set_number(store, entry->entity, A_INFERRED, 1);
    return entry;
}

struct entry *entry_take(struct tick *tick, struct entries *entries, struct description description)
{
    if (!tick->config->arguments || (description.on && !*description.on))
        description.on = NULL;
    struct entry *entry = intmap_get(&entries->by_key, key_of(&description));

    if (!entry && entries->by_key.count >= WITH_DETAIL_MAX) {
        tick_note(tick, "The job has too many different waits at once, so some don't say what "
                        "they are on.");
        description.on = description.on_operator = description.through = NULL;
        entry = intmap_get(&entries->by_key, key_of(&description));
    }
    if (!entry && !(entry = create(tick, entries, &description)))
        return NULL;
    if (entry->users++ == 0 && list_holds(&entries->unused, &entry->unused_link))
        list_remove(&entries->unused, &entry->unused_link);
    return entry;
}

void entry_release(const struct tick *tick, struct entries *entries, struct entry *entry)
{
    if (!entry || --entry->users)
        return;
    entry->unused_since_ns = tick->now_ns;
    list_append(&entries->unused, &entry->unused_link);
}

void entry_count_task(struct entries *entries, struct entry *entry, int change,
                      int64_t before_end_us)
{
    if (!entry || entry->is_awake)
        return;
    entry->tasks += change;
    entry->time_pending_us += change * before_end_us;
    if (!list_holds(&entries->changed, &entry->changed_link))
        list_append(&entries->changed, &entry->changed_link);
}

void entries_append(struct tick *tick, struct entries *entries)
{
    struct store *store = tick->store;

    LIST_EACH_SAFE (struct entry, entry, &entries->changed, changed_link) {
        list_remove(&entries->changed, &entry->changed_link);
        if (entry->entity &&
            (entry->time_pending_us || entry->tasks != entity_column(entry->entity, M_TASKS)->last))
            task_time_settle(store, entry->entity, entry->tasks, entry->time_pending_us);
        entry->time_pending_us = 0;
    }
    LIST_EACH_SAFE (struct entry, entry, &entries->unused, unused_link) {
        if (tick->now_ns - entry->unused_since_ns < KEPT_UNUSED_NS &&
            entries->unused.count <= UNUSED_MAX)
            break;
        store_end_entity(store, entry->entity, store_newest(store));
        list_remove(&entries->unused, &entry->unused_link);
        intmap_remove(&entries->by_key, entry->key);
        free(entry);
    }
}
