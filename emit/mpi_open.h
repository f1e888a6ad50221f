/* The rows that say which calls are open, so that a rank that hangs or is killed shows where.
 * The caller lets in one thread at a time, but for mpi_opening_await. */
#pragma once

#include "base/mpi_awaited.h"
#include "emit/shared_counter.h"

/* A row that one thread holds for the length of a call. */
struct mpi_opening {
    struct mpi_opening *next_spare;
    struct shared_counter row;
};

/* Those of one call: as many as there have been threads in it at once. Zeroed memory holds none. */
struct mpi_openings {
    struct mpi_opening *spares;
    int64_t count;
    bool has_polled;
    struct shared_counter since_first_poll, since_last_poll;
};

/* Polls that completed nothing, with no other call between them. Zeroed memory is none. */
struct mpi_streak {
    struct mpi_openings *of; /* the first poll's */
    struct mpi_awaited awaited;
    int64_t last_ns;
};

/* NULL if memory ran out. */
struct mpi_opening *mpi_opening_make(struct mpi_openings *openings, const char *call);
void mpi_streak_extend(struct mpi_streak *streak, struct mpi_openings *openings, const char *call,
                       struct mpi_awaited awaited, int64_t now_ns);
void mpi_streak_end(struct mpi_streak *streak);

static inline void mpi_row_await(struct shared_counter *row, struct mpi_awaited awaited)
{
    bool fits = (awaited.source | awaited.dest) >> AWAITS_PEER_BITS == 0;

    shared_counter_set(
        row, fits ? (int64_t)awaited.source | (int64_t)awaited.dest << AWAITS_PEER_BITS : 0,
        (int64_t)awaited.tag);
}

static inline struct mpi_opening *mpi_opening_take(struct mpi_openings *openings, const char *call,
                                                   int64_t now_ns)
{
    struct mpi_opening *opening =
        openings->spares ? openings->spares : mpi_opening_make(openings, call);

    if (opening) {
        openings->spares = opening->next_spare;
        shared_counter_set(&opening->row, 0, 0);
        shared_counter_restart(&opening->row, now_ns);
    }
    return opening;
}

static inline void mpi_opening_await(struct mpi_opening *opening, struct mpi_awaited awaited)
{
    if (opening)
        mpi_row_await(&opening->row, awaited);
}

static inline void mpi_opening_return(struct mpi_openings *openings, struct mpi_opening *opening)
{
    if (opening) {
        shared_counter_clear_time(&opening->row);
        opening->next_spare = openings->spares;
        openings->spares = opening;
    }
}
