/* For accounts.c: keeps the tree's CPU series within the CPUs that it may use. */
#pragma once

#include "sampler/accounts/accounts.h"

struct accounts_state {
    int64_t unattributed[ACCOUNT_COUNT];
    int64_t carried_us; /* of named tasks' CPU, what the tree's series has had no room for yet */
    int64_t full_until, full_at_cpus; /* no sample before the first has room on so many CPUs */
    struct spread scratch;
};

DEFINE_STATE(accounts_state_of, struct accounts_state, SOURCE_ACCOUNTS)

/* Appends the CPU that is carried or unattributed, as far as there is room. */
void tree_cpu_append(struct tick *tick);
