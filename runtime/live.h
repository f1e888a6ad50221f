/* A sampler at work: its config, rings, grid and outputs. The command and the library each drive
 * one from their own loop, and pass the time in. Calls must not overlap; queries go to the rings,
 * from any thread. */
#pragma once

#include "runtime/grid.h"
#include "runtime/outputs.h"
#include "sampler/sampler.h"

struct live_options {
    struct sampler_options sampler;
    warning_sink *on_warning;
    bool writes_in_tick; /* no threads for the outputs, so that a fake clock can drive them */
};

struct live {
    struct config config;
    struct rings *rings;
    struct sampler sampler;
    struct outputs outputs;
    struct grid grid;
    int64_t deadline_ns;
    bool is_guest, is_sampling;
    int64_t ticker_cpu_ns; /* a guest's loop reports its own */
    int64_t cpu_read_ns, rss_read_ns;
};

/* Takes `config`, even on failure. Then add targets to its sampler's tree, and call live_prepare.
 */
int live_open(struct live **out, struct config *config, const struct live_options *options);
/* Describes the run, and opens the outputs. `command` is the one to be launched, or NULL. */
int live_prepare(struct live *live, char *const *command);
void live_close(struct live *live);

/* Takes the first sample, or the first after live_stop. */
int live_start(struct live *live, int64_t now_ns);
/* When live_advance is next needed. */
int64_t live_due_ns(const struct live *live);
/* Takes a sample if one is due. Sampling ends by itself after the duration, and when attached
 * targets have ended. */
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
