/* The few processes that held the most memory in one sample.
 *
 * The tree keeps those of its peak as a list, with three items for each: "UID PID BYTES", its name
 * and its operator. */
#pragma once

#include "store/store.h"

enum { HOLDERS_MAX = 5 };

struct holders {
    struct holder {
        int64_t uid, pid, bytes;
        char name[48], operator_name[ENTITY_NAME_MAX + 1]; /* the second may be empty */
    } items[HOLDERS_MAX];                                  /* the largest first */
    size_t count;
};

/* Keeps the process if it is among the largest. `operator_name` may be NULL. */
void holders_offer(struct holders *holders, const struct identity *process,
                   const char *operator_name, int64_t bytes);
void holders_store(const struct holders *holders, struct store *store, struct entity *tree);
void holders_load(struct holders *holders, const struct entity *tree);
