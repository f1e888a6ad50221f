#include "store/events/tally.h"

#include <stdlib.h>

#include "base/heap.h"
#include "store/events/crowd.h"

/* A job's many kernels must leave rows for its own regions, and marks have no time to weigh. */
enum { HOST_ROWS_KEPT = TALLY_ROWS / 5, MARK_ROWS_KEPT = TALLY_ROWS / 10 };

static int64_t key_of(enum event_kind kind, const struct label *label)
{
    return label ? label->key ^ (int64_t)kind : -1;
}

struct tally_row *tally_row_for(struct tally *tally, enum event_kind kind, struct label *label)
{
    struct tally_row *row = intmap_get(&tally->by_key, key_of(kind, label));

    if (row)
        return row;
    if (label && tally->row_count >= TALLY_ROWS + 2) /* with those for the steps and the rest */
        return tally_row_for(tally, EVENT_REGION, NULL);
    if (!array_reserve(&tally->rows, &tally->row_capacity, tally->row_count + 1,
                       sizeof(struct tally_row *)) ||
        !(row = intmap_add_new(&tally->by_key, key_of(kind, label), sizeof *row)))
        return NULL;
    row->label = label ? label_hold(label) : NULL;
    row->kind = kind;
    row->cpu_ns = row->peak_bytes = row->bytes = UNKNOWN;
    return tally->rows[tally->row_count++] = row;
}

static bool is_cuda(enum event_kind kind)
{
    return kind == EVENT_API || kind == EVENT_KERNEL || kind == EVENT_COPY;
}

static int64_t weight_of(const struct tally_row *row)
{
    return add_saturating(row->durations.total_ns, row->earlier_ns);
}

/* The place of the lightest row that a name of that kind may take, or row_count. */
static size_t find_lightest(const struct tally *tally, enum event_kind kind)
{
    size_t lightest = tally->row_count, of_host = 0, marks = 0;

    for (size_t i = 0; i < tally->row_count; i++) {
        of_host += !is_cuda(tally->rows[i]->kind);
        marks += tally->rows[i]->kind == EVENT_MARK;
    }
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct tally_row *row = tally->rows[i];
        bool is_kept = !row->label || row->kind == EVENT_STEP ||
                       (row->kind == EVENT_MARK && marks <= MARK_ROWS_KEPT) ||
                       (is_cuda(kind) && !is_cuda(row->kind) && of_host <= HOST_ROWS_KEPT);
        if (!is_kept &&
            (lightest == tally->row_count || weight_of(row) < weight_of(tally->rows[lightest])))
            lightest = i;
    }
    return lightest;
}

static void fold_row(struct tally *tally, size_t at, struct tally_row *rest)
{
    struct tally_row *row = tally->rows[at];

    durations_merge(&rest->durations, &row->durations);
    rest->cpu_ns = add_known(rest->cpu_ns, row->cpu_ns);
    rest->bytes = add_known(rest->bytes, row->bytes);
    rest->peak_bytes = max64(rest->peak_bytes, row->peak_bytes);
    rest->unclosed = add_saturating(rest->unclosed, row->unclosed);
    crowd_join(tally->crowd, key_of(row->kind, row->label));
    crowd_weigh(tally->crowd, key_of(row->kind, row->label), weight_of(row));
    intmap_remove(&tally->by_key, key_of(row->kind, row->label));
    tally->rows[at] = tally->rows[--tally->row_count];
    label_release(row->label);
    free(row);
}

/* A new name takes the row of one that it clearly outweighs. Without a margin, names of about the
 * same weight would push each other out at every event. */
static struct tally_row *contend(struct tally *tally, const struct event *event)
{
    struct tally_row *rest = tally_row_for(tally, EVENT_REGION, NULL);
    int64_t key = key_of(event->kind, event->label);

    if (rest && !tally->crowd && (tally->crowd = calloc(1, sizeof *tally->crowd)))
        /* After a recording's state, any name may be among the rest. */
        memset(tally->crowd->seen, rest->durations.count ? 0xFF : 0, sizeof tally->crowd->seen);
    if (!rest || !tally->crowd)
        return NULL;
    int64_t *bar_ns = &tally->crowd->bar_ns[is_cuda(event->kind)];
    int64_t ns = crowd_weigh(tally->crowd, key, event_length_ns(event));
    size_t lightest = ns - ns / 8 > *bar_ns ? find_lightest(tally, event->kind) : tally->row_count;
    if (lightest < tally->row_count)
        *bar_ns = weight_of(tally->rows[lightest]);
    if (lightest == tally->row_count || ns - ns / 8 <= *bar_ns) {
        crowd_join(tally->crowd, key);
        return rest;
    }
    fold_row(tally, lightest, rest);
    struct tally_row *row = tally_row_for(tally, event->kind, event->label);
    if (row) {
        row->is_partial = crowd_has_had(tally->crowd, key);
        row->earlier_ns = ns - event_length_ns(event);
    }
    return row;
}

static struct tally_row *row_of_event(struct tally *tally, const struct event *event)
{
    struct tally_row *row = intmap_get(&tally->by_key, key_of(event->kind, event->label));

    if (row)
        return row;
    if (tally->row_count >= TALLY_ROWS - (is_cuda(event->kind) ? HOST_ROWS_KEPT : 0) &&
        (event->kind != EVENT_STEP || tally_find(tally, EVENT_STEP, NULL)))
        return contend(tally, event);
    return tally_row_for(tally, event->kind, event->label);
}

