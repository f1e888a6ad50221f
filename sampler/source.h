/* A source is one kind of data: a folder, and a row in source_table.h.
 *
 * It has a state of its own, and may have a part of each process, thread and operator. All of them
 * start zeroed, and only its folder writes them. Other sources see it only through NAME/NAME.h.
 * Every function in `struct source` is optional. Only `append` and `finish` may touch the store. */
#pragma once

#include <sys/resource.h>

#include "sampler/procfs/files.h"
#include "sampler/sampler.h"

struct process;
struct thread;

enum source_id {
#define SOURCE(id, name) SOURCE_##id,
#include "sampler/source_table.h"
#undef SOURCE
    SOURCE_COUNT
};

/* What every source gets: the sample being taken, and the means to take it. */
struct tick {
    int64_t number; /* from 1 */
    int64_t now_ns, first_ns;
    bool is_last; /* so nothing may be left for a later sample */
    const struct config *config;
    struct sampler_options options;
    struct store *store;
    struct tree *tree;
    struct proc_files files;
    void *states[SOURCE_COUNT];
    int64_t helpers_ns, counts[METRIC_COUNT]; /* as in struct sampler_facts */
};

/* What happens to a task. A thread has only those that say so. */
struct news {
    enum {
        TASK_BORN,           /* it has its parts, and nothing is read yet; also a thread */
        TASK_FOUND,          /* it is running, and `stat` is the first that was read */
        TASK_INSPECTED,      /* `stat` is fresh, and this is the time for reads that cost more */
        TASK_EXECED,         /* it has a new program */
        TASK_RENAMED,        /* it or its parent has a new name; also a thread */
        TASK_UNKNOWN_THREAD, /* somebody has named a thread of it that is not known yet */
        TASK_PREDATES_RUN,   /* what it has used so far is not part of the run */
        TASK_CPU_DISOWNED,   /* the same, for its CPU alone */
        TASK_ENDED,          /* release its descriptors; also a thread */
        TASK_REAPING,        /* this process is about to wait for it */
        TASK_REAPED, /* and got `usage` and `io`; the process is NULL if it was never seen */
        TASK_FREED,  /* release its memory; also a thread */
    } kind;
    const struct task_stat *stat;
    const struct rusage *usage;
    const struct task_io *io; /* NULL if unknown */
};

enum part_owner { OF_PROCESS, OF_THREAD, OF_OPERATOR, OWNER_COUNT };

struct source {
    size_t state_bytes, part_bytes[OWNER_COUNT];
    bool samples_system; /* so it also runs when there is no tree */

    int (*open)(struct tick *);
    void (*close)(struct tick *); /* also after an `open` that failed, or never ran */
    void (*prepare_launch)(struct tick *);

    /* Called for each process before `read`, so it must be cheap. True has the process inspected.
     */
    bool (*glance)(struct tick *, struct process *);
    void (*on_process)(struct tick *, struct process *, const struct news *);
    void (*on_thread)(struct tick *, struct thread *, const struct news *);

    void (*read)(struct tick *);
    void (*append)(struct tick *);
    void (*finish)(struct tick *); /* once every source has appended */

    /* Between samples, as in sampler.h. */
    void (*add_descriptors)(struct tick *, struct buffer *fds);
    int64_t (*due_ns)(struct tick *);
    bool (*drain)(struct tick *, int64_t now_ns);
};

extern const struct source *const sources[SOURCE_COUNT];
/* Where each source's part lies behind its owner's struct. The last item is the whole size. */
extern size_t part_offsets[OWNER_COUNT][SOURCE_COUNT + 1];

/* Each defines the function `name`, which gives a source its state or its part. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type can't be in parentheses */
#define DEFINE_STATE(name, type, source)              \
    static inline type *name(const struct tick *tick) \
    {                                                 \
        return tick->states[source];                  \
    }
#define DEFINE_PART(name, type, owner_type, owner, source)           \
    static inline type *name(const struct owner_type *task)          \
    {                                                                \
        return (void *)((char *)task + part_offsets[owner][source]); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* For the functions of sampler.h that a source defines. */
static inline struct tick *sampler_tick(struct sampler *sampler)
{
    return (struct tick *)sampler;
}

/* Each format is said once a run. A warning is shown at once, and a note in the summary. */
void tick_warn(struct tick *tick, const char *format, ...) PRINTF_LIKE(2);
void tick_note(struct tick *tick, const char *format, ...) PRINTF_LIKE(2);
