/* Reads one recording into the database. */
#include <stdlib.h>

#include "cluster/intake.h"
#include "cluster/pass.h"
#include "store/events/devices.h"

struct load {
    struct database *database;
    const struct candidate *candidate;
    struct intake *intakes;
    int64_t events, origin_ns;
    struct devices devices;
};

static void extend(struct extent *extent, int64_t start_ns, int64_t end_ns)
{
    extent->first_ns = min64(extent->first_ns, start_ns);
    extent->last_ns = max64(extent->last_ns, end_ns);
}

/* False for an event that says nothing of computing or communication. */
static bool note_event(struct intake *intake, const struct event *event, struct extent span)
{
    bool is_on_host = event->device == ON_HOST_CPU;

    if (event->kind == EVENT_STEP) {
        if (!intake->has_steps)
            intake->main_pid = event->pid;
        intake->has_steps = true;
        if (event->pid == intake->main_pid)
            extend(&intake->steps, span.first_ns,
                   event->flags & EVENT_UNCLOSED ? span.first_ns : span.last_ns);
    } else if (event->kind == EVENT_COMM) {
        if (intake->main_pid < 0 && is_on_host)
            intake->main_pid = event->pid;
        intake->has_communication = true;
        extend(&intake->communication, span.first_ns, span.last_ns);
    } else if (event->kind == EVENT_KERNEL) {
        intake->has_kernels = true;
    } else if ((event->kind == EVENT_REGION || event->kind == EVENT_RANGE) && is_on_host) {
        intake->unclosed_regions += event->flags & EVENT_UNCLOSED;
    } else {
        return false;
    }
    extend(&intake->spans, span.first_ns, span.last_ns);
    return true;
}

static void stage(struct load *load, const struct event *event)
{
    struct intake *intake = intake_of(load->candidate, load->intakes, event->pid);
    struct extent span = {event->start_ns - load->origin_ns, event->end_ns - load->origin_ns};
    bool is_named = event->kind != EVENT_KERNEL;

    if (!intake || !note_event(intake, event, span))
        return;
    database_run(load->database,
                 "INSERT INTO staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES({intake->member->rank}, {span.first_ns}, {event->kind != EVENT_STEP},
                        {load->events++}, {span.last_ns}, {event->kind},
                        {.text = is_named ? event->label->name : ""},
                        {.text = is_named ? event->label->domain : ""}, {event->id}, {event->bytes},
                        {event->pid}, {event->tid}, {event->device}, {event->comm_ns_plus_1 - 1},
                        {event->flags}));
    if (event->device >= 0 && event->device < GPUS_MAX)
        intake->gpu.devices |= UINT64_C(1) << event->device;
}

static void store_launch(void *context, int pid, int64_t start_ns, int64_t launched_ns)
{
    struct load *load = context;
    const struct intake *intake = intake_of(load->candidate, load->intakes, pid);

    if (intake && launched_ns >= 0)
        database_run(load->database,
                     "INSERT INTO rank_launches VALUES (?1, coalesce(?2, 0), ?3)"
                     " ON CONFLICT (rank, start_ns) DO UPDATE SET launched_ns = launched_ns + ?3",
                     VALUES({intake->member->rank}, {start_ns - load->origin_ns}, {launched_ns}));
}

static void store_devices(struct load *load, const struct run *run)
{
    const struct devices *devices = &load->devices;

    if (!devices_finish(&load->devices, run->ended, (struct launch_listener){store_launch, load}))
        database_fail(load->database, error_no_memory());
    for (size_t i = 0; i < devices->count; i++) {
        const struct device_split *split = &devices->splits[i];
        const struct intake *intake = intake_of(load->candidate, load->intakes, split->pid);
        if (intake)
            database_run(
                load->database,
                "INSERT INTO rank_device_time VALUES (?, coalesce(?, 0), ?, ?, ?, ?, ?, ?, ?)",
                VALUES({intake->member->rank}, {split->pid}, {split->device},
                       {device_split_wall(split)}, {split->computing_ns}, {split->communication_ns},
                       {split->overlapped_ns}, {split->copying_ns}, {device_split_idle(split)}));
    }
}

static int consume(void *context, const struct store *store, struct range range)
{
    struct load *load = context;
    struct event_range events = event_log_find(&store->events, range.first, range.last);

    usage_take(load->candidate, load->intakes, store, range);
    load->origin_ns = store->run.start_ns;
    for (int64_t at = events.first; at < events.end; at++) {
        const struct event *event = event_log_at(&store->events, at);
        stage(load, event);
        if (!devices_add(&load->devices, event, event->label->name,
                         (struct launch_listener){store_launch, load}))
            database_fail(load->database, error_no_memory());
    }
    return load->database->status;
}