const struct tally_row *tally_find(const struct tally *tally, enum event_kind kind,
                                   const char *name)
{
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct tally_row *row = tally->rows[i];
        if (row->kind == kind && row->label && (!name || strcmp(row->label->name, name) == 0))
            return row;
    }
    return NULL;
}

void step_release_parts(struct step *step)
{
    while (step->part_count)
        label_release(step->parts[--step->part_count].label);
}

static bool is_shorter(const void *first, const void *second)
{
    const struct step *a = first, *b = second;
    return a->wall_ns != b->wall_ns ? a->wall_ns < b->wall_ns : a->start_ns > b->start_ns;
}

bool tally_keep_step(struct tally *tally, const struct step *step)
{
    if (tally->step_count < TALLY_STEPS) {
        if (!array_reserve(&tally->steps, &tally->step_capacity, tally->step_count + 1,
                           sizeof *step))
            return false;
        heap_add(tally->steps, tally->step_count++, step, sizeof *step, is_shorter);
    } else if (is_shorter(step, &tally->steps[0])) {
        return true;
    } else {
        step_release_parts(&tally->steps[0]);
        heap_replace_top(tally->steps, TALLY_STEPS, step, sizeof *step, is_shorter);
    }
    for (size_t i = 0; i < step->part_count; i++)
        label_hold(step->parts[i].label);
    return true;
}

static bool add_step(struct tally *tally, const struct event *event)
{
    struct step *step = &tally->next_step;

    step->number = event->id;
    step->start_ns = event->start_ns;
    step->wall_ns = event_length_ns(event);
    step->cpu_ns = event->cpu_ns;
    step->launched_ns = UNKNOWN;
    step->pid = event->pid;
    step->flags = event->flags;
    if (!event->flags) {
        tally->steady_steps++;
        tally->steady_ns = add_saturating(tally->steady_ns, step->wall_ns);
    }
    for (size_t i = 0; i < step->part_count && !event->flags; i++) {
        struct tally_row *row =
            intmap_get(&tally->by_key, key_of(EVENT_REGION, step->parts[i].label));
        row = row ? row : intmap_get(&tally->by_key, key_of(EVENT_COMM, step->parts[i].label));
        if (row)
            row->steady_step_ns = add_saturating(row->steady_step_ns, step->parts[i].ns);
    }
    bool is_kept = tally_keep_step(tally, step);
    step_release_parts(step);
    return is_kept;
}

static void set_launched(void *context, int pid, int64_t start_ns, int64_t launched_ns)
{
    struct tally *tally = context;

    for (size_t i = 0; i < tally->step_count; i++)
        if (tally->steps[i].start_ns == start_ns && tally->steps[i].pid == pid)
            tally->steps[i].launched_ns = launched_ns;
}

static bool add_to_devices(struct tally *tally, const struct event *event)
{
    return devices_add(&tally->devices, event, event->label->name,
                       (struct launch_listener){set_launched, tally});
}

bool tally_add_later(struct tally *tally, const struct event *event, int64_t until_ns)
{
    tally->devices.until_ns = max64(1, until_ns);
    return add_to_devices(tally, event);
}

bool tally_end_window(struct tally *tally, const struct tally *whole, int64_t until_ns)
{
    tally->devices.until_ns = max64(1, until_ns);
    return devices_widen(&tally->devices, &whole->devices);
}

static bool add_to_rows(struct tally *tally, const struct event *event)
{
    struct step *next = &tally->next_step;

    if (event->flags & EVENT_MPI)
        return true;
    if (event->kind == EVENT_STEP_PART) {
        if (next->part_count < STEP_PARTS_MAX)
            next->parts[next->part_count++] =
                (struct step_part){label_hold(event->label), event_length_ns(event)};
        return true;
    }
    struct tally_row *row = row_of_event(tally, event);
    if (row) {
        durations_add(&row->durations, event_length_ns(event));
        row->cpu_ns = add_known(row->cpu_ns, event->cpu_ns);
        row->bytes = add_known(row->bytes, event->bytes);
        row->peak_bytes = max64(row->peak_bytes, event->peak_bytes);
        row->unclosed += event->flags & EVENT_UNCLOSED;
    }
    return (event->kind != EVENT_STEP || add_step(tally, event)) && row;
}

bool tally_add(struct tally *tally, const struct event *event)
{
    bool is_whole = add_to_rows(tally, event);

    return add_to_devices(tally, event) && is_whole;
}

bool tally_copy(struct tally *tally, const struct tally *from, bool is_over)
{
    for (size_t i = 0; i < from->row_count; i++) {
        struct tally_row *row = tally_row_for(tally, from->rows[i]->kind, from->rows[i]->label);
        if (!row)
            return false;
        struct label *label = row->label;
        *row = *from->rows[i];
        row->label = label;
    }
    for (size_t i = 0; i < from->step_count; i++)
        if (!tally_keep_step(tally, &from->steps[i]))
            return false;
    tally->steady_steps = from->steady_steps;
    tally->steady_ns = from->steady_ns;
    return devices_copy(&tally->devices, &from->devices) &&
           devices_finish(&tally->devices, is_over, (struct launch_listener){set_launched, tally});
}

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < tally->row_count; i++)
        label_release(tally->rows[i]->label);
    for (size_t i = 0; i < tally->step_count; i++)
        step_release_parts(&tally->steps[i]);
    step_release_parts(&tally->next_step);
    intmap_free_all(&tally->by_key);
    devices_free(&tally->devices);
    free(tally->crowd);
    free(tally->rows);
    free(tally->steps);
    *tally = (struct tally){0};
}
