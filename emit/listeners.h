/* The samplers that this process sends events to: those that the environment lists, and its own. */
#pragma once

#include <pthread.h>

#include "emit/spares.h"

enum {
    LISTENERS_MAX = 8,
    LISTENERS_FOUND = 1 << LISTENERS_MAX, /* `queues` is current */
    LISTENERS_HEARD = 2 << LISTENERS_MAX, /* there has been a queue, so regions may be open */
};

/* A fork wipes this, so a child starts over and makes queues of its own. */
struct listeners {
    atomic_uint state;         /* the flags above, and a bit for each queue that is open */
    atomic_uint step_begun_in; /* a bit for each queue that has a step open */
    int pid;
    struct queue *_Atomic queues[LISTENERS_MAX];
    pthread_mutex_t mutex;
    int64_t folder_keys[LISTENERS_MAX];
    size_t queue_bytes[LISTENERS_MAX];
    struct spares spares;
};

extern struct listeners *_Atomic listeners;

unsigned listeners_find(void);

static inline unsigned listeners_state(void)
{
    struct listeners *known = atomic_load_explicit(&listeners, memory_order_acquire);
    return known ? atomic_load_explicit(&known->state, memory_order_acquire) : 0;
}

/* True if it is known that no sampler has ever listened to this process. */
static inline bool listeners_are_none(void)
{
    return listeners_state() == LISTENERS_FOUND;
}

/* A bit for each open queue. The first call in a process makes them. */
static inline unsigned listeners_open(void)
{
    unsigned state = listeners_state();
    return (state & LISTENERS_FOUND ? state : listeners_find()) & (LISTENERS_FOUND - 1);
}

typedef void *file_mapper(int folder, int fd, void *context);
/* Makes another file beside an open queue, and returns what `map` made of it. Hold the mutex. */
void *listeners_share(unsigned index, file_mapper *map, void *context);

/* For a queue whose sampler has closed it. Never waits. */
void listeners_mute(unsigned index);
/* Makes the next event look for samplers again. */
void listeners_refresh(void);
/* For a sampler in this process. False if there is no room. */
bool listeners_add(const char *folder);
void listeners_remove(const char *folder);
