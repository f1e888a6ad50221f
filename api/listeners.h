/* The samplers that this process sends events to: those that the environment lists, and its own. */
#pragma once

#include <pthread.h>

#include "sampler/events/ring.h"

enum { LISTENERS_MAX = 8, LISTENERS_FOUND = 1 << LISTENERS_MAX };

/* A fork wipes this, so a child starts over and makes rings of its own. */
struct listeners {
    atomic_uint
        state; /* LISTENERS_FOUND once `rings` is current, and a bit for each that is open */
    int pid;
    struct ring *_Atomic rings[LISTENERS_MAX];
    pthread_mutex_t mutex;
    int64_t folder_keys[LISTENERS_MAX];
    size_t ring_bytes[LISTENERS_MAX];
};

extern struct listeners *_Atomic listeners;

unsigned listeners_find(void);

/* A bit for each open ring. The first call in a process makes them. */
static inline unsigned listeners_open(void)
{
    struct listeners *known = atomic_load_explicit(&listeners, memory_order_acquire);
    unsigned state = known ? atomic_load_explicit(&known->state, memory_order_acquire) : 0;
    return (state & LISTENERS_FOUND ? state : listeners_find()) & (LISTENERS_FOUND - 1);
}

/* Makes another file beside an open ring, and returns what `map` made of it. Hold the mutex. */
void *listeners_share(unsigned index, void *(*map)(int fd, void *context), void *context);

/* For a ring whose sampler has closed it. Never waits. */
void listeners_mute(unsigned index);
/* For a sampler in this process. False if there is no room. */
bool listeners_add(const char *folder);
void listeners_remove(const char *folder);
