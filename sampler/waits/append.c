/* Divides each sample's time among the looks that fell in it, and each look among its ends. So the
 * rows of wall time add up to any window, to the microsecond. */
#include "base/text.h"
#include "sampler/cgroup/cgroup.h"
#include "sampler/operators/operators.h"
#include "sampler/waits/internal.h"

#define UNSEEN_AFTER_NS (2 * NS_PER_S)

enum { NAMED_MEMBERS_MAX = 6 };

struct name {
    char text[ENTITY_NAME_MAX + 1];
};

static const char *text_at(const struct waits *waits, size_t at)
{
    return at ? waits->reports.texts.data + at : "";
}

static struct thread *find_thread(const struct tick *tick, int pid, int tid)
{
    struct thread *thread = intmap_get(&tick->tree->threads, tid);
    struct process *process = thread ? NULL : intmap_get(&tick->tree->by_pid, pid);

    /* One that ended in this sample is still among those that changed. */
    if (process)
        LIST_EACH (struct thread, changed, &process->changed_threads, changed_link)
            thread = changed->tid == tid ? changed : thread;
    return thread;
}

/* A task that no sample has seen is named as if no rule took it. */
static const char *operator_of(struct tick *tick, const struct report *report, struct name *room)
{
    const struct thread *thread = find_thread(tick, report->pid, report->tid);
    struct process *process = intmap_get(&tick->tree->by_pid, report->pid);
    const char *name = text_at(waits_of(tick), report->name);

    if (thread && member_of(thread)->op)
        return member_of(thread)->op->name;
    if (process && !process->is_closed &&
        (!*name || report->tid == report->pid || strcmp(name, process->name) == 0)) {
        const struct op *op = operators_of_process(tick, process);
        name = op ? op->name : process->name;
        span_copy(span_from(name), room->text, sizeof room->text);
    } else {
        operators_fold_name(name, process, room->text);
    }
    return room->text;
}

void waits_count_thread(struct tick *tick, struct thread *thread, bool is_counted)
{
    struct thread_waits *part = thread_waits_of(thread);

    if (part->is_counted == is_counted)
        return;
    entry_count_task(&waits_of(tick)->entries, part->entry, is_counted ? 1 : -1, 0);
    part->is_counted = is_counted;
    spots_place_thread(tick, part, 0);
}

static void keep_text(struct store *store, struct entity *entity, enum attribute_id id,
                      const char *text)
{
    if (entity && text_compare(facts_text(entity->facts, id), text))
        store_set_fact(store, entity, id, UNKNOWN, span_from(text));
}

static void take_stack(struct tick *tick, struct thread *thread, const struct report *report,
                       int64_t before_end_us)
{
    struct thread_waits *part = thread_waits_of(thread);
    struct process_waits *owner = process_waits_of(thread->process);

    if (report->stack != part->stack_hash || !part->stack) /* we may have forgotten it since */
        part->stack = spots_find_stack(tick, report->stack);
    part->stack_hash = report->stack;
    part->queued_level = report->share / (WHOLE_SHARE / LEVEL_OF_ONE);
    spots_place_thread(tick, part, before_end_us);
    store_set(tick->store, thread->entity, M_WAIT_STACK, part->stack ? part->stack : UNKNOWN);
    if (report->state == WAIT_RUNNING || report->state == WAIT_PAGING) {
        owner->running_stack = part->stack;
        owner->ran_tick = tick->number;
    }
    if (report->python_name && part->entry && part->entry->entity) {
        keep_text(tick->store, thread->entity, A_PYTHON_NAME,
                  text_at(waits_of(tick), report->python_name));
        keep_text(tick->store, thread->entity, A_OPERATOR, part->entry->entity->is.name);
    }
}

static void take_wait(struct tick *tick, const struct report *report, int64_t before_end_us)
{
    struct waits *waits = waits_of(tick);
    struct thread *thread = find_thread(tick, report->pid, report->tid);
    const struct thread *other = intmap_get(&tick->tree->threads, report->for_tid);
    struct name name;

    if (!thread)
        return;
    struct thread_waits *part = thread_waits_of(thread);
    struct entry *entry =
        entry_take(tick, &waits->entries,
                   (struct description){
                       SCOPE_WAIT, operator_of(tick, report, &name), text_at(waits, report->on),
                       other && member_of(other)->op ? member_of(other)->op->name : NULL,
                       .state = report->state, .blocked_in = report->blocked_in});
    if (part->is_counted && entry != part->entry) {
        entry_count_task(&waits->entries, part->entry, -1, before_end_us);
        entry_count_task(&waits->entries, entry, 1, before_end_us);
    }
    entry_release(tick, &waits->entries, part->entry);
    part->entry = entry;
    if (tick->store->run.has_stacks)
        take_stack(tick, thread, report, before_end_us);
    store_set(tick->store, thread->entity, M_WAIT_ID,
              entry && entry->entity ? entry->entity->is.id : UNKNOWN);
    store_set(tick->store, thread->entity, M_WAIT_SINCE,
              report->since_ns < 0 ? UNKNOWN : report->since_ns / NS_PER_US);
    store_set(tick->store, thread->entity, M_WAIT_FOR,
              other && !report->is_inferred ? other->tid : UNKNOWN);
}

