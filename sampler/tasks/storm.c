/* Bounds what brief tasks cost us, and so what they cost the job.
 *
 * Following a task takes several reads, which slow its exit too. For one that lives long, that is
 * nothing. So only those that end within a second are charged, to an allowance that refills slowly.
 * While it is used up there is a *storm*: a new task is followed only once it has lasted. The CPU
 * of the others is still counted, in their process or as unattributed time. */
#include "sampler/tasks/internal.h"

#define BRIEF_NS NS_PER_S

static const struct {
    int64_t allowance, per_second;
} limits[] = {[STORM_OF_THREADS] = {300, 60}, [STORM_OF_PROCESSES] = {2000, 50}};

void storm_note_end(struct tick *tick, enum storm_kind kind, int64_t found_ns)
{
    struct storm *storm = &tasks_of(tick)->storms[kind];

    if (tick->now_ns - found_ns < BRIEF_NS)
        storm->paid_off_ns =
            max64(storm->paid_off_ns, tick->now_ns) + NS_PER_S / limits[kind].per_second;
}

bool storm_is_on(const struct tick *tick, enum storm_kind kind)
{
    int64_t owed_ns = tasks_of(tick)->storms[kind].paid_off_ns - tick->now_ns;
    return owed_ns > limits[kind].allowance * NS_PER_S / limits[kind].per_second;
}

bool storm_admits(struct tick *tick, enum storm_kind kind, int id)
{
    struct storm *storm = &tasks_of(tick)->storms[kind];

    if (!storm_is_on(tick, kind))
        return true;
    if (tick->now_ns - storm->turned_ns >= STORM_LOOK_EVERY_NS) {
        intmap_free(&storm->older);
        storm->older = storm->newer;
        storm->newer = (struct intmap){0};
        storm->turned_ns = tick->now_ns;
    }
    void *seen = intmap_get(&storm->newer, id);
    seen = seen ? seen : intmap_get(&storm->older, id);
    uintptr_t now_ms = (uintptr_t)(tick->now_ns / NS_PER_MS) | 1; /* never NULL */
    if (seen && now_ms - (uintptr_t)seen >= STORM_LOOK_EVERY_NS / NS_PER_MS - 2)
        return true;
    tick->counts[M_UNLISTED_TASKS] += !seen;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    intmap_put(&storm->newer, id, seen ? seen : (void *)now_ms);
    if (kind == STORM_OF_THREADS)
        tick_note(tick, "The job starts so many brief threads that following them all would slow "
                        "it. Most have no row, and their CPU counts as their process's.");
    else
        tick_note(tick,
                  "The job starts so many brief processes that following them all would slow "
                  "it. Some have no row: their CPU is unattributed, and their memory unseen.");
    return false;
}

void storm_close(struct tick *tick)
{
    for (enum storm_kind kind = 0; kind < STORM_KINDS; kind++) {
        intmap_free(&tasks_of(tick)->storms[kind].older);
        intmap_free(&tasks_of(tick)->storms[kind].newer);
    }
}
