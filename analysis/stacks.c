#include "analysis/stacks.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "store/view.h"

static int64_t value_at(const struct entity *entity, enum metric_id metric, int64_t sample)
{
    return entity ? column_at(entity_column(entity, metric), sample) : UNKNOWN;
}

static const struct entity *find_tree(const struct store *store)
{
    const struct entity *entity = NULL;

    while ((entity = store_next_entity(store, entity)) && entity->is.scope != SCOPE_TREE)
        continue;
    return entity;
}

int64_t stacks_choose_sample(const struct store *store, struct range range)
{
    const struct entity *tree = find_tree(store);
    int64_t last = NO_SAMPLE;

    for (int64_t sample = range.last; sample >= range.first; sample--) {
        if (value_at(tree, M_THREADS, sample) <= 0)
            continue;
        if (value_at(tree, M_STALLED_SINCE, sample) != UNKNOWN)
            return sample;
        last = max64(last, sample);
    }
    return last;
}

static int64_t age_us(const struct store *store, int64_t sample, int64_t since_us)
{
    return since_us < 0 ? UNKNOWN : max64(0, store_time(store, sample) / NS_PER_US - since_us);
}

static bool copy_text(char **to, const char *text)
{
    return !text || (*to = strdup(text));
}

static void free_thread(struct stacks_thread *thread)
{
    free(thread->operator_name);
    free(thread->on);
    free(thread->name);
}

/* Runs number their frames and stacks as they please, and the same one in two must be one. */
static uint32_t copy_frame(struct call_tree *to, const struct call_tree *from, uint32_t frame)
{
    uint32_t fields[CALL_TREE_FIELDS_MAX];

    if (!frame)
        return 0;
    memcpy(fields, call_tree_item(from, CALL_TREE_FRAMES, frame), sizeof fields);
    for (int field = FRAME_NAME; field <= FRAME_LIBRARY; field++)
        fields[field] = call_tree_intern_text(to, 0, call_tree_text(from, fields[field]));
    return call_tree_intern(to, 0, CALL_TREE_FRAMES, fields);
}

static uint32_t copy_stack(struct call_tree *to, const struct call_tree *from, int64_t stack)
{
    uint32_t frames[STACK_DEPTH_MAX], copy = 0;

    for (size_t i = call_tree_unwind(from, (uint32_t)clamp64(stack, 0, UINT32_MAX), frames);
         i-- > 0;)
        copy = call_tree_intern(to, 0, CALL_TREE_STACKS,
                                (uint32_t[]){copy, copy_frame(to, from, frames[i])});
    return copy;
}

static bool add_thread(struct stacks *stacks, const struct store *store, int64_t sample,
                       const struct entity *entity, const struct intmap by_id[SCOPE_COUNT])
{
    const struct entity *process = intmap_get(&by_id[SCOPE_PROCESS], entity->is.parent);
    const struct entity *wait = intmap_get(&by_id[SCOPE_WAIT], value_at(entity, M_WAIT_ID, sample));
    const struct fact *facts = wait ? wait->facts : NULL;
    int64_t rank = process ? entity_number(process, A_RANK) : UNKNOWN;
    struct stacks_thread thread = {entity->is.parent,
                                   entity->is.id,
                                   rank == UNKNOWN ? store->run.rank : rank,
                                   value_at(entity, M_WAIT_FOR, sample),
                                   age_us(store, sample, value_at(entity, M_WAIT_SINCE, sample)),
                                   wait_state_of(facts),
                                   wait_state_named(facts_text(facts, A_BLOCKED_IN))};

    thread.stack =
        copy_stack(&stacks->calls, &store->calls, value_at(entity, M_WAIT_STACK, sample));
    if (copy_text(&thread.name, facts_text(entity->facts, A_PYTHON_NAME)) &&
        copy_text(&thread.operator_name, wait ? wait->is.name : NULL) &&
        copy_text(&thread.on, wait_on(facts)) &&
        ARRAY_APPEND(stacks->threads, stacks->count, stacks->capacity, thread))
        return true;
    free_thread(&thread);
    return false;
}

static bool lives_in(const struct entity *entity, int64_t sample)
{
    return entity->first <= sample && sample <= entity->last;
}

static void take_run(struct stacks *stacks, int64_t at_us, int64_t stalled_us)
{
    stacks->at_us = at_us;
    stacks->stalled_us = stacks->runs++ ? min64(stacks->stalled_us, stalled_us) : stalled_us;
}

