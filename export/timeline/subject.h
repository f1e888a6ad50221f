/* An entity in a timeline: who it is, and its tracks. */
#pragma once

#include "export/timeline/track.h"
#include "store/entity.h"

struct subject {
    struct identity is;
    size_t first, end; /* its samples */
    bool is_stripped;  /* of its tracks, since it is too quiet to get a row */
    struct track *tracks;
    size_t track_count;

    /* Of a task. Each text and each link may be NULL. */
    char *title;         /* a process's command in a few words, or Python's name for a thread */
    char *command;       /* with spaces between its words */
    char *operator_name; /* the last that it had */
    int64_t rank, start_ns, end_ns; /* or UNKNOWN */
    struct subject *process, *main_thread;
    int depth; /* of a process, in the tree */
};

/* Takes what has changed of its name and attributes. False if memory ran out. */
bool subject_describe(struct subject *subject, const struct entity *entity);
bool subject_set_operator(struct subject *subject, const char *name);
void subject_strip(struct subject *subject);
void subject_free(struct subject *subject);
/* NULL if it has none. */
const struct track *subject_track(const struct subject *subject, enum metric_id metric);
/* Of samples `first` to `end - 1`; empty if it has no such track. */
struct digest subject_read(const struct subject *subject, enum metric_id metric, size_t first,
                           size_t end);

static inline bool subject_is_task(const struct subject *subject)
{
    return subject->is.scope == SCOPE_PROCESS || subject->is.scope == SCOPE_THREAD;
}

struct ranked {
    struct subject *subject;
    double amount;
    size_t place;
};

/* These sort them by what they did in samples `first` to `end - 1`. */

/* The most of one metric first: the sum of a rate, or the peak of a gauge. */
void subjects_rank_by(struct ranked *items, size_t count, const char *metric, size_t first,
                      size_t end);
/* In turn, the next by CPU, by wall time and by peak memory. */
void subjects_rank(struct ranked *items, size_t count, size_t first, size_t end);
