/* mssample: CPU, run-queue wait, memory and I/O of a process tree, its threads and its operators.
 *
 * A call returns 0 or a negative errno, and then mss_last_error() says what went wrong. Any thread
 * may make any call at any time, except during or after cpu_sampler_close. In a forked child, a
 * parent's live sampler answers -ECHILD.
 *
 * Set a struct's `size` to its sizeof and zero the rest, so that later versions can add to it.
 * Times are CLOCK_MONOTONIC nanoseconds. A window holds the samples with start < time <= end.
 * A figure that is unknown is NaN, or -1 if it is an integer. */
#ifndef MSSAMPLE_H
#define MSSAMPLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct cpu_sampler cpu_sampler;

/* The calling thread's last failure. Valid until its next one. */
const char *mss_last_error(void);
const char *mss_version(void);
int64_t mss_now_ns(void);
/* Quantities as the config spells them, such as "50ms" and "64MiB". */
int mss_parse_time(const char *text, int64_t *ns);
int mss_parse_size(const char *text, int64_t *bytes);

/* ---- Sampling ---- */

#define MSS_SYSTEM_ONLY (-1)

/* A field that is 0 or NULL takes the config's value, or the default. */
typedef struct cpu_sampler_options {
    size_t size;
    int64_t interval_ns;         /* 1 ms to 1 h; default 100 ms */
    int64_t pid;                 /* the tree's root: 0 for this process, or MSS_SYSTEM_ONLY */
    int64_t capacity;            /* samples that the queues hold */
    const char *config_path;     /* YAML, as for the command */
    int64_t memory_limit;        /* bytes, for the queues */
    const char *output;          /* write a recording here */
    const char *proc_root;       /* read this tree instead of /proc */
    const char *inspect;         /* "off", "waits" or "all": look at what threads wait for */
    const char *inspect_default; /* where neither that nor the config says; otherwise "off" */
} cpu_sampler_options;

/* `options` may be NULL. */
int cpu_sampler_open(const cpu_sampler_options *options, cpu_sampler **sampler);
/* Opens a recording for the queries below. The other calls answer -EROFS. */
int mss_recording_open(const char *path, cpu_sampler **sampler);
/* Stops it, and frees it even if it returns an error. NULL is fine. */
int cpu_sampler_close(cpu_sampler *sampler);

/* Takes a sample, and starts the thread that takes the rest. That ends by itself with the target,
 * or after the config's duration. */
int cpu_sampler_start(cpu_sampler *sampler);
/* Takes a last sample and finishes the files; -EIO if one could not be. It may be started again. */
int cpu_sampler_stop(cpu_sampler *sampler);
/* Stops it for good, and lets go of its files and of the process's events. Queries and
 * cpu_sampler_save still work; the other calls answer -EROFS. */
int cpu_sampler_finish(cpu_sampler *sampler);
/* Takes a sample in the calling thread, whether or not it is started. */
int cpu_sampler_sample_now(cpu_sampler *sampler);
int cpu_sampler_set_interval(cpu_sampler *sampler, int64_t interval_ns);
/* Drops the samples so far from the queues, once the files have them. Operators stay, and the
 * summary still covers the whole run. */
int cpu_sampler_clear(cpu_sampler *sampler);

/* ---- Operators. A change of members takes effect in the next sample. ---- */

/* Ids go from 0 to 999999. -EEXIST if it is taken. */
int cpu_sampler_add_op(cpu_sampler *sampler, int op_id, const char *name);
/* 0 is the calling thread, or this process. One that is outside the tree brings its process in.
 * -ENOENT: no such operator. -ESRCH: no such task. */
int cpu_sampler_op_add_thread(cpu_sampler *sampler, int op_id, int tid);
int cpu_sampler_op_add_process(cpu_sampler *sampler, int op_id, int pid);
/* Hands it back to the config's rules, or to grouping by name. */
int cpu_sampler_op_remove_thread(cpu_sampler *sampler, int tid);
int cpu_sampler_op_remove_process(cpu_sampler *sampler, int pid);
/* Also finds the operators that were named after their tasks. */
int cpu_sampler_find_op(cpu_sampler *sampler, const char *name, int *op_id);

/* ---- Queries. -ENOENT: no such operator or task. -ENODATA: no sample in the window.
 * -EINVAL: start > end. ---- */

/* 100 percent is one core. Each is a counter's growth over covered_ns. */
typedef struct cpu_sampler_util {
    size_t size;
    double user_percent, system_percent, total_percent;
    double wait_percent; /* runnable, but queued for a CPU */
    int64_t covered_ns;  /* the time that the window's kept samples cover */
    int64_t samples;
} cpu_sampler_util;