static void take_hop(struct tick *tick, const struct report *report)
{
    struct buffer *through = &waits_of(tick)->through;
    struct name room;
    struct span name = span_from(operator_of(tick, report, &room));
    struct span rest = buffer_span(through), item = {0};

    while (span_next_field(&rest, FACT_ITEM_END, &item) && rest.len)
        continue;
    if (!span_equals(item, name.at) && through->len + name.len < ATTRIBUTE_TEXT_MAX)
        fact_add_item(through, name);
}

static uint32_t stack_of_end(const struct tick *tick, const struct report *report)
{
    const struct thread *thread = intmap_get(&tick->tree->threads, report->tid);
    uint32_t stack = spots_find_stack(tick, report->stack);

    /* It may have slept since before we forgot. */
    return !stack && report->stack && thread ? thread_waits_of(thread)->stack : stack;
}

static void take_rank_end(struct tick *tick, const struct report *report)
{
    struct name name;
    struct description is = {SCOPE_WALL, operator_of(tick, report, &name),
                             text_at(waits_of(tick), report->on), .state = report->state};

    rank_times_take_end(tick, report, &is, stack_of_end(tick, report));
}

static void take_end(struct tick *tick, const struct report *report)
{
    struct waits *waits = waits_of(tick);
    struct name name;
    struct description is = {SCOPE_WALL,
                             operator_of(tick, report, &name),
                             text_at(waits, report->on),
                             .through = buffer_text(&waits->through),
                             .state = report->state,
                             .is_inferred = report->is_inferred};
    struct held_end end = {entry_take(tick, &waits->entries, is), report->pid, report->share,
                           report->manner};

    end.spot = spots_find_wall(tick, &is, stack_of_end(tick, report), end.manner);
    if (end.entry && buffer_reserve(&waits->ends, sizeof end))
        buffer_add(&waits->ends, &end, sizeof end);
    else
        entry_release(tick, &waits->entries, end.entry);
    buffer_reset(&waits->through);
}

static void drop_ends(struct tick *tick)
{
    struct waits *waits = waits_of(tick);
    const struct held_end *ends = (const void *)waits->ends.data;

    for (size_t i = 0; i < waits->ends.len / sizeof *ends; i++)
        entry_release(tick, &waits->entries, ends[i].entry);
    buffer_reset(&waits->ends);
}

static void add_wall(struct tick *tick, const struct held_end *end, int64_t us)
{
    const struct process *process = intmap_get(&tick->tree->by_pid, end->pid);
    struct entity *own = process ? process->entity : NULL;

    store_add(tick->store, tick->tree->entity, wait_kinds[end->entry->state].wall, us);
    store_add(tick->store, end->entry->entity, M_WALL_TIME, us);
    store_add(tick->store, own, M_WALL_TIME, us);
    spots_add_wall(tick, end->spot, us);
    if (end->manner == MANNER_ALONE) {
        store_add(tick->store, tick->tree->entity, M_WALL_ALONE, us);
        store_add(tick->store, own, M_WALL_ALONE, us);
    }
}

static void add_to_nobody(struct tick *tick, enum wait_state state, int64_t us)
{
    struct entries *entries = &waits_of(tick)->entries;
    struct entry *entry =
        us > 0 ? entry_take(tick, entries, (struct description){SCOPE_WALL, "", .state = state})
               : NULL;

    if (entry)
        add_wall(tick, &(struct held_end){entry}, us);
    entry_release(tick, entries, entry);
}

static void add_to_ends(struct tick *tick, int64_t us)
{
    const struct waits *waits = waits_of(tick);
    const struct held_end *ends = (const void *)waits->ends.data;
    size_t count = waits->ends.len / sizeof *ends;
    int64_t shares = 0;

    rank_times_add(tick, us);
    for (size_t i = 0; i < count; i++)
        shares += ends[i].share;
    for (size_t i = 0; i < count; shares -= ends[i++].share) {
        int64_t part_us = round64((double)us * ends[i].share / (double)shares);
        add_wall(tick, &ends[i], part_us);
        us -= part_us;
    }
    add_to_nobody(tick, WAIT_UNKNOWN, us);
}

