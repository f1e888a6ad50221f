/* Counts each process's CPU, faults and I/O once, though the kernel adds a child's totals to its
 * parent's when the parent waits for it.
 *
 * What was counted for a child that is gone is *expected* in its parent's totals. When those grow,
 * only the part that was not expected is new. It belongs to children too brief to sample, and goes
 * to the tree as unattributed. A cgroup's CPU is the exception: see metered.c. */
#pragma once

#include "sampler/spread.h"
#include "sampler/tasks/tasks.h"

enum account {
    ACCOUNT_CPU, /* ns */
    ACCOUNT_SYSTEM,
    ACCOUNT_MAJOR_FAULTS,
    ACCOUNT_IO,
    ACCOUNT_COUNT = ACCOUNT_IO + IO_COUNT
};

enum { CPU_ACCOUNTS = ACCOUNT_SYSTEM + 1 };

struct accounts {
    int64_t reaped_tick; /* when it last waited for a child */
    bool is_expecting;
    int64_t own[ACCOUNT_COUNT];      /* all that was seen of its own use, since it started */
    int64_t pending[ACCOUNT_COUNT];  /* of that, not appended yet and in none of its threads */
    int64_t reaped[ACCOUNT_COUNT];   /* its children's, as the kernel has it */
    int64_t arrived[ACCOUNT_COUNT];  /* the growth of that since the last sample */
    int64_t expected[ACCOUNT_COUNT]; /* counted for children now gone, and not yet in `reaped` */
    int64_t overdue[ACCOUNT_COUNT];  /* the least that `expected` has been since `checked_ns` */
    int64_t metered[CPU_ACCOUNTS];   /* of `own`, what needs no more of a cgroup's counter */
    int64_t checked_ns, children_faults;
};

DEFINE_PART(accounts_of, const struct accounts, process, OF_PROCESS, SOURCE_ACCOUNTS)

extern const enum metric_id account_metrics[ACCOUNT_COUNT];

/* Adds to `own` and to `pending`. Either may be negative. */
void accounts_adjust(struct process *process, enum account account, int64_t own, int64_t pending);
/* Each takes a total as the kernel has it now. One that has not grown changes nothing. */
void accounts_raise_own(struct process *process, enum account account, int64_t total);
void accounts_raise_reaped(const struct tick *tick, struct process *process, enum account account,
                           int64_t total);
/* Takes its children's totals from its own stat or its main thread's. */
void accounts_take_children(const struct tick *tick, struct process *process,
                            const struct task_stat *stat);
/* Appends what is pending in one account to the process and to the tree. */
void accounts_append(struct tick *tick, struct process *process, enum account account);
/* Adds a task's late CPU to the tree and to its operator, which may be NULL. Where the tree has no
 * room for it, it goes to other samples. */
void accounts_add_late_cpu(struct tick *tick, const struct spread *spread, struct entity *op);
/* The CPUs that the tree may use, given that it has used `more_us` beyond its total so far. */
int64_t accounts_believed_cpus(const struct tick *tick, int64_t more_us);
