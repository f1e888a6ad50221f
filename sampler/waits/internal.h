/* The tick's side of the waits: it turns the looker's reports into entities of the store. */
#pragma once

#include "sampler/waits/looker.h"

/* What tells one wait, or one row of wall time, from another. Texts may be NULL. */
struct description {
    enum scope scope;
    const char *operator_name, *on, *on_operator, *through;
    enum wait_state state, blocked_in;
    bool is_inferred;
};

/* The living entity of a description. */
struct entry {
    struct link unused_link, changed_link;
    int64_t key;
    struct entity *entity;
    enum wait_state state;
    int64_t users, unused_since_ns;
    int64_t tasks, time_pending_us; /* of a wait, as for an operator */
};

struct entries {
    struct intmap by_key;
    struct list unused, changed;
    int next_id;
};

/* Holds it until entry_release. NULL if memory ran out. */
struct entry *entry_take(struct tick *tick, struct entries *entries,
                         struct description description);
/* These two take NULL too. */
void entry_release(const struct tick *tick, struct entries *entries, struct entry *entry);
/* A task came or left, `before_end_us` before this sample's end. */
void entry_count_task(struct entries *entries, struct entry *entry, int change,
                      int64_t before_end_us);
/* Appends the counts that changed, and ends the entities that have long been unused. */
void entries_append(struct tick *tick, struct entries *entries);

/* An end of the latest look, which holds until the next. */
struct held_end {
    struct entry *entry;
    int pid, share;
};

struct thread_waits {
    struct entry *entry;
    bool is_counted; /* it stands for a task of its operator */
};

struct process_waits {
    struct thread *lead; /* the one that stands for it, if it is a task: its busiest */
    int execs;
};

struct waits {
    struct looker *looker;
    bool has_failed, must_tell_all;
    struct letter letter;
    struct reports reports;
    struct entries entries;
    struct buffer ends; /* of struct held_end */
    struct buffer through;
    int64_t looked_ns; /* how far the looks so far reach */
    bool is_stalled;
    int64_t progress_ns, activity;
};

DEFINE_STATE(waits_of, struct waits, SOURCE_WAITS)
DEFINE_PART(thread_waits_of, struct thread_waits, thread, OF_THREAD, SOURCE_WAITS)
DEFINE_PART(process_waits_of, struct process_waits, process, OF_PROCESS, SOURCE_WAITS)

/* Divides the newest sample among the looks that were reported. (append.c) */
void waits_append_reports(struct tick *tick);
/* Makes a thread stand for a task of its operator, or not. */
void waits_count_thread(struct tick *tick, struct thread *thread, bool is_counted);
