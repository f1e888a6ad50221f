/* The totals of all of a run's events, in bounded memory. Zeroed memory holds none. */
#pragma once

#include "store/events/devices.h"
#include "store/events/durations.h"
#include "store/events/event.h"

enum { TALLY_ROWS = 1000, TALLY_STEPS = 1000, STEP_PARTS_MAX = 8 };

/* The events of one kind, domain and name. */
struct tally_row {
    struct label *label; /* NULL in the row for the lightest, once the table is full */
    enum event_kind kind;
    int64_t cpu_ns, peak_bytes, bytes; /* or UNKNOWN */
    int64_t unclosed;
    int64_t steady_step_ns; /* its part of the steady steps */
    bool is_partial;        /* its first events may be in the row for the rest */
    int64_t earlier_ns;     /* those had at least this */
    struct durations durations;
};

struct step {
    int64_t number, start_ns, wall_ns, cpu_ns;
    int64_t launched_ns; /* or UNKNOWN; whole only in a copy */
    int pid, flags;
    size_t part_count;
    struct step_part {
        struct label *label;
        int64_t ns;
    } parts[STEP_PARTS_MAX];
};

struct tally {
    struct tally_row **rows;
    size_t row_count, row_capacity;
    struct intmap by_key;
    struct crowd *crowd; /* once a name has found no row */

    struct step *steps; /* the longest; a heap with the shortest of them first */
    size_t step_count, step_capacity;
    struct step next_step; /* gathers the parts that come before it */
    /* Steps that are neither a process's first nor unclosed. */
    int64_t steady_steps, steady_ns;
    struct devices devices; /* finished only in a copy */
};

/* These return false, or NULL, if memory ran out. */
bool tally_add(struct tally *tally, const struct event *event);
/* Makes the row if need be. A NULL label gives the row for the rest. */
struct tally_row *tally_row_for(struct tally *tally, enum event_kind kind, struct label *label);
/* Only lists it. Holds its parts' labels. */
bool tally_keep_step(struct tally *tally, const struct step *step);
/* For an event that came after the tally's window, which ends at `until_ns`. It may have run on a
 * device within the window, or have been launched there. */
bool tally_add_later(struct tally *tally, const struct event *event, int64_t until_ns);
/* `whole` has the run up to some time after the window. */
bool tally_end_window(struct tally *tally, const struct tally *whole, int64_t until_ns);
/* The copy takes no more events. `is_over` says that the run has ended. */
bool tally_copy(struct tally *tally, const struct tally *from, bool is_over);
void tally_free(struct tally *tally);
void step_release_parts(struct step *step);

/* The first row of that kind and name, in any domain, or NULL. A NULL name is any. */
const struct tally_row *tally_find(const struct tally *tally, enum event_kind kind,
                                   const char *name);
