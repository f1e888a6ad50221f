/* A stack in two frames: the line of the job's code, and what it called there. */
#pragma once

#include "analysis/findings/draft.h"

enum { CALL_NAME_MAX = 63 };

struct call_site {
    uint32_t frame;               /* the user's innermost, or else the most telling; or 0 */
    char call[CALL_NAME_MAX + 1]; /* of a wait for ranks or a device, such as all_reduce; or "" */
};

struct call_site call_site_find(const struct call_tree *calls, uint32_t stack,
                                enum wait_state state);
/* " in all_reduce (train.py:88)", " in decode (data.py:40)", or nothing. */
struct phrase call_site_phrase(const struct call_tree *calls, const struct call_site *site);

static inline bool waits_for_peers(enum wait_state state)
{
    return state == WAIT_COLLECTIVE || state == WAIT_DEVICE;
}
