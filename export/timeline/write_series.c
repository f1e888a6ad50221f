/* A window's series, as columns: each holds the samples of about one pixel. */
#include <stdlib.h>

#include "export/timeline/columns.h"

enum { OPERATORS_MAX = 10, DEVICES_MAX = 16, CPUS_MAX = 512 };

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

enum spread { MEAN_ALONE, WITH_MAX, WITH_MIN_AND_MAX };

static void write_track(struct columns *columns, const struct subject *subject,
                        const struct track *track, enum spread spread)
{
    struct encoder *json = columns->json;
    const struct metric *metric = &metrics[track->metric];
    const struct unit_info *unit = &units[metric->unit];
    struct range range = columns_of(columns, subject);
    struct digest whole = DIGEST_EMPTY;
    size_t count = 0;
    bool has_spread = false;

    for (int64_t at = range.first; track->changes.count && at <= range.last; at++) {
        struct digest digest = track_read(track, columns->starts[at], columns->starts[at + 1]);
        columns->min[count] = digest.min;
        columns->max[count] = digest.max;
        columns->mean[count++] = digest_mean(digest);
        has_spread |= digest.min != digest.max;
        digest_add(&whole, digest);
    }
    /* Most jobs never meet most states, or the network. */
    if (whole.max < 0 || (whole.max == 0 && metric->needs_inspection && !metric->hidden))
        return;
    encode_begin(json, NULL, true, 0);
    subject_write(subject, json);
    encode_text(json, "metric", metric->name);
    encode_text(json, "unit", unit->shown);
    encode_number(json, "first", range.first, 0);
    encode_numbers(json, "mean", columns->mean, count, unit->decimals);
    if (has_spread && spread >= WITH_MAX)
        encode_numbers(json, "max", columns->max, count, unit->decimals);
    if (has_spread && spread == WITH_MIN_AND_MAX)
        encode_numbers(json, "min", columns->min, count, unit->decimals);
    json->as->end(json, true);
}

/* Every track of the first `most` in each of the scopes. */
static void write_scopes(struct columns *columns, const struct timeline *timeline, unsigned scopes,
                         size_t most, enum spread spread)
{
    size_t counts[SCOPE_COUNT] = {0};

    for (size_t i = 0; i < timeline->subject_count; i++) {
        const struct subject *subject = timeline->subjects[i];
        if (!(scopes & 1U << subject->is.scope) || counts[subject->is.scope]++ >= most)
            continue;
        for (const struct track *track = subject->tracks;
             track && track < subject->tracks + subject->track_count; track++)
            write_track(columns, subject, track,
                        metrics[track->metric].needs_inspection ? MEAN_ALONE : spread);
    }
}

/* A filter that picks tasks by number says nothing of operators. */
static bool is_wanted(const struct timeline *timeline, const struct subject *subject,
                      const struct filter *filter)
{
    return (subject_is_task(subject)
                ? filter_has_task(filter, subject)
                : filter->number != UNKNOWN || filter_has_operator(filter, subject->is.name)) &&
           selection_has_name(&(struct selection){.names = timeline->names}, subject->is.name);
}

/* Those of the scopes that lived in the window and pass the filter. */
static size_t gather(const struct columns *columns, const struct timeline *timeline,
                     const struct zoom *zoom, unsigned scopes, struct ranked *out)
{
    size_t first = columns->starts[0], end = columns->starts[columns->count], count = 0;

    for (size_t i = 0; i < timeline->subject_count; i++) {
        struct subject *subject = timeline->subjects[i];
        if (scopes & 1U << subject->is.scope && subject->first < end && subject->end > first &&
            (subject->track_count || subject->is_stripped) &&
            is_wanted(timeline, subject, &zoom->filter))
            out[count++] = (struct ranked){subject};
    }
    return count;
}

/* Of the heat map. A task that has never had an optional metric is no row of it. */
static size_t rank_rows(const struct columns *columns, const struct timeline *timeline,
                        const struct zoom *zoom, struct ranked *out)
{
    size_t first = columns->starts[0], end = columns->starts[columns->count], kept = 0;
    bool has_threads = !zoom->heat || metric_find(SCOPE_THREAD, span_from(zoom->heat));
    size_t count = gather(columns, timeline, zoom, ON_PROCESS | (has_threads ? ON_THREAD : 0), out);

    if (!zoom->heat) {
        subjects_rank(out, count, first, end);
        return count;
    }
    enum metric_id id = metric_find(SCOPE_PROCESS, span_from(zoom->heat));
    for (size_t i = 0; i < count; i++)
        if (!metrics[id].is_optional || subject_read(out[i].subject, id, first, end).max >= 0)
            out[kept++] = out[i];
    subjects_rank_by(out, kept, zoom->heat, first, end);
    return kept;
}

