/* What threads wait for, as the store keeps it.
 *
 * Each distinct wait is an entity, named after its operator and described by its attributes. One of
 * the scope `wait` counts the time that the operator's own tasks spent in it. One of the scope
 * `wall` counts the wall time whose chain of waits ended there. */
#pragma once

#include "store/attribute.h"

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

extern const struct wait_kind {
    const char *name;
    enum metric_id wall, asleep; /* of the tree, and of an operator; either may be M_NONE */
} wait_kinds[WAIT_STATE_COUNT];

/* A state that this version doesn't know is WAIT_UNKNOWN. */
enum wait_state wait_state_of(const struct fact *facts);
/* The file or peer, or else the operator at the other end, or NULL. */
const char *wait_on(const struct fact *facts);
/* Makes A_ON stand for more: a path for its folder, and anything else for nothing. False if there
 * was none. */
bool wait_widen(struct fact *facts);