/* Recordings share a clock if they are of one host and agree on when it booted. An imported one
 * shares none. */
static void name_clock(struct buffer *out, const struct candidate *candidate, const struct run *run)
{
    if (candidate->is_launched)
        buffer_printf(out, "%s %s", run->host,
                      text_fixed((run->start_unix_ns - run->start_ns) / (10 * NS_PER_MS), 0).text);
    else
        buffer_printf(out, "rank %s", text_fixed(candidate->members[0].rank, 0).text);
}

static int64_t store_recording(struct database *database, const struct candidate *candidate,
                               const struct pass *pass)
{
    const struct store *store = &pass->view.store;
    int64_t dropped = add_known(store_total_of(store, SCOPE_SAMPLER, M_DROPPED_EVENTS),
                                store_total_of(store, SCOPE_SAMPLER, M_UNWRITTEN_EVENTS));
    struct buffer loss = {0}, clock = {0};

    reading_describe_losses(&pass->reading, &loss);
    name_clock(&clock, candidate, &pass->recording.run);
    database_run(database,
                 "INSERT INTO recordings (path, host, pid, world_size, job, start_unix_ns, wall_ns,"
                 " size_bytes, of_launcher, loss, dropped_events, clock)"
                 " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?)",
                 VALUES({.text = candidate->absolute}, {.text = candidate->host}, {candidate->pid},
                        {candidate->world_size}, {candidate->job}, {candidate->start_unix_ns},
                        {candidate->wall_ns}, {candidate->size_bytes}, {candidate->of_launcher},
                        {.text = buffer_text(&loss)}, {max64(0, dropped)},
                        {.text = buffer_text(&clock)}));
    if (loss.failed || clock.failed)
        database_fail(database, error_no_memory());
    buffer_free(&loss);
    buffer_free(&clock);
    return database->status ? UNKNOWN : sqlite3_last_insert_rowid(database->handle);
}

static bool marks_computing(struct database *database, const struct intake *intake)
{
    return database_run(database,
                        "SELECT 1 FROM staged WHERE rank = ?1 AND kind IN (?2, ?3) AND name != ?4"
                        " AND pid = coalesce(?5, pid) LIMIT 1",
                        VALUES({intake->member->rank}, {EVENT_REGION}, {EVENT_RANGE},
                               {.text = INPUT_REGION}, {intake->main_pid})) > 0;
}

static int64_t store_ranks(struct load *load, const struct pass *pass)
{
    const struct candidate *candidate = load->candidate;
    struct database *database = load->database;
    struct intake *end = load->intakes + candidate->member_count;
    int64_t id = store_recording(database, candidate, pass);
    struct ledger ledger = {0};

    for (const struct intake *intake = load->intakes; intake < end; intake++)
        database_run(
            database, "INSERT INTO ranks (rank, recording, host, pid) VALUES (?, ?, ?, ?)",
            VALUES({intake->member->rank}, {id}, {.text = candidate->host}, {intake->member->pid}));
    totals_store(database, candidate, load->intakes, &pass->view.store.counters);
    for (struct intake *intake = load->intakes; intake < end; intake++) {
        intake->has_regions = marks_computing(database, intake);
        usage_store(database, candidate, intake, &pass->view.store);
        time_rank(database, intake);
        gpus_store(database, intake->member->rank, &intake->gpu, &pass->view.store);
    }
    store_devices(load, &pass->recording.run);
    if (!store_make_ledger(&pass->view.store, &ledger))
        database_fail(database, error_no_memory());
    looks_store(database, candidate, &pass->view.store, &ledger, &pass->recording.run);
    links_store(database, id, &ledger);
    ledger_free(&ledger);
    return id;
}

int64_t load_recording(struct database *database, struct candidate *candidate)
{
    const struct extent empty = {INT64_MAX, 0};
    struct load load = {database, candidate, calloc(candidate->member_count, sizeof *load.intakes)};
    int64_t id = UNKNOWN;
    struct pass pass;

    if (!load.intakes) {
        database_fail(database, error_no_memory());
        return UNKNOWN;
    }
    for (size_t i = 0; i < candidate->member_count; i++) {
        load.intakes[i] = (struct intake){.member = &candidate->members[i],
                                          .main_pid = UNKNOWN,
                                          .steps = empty,
                                          .communication = empty,
                                          .spans = empty};
        usage_begin(&load.intakes[i]);
    }
    int status = pass_run(&pass, candidate, true, consume, &load);
    if (status == -ENOMEM)
        database_fail(database, status);
    else if (status)
        candidate_leave_out(candidate, "unreadable");
    else
        id = store_ranks(&load, &pass);
    database_run(database, "DELETE FROM staged", NULL);
    pass_close(&pass);
    devices_free(&load.devices);
    free(load.intakes);
    return id;
}
