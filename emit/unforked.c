#include "emit/unforked.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/base.h"

enum { DESCRIPTORS_MAX = 1 << 16, WORD_BITS = 64 }; /* a child keeps those past it */

/* A bit for each, so that a fork waits for no lock. */
static _Atomic uint64_t marks[DESCRIPTORS_MAX / WORD_BITS];

static void close_marked(void)
{
    for (int word = 0; word < (int)COUNT_OF(marks); word++)
        for (uint64_t bits = marks[word] ? atomic_exchange(&marks[word], 0) : 0; bits;
             bits &= bits - 1)
            close(word * WORD_BITS + __builtin_ctzll(bits));
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, close_marked);
}

void unforked_add(int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    if (fd < DESCRIPTORS_MAX)
        marks[fd / WORD_BITS] |= UINT64_C(1) << fd % WORD_BITS;
}

void unforked_close(int fd)
{
    if (fd < DESCRIPTORS_MAX)
        marks[fd / WORD_BITS] &= ~(UINT64_C(1) << fd % WORD_BITS);
    close(fd);
}
