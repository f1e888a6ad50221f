/* What threads wait for, as the store keeps it.
 *
 * Each distinct wait is an entity, named after its operator and described by its attributes. One of
 * the scope `wait` counts the operator's own tasks that are in it, as task_time.h says. One of the
 * scope `wall` counts the wall time whose chain of waits ended there. */
#pragma once

#include "store/attribute.h"

/* How long a rank that is killed in a wait may take to unwind and exit. */
#define DYING_NS_MAX (5 * NS_PER_S)

enum wait_state {
#define END(id, ...) WAIT_##id,
#define LINK END
#include "store/wait_table.h"
#undef END
#undef LINK
    WAIT_RUNNING,
    WAIT_QUEUED,
    WAIT_STATE_COUNT
};

/* How a chain came to end in its state. Recordings hold these numbers. */
enum manner {
    MANNER_PLAIN,
    MANNER_ALONE,    /* no other thread of the job was at work */
    MANNER_GIL,      /* it held the GIL, and another thread wanted it */
    MANNER_LOCKED,   /* it or as many others were waiting for a lock */
    MANNER_CROWDED,  /* threads that only spun took the cores from those at work */
    MANNER_STARTING, /* its process had only just started */
    MANNER_SYNCING,  /* in fsync or the like */
    MANNER_IDLE,     /* a server with no request */
    MANNER_COUNT
};

extern const struct wait_kind {
    const char *name, *meaning;
    enum metric_id wall; /* of the tree; M_NONE if no chain ends in it */
} wait_kinds[WAIT_STATE_COUNT];

/* NULL, or a state that this version doesn't know, is WAIT_UNKNOWN. */
enum wait_state wait_state_named(const char *name);

static inline bool wait_state_is_awake(enum wait_state state)
{
    return state == WAIT_RUNNING || state == WAIT_QUEUED;
}

static inline enum wait_state wait_state_of(const struct fact *facts)
{
    return wait_state_named(facts_text(facts, A_STATE));
}

/* The file or peer, or else the operator at the other end, or NULL. */
const char *wait_on(const struct fact *facts);
/* Makes a malloc'd `on` stand for more: a path for its folder, and anything else for nothing. False
 * if there was none. */
bool wait_widen(char **on);
