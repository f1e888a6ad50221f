/* Goes through one rank's events in order of time, and totals its steps, regions and messages. */
#include "cluster/intake.h"
#include "cluster/transfers.h"

enum { REGIONS_MAX = 1000, SEQUENCES_MAX = 1 << 16, SIZE_CLASSES = 64 };

/* A row of `staged`. */
struct staged {
    int64_t start_ns, end_ns, kind;
    const char *name, *group;
    int64_t id, bytes, pid, tid, device, exact_ns, flags;
};

struct region {
    struct window window;
    int64_t count;
    char name[];
};

struct open_step {
    struct window window;
    int64_t number, repeat, start_ns, exact_ns;
    bool is_closed;
};

struct timing {
    struct database *database;
    const struct intake *intake;
    int64_t rank;
    struct occupancy occupancy;
    struct extent whole;
    struct window global;
    struct open_step step;   /* its number is UNKNOWN before the first */
    struct intmap regions;   /* by name */
    struct intmap sequences; /* how many of each group and name the step has had */
    struct transfers transfers;
    int64_t omitted_regions;
    struct {
        int64_t count, bytes;
    } sizes[SIZE_CLASSES];
};

/* MPI's spans are only its collectives and long calls. The rest of its time is taken from what
 * looked like computing, and then from what looked free. */
static void add_brief_calls(struct times *times, int64_t exact_ns)
{
    int64_t extra_ns = max64(0, min64(exact_ns, times->wall_ns) - times->communication_ns);

    times->communication_ns += extra_ns;
    times->computing_ns -= min64(extra_ns, times->computing_ns - times->overlapped_ns);
}

static void finish_step(struct timing *timing)
{
    struct open_step *step = &timing->step;
    struct times times = step->window.times;
    bool is_known = timing->intake->has_communication || timing->intake->is_mpi;

    if (step->number == UNKNOWN)
        return;
    add_brief_calls(&times, step->exact_ns);
    database_run(
        timing->database, "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES({timing->rank}, {step->number}, {step->repeat}, {step->start_ns}, {times.wall_ns},
               {times.computing_ns}, {is_known ? times.communication_ns : UNKNOWN},
               {is_known ? times.overlapped_ns : UNKNOWN},
               {times.wall_ns - times.computing_ns - times.communication_ns + times.overlapped_ns},
               {step->is_closed}));
}

static void occupy(struct timing *timing, const struct staged *event, bool blocks)
{
    struct lane *lane = occupancy_lane(&timing->occupancy, event->tid);

    if (!lane)
        database_fail(timing->database, error_no_memory());
    else if (blocks)
        lane->blocked_until_ns = max64(lane->blocked_until_ns, event->end_ns);
    else
        lane->busy_until_ns = max64(lane->busy_until_ns, event->end_ns);
}

static void take_step(struct timing *timing, const struct staged *event)
{
    struct open_step *step = &timing->step;

    finish_step(timing);
    step->number = max64(0, event->id);
    step->repeat =
        database_run(timing->database,
                     "SELECT coalesce(max(repeat) + 1, 0) FROM steps WHERE rank = ? AND step = ?",
                     VALUES({timing->rank}, {step->number}));
    step->start_ns = event->start_ns;
    step->exact_ns = event->exact_ns;
    step->is_closed = !(event->flags & EVENT_UNCLOSED);
    step->window.times = (struct times){0};
    step->window.until_ns = 0;
    occupancy_open(&timing->occupancy, &step->window, event->end_ns);
    intmap_free_all(&timing->sequences);
    /* A job that marks no computing is taken to compute whenever it is not blocked. */
    if (!timing->intake->has_kernels && !timing->intake->has_regions)
        occupy(timing, event, false);
}

static struct region *region_for(struct timing *timing, const char *name)
{
    struct region *region = intmap_get(&timing->regions, intmap_text_key(name));
    size_t size = strlen(name) + 1;

    if (region || timing->regions.count == REGIONS_MAX)
        return region;
    if ((region = intmap_add_new(&timing->regions, intmap_text_key(name), sizeof *region + size)))
        memcpy(region->name, name, size);
    else
        database_fail(timing->database, error_no_memory());
    return region;
}

static void take_region(struct timing *timing, const struct staged *event)
{
    bool is_input = strcmp(event->name, INPUT_REGION) == 0;

    if (!timing->intake->has_kernels)
        occupy(timing, event, is_input);
    if (timing->intake->is_mpi || strcmp(event->name, "Global") == 0)
        return;
    struct region *region = region_for(timing, event->name);
    if (!region) {
        timing->omitted_regions++;
        return;
    }
    region->count++;
    occupancy_open(&timing->occupancy, &region->window, event->end_ns);
}

/* Marked spans have no number, but every member comes to them in the same order. */
static int64_t next_sequence(struct timing *timing, const struct staged *event)
{
    int64_t key = (int64_t)((uint64_t)intmap_text_key(event->group) * 31 +
                            (uint64_t)intmap_text_key(event->name));
    int64_t *count = intmap_get(&timing->sequences, key);

    if (!count && timing->sequences.count < SEQUENCES_MAX &&
        !(count = intmap_add_new(&timing->sequences, key, sizeof *count)))
        database_fail(timing->database, error_no_memory());
    return count ? (*count)++ : UNKNOWN;
}

/* 0 for an empty message, and n + 1 for one of up to 2^n bytes. */
static int size_class(int64_t bytes)
{
    return bytes < 2 ? (int)bytes
                     : (int)min64(SIZE_CLASSES - 1, 65 - __builtin_clzll((uint64_t)bytes - 1));
}

