#include "emit/mpi_open.h"

#include <stdlib.h>

struct mpi_opening *mpi_opening_make(struct mpi_openings *openings, const char *call)
{
    struct mpi_opening *opening = calloc(1, sizeof *opening);

    if (opening)
        shared_counter_make(&opening->row, "mpi.open", call, openings->count++);
    else
        shared_counters_refuse();
    return opening;
}

void mpi_streak_end(struct mpi_streak *streak)
{
    if (streak->of) {
        shared_counter_clear_time(&streak->of->since_first_poll);
        shared_counter_clear_time(&streak->of->since_last_poll);
    }
    *streak = (struct mpi_streak){0};
}

void mpi_streak_extend(struct mpi_streak *streak, struct mpi_openings *openings, const char *call,
                       struct mpi_awaited awaited, int64_t now_ns)
{
    if (!streak->of || now_ns - streak->last_ns > MPI_POLL_PAUSE_MAX_NS) {
        mpi_streak_end(streak);
        if (!openings->has_polled) {
            shared_counter_make(&openings->since_first_poll, "mpi.polling", call, UNKNOWN);
            shared_counter_make(&openings->since_last_poll, "mpi.polled", call, UNKNOWN);
        }
        openings->has_polled = true;
        streak->of = openings;
        shared_counter_restart(&openings->since_first_poll, now_ns);
    }
    streak->awaited = mpi_awaited_join(streak->awaited, awaited);
    streak->last_ns = now_ns;
    mpi_row_await(&streak->of->since_first_poll, streak->awaited);
    shared_counter_restart(&streak->of->since_last_poll, now_ns);
}
