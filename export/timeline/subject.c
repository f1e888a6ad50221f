#include "export/timeline/subject.h"

#include <stdlib.h>

#include "analysis/commands.h"
#include "store/command.h"

/* A NULL text leaves what is known. */
static bool keep_text(char **kept, const char *text)
{
    if (!text || (*kept && strcmp(*kept, text) == 0))
        return true;
    free(*kept);
    return (*kept = strdup(text)) != NULL;
}

/* A compiler goes by its file, which must come first to be seen on a short bar. */
static void add_title(struct buffer *out, const char *name, const char *command)
{
    struct span source = command_source_name(command);

    if (source.len)
        buffer_printf(out, "%.*s (%s)", (int)source.len, source.at, name);
    else
        command_add_short(out, command);
}

static bool take_command(struct subject *subject, const char *command, bool has_new_name)
{
    struct buffer joined = {0}, title = {0};

    command_add_joined(&joined, span_from(command));
    bool is_new =
        has_new_name || !subject->command || strcmp(subject->command, buffer_text(&joined)) != 0;
    if (is_new)
        add_title(&title, subject->is.name, command);
    bool is_whole = !is_new || (keep_text(&subject->command, buffer_text(&joined)) &&
                                keep_text(&subject->title, buffer_text(&title)));
    is_whole &= !joined.failed && !title.failed;
    buffer_free(&joined);
    buffer_free(&title);
    return is_whole;
}

bool subject_set_operator(struct subject *subject, const char *name)
{
    return keep_text(&subject->operator_name, name);
}

bool subject_describe(struct subject *subject, const struct entity *entity)
{
    const char *python_name = facts_text(entity->facts, A_PYTHON_NAME);
    const char *command = facts_text(entity->facts, A_COMMAND);
    bool has_new_name = !subject->is.name || strcmp(subject->is.name, entity->is.name) != 0;

    if (!keep_text(&subject->is.name, entity->is.name))
        return false;
    if (subject->is.scope == SCOPE_THREAD && subject->is.id != subject->is.parent)
        return keep_text(&subject->title, python_name);
    if (subject->is.scope != SCOPE_PROCESS)
        return true;
    subject->rank = max64(subject->rank, entity_number(entity, A_RANK));
    subject->start_ns = entity_number(entity, A_START);
    subject->end_ns = entity_number(entity, A_END);
    return subject_set_operator(subject, facts_text(entity->facts, A_MEMORY_OPERATOR)) &&
           (!command || take_command(subject, command, has_new_name));
}

void subject_strip(struct subject *subject)
{
    while (subject->track_count)
        track_free(&subject->tracks[--subject->track_count]);
    free(subject->tracks);
    free(subject->command);
    subject->tracks = NULL;
    subject->command = NULL;
    subject->is_stripped = true;
}

void subject_free(struct subject *subject)
{
    subject_strip(subject);
    free(subject->is.name);
    free(subject->title);
    free(subject->operator_name);
    free(subject);
}

const struct track *subject_track(const struct subject *subject, enum metric_id metric)
{
    for (size_t i = 0; subject && i < subject->track_count; i++)
        if (subject->tracks[i].metric == metric)
            return &subject->tracks[i];
    return NULL;
}

struct digest subject_read(const struct subject *subject, enum metric_id metric, size_t first,
                           size_t end)
{
    const struct track *track = subject_track(subject, metric);
    return track ? track_read(track, first, end) : DIGEST_EMPTY;
}

static int by_amount(const void *a, const void *b)
{
    const struct ranked *x = a, *y = b;
    if (x->amount != y->amount)
        return x->amount > y->amount ? -1 : 1;
    return compare64(x->subject->is.uid, y->subject->is.uid);
}

void subjects_rank_by(struct ranked *items, size_t count, const char *metric, size_t first,
                      size_t end)
{
    enum metric_id ids[SCOPE_COUNT];

    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        ids[scope] = metric_find(scope, span_from(metric));
    for (struct ranked *item = items; item < items + count; item++) {
        enum metric_id id = ids[item->subject->is.scope];
        struct digest digest = subject_read(item->subject, id, first, end);
        item->amount = item->subject->is_stripped ? -2
                       : metric_is_counter(id)    ? digest.sum
                                                  : (double)digest.max;
    }
    qsort(items, count, sizeof *items, by_amount);
}

static int by_place(const void *a, const void *b)
{
    return compare64((int64_t)((const struct ranked *)a)->place,
                     (int64_t)((const struct ranked *)b)->place);
}

void subjects_rank(struct ranked *items, size_t count, size_t first, size_t end)
{
    static const enum metric_id measures[] = {M_CPU_TOTAL, M_WALL_TIME, M_MEMORY_RSS};

    for (size_t measure = 0; measure < COUNT_OF(measures); measure++) {
        subjects_rank_by(items, count, metrics[measures[measure]].name, first, end);
        for (size_t i = 0; i < count; i++) {
            size_t place = i * COUNT_OF(measures) + measure;
            if (measure == 0 || (items[i].amount > 0 && place < items[i].place))
                items[i].place = place;
        }
    }
    qsort(items, count, sizeof *items, by_place);
}
