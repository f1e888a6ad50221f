/* What the files of operators/ share. */
#pragma once

#include <pthread.h>

#include "sampler/operators/operators.h"

struct operators {
    struct list all, changed, idle;
    struct intmap by_id, by_name;
    int next_generated_id;
    int64_t names_paid_off_ns; /* when the allowance of new names will be whole again */
    struct config builtin;
    bool watches_cmdline;
    struct buffer cmdline, env, libraries;

    pthread_mutex_t pins_mutex; /* of `pins` */
    struct buffer pins, pins_taken;
};

struct process_member {
    bool is_task, needs_rules, needs_operator, needs_owner;
    bool awaits_reader; /* the rules were tried without a file that would have blocked */
    bool is_rank;       /* so it is no loader, however much it looks like one */
    int pin;
    struct op *op, *owner;
    size_t threads_in_op; /* those that are members through the process */
    int64_t cmdline_key, vss;
    int64_t vss_at_libraries;           /* when a rule last missed a library in it; 0 if none did */
    int64_t missed_signal_ns, retry_ns; /* when a rule first missed one, and when to try again */
    struct candidate {                  /* a rule whose process keys hold */
        const struct operator_rule *rule;
        char *name; /* of a template */
    } * candidates;
    size_t candidate_count;
};

DEFINE_STATE(operators_of, struct operators, SOURCE_OPERATORS)
DEFINE_PART(part_of, struct process_member, process, OF_PROCESS, SOURCE_OPERATORS)
DEFINE_PART(thread_part_of, struct thread_member, thread, OF_THREAD, SOURCE_OPERATORS)

/* operators.c. Each gives a reference, or NULL if memory ran out. */
struct op *operators_choose_for_process(struct tick *tick, const struct process *process);
/* Sets *is_task false, and gives NULL, if the thread goes with its process. */
struct op *operators_choose_for_thread(struct tick *tick, const struct thread *thread,
                                       bool *is_task);
struct op *operators_hold(struct operators *operators, struct op *op);
void operators_release(struct operators *operators, struct op *op);
/* Changes its count of tasks by `change`. They were members for `member_us` of this sample. */
void operators_count_task(struct tick *tick, struct op *op, int change, int64_t member_us);
void operators_count_thread(struct tick *tick, struct op *op, int change);

/* pins.c */
void pins_apply(struct tick *tick);

/* rules.c */
void rules_read(struct tick *tick);
void rules_on_process(struct tick *tick, struct process *process, const struct news *news);
void rules_forget(struct process *process);

/* membership.c */
void membership_update(struct tick *tick, struct process *process);
void membership_release(struct tick *tick, struct process *process);