int stacks_add(struct stacks *stacks, const struct store *store, int64_t sample)
{
    struct intmap by_id[SCOPE_COUNT] = {0};
    const struct entity *entity = NULL;
    bool is_whole = true;

    while ((entity = store_next_entity(store, entity)))
        if (lives_in(entity, sample) && 1U << entity->is.scope & (ON_PROCESS | ON_WAIT))
            is_whole &= intmap_put(&by_id[entity->is.scope], entity->is.id, (void *)entity);
    while ((entity = store_next_entity(store, entity)))
        if (lives_in(entity, sample) && entity->is.scope == SCOPE_THREAD)
            is_whole &= add_thread(stacks, store, sample, entity, by_id);
    take_run(stacks, (store_time(store, sample) - store->run.start_ns) / NS_PER_US,
             age_us(store, sample, value_at(find_tree(store), M_STALLED_SINCE, sample)));
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        intmap_free(&by_id[scope]);
    return is_whole ? 0 : error_no_memory();
}

static bool copy_ranks(struct stacks *stacks, const struct whereabouts_list *ranks,
                       const struct call_tree *calls)
{
    bool is_whole = true;

    for (size_t i = 0; i < ranks->count && is_whole; i++) {
        struct whereabouts rank = ranks->items[i];
        rank.site.frame = copy_frame(&stacks->calls, calls, rank.site.frame);
        is_whole = whereabouts_add(&stacks->ranks, &rank);
    }
    return is_whole;
}

int stacks_add_ranks(struct stacks *stacks, const struct store *store, const struct run *run)
{
    struct whereabouts_list ranks = {0};
    bool is_whole =
        whereabouts_gather(&ranks, store, run) && copy_ranks(stacks, &ranks, &store->calls);

    whereabouts_free(&ranks);
    return is_whole ? 0 : error_no_memory();
}

int stacks_merge(struct stacks *stacks, struct stacks *from)
{
    bool fits = array_reserve(&stacks->threads, &stacks->capacity, stacks->count + from->count,
                              sizeof *stacks->threads);

    while (fits && from->count) {
        struct stacks_thread *thread = &stacks->threads[stacks->count++];
        *thread = from->threads[--from->count];
        thread->stack = copy_stack(&stacks->calls, &from->calls, thread->stack);
    }
    fits = fits && copy_ranks(stacks, &from->ranks, &from->calls);
    if (from->runs)
        take_run(stacks, from->at_us, from->stalled_us);
    stacks_free(from);
    return fits ? 0 : error_no_memory();
}

static int compare_kinds(const struct stacks_thread *a, const struct stacks_thread *b)
{
    int order = compare64(a->state, b->state);

    order = order ? order : compare64(a->blocked_in, b->blocked_in);
    order = order ? order : text_compare(a->operator_name, b->operator_name);
    order = order ? order : compare64(a->stack, b->stack);
    return order ? order : text_compare(a->on, b->on);
}

static int compare_ids(const struct stacks_thread *a, const struct stacks_thread *b)
{
    int order = compare64(a->rank, b->rank);

    order = order ? order : compare64(a->pid, b->pid);
    return order ? order : compare64(a->tid, b->tid);
}

static int compare_threads(const void *a, const void *b)
{
    int order = compare_kinds(a, b);
    return order ? order : compare_ids(a, b);
}

static int urgency(const struct stacks_group *group)
{
    const struct stacks_thread *first = group->threads;

    if (first->state == WAIT_DEADLOCK || first->state == WAIT_IDLE)
        return first->state == WAIT_DEADLOCK ? 3 : 0;
    return first->for_tid == UNKNOWN ? 2 : 1; /* the end of a chain, before its links */
}

static int compare_groups(const void *a, const void *b)
{
    int order = compare64(urgency(b), urgency(a));
    return order ? order
                 : compare_ids(((const struct stacks_group *)a)->threads,
                               ((const struct stacks_group *)b)->threads);
}

int stacks_group(struct stacks *stacks)
{
    struct stacks_group *group = NULL;

    whereabouts_sort(&stacks->ranks);
    if (stacks->count == 0)
        return 0;
    qsort(stacks->threads, stacks->count, sizeof *stacks->threads, compare_threads);
    for (const struct stacks_thread *thread = stacks->threads;
         thread < stacks->threads + stacks->count; thread++) {
        if (!group || compare_kinds(group->threads, thread)) {
            struct stacks_group fresh = {thread, 0, UNKNOWN, UNKNOWN};
            if (!ARRAY_APPEND(stacks->groups, stacks->group_count, stacks->group_capacity, fresh))
                return error_no_memory();
            group = &stacks->groups[stacks->group_count - 1];
        }
        group->count++;
        group->longest_us = max64(group->longest_us, thread->since_us);
        if (thread->since_us != UNKNOWN &&
            (group->shortest_us < 0 || thread->since_us < group->shortest_us))
            group->shortest_us = thread->since_us;
    }
    qsort(stacks->groups, stacks->group_count, sizeof *stacks->groups, compare_groups);
    return 0;
}

void stacks_free(struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++)
        free_thread(&stacks->threads[i]);
    free(stacks->threads);
    free(stacks->groups);
    whereabouts_free(&stacks->ranks);
    call_tree_free(&stacks->calls);
    *stacks = (struct stacks){0};
}