static void write_rows(struct columns *columns, const struct timeline *timeline,
                       const struct zoom *zoom, struct ranked *ranked, bool has_any)
{
    size_t count = has_any ? rank_rows(columns, timeline, zoom, ranked) : 0;

    encode_number(columns->json, "rows_left_out", max64(0, (int64_t)count - (int64_t)zoom->rows),
                  0);
    encode_begin(columns->json, "rows", false, 0);
    for (size_t i = 0; i < count && i < zoom->rows; i++) {
        const struct subject *subject = ranked[i].subject;
        for (size_t at = 0; at < subject->track_count; at++) {
            enum metric_id id = subject->tracks[at].metric;
            if (zoom->heat ? strcmp(metrics[id].name, zoom->heat) == 0 : id != M_WAIT_ID)
                write_track(columns, subject, &subject->tracks[at], WITH_MAX);
        }
    }
    columns->json->as->end(columns->json, false);
}

/* A process's row has its main thread's waits, so that thread gets none unless only it is wanted.
 */
static size_t rank_tasks(const struct columns *columns, const struct timeline *timeline,
                         const struct zoom *zoom, struct ranked *out)
{
    size_t count = gather(columns, timeline, zoom, ON_PROCESS | ON_THREAD, out), kept = 0;

    for (size_t i = 0; i < count; i++) {
        const struct subject *process = out[i].subject->process;
        if (!process || process->main_thread != out[i].subject ||
            !is_wanted(timeline, process, &zoom->filter))
            out[kept++] = out[i];
    }
    subjects_rank(out, kept, columns->starts[0], columns->starts[columns->count]);
    return kept;
}

static bool write_all(struct columns *columns, const struct timeline *timeline,
                      const struct zoom *zoom, struct ranked *ranked)
{
    struct encoder *json = columns->json;
    bool is_activity = zoom->heat && strcmp(zoom->heat, HEAT_ACTIVITY) == 0;

    cut_columns(columns, timeline, zoom);
    size_t first = columns->starts[0], end = columns->starts[columns->count];
    encode_number(json, "samples", (int64_t)(end - first), 0);
    encode_begin(json, "edges_s", false, 0);
    for (size_t i = 0; columns->count && i <= columns->count; i++)
        json->as->numbers(json, &timeline->edges[columns->starts[i]], 1, 1, 9);
    json->as->end(json, false);

    encode_begin(json, "series", false, 0);
    write_scopes(columns, timeline, ON_TREE | ON_SYSTEM | ON_GPU, DEVICES_MAX, WITH_MIN_AND_MAX);
    size_t count = gather(columns, timeline, zoom, ON_OPERATOR, ranked);
    subjects_rank_by(ranked, count, metrics[M_CPU_TOTAL].name, first, end);
    for (size_t i = 0; i < count && i < OPERATORS_MAX; i++)
        write_track(columns, ranked[i].subject, ranked[i].subject->tracks, WITH_MIN_AND_MAX);
    json->as->end(json, false);

    encode_begin(json, "cpus", false, 0);
    write_scopes(columns, timeline, 1U << SCOPE_CPU, CPUS_MAX, MEAN_ALONE);
    json->as->end(json, false);
    write_rows(columns, timeline, zoom, ranked, !is_activity);
    count = is_activity || !zoom->heat ? rank_tasks(columns, timeline, zoom, ranked) : 0;
    return columns_write_tasks(columns, timeline, ranked, count, zoom->rows);
}

int timeline_write_series(const struct timeline *timeline, const struct zoom *zoom,
                          struct encoder *json)
{
    struct columns *columns = calloc(1, sizeof *columns);
    struct ranked *ranked = calloc(timeline->subject_count + 1, sizeof *ranked);

    if (columns)
        columns->json = json;
    bool is_whole = columns && ranked && write_all(columns, timeline, zoom, ranked);
    free(columns);
    free(ranked);
    return is_whole ? 0 : error_no_memory();
}
