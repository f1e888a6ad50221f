/* The JSON report. Each list is a query, whose columns' names are the keys. */
#include <math.h>
#include <stdlib.h>

#include "cluster/report.h"
#include "export/finding.h"

enum { SHARE_DECIMALS = 4, SECONDS_DECIMALS = 9, INNER_MAX = 3 };

/* A column named *_s holds nanoseconds, and one named is_* a flag. In an inner list, ?N is the Nth
 * column of the row around it. A list of one column has no objects. */
struct listing {
    const char *key, *sql;
    const struct listing *inner[INNER_MAX];
};

static const struct listing problems = {"problems", "SELECT kind, path, text FROM problems"};

static const struct listing devices = {
    "devices", "SELECT uuid, gpu, device FROM devices WHERE rank = ?1 ORDER BY gpu, device"};
static const struct listing device_time = {
    "device_time",
    "SELECT device, wall_ns AS wall_s, computing_ns AS computing_s,"
    " communication_ns AS communication_s, overlapped_ns AS overlapped_s, copying_ns AS copying_s,"
    " idle_ns AS idle_s FROM rank_device_time WHERE rank = ?1 ORDER BY device, pid"};
static const struct listing wall_time = {
    "wall_time",
    "SELECT state, sum(wall_ns) AS wall_s FROM rank_wall_time WHERE rank = ?1 GROUP BY state"
    " ORDER BY 2 DESC, state"};
static const struct listing ranks = {
    "ranks",
    "SELECT rank, members.host, ranks.cpu_ns AS cpu_s, useful_ns AS useful_s,"
    " communication_ns AS mpi_s, elapsed_ns AS elapsed_s, wait_ns AS wait_s, peak_bytes,"
    " kernel_ns AS kernel_s, gpu_percent, gpu_peak_bytes, mpi,"
    " (SELECT collective_ns FROM looked WHERE looked.rank = ranks.rank) AS collective_s,"
    " (SELECT sampled_mpi_ns FROM rank_sampling WHERE rank_sampling.rank = ranks.rank) AS "
    "sampled_mpi_s,"
    " loss IS NULL AND has_ended AS is_complete, path, ranks.pid, wall_ns AS wall_s,"
    " offset_ns AS offset_s, clock_correction_ns AS clock_correction_s"
    " FROM ranks JOIN members USING (rank) JOIN recordings ON id = recording ORDER BY rank",
    {&devices, &device_time, &wall_time}};

static const struct listing whereabouts = {
    "last_seen",
    "SELECT rank, state, call, object AS \"on\", function, path, line, source AS from_rank,"
    " dest AS to_rank, stayed_ns AS since_s, polling AS is_polling, ended AS is_ended"
    " FROM rank_whereabouts LEFT JOIN code_places ON id = place ORDER BY rank"};
static const struct listing links = {
    "links",
    "SELECT from_host, to_host, own_address AS from_address, peer_address AS to_address, bytes,"
    " retransmitted_bytes, round_trip_ns AS round_trip_s, wire_ns AS full_s,"
    " rate AS link_bytes_per_second FROM job_links ORDER BY own_address, peer_address"};

static const struct listing region_nodes = {
    "nodes", "SELECT host, ranks, parallel_efficiency, communication_efficiency, load_balance"
             " FROM job_nodes WHERE name = ?1 ORDER BY host"};
static const struct listing region_ranks = {
    "ranks", "SELECT rank, count, elapsed_ns AS elapsed_s, useful_ns AS useful_s,"
             " communication_ns AS mpi_s, 1.0 * useful_ns / ?2 AS parallel_efficiency"
             " FROM job_regions WHERE name = ?1 ORDER BY rank"};
static const struct listing regions = {
    "regions",
    "SELECT name, elapsed_ns AS elapsed_s, parallel_efficiency, communication_efficiency,"
    " load_balance, load_balance_in, load_balance_out"
    " FROM job_efficiency ORDER BY name != 'Global', elapsed_ns DESC, name",
    {&region_nodes, &region_ranks}};

static const struct listing slow_operations = {
    "operations", "SELECT name, own_ns AS time_s, fastest_ns AS fastest_time_s"
                  " FROM slow_operations WHERE rank = ?1 ORDER BY place"};
