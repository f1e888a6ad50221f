/* A job's ranks by time: how each spent each column of the job's timeline. */
#ifdef MSSAMPLE_HAS_CLUSTER
#include <stdlib.h>

#include "cluster/cluster.h"
#include "viewer/server/runs.h"

enum { COLUMNS_MIN = 50, COLUMNS_MAX = 800, CELLS_WANTED = 100000 };
enum figure { COVERED, CPU, WAIT, COMMUNICATION, FIGURE_COUNT };

struct rank_row {
    const struct cluster_rank *rank;
    int64_t place; /* of its run, or UNKNOWN */
    bool is_read, has[FIGURE_COUNT];
    double (*ns)[FIGURE_COUNT]; /* for each column */
};

struct rank_map {
    struct rank_row *rows;
    size_t count, columns;
    int64_t first_ns, last_ns, column_ns; /* on the job's timeline */
    struct intmap by_pid;                 /* the rows of a launcher's recording */
    struct rank_row *sole;                /* the row of a rank's own */
};

/* Adds `share` of the time between two of its recording's times. */
static void add_time(const struct rank_map *map, struct rank_row *row, enum figure figure,
                     int64_t start_ns, int64_t end_ns, double share)
{
    int64_t shift_ns = add_saturating(row->rank->offset_ns, -map->first_ns);
    int64_t at_ns = max64(0, add_saturating(start_ns, shift_ns));
    int64_t until_ns = add_saturating(end_ns, shift_ns);

    row->has[figure] = true;
    for (int64_t column = at_ns / map->column_ns;
         at_ns < until_ns && column < (int64_t)map->columns; column++) {
        int64_t ns = min64(until_ns - at_ns, map->column_ns - at_ns % map->column_ns);
        row->ns[column][figure] += share * (double)ns;
        at_ns += ns;
    }
}

static struct rank_row *row_of(const struct rank_map *map, int pid)
{
    return map->sole ? map->sole : intmap_get(&map->by_pid, pid);
}

static void take_metric(const struct rank_map *map, const struct store *store,
                        const struct entity *entity, struct range range, enum figure figure)
{
    const double whole = 100.0 * (double)text_powers_of_ten[units[UNIT_CORE_PERCENT].decimals];
    struct rank_row *row = row_of(map, entity->is.id);
    int64_t values[SERIES_READ_MAX];

    series_read(store, entity, figure == WAIT ? M_CPU_WAIT : M_CPU_TOTAL, range, values);
    for (int64_t sample = range.first; sample <= range.last; sample++) {
        int64_t value = values[sample - range.first];
        if (value >= 0)
            add_time(map, row, figure, store_time(store, sample - 1) - store->run.start_ns,
                     store_time(store, sample) - store->run.start_ns, (double)value / whole);
    }
}

static void take_entities(const struct rank_map *map, const struct store *store, struct range slab)
{
    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));) {
        struct range range = series_range(entity, slab);
        if (range.last < range.first || !row_of(map, entity->is.id))
            continue;
        take_metric(map, store, entity, range, CPU);
        take_metric(map, store, entity, range, WAIT);
        if (!map->sole)
            add_time(map, row_of(map, entity->is.id), COVERED,
                     store_time(store, max64(0, range.first - 1)) - store->run.start_ns,
                     store_time(store, range.last) - store->run.start_ns, 1);
    }
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    const struct rank_map *map = context;
    int64_t origin_ns = store->run.start_ns;

    take_entities(map, store, slab);
    if (map->sole)
        add_time(map, map->sole, COVERED, store_time(store, max64(0, slab.first - 1)) - origin_ns,
                 store_time(store, slab.last) - origin_ns, 1);
    for (struct event_range events = event_log_find(&store->events, slab.first, slab.last);
         events.first < events.end; events.first++) {
        const struct event *event = event_log_at(&store->events, events.first);
        struct rank_row *row = row_of(map, event->pid);
        if (row && event->kind == EVENT_COMM)
            add_time(map, row, COMMUNICATION, event->start_ns - origin_ns,
                     event->end_ns - origin_ns, 1);
    }
    return 0;
}

/* Gathers the rows from `first` on that are in the same recording. */
static bool choose_rows(struct rank_map *map, struct rank_row *first, int64_t place)
{
    intmap_free(&map->by_pid);
    map->sole = first->rank->shares_file ? NULL : first;
    for (struct rank_row *row = first; row < (map->sole ? first + 1 : map->rows + map->count);
         row++) {
        if (strcmp(row->rank->path, first->rank->path) != 0)
            continue;
        row->is_read = true;
        row->place = place;
        if (!intmap_put(&map->by_pid, row->rank->pid, row))
            return false;
    }
    return true;
}

