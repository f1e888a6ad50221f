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
    bool is_awake;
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
    enum manner manner;
    uint32_t spot;
};

struct thread_waits {
    struct entry *entry;
    bool is_counted; /* it stands for a task of its operator */
    bool has_left;
    int64_t stack_hash;
    uint32_t stack;
    int queued_level;
    uint32_t spots[2]; /* the second is for the time that it is queued */
    int levels[2];
};

struct process_waits {
    struct thread *lead; /* the one that stands for it, if it is a task: its busiest */
    int execs;
    uint32_t running_stack; /* the last that a look found at work, in the sample `ran_tick` */
    int64_t ran_tick, rss_bytes;
    struct growth *growth;
};

struct spots {
    struct intmap stacks_by_hash, objects;
    int64_t of_ranks;
    struct buffer counts, changed;
};

struct waits {
    struct looker *looker;
    bool has_failed, must_tell_all;
    struct letter letter;
    struct reports reports;
    struct entries entries;
    struct buffer ends; /* of struct held_end */
    struct buffer through, stalled_in;
    struct intmap ranks; /* for ranks.c, by rank */
    int64_t looked_ns;   /* how far the looks so far reach */
    bool is_stalled;
    int64_t progress_ns, activity;
    struct spots spots;
    int64_t peak_key;
};

DEFINE_STATE(waits_of, struct waits, SOURCE_WAITS)
DEFINE_PART(thread_waits_of, struct thread_waits, thread, OF_THREAD, SOURCE_WAITS)
DEFINE_PART(process_waits_of, struct process_waits, process, OF_PROCESS, SOURCE_WAITS)

/* Divides the newest sample among the looks that were reported. (append.c) */
void waits_append_reports(struct tick *tick);
/* Makes a thread stand for a task of its operator, or not. */
void waits_count_thread(struct tick *tick, struct thread *thread, bool is_counted);

/* ---- spots.c. With no stacks, only wall time has spots. ---- */

void spots_define_stack(struct tick *tick, int64_t hash, struct span frames);
/* 0 if it is not known. */
uint32_t spots_find_stack(const struct tick *tick, int64_t hash);
uint32_t spots_find_wall(struct tick *tick, const struct description *end, uint32_t stack,
                         enum manner manner);
uint32_t spots_find_rank(struct tick *tick, const struct description *end, uint32_t stack,
                         int64_t rank);
void spots_add_wall(struct tick *tick, uint32_t spot, int64_t us);
/* Moves a thread to where its part now says, `before_end_us` before this sample's end. */
void spots_place_thread(struct tick *tick, struct thread_waits *part, int64_t before_end_us);
void spots_append(struct tick *tick);
void spots_free(struct spots *spots);

/* ---- ranks.c: each rank's own wall time ---- */

/* Lists the ranks' first processes in the letter. */
void rank_times_tell(struct tick *tick);
void rank_times_take_end(struct tick *tick, const struct report *report,
                         const struct description *end, uint32_t stack);
/* Gives the time to the latest end of each. */
void rank_times_add(struct tick *tick, int64_t us);
/* The time that one look stands for. */
void rank_times_count_look(struct tick *tick, int64_t weight_ns);

/* Once memory has appended. (growth.c) */
void growth_finish(struct tick *tick);