static const struct listing slow_steps = {
    "steps", "SELECT step FROM behind, job WHERE rank = ?1 AND group_name = ?2"
             " AND has_steps ORDER BY repeat, step"};
static const struct listing slow_groups = {
    "groups",
    "SELECT rank, group_name AS \"group\", fastest AS fastest_rank, delay_ns AS delay_s,"
    " iif(has_steps, compared, NULL) AS compared_steps"
    " FROM slow_groups, job WHERE rank = ?1 ORDER BY delay_ns DESC, group_name",
    {&slow_steps}};
static const struct listing slow_ranks = {
    "slow_ranks",
    "SELECT rank, host, group_name AS \"group\", fastest AS fastest_rank, delay_ns AS delay_s,"
    " cause, text FROM slowest JOIN members USING (rank) ORDER BY place",
    {&slow_operations, &slow_groups}};

static const struct listing matrix = {
    "matrix",
    "SELECT rank AS \"from\", peer AS \"to\", bytes, count AS messages, time_ns AS time_s,"
    " CAST(round(1e9 * bytes / time_ns) AS INTEGER) AS bytes_per_second"
    " FROM matrix ORDER BY rank, peer"};
static const struct listing operations = {
    "operations", "SELECT name, count, time_ns AS time_s, bytes, min_rank_ns AS min_rank_s,"
                  " max_rank_ns AS max_rank_s FROM job_operations ORDER BY time_ns DESC, name"};
static const struct listing sizes = {
    "message_sizes", "SELECT kind, up_to_bytes, sum(count) AS count, sum(bytes) AS bytes FROM sizes"
                     " WHERE count > 0 GROUP BY 1, 2 ORDER BY 1, 2"};

static const struct listing group_ranks = {
    "ranks", "SELECT rank FROM group_members WHERE group_name = ?1 ORDER BY rank"};
static const struct listing groups = {
    "groups",
    "SELECT group_name AS name, sum(count) AS count, sum(time_ns) AS time_s, sum(bytes) AS bytes"
    " FROM group_members GROUP BY group_name ORDER BY time_s DESC, name",
    {&group_ranks}};

static const struct listing positions = {
    "positions", "SELECT position, ranks, useful_ns AS useful_s, communication_ns AS mpi_s"
                 " FROM positions WHERE dimension = ?1 ORDER BY position"};
static const struct listing layout = {
    "layout",
    "SELECT name AS dimension, size, stride, slowest, spread FROM dimensions ORDER BY rowid",
    {&positions}};

static const struct listing steps = {
    "steps", "SELECT step, repeat, rank, offset_ns + start_ns AS start_s, steps.wall_ns AS wall_s,"
             " computing_ns AS computing_s, communication_ns AS communication_s,"
             " overlapped_ns AS overlapped_s, communication_ns - overlapped_ns AS not_overlapped_s,"
             " free_ns AS free_s, closed AS is_closed, launched_ns AS launched_s"
             " FROM steps LEFT JOIN rank_launches USING (rank, start_ns) JOIN ranks USING (rank)"
             " JOIN recordings ON id = recording"
             " ORDER BY repeat, step, rank"};

struct writer {
    struct database *database;
    struct encoder encoder;
};

static void write_text(struct writer *writer, const char *text)
{
    char *clean = text_clean_copy(span_from(text)); /* a path may be any bytes */

    if (!clean)
        database_fail(writer->database, error_no_memory());
    json_encoding.text(&writer->encoder, clean);
    free(clean);
}

static void write_number(struct encoder *encoder, sqlite3_stmt *row, int column)
{
    const char *name = sqlite3_column_name(row, column);
    size_t len = strlen(name);
    bool is_time = len > 2 && strcmp(name + len - 2, "_s") == 0;
    bool is_share = !is_time && sqlite3_column_type(row, column) == SQLITE_FLOAT;
    int64_t value = is_share ? round64(fabs(sqlite3_column_double(row, column)) * 1e4)
                             : max64(-INT64_MAX, sqlite3_column_int64(row, column));

    if (value < 0 && encoder->follows_key) { /* the encoder takes a negative number for null */
        buffer_add_char(&encoder->stream->buffer, '-');
        value = -value;
    }
    json_encoding.numbers(encoder, &value, 1, 1,
                          is_time    ? SECONDS_DECIMALS
                          : is_share ? SHARE_DECIMALS
                                     : 0);
}

