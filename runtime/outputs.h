/* Which outputs a live sampler has, and when each is due. Belongs to whoever runs the tick. */
#pragma once

#include "config/path_template.h"
#include "runtime/output.h"
#include "sampler/sampler.h"

struct outputs {
    struct rings *rings;
    struct path_values placeholders;
    bool has_threads;
    int64_t keep_runs;
    int64_t event_limit;      /* the store's usual one, which a flood may raise for a while */
    int64_t patience_ns;      /* how long the end of a run waits for a disk that does nothing */
    bool (*is_hurried)(void); /* may be NULL; cuts that wait short */
    struct output *recording, *summary;
    struct list dumps;
};

/* Whether it is one of several ranks, each of which may have a sampler. */
bool outputs_run_has_peers(const struct run *run);

/* The rings' run must be described. Call outputs_close even if this fails. */
int outputs_open(struct outputs *outputs, const struct config *config);
/* Keeps the dumps that `config` still has. If it fails, nothing has changed. */
int outputs_replace_dumps(struct outputs *outputs, const struct config *config);
void outputs_close(struct outputs *outputs);

/* After each sample. Never waits. */
void outputs_tick(struct outputs *outputs, int64_t now_ns, int64_t interval_ns);
/* Events wait in their queues for a writer that is behind, unless its disk is at fault. */
enum event_pace outputs_event_pace(struct outputs *outputs, int64_t now_ns);
/* Asks for every sample so far, and doesn't wait. */
void outputs_flush(struct outputs *outputs);
/* These ask for everything and wait, unless the disk has stalled. `output` may be NULL. */
void outputs_settle(struct outputs *outputs, struct output *output);
void outputs_settle_dumps(struct outputs *outputs);
/* Samples that are held up by a failure. */
int64_t outputs_backlog(const struct outputs *outputs);
/* False if the last write of any failed. */
bool outputs_are_whole(const struct outputs *outputs);
