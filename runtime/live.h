/* A sampler at work: its config, rings, grid and outputs. The command and the library each drive
 * one from their own loop, and pass the time in. Calls must not overlap; queries go to the rings,
 * from any thread. */
#pragma once

#include <poll.h>

#include "runtime/grid.h"
#include "runtime/outputs.h"
#include "sampler/sampler.h"

struct live_options {
    struct sampler_options sampler;
    warning_sink *on_warning;
    bool (*is_hurried)(void); /* as in struct outputs */
    bool writes_in_tick;      /* no threads for the outputs, so that a fake clock can drive them */
};

struct live {
    struct config config;
    struct rings *rings;
    struct sampler *sampler;
    struct outputs outputs;
    struct grid grid;
    int64_t deadline_ns, sampled_ns;
    struct buffer descriptors, polled; /* for live_wait: the sources' ints, and all the pollfds */
    bool is_guest, is_sampling, took_last;
    int64_t ticker_cpu_ns; /* a guest's loop reports its own */
    int64_t cpu_read_ns, rss_read_ns;
};

/* Takes `config`, even on failure. Then add targets, and call live_prepare. */
int live_open(struct live **out, struct config *config, const struct live_options *options);
/* Describes the run, and opens the outputs. `command` is the one to be launched, or NULL. */
int live_prepare(struct live *live, char *const *command);
void live_close(struct live *live);

/* Takes the first sample, or the first after live_stop. */
int live_start(struct live *live, int64_t now_ns);
/* The same, for running targets. It finds their tasks first, so it reads the clock itself. */
int live_attach(struct live *live);
/* Sleeps until one of `fds` is ready, `until_ns` or the next tick, and then calls live_advance.
 * True if one of `fds` is ready. */
bool live_wait(struct live *live, struct pollfd *fds, size_t count, int64_t until_ns);
/* The sleep alone, for a caller that must look at something before it calls live_advance. */
bool live_sleep(struct live *live, struct pollfd *fds, size_t count, int64_t until_ns);
/* When live_advance is next needed by a loop that can't use live_wait. */
int64_t live_due_ns(struct live *live);
/* Takes a sample if one is due, or else drains the sources. Sampling ends by itself after the
 * duration, and when attached targets have ended. */
void live_advance(struct live *live, int64_t now_ns);
/* Takes a sample off the grid. */
int live_sample(struct live *live, int64_t now_ns);
/* Takes the last sample, if it is still sampling. */
void live_stop(struct live *live, int64_t now_ns);
/* Ends the run, and waits for the outputs. False if one could not be finished. */
bool live_finish(struct live *live, int64_t exit_code, int64_t signal);

void live_set_interval(struct live *live, int64_t interval_ns, int64_t now_ns);
/* Takes the interval, operators and dumps of `config`, and leaves the old ones in it. If it fails,
 * the old ones go on. */
int live_reconfigure(struct live *live, struct config *config, int64_t now_ns);

/* The command reaches the sampler only through the runtime. These are as in sampler.h. */

static inline struct sampler_facts live_facts(const struct live *live)
{
    return sampler_facts(live->sampler);
}

int live_add_target(struct live *live, int pid);
int live_follow_name(struct live *live, const char *glob);
int live_follow_cgroup(struct live *live, const char *path);
int live_next_target(struct live *live);
int live_list_processes(struct live *live,
                        int (*visit)(void *context, int pid, char state, const char *name),
                        void *context);
/* Gives the value that the command needs in MSS_EVENTS_ENV. */
void live_prepare_launch(struct live *live, int helper_pid, struct buffer *event_folders);
/* Follows a child that was started at `start_ns`, and takes the first sample. */
int live_start_launched(struct live *live, int pid, int64_t start_ns);
/* Waits for a child that has exited. Returns its wait status. */
int live_reap(struct live *live, int pid);
int live_reap_unseen(struct live *live, int spared_pid, int most);
/* For when sampling has ended before the command: flushes, and stops the cost of its events. */
void live_leave_job(struct live *live);
