/* What each thread waits for, and where the wall time went. The looker does the reading; this is
 * the source that tells it of the tree, and takes its reports. */
#include <stdlib.h>

#include "base/text.h"
#include "sampler/operators/operators.h"
#include "sampler/waits/internal.h"

#define STALLED_AFTER_NS (500 * NS_PER_MS)

enum { LOOKER_DESCRIPTORS_MAX = 256 };

static bool is_on(const struct tick *tick)
{
    return tick->store->run.is_inspected;
}

static void tell_of(struct tick *tick, const struct thread *thread)
{
    const struct process *process = thread->process;
    struct thread_news news = {.pid = process->pid,
                               .ppid = process->parent ? process->parent->pid : 0,
                               .tid = thread->tid,
                               .execs = process_waits_of(process)->execs,
                               .run_ns = thread->run_ns,
                               .operator_key = (uintptr_t)member_of(thread)->op,
                               .is_target = process->is_target,
                               .predates_run = process->is_new && process->predates_run,
                               .has_ended = thread->has_ended || process->state != PROCESS_LIVING,
                               .is_ours = process->pid == tick->files.own_pid &&
                                          thread->tid != process->pid &&
                                          strcmp(thread->name, OWN_THREAD_NAME) == 0};

    buffer_add(&waits_of(tick)->letter.threads, &news, sizeof news);
}

static bool can_lead(const struct thread *thread)
{
    return !thread->has_ended && member_of(thread)->op && !member_of(thread)->is_task;
}

static struct thread *busier(struct thread *lead, struct thread *thread)
{
    return can_lead(thread) && (!lead || thread->run_ns > lead->run_ns) ? thread : lead;
}

/* A process that is one task waits for what its busiest thread waits for. */
static void choose_lead(struct tick *tick, struct process *process)
{
    struct thread *before = process_waits_of(process)->lead;
    struct thread *lead = before && can_lead(before) ? before : NULL;

    if (before && !lead)
        EACH_THREAD (thread, process)
            lead = busier(lead, thread);
    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link)
        lead = busier(lead, thread);
    process_waits_of(process)->lead = lead;
    if (before && before != lead)
        waits_count_thread(tick, before, false);
    if (lead)
        waits_count_thread(tick, lead, true);
}

/* As of the last sample. */
static int usable_cpus(const struct tick *tick)
{
    const struct entity *tree = tick->tree->entity;
    return tree ? (int)((clamp64(entity_column(tree, M_LIMIT_CPUS)->last, 0, INT32_MAX) + 999) /
                        1000)
                : 0;
}

static void write_letter(struct tick *tick)
{
    struct waits *waits = waits_of(tick);
    struct letter *letter = &waits->letter;

    LIST_EACH (struct process, process, &tick->tree->changed, changed_link) {
        choose_lead(tick, process);
        LIST_EACH (struct thread, thread, &process->changed_threads, changed_link) {
            if (member_of(thread)->is_task || thread != process_waits_of(process)->lead)
                waits_count_thread(tick, thread, member_of(thread)->is_task);
            tell_of(tick, thread);
        }
    }
    buffer_reset(&letter->avoided);
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        if (reader_avoids(tick, process->pid))
            buffer_add(&letter->avoided, &process->pid, sizeof process->pid);
        if (waits->must_tell_all)
            EACH_THREAD (thread, process)
                tell_of(tick, thread);
    }
    waits->must_tell_all = false;
    rank_times_tell(tick);
    letter->now_ns = tick->now_ns;
    letter->first_ns = tick->first_ns;
    letter->interval_ns = tick->config->interval_ns;
    letter->cpus = usable_cpus(tick);
    letter->is_last = tick->is_last;
}

static void exchange(struct tick *tick)
{
    struct waits *waits = waits_of(tick);
    bool is_first = tick->store->count == 1;

    if (waits->looker && looker_abandon_if_blocked(waits->looker, tick))
        waits->looker = NULL;
    if (waits->reports.has_lost) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        looker_close(waits->looker, tick);
        waits->looker = NULL;
    }
    if (!waits->looker && !waits->has_failed) {
        waits->must_tell_all = !is_first;
        waits->looker = looker_open(
            tick, is_first ? (int)min64(tick->files.budget / 16, LOOKER_DESCRIPTORS_MAX) : 0);
    }
    write_letter(tick);
    if (waits->looker && looker_exchange(waits->looker, tick, &waits->letter, &waits->reports))
        return;
    tick_note(tick, "mssample could not start a thread, so where the time went is unknown.");
    looker_close(waits->looker, tick);
    waits->looker = NULL;
    waits->has_failed = true;
    buffer_reset(&waits->letter.threads);
    reports_free(&waits->reports);
}

/* It ended at some time within the sample. */
static void let_leave(struct tick *tick, struct thread *thread)
{
    thread_waits_of(thread)->has_left = true;
    spots_place_thread(tick, thread_waits_of(thread),
                       store_span_us(tick->store, store_newest(tick->store)) / 2);
    waits_count_thread(tick, thread, false);
}

