#include "store/wait.h"

#include <stdlib.h>

const struct wait_kind wait_kinds[WAIT_STATE_COUNT] = {
#define END(id, name, help) [WAIT_##id] = {name, help, M_WALL_##id},
#define LINK(id, name, help) [WAIT_##id] = {name, help, M_NONE},
#include "store/wait_table.h"
#undef END
#undef LINK
    [WAIT_RUNNING] = {"running", "running", M_WALL_RUNNING},
    [WAIT_QUEUED] = {"queued", "queued for a CPU", M_WALL_QUEUED},
};

enum wait_state wait_state_named(const char *name)
{
    for (enum wait_state state = 0; name && state < WAIT_STATE_COUNT; state++)
        if (strcmp(name, wait_kinds[state].name) == 0)
            return state;
    return WAIT_UNKNOWN;
}

const char *wait_on(const struct fact *facts)
{
    return facts_text(facts, facts_text(facts, A_ON) ? A_ON : A_ON_OPERATOR);
}

bool wait_widen(char **on)
{
    if (!*on)
        return false;
    char *slash = **on == '/' ? memrchr(*on, '/', strlen(*on) - 1) : NULL;
    if (slash && slash > *on) {
        slash[1] = '\0';
    } else {
        free(*on);
        *on = NULL;
    }
    return true;
}
