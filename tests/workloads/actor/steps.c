#include <string.h>

#include "actor.h"

/* clang-format off */
static const struct step steps[] = {
    {"repeat",          1, true,  step_repeat},          /* COUNT [ ] */
    {"say",             1, false, step_say},             /* LABEL: print this task's figures */
    {"pause",           0, false, step_pause},           /* until it reads a byte, or input ends */
    {"hold",            0, false, step_hold},            /* until input ends */
    {"sleep",           1, false, step_sleep},           /* MS */

    {"burn",            1, false, step_burn},            /* MS of CPU, in user mode */
    {"burn-kernel",     1, false, step_burn_kernel},     /* MS of CPU, in the kernel */
    {"duty",            2, false, step_duty},            /* PERCENT of a CPU, for MS */
    {"spin",            0, false, step_spin},            /* until input ends */

    {"fork",            0, true,  step_fork},            /* [ ] */
    {"fork-as",         1, true,  step_fork_as},         /* PID [ ] */
    {"wait",            0, false, step_wait},            /* for all children */
    {"thread",          0, true,  step_thread},          /* [ ] */
    {"join",            0, false, step_join},            /* the threads that this one started */
    {"exec",            1, true,  step_exec},            /* PROGRAM [ its arguments ] */
    {"exit",            1, false, step_exit},            /* CODE */
    {"exit-thread",     0, false, step_exit_thread},
    {"name",            1, false, step_name},            /* TEXT */
    {"setenv",          2, false, step_setenv},          /* NAME VALUE, for a later exec */
    {"setsid",          0, false, step_setsid},
    {"undumpable",      0, false, step_undumpable},      /* close /proc/PID to its own user */

    {"catch-signals",   0, false, step_catch_signals},   /* report each, with the label "signal" */
    {"ignore-children", 0, false, step_ignore_children}, /* ignore SIGCHLD */
    {"raise",           1, false, step_raise},           /* SIGNAL */

    {"touch",           1, false, step_touch},           /* MIB, as a new private region */
    {"touch-huge",      1, false, step_touch_huge},      /* MIB, in huge pages if there are any */
    {"touch-shared",    1, false, step_touch_shared},    /* MIB, shared with later forks */
    {"scan",            0, false, step_scan},            /* read the latest region */
    {"rewrite",         1, false, step_rewrite},         /* MIB at its start */
    {"free",            0, false, step_free},            /* unmap it */
    {"map-loop",        0, false, step_map_loop},        /* mmap and munmap until input ends */

    {"read",            1, false, step_read},            /* MIB from /dev/zero */
    {"write",           1, false, step_write},           /* MIB to /dev/null */
    {"store",           2, false, step_store},           /* MIB to FILE, leaving none in cache */
    {"load",            2, false, step_load},            /* MIB from FILE */
};
/* clang-format on */

const struct step *find_step(const char *name)
{
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strcmp(steps[i].name, name) == 0)
            return &steps[i];
    return NULL;
}