static void waits_append(struct tick *tick)
{
    struct waits *waits = waits_of(tick);

    if (!is_on(tick)) {
        if (tick->config->inspect != INSPECT_OFF && tick->files.is_procfs && !tick->files.is_ours)
            tick_note(tick, "Waits are unknown, since the proc root is another pid namespace's.");
        return;
    }
    exchange(tick);
    tick->helpers_ns += tick->options.is_guest ? waits->reports.cost_ns : 0;
    waits_append_reports(tick);
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        LIST_EACH (struct thread, thread, &process->changed_threads, changed_link)
            if (thread->has_ended)
                let_leave(tick, thread);
    entries_append(tick, &waits->entries);
    spots_append(tick);
    if (!tick->store->run.has_stacks)
        return;
    tick->counts[M_WALKS] += waits->reports.walks;
    tick->counts[M_DROPPED_WALKS] += waits->reports.dropped_walks;
}

/* A sum that moves with any I/O or event. A program that samples itself always reads /proc. */
static int64_t count_activity(const struct tick *tick)
{
    static const enum metric_id counters[] = {M_IO_READ,          M_IO_WRITE,    M_NETWORK_SENT,
                                              M_NETWORK_RECEIVED, M_IO_READ_ALL, M_IO_WRITE_ALL};
    size_t count = COUNT_OF(counters) - (tree_find(tick->tree, tick->files.own_pid) ? 2 : 0);
    int64_t sum = tick->counts[M_EVENTS];

    for (size_t i = 0; i < count; i++)
        sum = add_known(sum, entity_column(tick->tree->entity, counters[i])->last);
    return sum;
}

static void note_stall(struct tick *tick)
{
    enum { NOTED_MAX = 16 };
    const struct buffer *held = &waits_of(tick)->ends;
    const struct held_end *ends = (const void *)held->data;
    struct entity *tree = tick->tree->entity;
    struct buffer *spots = &waits_of(tick)->stalled_in;

    buffer_reset(spots);
    for (size_t i = 0; i < held->len / sizeof *ends && i < NOTED_MAX; i++)
        fact_add_item(spots, span_from(text_fixed(ends[i].spot, 0).text));
    if (spots->len && text_compare(buffer_text(spots), facts_text(tree->facts, A_STALLED_IN)))
        store_set_fact(tick->store, tree, A_STALLED_IN, UNKNOWN, buffer_span(spots));
}

static void waits_finish(struct tick *tick)
{
    struct waits *waits = waits_of(tick);

    if (!is_on(tick) || !tick->tree->entity)
        return;
    if (tick->store->run.has_stacks)
        growth_finish(tick);
    int64_t activity = count_activity(tick);
    if (activity != waits->activity || !waits->is_stalled)
        waits->progress_ns = tick->now_ns;
    waits->activity = activity;
    bool is_stalled = tick->now_ns - waits->progress_ns >= STALLED_AFTER_NS;
    if (!is_stalled && entity_column(tick->tree->entity, M_STALLED_SINCE)->last != UNKNOWN)
        store_set(tick->store, tick->tree->entity, M_STALLED_UNTIL, waits->progress_ns / NS_PER_US);
    store_set(tick->store, tick->tree->entity, M_STALLED_SINCE,
              is_stalled ? waits->progress_ns / NS_PER_US : UNKNOWN);
    if (is_stalled)
        note_stall(tick);
}

static void waits_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    (void)tick;
    if (news->kind == TASK_EXECED)
        process_waits_of(process)->execs++;
    if (news->kind == TASK_FREED)
        free(process_waits_of(process)->growth);
}

static void waits_on_thread(struct tick *tick, struct thread *thread, const struct news *news)
{
    if (news->kind != TASK_FREED)
        return;
    if (thread_waits_of(thread)->entry)
        let_leave(tick, thread);
    entry_release(tick, &waits_of(tick)->entries, thread_waits_of(thread)->entry);
    if (process_waits_of(thread->process)->lead == thread)
        process_waits_of(thread->process)->lead = NULL;
}

static void waits_close(struct tick *tick)
{
    struct waits *waits = waits_of(tick);

    looker_close(waits->looker, tick);
    letter_free(&waits->letter);
    reports_free(&waits->reports);
    intmap_free_all(&waits->entries.by_key);
    intmap_free_all(&waits->ranks);
    spots_free(&waits->spots);
    buffer_free(&waits->ends);
    buffer_free(&waits->through);
    buffer_free(&waits->stalled_in);
}

const struct source waits_source = {
    .state_bytes = sizeof(struct waits),
    .part_bytes = {sizeof(struct process_waits), sizeof(struct thread_waits)},
    .close = waits_close,
    .on_process = waits_on_process,
    .on_thread = waits_on_thread,
    .append = waits_append,
    .finish = waits_finish};
