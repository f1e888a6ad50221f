/* What the files of accounts/ share. */
#pragma once

#include "sampler/accounts/accounts.h"

struct accounts_state {
    /* Not appended yet. Below 0, named CPU is ahead of a cgroup's counter by that much. */
    int64_t unattributed[ACCOUNT_COUNT];
    bool is_metered;
    int64_t metered_ns, metered_system_ns, lost_endings; /* the cgroup's, at the last sample */
    int64_t carried_us; /* of named tasks' CPU, what the tree's series has had no room for yet */
    int64_t full_until, full_at_cpus; /* no sample before the first has room on so many CPUs */
    struct spread scratch;
};

DEFINE_STATE(accounts_state_of, struct accounts_state, SOURCE_ACCOUNTS)
DEFINE_PART(part_of, struct accounts, process, OF_PROCESS, SOURCE_ACCOUNTS)

/* metered.c. Before the processes' CPU is appended. */
void metered_append(struct tick *tick);

/* tree_cpu.c. Appends the CPU that is carried or unattributed, as far as there is room. */
void tree_cpu_append(struct tick *tick);