/* Returns the last of the members, which are reported together. */
static const struct report *warn_of_deadlock(struct tick *tick, const struct report *first,
                                             const struct report *end)
{
    const struct report *report = first;
    struct buffer members = {0};
    bool is_inferred = false;
    struct name name;

    for (; report < end && report->kind == REPORT_DEADLOCK; report++) {
        is_inferred |= report->is_inferred;
        if (report - first < NAMED_MEMBERS_MAX)
            buffer_printf(&members, "%s%s (thread %d)", report == first ? "" : ", ",
                          operator_of(tick, report, &name), report->tid);
    }
    if (report - first > NAMED_MEMBERS_MAX)
        buffer_printf(&members, " and %d more", (int)(report - first - NAMED_MEMBERS_MAX));
    tick_warn(tick, "deadlock: %s %s", buffer_text(&members),
              report - first == 1 ? "waits for a lock that it holds itself"
              : is_inferred       ? "all wait, and no thread is left that could wake them"
                                  : "wait for each other");
    buffer_free(&members);
    return report - 1;
}

static void note_limit(struct tick *tick, const struct report *report)
{
    struct name name;

    if (report->kind == REPORT_NO_LIBDW)
        tick_note(
            tick,
            "Native stacks need libdw (Debian: libdw1), which this machine or this build lacks.");
    else if (report->kind == REPORT_NO_PERF)
        tick_note(tick, "perf is refused here, so running threads have no native stacks. "
                        "kernel.perf_event_paranoid at 2, or a container that allows "
                        "perf_event_open, would give them.");
    else if (report->kind == REPORT_NO_MEMORY_READS)
        tick_note(tick, "process_vm_readv is refused here, so stacks and the holders of locks are "
                        "missing. Docker allows it from version 23, or with --cap-add SYS_PTRACE.");
    else if (report->kind == REPORT_UNKNOWN_PYTHON)
        tick_note(tick,
                  "This Python%s%s has no Python frames here: mssample reads the ordinary builds "
                  "of CPython 3.9 to 3.14.",
                  report->on ? " " : "", text_at(waits_of(tick), report->on));
    else
        tick_note(tick,
                  "The kernel won't say what %s (%d) waits for, so its waits are rough or unknown. "
                  "Start it as \"mssample -- COMMAND\", or sample it as root, or as its user with "
                  "kernel.yama.ptrace_scope at 0.",
                  operator_of(tick, report, &name), report->pid);
}

/* A look that has gone by gives its time to its ends. */
static void take_looks(struct tick *tick, const struct report *report, const struct report *end,
                       int64_t left_us, int64_t weight_ns)
{
    struct waits *waits = waits_of(tick);
    int64_t look_us = 0;

    for (; report < end; report++) {
        if (report->kind == REPORT_LOOK) {
            add_to_ends(tick, look_us);
            drop_ends(tick);
            left_us -= look_us;
            look_us = round64((double)left_us * (double)report->weight_ns / (double)weight_ns);
            weight_ns -= report->weight_ns;
            waits->is_stalled = report->is_stalled;
            waits->progress_ns = max64(waits->progress_ns, report->since_ns);
            tick->counts[M_LOOKS]++;
            rank_times_count_look(tick, report->weight_ns);
        } else if (report->kind == REPORT_WAIT) {
            take_wait(tick, report, left_us);
        } else if (report->kind == REPORT_HOP) {
            take_hop(tick, report);
        } else if (report->kind == REPORT_END) {
            take_end(tick, report);
        } else if (report->kind == REPORT_RANK_END) {
            take_rank_end(tick, report);
        } else if (report->kind == REPORT_DEADLOCK) {
            report = warn_of_deadlock(tick, report, end);
        } else if (report->kind == REPORT_STACK) {
            spots_define_stack(tick, report->stack,
                               span_of(text_at(waits, report->on), (size_t)report->share));
        } else if (report->kind == REPORT_FORGET) {
            intmap_free(&waits->spots.stacks_by_hash);
        } else {
            note_limit(tick, report);
        }
    }
    add_to_ends(tick, left_us);
}

void waits_append_reports(struct tick *tick)
{
    struct waits *waits = waits_of(tick);
    const struct report *reports = (const void *)waits->reports.items.data;
    size_t count = waits->reports.items.len / sizeof *reports;
    int64_t span_us = store_span_us(tick->store, store_newest(tick->store));
    int64_t weight_ns = 0;

    for (size_t i = 0; i < count; i++)
        weight_ns += reports[i].kind == REPORT_LOOK ? reports[i].weight_ns : 0;
    /* A look may be a little late, but can't speak for a time in which we were stopped. */
    int64_t reach_ns = count ? 2 * weight_ns + UNSEEN_AFTER_NS
                             : waits->looked_ns + tick->config->interval_ns + UNSEEN_AFTER_NS -
                                   (tick->now_ns - span_us * NS_PER_US);
    bool is_absent = tick->tree->is_vacant && !cgroup_was_busy(tick);
    int64_t seen_us = is_absent ? 0 : clamp64(reach_ns / NS_PER_US, 0, span_us);

    waits->looked_ns = count ? tick->now_ns : waits->looked_ns;
    add_to_nobody(tick, is_absent ? WAIT_ABSENT : WAIT_UNKNOWN, span_us - seen_us);
    if (count)
        take_looks(tick, reports, reports + count, seen_us, weight_ns);
    else
        add_to_ends(tick, seen_us);
}
