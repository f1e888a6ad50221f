#include "analysis/findings/stake.h"

#include <stdlib.h>

#define STAKE_S_MIN 0.5
#define STAKE_SHARE_MIN 0.10
#define LONG_S 30.0
#define NAMED_SHARE_MIN 0.4

static void find_restarting(struct pieces *pieces, const struct store *store, struct intmap *out)
{
    LIST_EACH (struct entity, op, &store->living, link)
        if (op->is.scope == SCOPE_OPERATOR && operator_restarts(op))
            pieces->lacks_memory |= !intmap_put(out, intmap_text_key(op->is.name), op);
}

static bool lists_spot(const char *spots, uint32_t spot)
{
    int64_t listed;

    for (struct span list = span_or_empty(spots), item; fact_next_item(&list, &item);)
        if (span_to_int(item, &listed) && listed == spot)
            return true;
    return false;
}

void pieces_make(struct pieces *pieces, const struct store *store)
{
    const struct call_tree *calls = &store->calls;
    struct activities activities = {calls};
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    const char *stalled_in = tree ? facts_text(tree->facts, A_STALLED_IN) : NULL;
    struct intmap restarting = {0};

    find_restarting(pieces, store, &restarting);
    for (uint32_t id = 1; store->count && id < call_tree_count(calls, CALL_TREE_SPOTS); id++) {
        const uint32_t *spot = call_tree_item(calls, CALL_TREE_SPOTS, id);
        int64_t us = call_tree_total_us(calls, id, store_time(store, store_newest(store)));
        if (spot[SPOT_KIND] != SPOT_OF_WALL || us <= 0)
            continue;
        struct piece piece = {.operator_name = call_tree_text(calls, spot[SPOT_OPERATOR]),
                              .on = call_tree_text(calls, spot[SPOT_ON]),
                              .is_in_stall = lists_spot(stalled_in, id),
                              .stack = spot[SPOT_STACK],
                              .state = wait_state_named(call_tree_text(calls, spot[SPOT_STATE])),
                              .manner = spot[SPOT_MANNER] < MANNER_COUNT ? spot[SPOT_MANNER]
                                                                         : MANNER_PLAIN,
                              .us = us};
        piece.activities = activities_of(&activities, piece.stack, piece.operator_name);
        piece.restarts =
            piece.operator_name && intmap_get(&restarting, intmap_text_key(piece.operator_name));
        pieces->loading_s += piece.activities & ACTIVITY_LOADING ? seconds_of(piece.us) : 0;
        pieces->lacks_memory |=
            !ARRAY_APPEND(pieces->items, pieces->count, pieces->capacity, piece);
    }
    pieces->lacks_memory |= activities.by_frame.failed;
    activities_free(&activities);
    intmap_free(&restarting);
}

void pieces_free(struct pieces *pieces)
{
    free(pieces->items);
}

bool piece_is_work(const struct piece *piece)
{
    return piece_is_awake(piece) && !(piece->activities & ACTIVITY_LOADING);
}

bool piece_is_together(const struct piece *piece)
{
    return piece->manner == MANNER_PLAIN && piece_is_work(piece);
}

static bool holds(const struct stake *stake, const struct piece *piece)
{
    return piece->us > 0 &&
           (!stake->only || text_compare(stake->only, piece->operator_name) == 0) &&
           stake->test(piece);
}

/* Adds up time by text, and keeps the leader. The call tree has each text at one address. */
struct poll {
    struct intmap seconds;
    const char *leader;
    double most;
};

static void vote(struct pieces *pieces, struct poll *poll, const char *text, double seconds)
{
    if (!text)
        return;
    double *sum = intmap_get(&poll->seconds, (intptr_t)text);
    if (!sum && !(sum = intmap_add_new(&poll->seconds, (intptr_t)text, sizeof *sum))) {
        pieces->lacks_memory = true;
    } else if ((*sum += seconds) > poll->most) {
        poll->most = *sum;
        poll->leader = text;
    }
}

static struct stake gather(const struct evidence *evidence, piece_test *test, const char *only,
                           double named_share)
{
    struct pieces *pieces = evidence->pieces;
    struct stake stake = {test, only};
    struct poll operators = {0}, objects = {0};
    double by_state[WAIT_STATE_COUNT] = {0};

    for (size_t i = 0; evidence->is_inspected && i < pieces->count; i++) {
        const struct piece *piece = &pieces->items[i];
        if (!holds(&stake, piece))
            continue;
        stake.seconds += seconds_of(piece->us);
        by_state[piece->state] += seconds_of(piece->us);
        stake.state = by_state[piece->state] > by_state[stake.state] ? piece->state : stake.state;
        vote(pieces, &operators, piece->operator_name, seconds_of(piece->us));
        vote(pieces, &objects, piece->on, seconds_of(piece->us));
    }
    stake.operator_name = operators.most >= named_share * stake.seconds ? operators.leader : NULL;
    stake.on = objects.most >= NAMED_SHARE_MIN * stake.seconds ? objects.leader : NULL;
    stake.seconds = lesser(stake.seconds, evidence->wall_s);
    intmap_free_all(&operators.seconds);
    intmap_free_all(&objects.seconds);
    return stake;
}

struct stake stake_gather(const struct evidence *evidence, piece_test *test, const char *only)
{
    return gather(evidence, test, only, NAMED_SHARE_MIN);
}

struct stake stake_of_leader(const struct evidence *evidence, piece_test *test)
{
    return gather(evidence, test, gather(evidence, test, NULL, 0).operator_name, NAMED_SHARE_MIN);
}

bool stake_matters(const struct evidence *evidence, double seconds, double share)
{
    return seconds >= STAKE_S_MIN && seconds >= STAKE_SHARE_MIN * evidence->wall_s &&
           (seconds >= share * (evidence->wall_s - evidence->pieces->loading_s) ||
            seconds >= LONG_S);
}

bool stake_leaves_core_idle(const struct evidence *evidence, double seconds)
{
    struct cpu_use cpu = evidence_cpu(evidence, evidence->whole);
    double idle_s = cpu.free * evidence->wall_s - (cpu.room - 1) * evidence->pieces->loading_s;

    return cpu.room >= 1 + FREE_CORES_MIN && idle_s >= FREE_CORES_MIN * seconds;
}

void stake_choose_functions(const struct evidence *evidence, const struct stake *stake,
                            struct functions *out)
{
    struct pieces *pieces = evidence->pieces;
    struct buffer stacks = {0};

    for (size_t i = 0; evidence->summary->explanations.is_known && i < pieces->count; i++)
        if (holds(stake, &pieces->items[i]))
            buffer_add(&stacks,
                       &(struct weighted_stack){pieces->items[i].stack, pieces->items[i].us},
                       sizeof(struct weighted_stack));
    out->count = 0;
    pieces->lacks_memory |=
        stacks.failed || !functions_choose(out, &evidence->store->calls, (const void *)stacks.data,
                                           stacks.len / sizeof(struct weighted_stack));
    buffer_free(&stacks);
}

void stake_claim_part(const struct evidence *evidence, const struct stake *stake, double seconds)
{
    struct pieces *pieces = evidence->pieces;
    double left = seconds < stake->seconds ? 1 - seconds / stake->seconds : 0;

    for (size_t i = 0; i < pieces->count; i++)
        if (holds(stake, &pieces->items[i]))
            pieces->items[i].us = round64((double)pieces->items[i].us * left);
}
