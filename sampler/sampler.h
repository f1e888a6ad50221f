/* The sampler, as the runtime and the library see it.
 *
 * Each sample has two phases. sampler_read looks at /proc with no lock held, and keeps the changes
 * on each task. sampler_append then writes them into the store, under the caller's lock. The caller
 * owns the clock and the threads. Calls must not overlap, unless one says otherwise. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"
#include "store/store.h"

struct sampler;

typedef bool process_starter(const char *name, void *(*run)(void *), void *argument);

struct sampler_options {
    const char *proc_root;          /* NULL: /proc */
    bool is_guest;                  /* it runs in another program's process */
    process_starter *start_process; /* NULL: helpers are threads */
    const struct kernel *kernel;    /* NULL: the real one */
};

/* `config` and `store` must outlive it. Close it even if this fails; NULL is fine there. */
int sampler_open(struct sampler **out, const struct config *config,
                 const struct sampler_options *options, struct store *store);
void sampler_close(struct sampler *sampler);

struct sampler_facts {
    bool has_tree;      /* false when it samples the system alone */
    bool is_open;       /* its targets come and go, so sampling outlasts them */
    int own_pid;        /* 0 if the proc root doesn't show this process's pids */
    int descriptors;    /* the most that it will hold */
    int64_t helpers_ns; /* CPU of its helpers that the caller can't see on its own clock */
    int64_t *counts;    /* the metrics of the sampler scope, which the caller may also raise */
};
struct sampler_facts sampler_facts(struct sampler *sampler);
/* This process's own peak RSS, or UNKNOWN. */
int64_t sampler_own_peak(struct sampler *sampler);
/* Fills in the host and the rank, and the command of a target that was already running. */
void sampler_describe_run(struct sampler *sampler, struct run *run);

/* ---- Sampling ---- */

/* Finds a running tree's tasks ahead of the first sample. With thousands, that takes a while. */
void sampler_prime(struct sampler *sampler, int64_t now_ns);
/* True if this sample is the last: as asked, or because the attached targets have ended. */
bool sampler_read(struct sampler *sampler, int64_t now_ns, bool is_last);
/* -ENOMEM if there was no memory for a first sample. */
int sampler_append(struct sampler *sampler);

/* Between samples, call sampler_drain when one of these ints is readable, and by sampler_due_ns. */
void sampler_add_descriptors(struct sampler *sampler, struct buffer *fds);
int64_t sampler_due_ns(struct sampler *sampler);
/* Empties what would fill before the next sample. True if one should be taken now. */
bool sampler_drain(struct sampler *sampler, int64_t now_ns);

/* ---- Targets (tasks/) ---- */

/* Follows a running process from the next sample on. Fails if it can't be read. */
int sampler_add_target(struct sampler *sampler, int pid);
/* Also follows each process that comes to have such a name. */
int sampler_follow_name(struct sampler *sampler, const char *glob);
/* Follows whatever is in a cgroup or below it, now or later. `path` is as in PID/cgroup, or is its
 * folder. Fails if it is missing or can't be read. Call it once, and add no other target. */
int sampler_follow_cgroup(struct sampler *sampler, const char *path);
/* Each living target in turn, once. 0 when none is left. */
int sampler_next_target(struct sampler *sampler);
/* Every process of the proc root, until `visit` fails. */
int sampler_list_processes(struct sampler *sampler,
                           int (*visit)(void *context, int pid, char state, const char *name),
                           void *context);
/* Leaves out `helper_pid` and every child that this process has now. */
void sampler_prepare_launch(struct sampler *sampler, int helper_pid);
/* Follows a child that was just started, from its birth. */
int sampler_add_launched(struct sampler *sampler, int pid);
/* Takes a last look at a child of this process that has exited, and waits for it. */
int sampler_reap(struct sampler *sampler, int pid, int *wait_status);
/* Waits for exited children with no last look, so only their totals count. It stops at `most`, at
 * `spared_pid`, and at any that a sample has seen. Returns how many. */
int sampler_reap_unseen(struct sampler *sampler, int spared_pid, int most);

/* ---- Operators (operators/). Any thread may call these, with the store's lock. ---- */

/* Takes the config's rules anew. This one must not overlap a sample. */
int sampler_configure_operators(struct sampler *sampler);
int sampler_add_operator(struct sampler *sampler, int id, const char *name);
/* The lowest id with that name, or -1. */
int sampler_find_operator(struct sampler *sampler, const char *name);
/* *entity is NULL until the operator's first sample. */
bool sampler_has_operator(struct sampler *sampler, int id, const struct entity **entity);
/* Puts a thread or a process into an operator from the next sample on. Needs no lock. */
#define NO_PIN (-1) /* as `op_id`, hands it back to the rules */
int sampler_pin(struct sampler *sampler, int op_id, int id, bool is_thread);

/* ---- Events (events/) ---- */

/* Makes the folder, and lets this process's own events reach it. A warning says if it can't. */
void sampler_listen_to_self(struct sampler *sampler);
/* Takes events again, after a last sample. */
void sampler_resume_events(struct sampler *sampler);
/* How many events may leave their queues. The last sample takes all, whatever this says. */
enum event_pace {
    EVENTS_ALL,
    EVENTS_BATCH,   /* as many as the store can keep until they are written */
    EVENTS_CROWDED, /* a batch, but only from queues that are half full */
    EVENTS_NONE
};
void sampler_pace_events(struct sampler *sampler, enum event_pace pace);
void sampler_close_events(struct sampler *sampler);
/* What MSSAMPLE_EVENTS must be for a child's events to arrive. */
void sampler_list_event_folders(struct sampler *sampler, struct buffer *list);
