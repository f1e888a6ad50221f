#include "export/timeline/flame.h"

static void halve(struct intmap *spots)
{
    for (size_t i = 0; i < spots->capacity; i++) {
        struct flame_spot *spot = spots->slots[i].value;
        for (size_t at = 0; spot && at < FLAME_SLICES_MAX; at++)
            spot->us[at] = at < FLAME_SLICES_MAX / 2 ? spot->us[2 * at] + spot->us[2 * at + 1] : 0;
    }
}

bool flame_close_slice(struct flame *flame)
{
    const struct call_tree *calls = &flame->calls;

    if (flame->open_samples == 0)
        return true;
    for (uint32_t id = 1; id < call_tree_count(calls, CALL_TREE_SPOTS); id++) {
        bool is_rank = call_tree_item(calls, CALL_TREE_SPOTS, id)[SPOT_KIND] >= SPOT_OF_RANK;
        if (is_rank && flame->is_of_one_rank) /* it repeats the run's wall time */
            continue;
        int64_t total_us = call_tree_total_us(calls, id, calls->taken_until_ns);
        struct flame_spot *spot = total_us ? intmap_get(&flame->spots, id) : NULL;
        if (total_us && !spot && !(spot = intmap_add_new(&flame->spots, id, sizeof *spot)))
            return false;
        if (spot) {
            spot->us[flame->slices] = (float)(total_us - spot->total_us);
            spot->total_us = total_us;
        }
    }
    flame->edges[++flame->slices] = calls->taken_until_ns - flame->origin_ns;
    flame->open_samples = 0;
    if (flame->slices < FLAME_SLICES_MAX)
        return true;
    halve(&flame->spots);
    halve(&flame->picked);
    flame->slices /= 2;
    flame->slice_bits++;
    for (size_t at = 1; at <= flame->slices; at++)
        flame->edges[at] = flame->edges[2 * at];
    return true;
}

static bool add_picked(struct flame *flame, const struct entity *wait, int64_t stack, int64_t us)
{
    enum wait_state state = wait_state_of(wait->facts);
    int64_t key = intmap_text_key(wait->is.name) ^ (stack << 8 | state);
    struct flame_spot *spot = intmap_get(&flame->picked, key);
    size_t name_size = strlen(wait->is.name) + 1;

    if (!spot && (spot = intmap_add_new(&flame->picked, key, sizeof *spot + name_size))) {
        spot->operator_name = memcpy(spot->own_name, wait->is.name, name_size);
        spot->state = state;
        spot->kind = FLAME_PICKED;
        spot->rank = UNKNOWN;
        spot->stack = (uint32_t)stack;
    }
    if (!spot)
        return false;
    spot->us[flame->slices] += (float)us;
    spot->total_us = add_saturating(spot->total_us, us);
    return true;
}

static bool take_thread(struct flame *flame, const struct store *store, const struct intmap *waits,
                        const struct entity *thread, struct range piece)
{
    const struct subject *subject = intmap_get(&flame->timeline->by_uid, thread->is.uid);
    struct range range = series_range(thread, piece);

    if (range.last < range.first || !subject || !filter_has_task(flame->filter, subject))
        return true;
    for (int64_t sample = range.first; sample <= range.last; sample++) {
        const struct entity *wait =
            intmap_get(waits, column_at(entity_column(thread, M_WAIT_ID), sample));
        int64_t stack = column_at(entity_column(thread, M_WAIT_STACK), sample);
        if (wait && !filter_has_operator(flame->filter, wait->is.name) &&
            !add_picked(flame, wait, clamp64(stack, 0, UINT32_MAX), store_span_us(store, sample)))
            return false;
    }
    return true;
}

static bool take_threads(struct flame *flame, const struct store *store, struct range piece)
{
    struct intmap waits = {0};
    bool is_whole = true;

    for (const struct entity *each = NULL; is_whole && (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_WAIT)
            is_whole = intmap_put(&waits, each->is.id, (void *)each);
    for (const struct entity *each = NULL; is_whole && (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_THREAD)
            is_whole = take_thread(flame, store, &waits, each, piece);
    intmap_free(&waits);
    return is_whole;
}

int flame_take(void *context, const struct store *store, struct range slab)
{
    struct flame *flame = context;
    bool picks =
        flame->filter && (flame->filter->kind == FILTER_TEXT || flame->filter->kind == FILTER_RANK);

    if (!store->run.has_stacks)
        return 0;
    if (flame->slices == 0 && flame->open_samples == 0) {
        flame->origin_ns = store->run.start_ns;
        flame->is_of_one_rank = store->run.rank != UNKNOWN;
        flame->edges[0] = max64(0, store_time(store, max64(0, slab.first - 1)) - flame->origin_ns);
    }
    while (slab.first <= slab.last) {
        int64_t room = (INT64_C(1) << flame->slice_bits) - flame->open_samples;
        struct range piece = {slab.first, min64(slab.last, slab.first + room - 1)};
        flame->open_samples += piece.last - piece.first + 1;
        if (!call_tree_take(&flame->calls, store, piece.first, piece.last) ||
            (picks && !take_threads(flame, store, piece)) ||
            (flame->open_samples >> flame->slice_bits && !flame_close_slice(flame)))
            return error_no_memory();
        slab.first = piece.last + 1;
    }
    return 0;
}

void flame_free(struct flame *flame)
{
    call_tree_free(&flame->calls);
    intmap_free_all(&flame->spots);
    intmap_free_all(&flame->picked);
}