int cpu_sampler_get_op_util(cpu_sampler *sampler, int op_id, int64_t start_ns, int64_t end_ns,
                            cpu_sampler_util *util);
/* `scope` is "tree" (id 0), "operator", "process" or "thread". */
int cpu_sampler_get_util(cpu_sampler *sampler, const char *scope, int id, int64_t start_ns,
                         int64_t end_ns, cpu_sampler_util *util);

/* 100 percent is the whole machine. */
typedef struct cpu_sampler_system_util {
    size_t size;
    double user_percent, system_percent, total_percent;
    double iowait_percent, idle_percent, steal_percent;
    int64_t covered_ns, samples;
} cpu_sampler_system_util;

int cpu_sampler_get_system_util(cpu_sampler *sampler, int64_t start_ns, int64_t end_ns,
                                cpu_sampler_system_util *util);

/* At the window's last sample, and the peak over all of it. */
typedef struct cpu_sampler_system_memory {
    size_t size;
    int64_t total_bytes, available_bytes, used_bytes, peak_used_bytes;
} cpu_sampler_system_memory;

int cpu_sampler_get_system_memory(cpu_sampler *sampler, int64_t start_ns, int64_t end_ns,
                                  cpu_sampler_system_memory *memory);

/* Likewise. The peak counts shared pages once, and includes spikes between samples. */
typedef struct cpu_sampler_process_memory {
    size_t size;
    int64_t vss_bytes, rss_bytes, pss_bytes, private_bytes, swap_bytes, peak_bytes;
} cpu_sampler_process_memory;

/* Pid 0 is the whole tree. */
int cpu_sampler_get_process_memory(cpu_sampler *sampler, int pid, int64_t start_ns, int64_t end_ns,
                                   cpu_sampler_process_memory *memory);

typedef struct cpu_sampler_series {
    size_t size;
    size_t count;
    int64_t *times_ns;
    double *values;
    const char *unit; /* as in exported windows; never freed */
} cpu_sampler_series;

/* One value for each sample that the entity lived in, such as ("operator", 7, "cpu.total"). */
int cpu_sampler_get_series(cpu_sampler *sampler, const char *scope, int id, const char *metric,
                           int64_t start_ns, int64_t end_ns, cpu_sampler_series *series);
void mss_series_free(cpu_sampler_series *series);
/* Lists each scope with each of its metrics, from index 0. -ENOENT after the last. */
int mss_get_metric(int index, const char **scope, const char **metric);

/* Wall time whose chain of waits ended in one place. A text may be NULL, apart from the state. */
typedef struct cpu_sampler_wall_time {
    struct cpu_sampler_wall_time *next;
    int64_t wall_ns;
    const char *state;          /* such as "running", "storage" or "timer" */
    const char *op;             /* the name of the operator that was in it */
    const char *on;             /* a file, a peer or an outside process */
    const char *const *through; /* the operators that the chain passed, and then NULL */
    int is_inferred;            /* a link was deduced, and not read */
} cpu_sampler_wall_time;

/* A list, longest first, that adds up to the time that the window covers. The caller frees all of
 * it with one free(*first). -ENOTSUP: no tree was inspected. */
int cpu_sampler_get_wall_time(cpu_sampler *sampler, int64_t start_ns, int64_t end_ns,
                              cpu_sampler_wall_time **first);

/* The window that holds every sample there is. */
int cpu_sampler_get_range(cpu_sampler *sampler, int64_t *start_ns, int64_t *end_ns);
/* The whole run's summary, as JSON. The caller frees it with free(). */
int cpu_sampler_get_summary(cpu_sampler *sampler, char **json);
/* Writes every sample there is. `format` is one of `mssample export`, "summary", or for a live
 * sampler, "mss", which is a recording. NULL goes by the path's extension. "summary-text",
 * "summary-markdown" and "summary-html" are the summary for people; the last is part of a page. */
int cpu_sampler_save(cpu_sampler *sampler, const char *path, const char *format);
/* Writes every sample there is to FOLDER/minddata_cpu_utilization_RANK.json, for MindSpore's tools.
 * Makes the folder if need be. */
int cpu_sampler_save_mindspore(cpu_sampler *sampler, const char *folder, int rank);

/* ---- Events. They need no handle, never wait, and do nothing when no sampler listens: one that
 * launched this process or an ancestor, or that samples it from inside. An event that finds its
 * queue full is dropped and counted. Texts are copied, up to 1023 bytes. ---- */

