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

/* ---- Sampling ---- */

#define MSS_SYSTEM_ONLY (-1)

/* A field that is 0 or NULL takes the config's value, or the default. */
typedef struct cpu_sampler_options {
    size_t size;
    int64_t interval_ns;     /* 1 ms to 1 h; default 100 ms */
    int64_t pid;             /* the tree's root: 0 for this process, or MSS_SYSTEM_ONLY */
    int64_t capacity;        /* samples that the rings hold */
    const char *config_path; /* YAML, as for the command */
    int64_t memory_limit;    /* bytes, for the rings */
    const char *output;      /* write a recording here */
    const char *proc_root;   /* read this tree instead of /proc */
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
/* Takes a sample in the calling thread, whether or not it is started. */
int cpu_sampler_sample_now(cpu_sampler *sampler);
int cpu_sampler_set_interval(cpu_sampler *sampler, int64_t interval_ns);
/* Drops the samples so far from the rings, once the files have them. Operators stay, and the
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

/* The window that holds every sample there is. */
int cpu_sampler_get_range(cpu_sampler *sampler, int64_t *start_ns, int64_t *end_ns);
/* The whole run's summary, as JSON. The caller frees it with free(). */
int cpu_sampler_get_summary(cpu_sampler *sampler, char **json);
/* Writes every sample there is. `format` is "json", "msgpack", "csv", "summary", or for a live
 * sampler, "mss", which is a recording. NULL goes by the path's extension. */
int cpu_sampler_save(cpu_sampler *sampler, const char *path, const char *format);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
