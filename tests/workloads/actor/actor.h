/* actor STEP...: a workload that follows a script, and reports what it really used.
 *
 *     actor fork [ name child burn 50 say child ] wait say parent
 *
 * steps.c lists the steps. Any failure ends the process with status 99. */
#ifndef ACTOR_H
#define ACTOR_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define MIB ((size_t)1 << 20)

struct script {
    char **at, **end;
};

/* A step's words, and what stood between its brackets. */
struct call {
    char **words;
    struct script block;
};

typedef void step_function(struct call call);

struct step {
    const char *name;
    int word_count;
    bool has_block;
    step_function *run;
};

const struct step *find_step(const char *name);
void run_script(struct script script);

_Noreturn void fail(const char *what, const char *cause);

/* Unless `holds`, prints `what` and errno, and exits. */
static inline void check(bool holds, const char *what)
{
    if (!holds)
        fail(what, strerror(errno));
}

int number(const char *word);
int64_t read_clock(clockid_t clock);
bool input_is_closed(int timeout_ms);

step_function step_repeat;
step_function step_burn, step_burn_kernel, step_duty, step_sleep, step_spin;
step_function step_hold, step_pause, step_read, step_write, step_store, step_load;
step_function step_touch, step_touch_huge, step_touch_shared, step_scan, step_rewrite, step_free,
    step_map_loop;
step_function step_say;
step_function step_catch_signals, step_ignore_children, step_raise;
step_function step_fork, step_fork_as, step_wait, step_thread, step_join, step_exec, step_exit,
    step_exit_thread, step_name, step_setenv, step_setsid, step_undumpable;

#endif
