/* Whom an MPI call waits for. */
#pragma once

#include "base/base.h"

/* After a longer pause between polls, the program was doing something else. */
#define MPI_POLL_PAUSE_MAX_NS (3 * NS_PER_S)

/* Each field is one of these, or else AWAITS_FIRST plus a world rank or a tag. */
enum { AWAITS_NONE, AWAITS_MANY, AWAITS_FIRST };

/* A counter's `count` holds the source in this many low bits, and the destination above them. */
enum { AWAITS_PEER_BITS = 30 };

/* Two whole words, or each call that passes one would stall on putting it together in memory. */
struct mpi_awaited {
    uint64_t source : 32, dest : 32;
    uint64_t tag;
};

/* A negative value is any, or is not known. */
static inline unsigned mpi_awaited_one(int value)
{
    return value < 0 ? AWAITS_MANY : AWAITS_FIRST + (unsigned)value;
}

static inline unsigned mpi_awaited_either(unsigned a, unsigned b)
{
    return a == b || b == AWAITS_NONE ? a : a == AWAITS_NONE ? b : AWAITS_MANY;
}

static inline struct mpi_awaited mpi_awaited_join(struct mpi_awaited a, struct mpi_awaited b)
{
    return (struct mpi_awaited){mpi_awaited_either(a.source, b.source),
                                mpi_awaited_either(a.dest, b.dest),
                                mpi_awaited_either((unsigned)a.tag, (unsigned)b.tag)};
}
