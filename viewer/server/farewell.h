/* A live server ends with its run. So an open page keeps a request waiting, which at the end is
 * answered with a copy of the whole run. With no such page, the end costs nothing. */
#pragma once

#include "base/files.h"
#include "runtime/rings.h"

struct farewell {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int guests; /* whose answers have yet to be sent */
    int64_t arrivals;
    bool is_over;
    struct stream copy;
};

void farewell_init(struct farewell *farewell);
void farewell_free(struct farewell *farewell);

/* Adds the copy, or null if the run goes on for a while or too many came later. Once that is sent,
 * or the client has gone, call farewell_leave. */
void farewell_await(struct farewell *farewell, bool is_live, struct stream *out);
void farewell_leave(struct farewell *farewell);
/* Answers those that wait, and gives them a moment to take it. */
void farewell_give(struct farewell *farewell, struct rings *rings);