static void take_communication(struct timing *timing, const struct staged *event)
{
    struct occupancy *occupancy = &timing->occupancy;
    bool is_mpi = timing->intake->is_mpi && strncmp(event->name, "MPI_", 4) == 0;
    bool is_in_step = event->start_ns < timing->step.window.until_ns;

    occupancy->communication_until_ns = max64(occupancy->communication_until_ns, event->end_ns);
    if (event->device < 0)
        occupy(timing, event, true);
    transfers_add(&timing->transfers, occupancy, event->name, event->group, event->bytes,
                  event->end_ns);
    if (!is_mpi && event->bytes >= 0) {
        int class = size_class(event->bytes);
        timing->sizes[class].count++;
        timing->sizes[class].bytes = add_saturating(timing->sizes[class].bytes, event->bytes);
    }
    database_run(timing->database, "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES({timing->rank}, {.text = event->name}, {.text = event->group},
                        {is_mpi ? event->id : next_sequence(timing, event)},
                        {is_in_step ? timing->step.number : UNKNOWN},
                        {is_in_step ? timing->step.repeat : UNKNOWN}, {event->start_ns},
                        {event->end_ns - event->start_ns}, {event->bytes}, {event->device},
                        {is_mpi}));
}

static void take(struct timing *timing, const struct staged *event)
{
    struct occupancy *occupancy = &timing->occupancy;
    int64_t main_pid = timing->intake->main_pid;

    occupancy_advance(occupancy, event->start_ns);
    if (event->start_ns >= timing->whole.first_ns)
        occupancy_open(occupancy, &timing->global, timing->whole.last_ns);
    if (event->kind == EVENT_KERNEL)
        occupancy->kernels_until_ns = max64(occupancy->kernels_until_ns, event->end_ns);
    else if (event->kind == EVENT_COMM)
        take_communication(timing, event);
    else if (main_pid >= 0 && event->pid != main_pid)
        return; /* such as a loader's workers */
    else if (event->kind == EVENT_STEP)
        take_step(timing, event);
    else
        take_region(timing, event);
}

/* Communication that computing hides costs nothing. */
static void store_region(struct timing *timing, const char *name, int64_t count, struct times times)
{
    database_run(timing->database, "INSERT OR IGNORE INTO regions VALUES (?, ?, ?, ?, ?)",
                 VALUES({timing->rank}, {.text = name}, {count}, {times.wall_ns},
                        {times.communication_ns - times.overlapped_ns}));
}

static void store_totals(struct timing *timing)
{
    const struct intake *intake = timing->intake;

    if (!intake->is_mpi && intake->has_communication)
        store_region(timing, "Global", 1, timing->global.times);
    for (size_t i = 0; i < timing->regions.capacity && intake->has_communication; i++) {
        const struct region *region = timing->regions.slots[i].value;
        if (region)
            store_region(timing, region->name, region->count, region->window.times);
    }
    for (int i = 0; i < SIZE_CLASSES; i++)
        if (timing->sizes[i].count)
            totals_add_size(timing->database, timing->rank, i ? INT64_C(1) << (i - 1) : 0,
                            timing->sizes[i].count, timing->sizes[i].bytes);
    database_run(timing->database,
                 "INSERT OR IGNORE INTO operations SELECT ?1, name, count(*), sum(wall_ns),"
                 " sum(bytes) FROM spans WHERE rank = ?1 AND NOT is_mpi GROUP BY name",
                 VALUES({timing->rank}));
    bool has_events = timing->whole.first_ns <= timing->whole.last_ns;
    database_run(timing->database,
                 "UPDATE ranks SET first_ns = ?, last_ns = ?,"
                 " unclosed_regions = max(coalesce(unclosed_regions, 0), ?), omitted_regions = ?,"
                 " kernel_ns = ?, pid = coalesce(?, pid) WHERE rank = ?",
                 VALUES({has_events ? timing->whole.first_ns : UNKNOWN},
                        {has_events ? timing->whole.last_ns : UNKNOWN}, {intake->unclosed_regions},
                        {timing->omitted_regions},
                        {intake->has_kernels ? timing->occupancy.kernel_ns : UNKNOWN},
                        {intake->main_pid}, {timing->rank}));
}

/* Start-up, and a last step that only the process's exit ended, are not the job's work. */
static struct extent working_time(const struct intake *intake)
{
    if (!intake->has_steps)
        return intake->spans;
    return (struct extent){intake->steps.first_ns,
                           max64(intake->steps.last_ns, intake->communication.last_ns)};
}

void time_rank(struct database *database, const struct intake *intake)
{
    struct timing timing = {.database = database,
                            .intake = intake,
                            .rank = intake->member->rank,
                            .whole = working_time(intake),
                            .step.number = UNKNOWN,
                            .transfers = {database, intake->member->rank}};
    sqlite3_stmt *row = database_query(
        database,
        "SELECT start_ns, end_ns, kind, name, group_name, id, bytes, pid, tid, device, exact_ns,"
        " flags FROM staged WHERE rank = ? ORDER BY start_ns, is_in_step, serial",
        VALUES({timing.rank}));

    while (database_next(database, row))
        take(&timing,
             &(struct staged){cell_number(row, 0), cell_number(row, 1), cell_number(row, 2),
                              cell_text(row, 3), cell_text(row, 4), cell_number(row, 5),
                              cell_number(row, 6), cell_number(row, 7), cell_number(row, 8),
                              cell_number(row, 9), cell_number(row, 10), cell_number(row, 11)});
    occupancy_advance(&timing.occupancy, INT64_MAX);
    finish_step(&timing);
    transfers_finish(&timing.transfers);
    store_totals(&timing);
    occupancy_free(&timing.occupancy);
    intmap_free_all(&timing.regions);
    intmap_free_all(&timing.sequences);
}
