/* Each region's elapsed time, and how much of that the process spent in MPI.
 *
 * A region is open while any thread is in it, and the process is in MPI while any thread is. The
 * caller lets in one thread at a time, and its times never go back. */
#pragma once

#include "base/intmap.h"
#include "emit/shared_counter.h"

enum { MPI_REGIONS_MAX = 4096 };

struct mpi_figures {
    int64_t entries, elapsed_ns, mpi_ns, calls;
};

struct mpi_region {
    struct mpi_region *next_open;
    unsigned openers;
    struct mpi_figures before; /* its own, up to when it last opened */
    struct mpi_figures origin; /* the process's at that time */
    int64_t entries;           /* since then */
    struct shared_counter elapsed, in_mpi;
    char name[TABLE_NAME_MAX + 1];
};

/* Zeroed memory holds none. */
struct mpi_regions {
    struct intmap by_name;
    struct mpi_region *open;
    unsigned threads_in_mpi;
    int64_t entered_ns;    /* when the first of those did */
    int64_t mpi_ns, calls; /* the time is up to then */
};

struct mpi_region *mpi_regions_find(const struct mpi_regions *regions, const char *name);
/* NULL if there is no room for it, which the samplers are told. */
struct mpi_region *mpi_regions_begin(struct mpi_regions *regions, const char *name, int64_t now_ns);
void mpi_regions_end(struct mpi_regions *regions, struct mpi_region *region, bool is_cancelled,
                     int64_t now_ns);
struct mpi_figures mpi_regions_read(const struct mpi_regions *regions,
                                    const struct mpi_region *region, int64_t now_ns);

static inline int64_t mpi_regions_time_in_mpi(const struct mpi_regions *regions, int64_t now_ns)
{
    return regions->mpi_ns + (regions->threads_in_mpi ? now_ns - regions->entered_ns : 0);
}

/* For calls that are over. */
static inline void mpi_regions_add(struct mpi_regions *regions, int64_t calls, int64_t ns)
{
    regions->calls += calls;
    regions->mpi_ns += ns;
    for (struct mpi_region *region = regions->open; region; region = region->next_open)
        shared_counter_add(&region->in_mpi, calls, ns, 0);
}

/* `calls` is 1, or 0 if this one is counted elsewhere. */
static inline void mpi_regions_enter(struct mpi_regions *regions, int64_t calls, int64_t now_ns)
{
    bool is_first = regions->threads_in_mpi++ == 0;

    regions->calls += calls;
    if (is_first)
        regions->entered_ns = now_ns;
    for (struct mpi_region *region = regions->open; region; region = region->next_open) {
        shared_counter_add(&region->in_mpi, calls, 0, 0);
        if (is_first)
            shared_counter_start(&region->in_mpi, now_ns);
    }
}

static inline void mpi_regions_leave(struct mpi_regions *regions, int64_t now_ns)
{
    if (--regions->threads_in_mpi)
        return;
    regions->mpi_ns += now_ns - regions->entered_ns;
    for (struct mpi_region *region = regions->open; region; region = region->next_open)
        shared_counter_stop(&region->in_mpi, now_ns);
}