static int read_rows(struct rank_map *map, struct rank_row *first, struct runs *runs)
{
    struct recording recording;
    struct view view;
    int status = recording_open(&recording, &first->rank->path, 1);

    if (status == 0 && !choose_rows(map, first, runs_find(runs, &recording)))
        status = error_no_memory();
    view_init(&view,
              &(struct query){INT64_MIN, INT64_MAX, .scopes = map->sole ? ON_TREE : ON_PROCESS,
                              .wants_events = true},
              take_slab, map);
    if (status == 0)
        status = view_fill(&view, reading_source(&(struct reading){.recording = &recording}));
    view_free(&view);
    recording_close(&recording);
    return status;
}

static int measure(struct rank_map *map, const struct cluster_rank *ranks)
{
    struct recording recording = {0};
    int status = 0;

    for (size_t i = 0; i < map->count && status == 0; i++) {
        if (i == 0 || strcmp(ranks[i].path, ranks[i - 1].path) != 0) {
            recording_close(&recording);
            status = recording_open(&recording, &ranks[i].path, 1);
        }
        int64_t first_ns = add_saturating(recording.first_ns, ranks[i].offset_ns);
        map->first_ns = i ? min64(map->first_ns, first_ns) : first_ns;
        map->last_ns = max64(map->last_ns, add_saturating(recording.last_ns, ranks[i].offset_ns));
    }
    recording_close(&recording);
    map->column_ns =
        max64(0, add_saturating(map->last_ns, -map->first_ns)) / (int64_t)map->columns + 1;
    return status;
}

/* In whole percent. Spans of several threads may overlap, but a rank communicates or it doesn't. */
static void write_figure(const struct rank_map *map, const struct rank_row *row, const char *key,
                         enum figure figure, struct encoder *json)
{
    if (!row->has[figure]) {
        encode_text(json, key, NULL);
        return;
    }
    encode_begin(json, key, false, map->columns);
    for (size_t column = 0; column < map->columns; column++) {
        const double *ns = row->ns[column];
        int64_t percent = ns[COVERED] > 0 ? round64(100 * ns[figure] / ns[COVERED]) : UNKNOWN;
        json->as->numbers(json, &(int64_t){figure == COMMUNICATION ? min64(100, percent) : percent},
                          1, 1, 0);
    }
    json->as->end(json, false);
}

static void write_map(const struct rank_map *map, struct encoder *json)
{
    encode_begin(json, NULL, true, 0);
    encode_number(json, "columns", (int64_t)map->columns, 0);
    encode_number(json, "column_s", map->column_ns, 9);
    encode_begin(json, "ranks", false, 0);
    for (const struct rank_row *row = map->rows; row < map->rows + map->count; row++) {
        encode_begin(json, NULL, true, 0);
        encode_number(json, "rank", row->rank->rank, 0);
        encode_number(json, "run", row->place, 0);
        encode_number(json, "pid", row->rank->shares_file ? row->rank->pid : UNKNOWN, 0);
        write_figure(map, row, "communication", COMMUNICATION, json);
        write_figure(map, row, "cpu", CPU, json);
        write_figure(map, row, "wait", WAIT, json);
        json->as->end(json, true);
    }
    json->as->end(json, false);
    json->as->end(json, true);
}

int rank_map_write(const struct cluster *cluster, struct runs *runs, struct stream *out)
{
    struct rank_map map = {0};
    const struct cluster_rank *ranks = cluster_ranks(cluster, &map.count);

    map.columns =
        (size_t)clamp64(CELLS_WANTED / max64(1, (int64_t)map.count), COLUMNS_MIN, COLUMNS_MAX);
    map.rows = calloc(map.count + 1, sizeof *map.rows);
    double(*cells)[FIGURE_COUNT] = calloc(map.count * map.columns + 1, sizeof *cells);
    int status = map.rows && cells ? measure(&map, ranks) : error_no_memory();

    for (size_t i = 0; map.rows && cells && i < map.count; i++)
        map.rows[i] = (struct rank_row){&ranks[i], UNKNOWN, .ns = cells + i * map.columns};
    for (size_t i = 0; map.rows && cells && i < map.count && status == 0; i++)
        if (!map.rows[i].is_read)
            status = read_rows(&map, &map.rows[i], runs);
    if (map.rows && cells && status == 0)
        write_map(&map, &(struct encoder){.as = &json_encoding, .stream = out});
    intmap_free(&map.by_pid);
    free(map.rows);
    free(cells);
    return status;
}
#endif
