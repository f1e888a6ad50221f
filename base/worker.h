/* A thread for work that may take long or never end, such as a write to a stalled disk. */
#pragma once

#include <pthread.h>

#include "base/base.h"

/* Requests that come while it is busy merge into one. */
struct request {
    int64_t until_ns;
    bool is_urgent; /* everything so far is wanted, and on disk */
    bool is_last;   /* and no more will follow, unless the sampler is started again */
};

struct worker {
    void (*work)(struct worker *, struct request);
    void (*destroy)(struct worker *); /* frees what holds it; if NULL, closing waits for it */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
    struct request request;
    bool has_thread, has_request, is_busy, must_stop, is_abandoned;
};

void worker_init(struct worker *worker, void (*work)(struct worker *, struct request),
                 void (*destroy)(struct worker *));
/* Without a thread, it works in the caller of worker_request. */
int worker_start(struct worker *worker);
void worker_request(struct worker *worker, struct request request);
bool worker_is_idle(struct worker *worker);
/* False if it is still at work at the deadline. */
bool worker_wait_until(struct worker *worker, int64_t deadline_ns);
/* Waits, in any thread, until it is idle. False if it made no progress for `patience_ns`. */
bool worker_wait(struct worker *worker, int64_t patience_ns);
/* The same, but while `is_hurried` says so, its patience is a second at most. */
bool worker_wait_unless(struct worker *worker, int64_t patience_ns, bool (*is_hurried)(void));
/* One that is still busy, and can, destroys itself if it ever finishes. */
void worker_close(struct worker *worker);