/* Regions nest, in each thread, up to 64 deep. */
int mss_region_begin(const char *name);
/* `domain` may be NULL. An id is not negative, or is -1 for none. */
int mss_region_begin_in(const char *domain, const char *name, int64_t id);
int mss_region_end(void);
/* Ends the innermost region as if it had never begun. */
int mss_region_cancel(void);
/* A region that is communication in a group. Either kind of end ends it. */
int mss_comm_begin(const char *name, const char *group, int64_t bytes);
int mss_comm_end(void);

int mss_mark(const char *name);
int mss_mark_in(const char *domain, const char *name, int64_t id);

/* Begins a step, and ends the one before. A process has one at a time. */
int mss_step(int64_t number);
int mss_step_end(void);
int mss_step_cancel(void);

/* Any thread of the same process may end a range, by its domain and id. */
int mss_range_begin(const char *domain, const char *name, int64_t id);
int mss_range_end(const char *domain, int64_t id);

/* Puts the calling thread into the operator of that name, which is made if need be. */
int mss_thread_join_op(const char *name);
/* 1 or 0, for a caller who can skip some work. */
int mss_is_listening(void);

enum { MSS_SPAN_RANGE, MSS_SPAN_COMMUNICATION, MSS_SPAN_API, MSS_SPAN_KERNEL, MSS_SPAN_COPY };

/* Something that has already ended, as another profiler reports it. */
typedef struct mss_span {
    size_t size;
    const char *domain, *name;
    int64_t start_ns, end_ns;
    int kind;
    int is_on_device, device;
    int thread;        /* 0 is the caller; on a device, the stream */
    int64_t id, bytes; /* -1: none */
} mss_span;

int mss_span_record(const mss_span *span);
/* Adds to the count of dropped events, for those that the caller's own source lost. */
int mss_events_count_dropped(int64_t count);
/* 1 if every queue is less than half full, or else 0. A thread with many spans to record can pause
 * while it is 0, and so lose none and leave the other half to the program. */
int mss_events_have_room(void);
/* A fact about the process that its recording keeps for good, where an event might be dropped. It
 * may wait, so it is for a few. A domain is cut to 31 bytes, and a name to 127. */
int mss_note(const char *domain, const char *name, int64_t id);

/* A forked child's events reach this process's samplers by themselves. One that execs needs this
 * variable set to the value below, which the caller frees with free(). */
#define MSS_EVENTS_ENV "MSSAMPLE_EVENTS"
int cpu_sampler_get_events_env(cpu_sampler *sampler, char **value);

/* ---- MPI, under mssample --mpi. There, a region or step takes a brief lock, and a region's first
 * begin allocates. ---- */

/* From now on, the calling thread's MPI calls and regions are not in the MPI figures. */
int mss_thread_observer(void);

typedef struct mss_mpi_region {
    size_t size;
    int64_t count, elapsed_ns, useful_ns, mpi_ns, mpi_calls;
} mss_mpi_region;

/* This rank's figures up to now, with no communication. NULL is "Global", which runs from MPI_Init.
 * -ENOTCONN: MPI is not being measured. -ENOENT: no such region has begun. */
int mss_mpi_get_region(const char *name, mss_mpi_region *region);

/* ---- For an adapter that reports an MPI's calls, as the one of --mpi does. A program that is
 * measured needs none of these. ---- */

/* Begins "Global", once in a process. `library` is the MPI's name and version.
 * -ENOTCONN: no sampler listens. -EALREADY: it was called before. */
int mss_mpi_init(const char *library, int world_rank, int world_size);
/* Ends "Global" and any region that is open. Later calls are not counted. */
int mss_mpi_finalize(void);
/* The calling thread is in MPI until its mss_mpi_leave. A call within another is ignored. `call`
 * begins with "MPI_", and is known by its address, so it must last and never change. */
int mss_mpi_enter(const char *call);
/* OTHER counts only for the call. SENT and FETCHED are also a message to or from `peer`, and
 * COLLECTIVE is this rank's share of one. */
enum { MSS_MPI_OTHER, MSS_MPI_SENT, MSS_MPI_FETCHED, MSS_MPI_COLLECTIVE };
/* Between enter and leave, once for each message. `call` is the one that asked for the bytes, as it
 * was given to mss_mpi_enter, or NULL for this one. `peer` is a world rank, or -1. */
int mss_mpi_add_bytes(const char *call, int kind, int peer, int64_t bytes);
/* `group` is named alike on all its members, or is NULL. `sequence` is a collective's number in
 * that group, or -1. */
int mss_mpi_leave(const char *group, int64_t sequence);
/* Only for mssample's own adapter: what it points to is not promised. NULL for another version. */
const void *mss_mpi_hooks(int version);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
