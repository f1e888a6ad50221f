/* A window's series, as columns: each holds the samples of about one pixel. */
#include <stdlib.h>

#include "export/timeline/timeline.h"

enum { OPERATORS_MAX = 10, DEVICES_MAX = 16 };

struct columns {
    struct encoder *json;
    size_t count;
    size_t starts[WIDTH_MAX + 2]; /* each column's first sample, then the end */
    int64_t min[WIDTH_MAX + 1], max[WIDTH_MAX + 1], mean[WIDTH_MAX + 1];
};

struct ranked {
    const struct subject *subject;
    double amount;
};

static size_t samples_through(const struct timeline *timeline, int64_t time_ns)
{
    size_t low = 0, high = timeline->samples;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->edges[middle + 1] <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Moves a column's end back, by at most a quarter of it, to where tracks have a block ready. */
static size_t aligned(size_t first, size_t end, int grain_bits)
{
    size_t grain = (size_t)1 << grain_bits;

    while (end > first && 8 * grain <= end - first)
        grain *= 2;
    return end - end % grain;
}

/* Where the column that starts at sample `first` ends, for a pixel that ends at `time_ns`. A sample
 * of several pixels, as over a gap, gets its own, or its neighbours' peaks would be drawn across
 * it. */
static size_t column_end(const struct timeline *timeline, size_t first, int64_t time_ns,
                         double pixel_ns)
{
    size_t next = samples_through(timeline, time_ns);

    if (next < timeline->samples &&
        (double)(timeline->edges[next + 1] - timeline->edges[next]) > 2 * pixel_ns)
        return next + (next == first);
    return aligned(first, next, timeline->grain_bits);
}

/* Takes every sample that covers some of the window. */
static void cut_columns(struct columns *columns, const struct timeline *timeline,
                        const struct zoom *zoom)
{
    size_t first =
        zoom->from_ns > timeline->first_ns ? samples_through(timeline, zoom->from_ns) : 0;
    size_t end = samples_through(timeline, zoom->to_ns - 1);
    double pixel_ns = (double)(zoom->to_ns - zoom->from_ns) / (double)zoom->width;

    end += end < timeline->samples;
    columns->starts[0] = first;
    for (size_t pixel = 1; pixel <= zoom->width; pixel++) {
        size_t next = first + pixel;
        if (end > first + zoom->width)
            next = column_end(timeline, columns->starts[columns->count],
                              add_saturating(zoom->from_ns, round64(pixel_ns * (double)pixel)),
                              pixel_ns);
        if (next > end || pixel == zoom->width)
            next = end;
        if (next > columns->starts[columns->count])
            columns->starts[++columns->count] = next;
    }
}

/* A row of the heat map has no use for the minimum. */
static void write_track(struct columns *columns, const struct subject *subject,
                        const struct track *track, bool wants_min)
{
    struct encoder *json = columns->json;
    const struct metric *metric = &metrics[track->metric];
    const struct unit_info *unit = &units[metric->unit];
    struct digest whole = DIGEST_EMPTY;
    size_t first = 0, count = 0;
    bool has_spread = false;

    while (first < columns->count && columns->starts[first + 1] <= subject->first)
        first++;
    for (size_t at = first; at < columns->count && columns->starts[at] < subject->end; at++) {
        struct digest digest = track_read(track, columns->starts[at], columns->starts[at + 1]);
        columns->min[count] = digest.min;
        columns->max[count] = digest.max;
        columns->mean[count++] = digest_mean(digest);
        has_spread |= digest.min != digest.max;
        digest_add(&whole, digest);
    }
    if (whole.max < 0)
        return;
    encode_begin(json, NULL, true, 0);
    encode_text(json, "scope", scope_names[subject->is.scope]);
    encode_number(json, "id", subject->is.id, 0);
    encode_number(json, "uid", subject->is.uid, 0);
    encode_number(json, "parent", subject->is.parent, 0);
    encode_text(json, "name", subject->is.name);
    encode_text(json, "metric", metric->name);
    encode_text(json, "unit", unit->shown);
    encode_number(json, "first", (int64_t)first, 0);
    encode_numbers(json, "mean", columns->mean, count, unit->decimals);
    if (has_spread)
        encode_numbers(json, "max", columns->max, count, unit->decimals);
    if (has_spread && wants_min)
        encode_numbers(json, "min", columns->min, count, unit->decimals);
    json->as->end(json, true);
}

static bool is_task_scope(enum scope scope)
{
    return scope == SCOPE_OPERATOR || scope == SCOPE_PROCESS || scope == SCOPE_THREAD;
}

/* The tree, the system and devices. */
static void write_machine(struct columns *columns, const struct timeline *timeline)
{
    size_t counts[SCOPE_COUNT] = {0};

    for (size_t i = 0; i < timeline->subject_count; i++) {
        const struct subject *subject = timeline->subjects[i];
        if (is_task_scope(subject->is.scope) || counts[subject->is.scope]++ >= DEVICES_MAX)
            continue;
        for (size_t at = 0; at < subject->track_count; at++)
            write_track(columns, subject, &subject->tracks[at], true);
    }
}

static int by_amount(const void *a, const void *b)
{
    const struct ranked *x = a, *y = b;
    if (x->amount != y->amount)
        return x->amount > y->amount ? -1 : 1;
    return compare64(x->subject->is.uid, y->subject->is.uid);
}

/* A filter is a part of a name, or a whole pid or tid. A process brings its threads. */
static bool is_wanted(const struct timeline *timeline, const struct identity *is,
                      const char *filter)
{
    int64_t id = UNKNOWN;

    if (is->scope != SCOPE_OPERATOR && span_to_int(span_from(filter), &id) &&
        (id == is->id || (is->scope == SCOPE_THREAD && id == is->parent)))
        return true;
    return strcasestr(is->name, filter) &&
           selection_has_name(&(struct selection){.names = timeline->names}, is->name);
}

/* Those of the scopes that lived in the window and pass the filter, those with the most of a
 * metric first. */
static size_t rank(const struct columns *columns, const struct timeline *timeline,
                   const struct zoom *zoom, unsigned scopes, const char *metric, struct ranked *out)
{
    size_t first = columns->starts[0], end = columns->starts[columns->count], count = 0;
    enum metric_id ids[SCOPE_COUNT];

    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        ids[scope] = metric_find(scope, span_from(metric));
    for (size_t i = 0; i < timeline->subject_count; i++) {
        const struct subject *subject = timeline->subjects[i];
        if (!(scopes & 1U << subject->is.scope) || subject->first >= end || subject->end <= first ||
            !(subject->track_count || subject->is_stripped) ||
            !is_wanted(timeline, &subject->is, zoom->filter))
            continue;
        const struct track *track = subject_track(subject, ids[subject->is.scope]);
        struct digest digest = track ? track_read(track, first, end) : DIGEST_EMPTY;
        if (digest.max >= 0 || !metrics[ids[subject->is.scope]].is_optional)
            out[count++] = (struct ranked){subject, subject->is_stripped ? -1 : digest.sum};
    }
    qsort(out, count, sizeof *out, by_amount);
    return count;
}

static void write_row(struct columns *columns, const struct subject *subject, const char *metric)
{
    for (size_t at = 0; at < subject->track_count; at++)
        if (!metric || strcmp(metrics[subject->tracks[at].metric].name, metric) == 0)
            write_track(columns, subject, &subject->tracks[at], false);
}

static void write_all(struct columns *columns, const struct timeline *timeline,
                      const struct zoom *zoom, struct ranked *ranked)
{
    struct encoder *json = columns->json;
    const char *cpu = metrics[M_CPU_TOTAL].name;

    cut_columns(columns, timeline, zoom);
    encode_number(json, "samples", (int64_t)(columns->starts[columns->count] - columns->starts[0]),
                  0);
    encode_begin(json, "edges_s", false, 0);
    for (size_t i = 0; columns->count && i <= columns->count; i++)
        json->as->numbers(json, &timeline->edges[columns->starts[i]], 1, 1, 9);
    json->as->end(json, false);

    encode_begin(json, "series", false, 0);
    write_machine(columns, timeline);
    size_t count = rank(columns, timeline, zoom, ON_OPERATOR, cpu, ranked);
    for (size_t i = 0; i < count && i < OPERATORS_MAX; i++)
        write_track(columns, ranked[i].subject, &ranked[i].subject->tracks[0], true);
    json->as->end(json, false);

    bool lacks_threads = zoom->heat && !metric_find(SCOPE_THREAD, span_from(zoom->heat));
    count = rank(columns, timeline, zoom, ON_PROCESS | (lacks_threads ? 0 : 1U << SCOPE_THREAD),
                 zoom->heat ? zoom->heat : cpu, ranked);
    encode_number(json, "rows_left_out", max64(0, (int64_t)count - (int64_t)zoom->rows), 0);
    encode_begin(json, "rows", false, 0);
    for (size_t i = 0; i < count && i < zoom->rows; i++)
        write_row(columns, ranked[i].subject, zoom->heat);
    json->as->end(json, false);
}

int timeline_write_series(const struct timeline *timeline, const struct zoom *zoom,
                          struct encoder *json)
{
    struct columns *columns = calloc(1, sizeof *columns);
    struct ranked *ranked = calloc(timeline->subject_count + 1, sizeof *ranked);
    int status = columns && ranked ? 0 : error_no_memory();

    if (columns && ranked) {
        columns->json = json;
        write_all(columns, timeline, zoom, ranked);
    }
    free(columns);
    free(ranked);
    return status;
}
