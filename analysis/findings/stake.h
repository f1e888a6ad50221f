/* The wall time that a cause would explain.
 *
 * The run is cut into *pieces*: one for each operator, state, manner, object and stack at which a
 * chain of waits ended. A rule gathers the pieces that fit its cause into a *stake*. If it reports
 * that, it claims them, and no later rule sees them. */
#pragma once

#include "analysis/findings/activities.h"
#include "analysis/findings/evidence.h"

struct piece {
    const char *operator_name, *on; /* each may be NULL */
    uint32_t stack;
    enum wait_state state;
    enum manner manner;
    unsigned activities;
    int64_t us;       /* that no rule has claimed */
    bool restarts;    /* its operator does */
    bool is_in_stall; /* the latest one */
};

struct pieces {
    struct piece *items;
    size_t count, capacity;
    double loading_s;
    bool lacks_memory;
};

typedef bool piece_test(const struct piece *piece);

struct stake {
    piece_test *test;
    const char *only; /* an operator, or NULL for all */
    double seconds;
    /* What has the most of it. The last two are NULL unless one has a large part. */
    enum wait_state state;
    const char *operator_name, *on;
};

void pieces_make(struct pieces *pieces, const struct store *store);
void pieces_free(struct pieces *pieces);

static inline bool piece_is_running(const struct piece *piece)
{
    return piece->state == WAIT_RUNNING;
}

static inline bool piece_is_awake(const struct piece *piece)
{
    return wait_state_is_awake(piece->state);
}

static inline bool piece_awaits_ranks(const struct piece *piece)
{
    return piece->state == WAIT_COLLECTIVE;
}

/* Awake, and past start-up. */
bool piece_is_work(const struct piece *piece);
/* That, beside other threads at work. */
bool piece_is_together(const struct piece *piece);

/* It is empty for a run that was not inspected. */
struct stake stake_gather(const struct evidence *evidence, piece_test *test, const char *only);
/* Of the operator that has the most of it. */
struct stake stake_of_leader(const struct evidence *evidence, piece_test *test);
/* Whether that much is `share` of the run after start-up, or is long by itself. */
bool stake_matters(const struct evidence *evidence, double seconds, double share);
/* Whether the job had a second core, and after start-up left it idle for half of `seconds`. */
bool stake_leaves_core_idle(const struct evidence *evidence, double seconds);
void stake_choose_functions(const struct evidence *evidence, const struct stake *stake,
                            struct functions *out);
/* Takes `seconds` from its pieces, evenly. */
void stake_claim_part(const struct evidence *evidence, const struct stake *stake, double seconds);
