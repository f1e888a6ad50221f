#include "analysis/explanations.h"

#include <stdlib.h>

enum { EXPLAINED_ROWS = 100 };

struct gathering {
    const struct call_tree *calls;
    const struct wait_rows *wall_time;
    const struct page *operators;
    struct buffer stacks[2][EXPLAINED_ROWS]; /* of operators, and of wall time */
    struct intmap owners;                    /* of the buffer that each kind of spot goes to */
    struct buffer nobody;
};

/* A row may stand for a whole folder, or for anything. */
static int64_t closeness(const struct wait_row *row, const char *on)
{
    if (!row->on || !*row->on)
        return 0;
    size_t len = strlen(row->on);
    return on && strncmp(on, row->on, len) == 0 && (!on[len] || row->on[len - 1] == '/')
               ? (int64_t)len
               : UNKNOWN;
}

static struct buffer *find_wall_row(struct gathering *gathering, const char *operator_name,
                                    enum wait_state state, const char *on)
{
    const struct wait_rows *rows = gathering->wall_time;
    size_t best = EXPLAINED_ROWS;
    int64_t closest = UNKNOWN;

    for (size_t i = 0; i < rows->count; i++) {
        const struct wait_row *row = &rows->items[i];
        if (row->state == state && wait_row_is_of(row, operator_name) &&
            closeness(row, on) > closest) {
            closest = closeness(row, on);
            best = i;
        }
    }
    return best < EXPLAINED_ROWS ? &gathering->stacks[1][best] : &gathering->nobody;
}

/* An operator's time is that of its tasks, and all of its CPU. */
static struct buffer *find_owner(struct gathering *gathering, const uint32_t *spot)
{
    const char *operator_name = call_tree_text(gathering->calls, spot[SPOT_OPERATOR]);
    enum wait_state state = wait_state_named(call_tree_text(gathering->calls, spot[SPOT_STATE]));

    if (operator_name && spot[SPOT_KIND] == SPOT_OF_WALL)
        return find_wall_row(gathering, operator_name, state,
                             call_tree_text(gathering->calls, spot[SPOT_ON]));
    for (size_t i = 0; operator_name && i < gathering->operators->count && i < EXPLAINED_ROWS; i++)
        if (strcmp(gathering->operators->rows[i]->is.name, operator_name) == 0 &&
            (spot[SPOT_KIND] == SPOT_OF_TASK || state == WAIT_RUNNING))
            return &gathering->stacks[0][i];
    return &gathering->nobody;
}

static void gather(struct gathering *gathering, int64_t until_ns)
{
    for (uint32_t id = 1; id < call_tree_count(gathering->calls, CALL_TREE_SPOTS); id++) {
        const uint32_t *spot = call_tree_item(gathering->calls, CALL_TREE_SPOTS, id);
        struct weighted_stack stack = {spot[SPOT_STACK],
                                       call_tree_total_us(gathering->calls, id, until_ns)};
        uint64_t key =
            (((uint64_t)spot[SPOT_KIND] << 16 ^ spot[SPOT_OPERATOR]) << 16 ^ spot[SPOT_STATE])
                << 16 ^
            spot[SPOT_ON];
        struct buffer *owner = stack.weight && spot[SPOT_KIND] < SPOT_OF_RANK
                                   ? intmap_get(&gathering->owners, (int64_t)key)
                                   : &gathering->nobody;
        if (!owner)
            intmap_put(&gathering->owners, (int64_t)key, owner = find_owner(gathering, spot));
        if (owner != &gathering->nobody)
            buffer_add(owner, &stack, sizeof stack);
    }
}

/* Frees the stacks. */
static bool choose(struct functions *out, const struct call_tree *calls, struct buffer *stacks)
{
    bool is_whole = !stacks->failed &&
                    (!stacks->len || functions_choose(out, calls, (const void *)stacks->data,
                                                      stacks->len / sizeof(struct weighted_stack)));
    buffer_free(stacks);
    return is_whole;
}

static bool explain_holders(struct explanations *out, const struct store *store)
{
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    const char *text = tree ? facts_text(tree->facts, A_PEAK_STACKS) : NULL;
    struct buffer stacks[HOLDERS_MAX] = {0};
    int64_t place, stack, kib;
    bool is_whole = true;

    for (struct span list = span_or_empty(text), item; fact_next_item(&list, &item);)
        if (span_to_int(span_next_word(&item), &place) && place < HOLDERS_MAX &&
            span_to_int(span_next_word(&item), &stack) && span_to_int(span_next_word(&item), &kib))
            buffer_add(&stacks[place], &(struct weighted_stack){(uint32_t)stack, kib},
                       sizeof(struct weighted_stack));
    for (size_t i = 0; i < HOLDERS_MAX; i++)
        is_whole &= choose(&out->of_holders[i], &store->calls, &stacks[i]);
    return is_whole;
}

bool explanations_make(struct explanations *out, const struct store *store,
                       const struct wait_rows *wall_time, const struct page *operators)
{
    struct gathering gathering = {&store->calls, wall_time, operators};

    *out = (struct explanations){.is_known = store->run.has_stacks && wall_time->is_known};
    if (!out->is_known)
        return true;
    out->of_wall_time = calloc(wall_time->count + 1, sizeof *out->of_wall_time);
    out->of_operators = calloc(operators->count + 1, sizeof *out->of_operators);
    if (!out->of_wall_time || !out->of_operators ||
        !call_tree_copy_tables(&out->calls, &store->calls, CALL_TREE_FRAMES))
        return false;
    if (store->count)
        gather(&gathering, store_time(store, store_newest(store)));
    bool is_whole = explain_holders(out, store);
    for (size_t i = 0; i < EXPLAINED_ROWS; i++) {
        if (i < operators->count)
            is_whole &= choose(&out->of_operators[i], &store->calls, &gathering.stacks[0][i]);
        if (i < wall_time->count)
            is_whole &= choose(&out->of_wall_time[i], &store->calls, &gathering.stacks[1][i]);
    }
    intmap_free(&gathering.owners);
    return is_whole;
}

void explanations_free(struct explanations *explanations)
{
    call_tree_free(&explanations->calls);
    free(explanations->of_wall_time);
    free(explanations->of_operators);
    *explanations = (struct explanations){0};
}
