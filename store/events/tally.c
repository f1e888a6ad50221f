#include "store/events/tally.h"

#include <stdlib.h>

#include "base/heap.h"

static int64_t key_of(enum event_kind kind, const struct label *label)
{
    return label ? label->key ^ (int64_t)kind : -1;
}

struct tally_row *tally_row_for(struct tally *tally, enum event_kind kind, struct label *label)
{
    struct tally_row *row = intmap_get(&tally->by_key, key_of(kind, label));

    if (row)
        return row;
    /* A job's many kernels must leave room for its own regions. */
    bool is_cuda = kind == EVENT_API || kind == EVENT_KERNEL || kind == EVENT_COPY;
    if (label && tally->row_count >= (is_cuda ? TALLY_ROWS - TALLY_ROWS / 5 : TALLY_ROWS) &&
        (kind != EVENT_STEP || tally_find(tally, kind, NULL)))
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

bool tally_add(struct tally *tally, const struct event *event)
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
    struct tally_row *row = tally_row_for(tally, event->kind, event->label);
    if (row) {
        durations_add(&row->durations, event_length_ns(event));
        row->cpu_ns = add_known(row->cpu_ns, event->cpu_ns);
        row->bytes = add_known(row->bytes, event->bytes);
        row->peak_bytes = max64(row->peak_bytes, event->peak_bytes);
        row->unclosed += event->flags & EVENT_UNCLOSED;
    }
    return (event->kind != EVENT_STEP || add_step(tally, event)) && row;
}

bool tally_copy(struct tally *tally, const struct tally *from)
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
    return true;
}

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < tally->row_count; i++)
        label_release(tally->rows[i]->label);
    for (size_t i = 0; i < tally->step_count; i++)
        step_release_parts(&tally->steps[i]);
    step_release_parts(&tally->next_step);
    intmap_free_all(&tally->by_key);
    free(tally->rows);
    free(tally->steps);
    *tally = (struct tally){0};
}