static void write_member(struct writer *writer, sqlite3_stmt *row, int column)
{
    struct encoder *encoder = &writer->encoder;
    const char *name = sqlite3_column_name(row, column);
    bool is_flag = strncmp(name, "is_", 3) == 0;
    int type = sqlite3_column_type(row, column);

    json_encoding.key(encoder, is_flag ? name + 3 : name);
    if (type == SQLITE_NULL)
        json_encoding.text(encoder, NULL);
    else if (type == SQLITE_TEXT)
        write_text(writer, cell_text(row, column));
    else if (is_flag)
        json_encoding.flag(encoder, cell_number(row, column));
    else
        write_number(encoder, row, column);
}

static void write_list(struct writer *writer, const struct listing *listing, sqlite3_stmt *outer)
{
    struct encoder *encoder = &writer->encoder;
    sqlite3_stmt *row = database_query(writer->database, listing->sql, NULL);

    for (int i = 0; i < sqlite3_bind_parameter_count(row); i++)
        sqlite3_bind_value(row, i + 1, sqlite3_column_value(outer, i));
    encode_begin(encoder, listing->key, false, 0);
    while (!encoder->stream->status && database_next(writer->database, row)) {
        if (sqlite3_column_count(row) == 1) {
            write_number(encoder, row, 0);
            continue;
        }
        encode_begin(encoder, NULL, true, 0);
        for (int column = 0; column < sqlite3_column_count(row); column++)
            write_member(writer, row, column);
        for (size_t i = 0; i < INNER_MAX && listing->inner[i]; i++)
            write_list(writer, listing->inner[i], row);
        json_encoding.end(encoder, true);
    }
    json_encoding.end(encoder, false);
}

static void write_missing(struct encoder *encoder, const struct cluster *cluster)
{
    size_t next = 0;

    encode_begin(encoder, "missing_ranks", false, 0);
    for (int64_t rank = 0; rank < cluster->world_size; rank++) {
        if (next < cluster->rank_count && cluster->ranks[next].rank == rank)
            next++;
        else
            json_encoding.numbers(encoder, &rank, 1, 1, 0);
    }
    json_encoding.end(encoder, false);
}

static void write_findings(struct encoder *encoder, const struct cluster *cluster)
{
    encode_begin(encoder, "findings", false, 0);
    for (size_t i = 0; i < cluster->findings.count; i++) {
        encode_begin(encoder, NULL, true, 0);
        finding_encode(&cluster->findings.items[i], cluster->length_us, &cluster->calls, encoder);
        json_encoding.end(encoder, true);
    }
    json_encoding.end(encoder, false);
}

static void write_optional(struct writer *writer, const struct listing *listing, bool is_wanted)
{
    if (is_wanted)
        write_list(writer, listing, NULL);
    else
        encode_text(&writer->encoder, listing->key, NULL);
}

int cluster_write_json(struct cluster *cluster, bool lists_steps, struct stream *stream)
{
    static const struct listing *const lists[] = {
        &problems, &ranks, &regions, &slow_ranks, &matrix, &links, &operations, &sizes, &groups};
    struct writer writer = {&cluster->database, {&json_encoding, stream, .line_depth = 2}};
    struct encoder *encoder = &writer.encoder;

    encode_begin(encoder, NULL, true, 0);
    encode_text(encoder, "format", "mssample.cluster");
    encode_number(encoder, "version", 1, 0);
    json_encoding.key(encoder, "verdict");
    write_text(&writer, cluster->findings.verdict);
    write_findings(encoder, cluster);
    encode_number(encoder, "world_size", cluster->world_size, 0);
    write_missing(encoder, cluster);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        write_list(&writer, lists[i], NULL);
    write_optional(&writer, &whereabouts, cluster->is_hung);
    write_optional(&writer, &layout, cluster->has_layout);
    write_optional(&writer, &steps, lists_steps);
    json_encoding.end(encoder, true);
    return cluster->database.status;
}
