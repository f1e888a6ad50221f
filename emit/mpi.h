/* Where the program's events and its MPI figures meet. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

/* The process that has called mss_mpi_init, or 0. Until then, the next three do nothing. */
extern atomic_int mpi_pid;

static inline bool mpi_has_begun(void)
{
    return atomic_load_explicit(&mpi_pid, memory_order_acquire) != 0;
}

/* The calling thread's region at that depth. */
void mpi_begin_region(unsigned depth, const char *name);
void mpi_end_region(unsigned depth, bool is_cancelled);
/* Returns the time in MPI since the last step began or ended, or UNKNOWN. */
int64_t mpi_turn_step(void);

/* These two are events.c's. */
void events_send_mpi_call(const char *name, const char *group, int64_t sequence, int64_t bytes,
                          int64_t start_ns, int64_t end_ns);
void events_send_step_comm(int64_t ns);
