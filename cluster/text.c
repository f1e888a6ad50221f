/* The text report: the answer, what is missing from it, and then a table for each question. */
#include "base/table.h"
#include "cluster/report.h"
#include "export/finding.h"

enum { PROBLEMS_LISTED = 20 };

/* The columns' names are the headings, and one that is all NULL is left out. `formats` has a letter
 * for each: text, number, duration, bytes, rate or share. */
static const struct section {
    const char *title, *formats, *sql;
    int rows_max;
    enum { ALWAYS, IF_HUNG, UNLESS_HUNG } shown;
} sections[] = {
    {"Where each rank was last seen:", "nttttnndd",
     "SELECT rank, iif(ended_well, 'ended', state) AS state, call, object AS \"on\","
     " function || coalesce(' (' || substr(path, length(rtrim(path, replace(path, '/', ''))) + 1)"
     " || ':' || line || ')', '') AS \"in\", source AS \"from\", dest AS \"to\", stayed_ns AS "
     "\"for\""
     ", until_ns AS until FROM rank_whereabouts LEFT JOIN code_places ON id = place"
     " ORDER BY count(*) OVER (PARTITION BY state, call, place), rank",
     8, IF_HUNG},
    {"Where each rank's time went, after start-up:", "ndssss",
     "SELECT rank, wall_ns AS time, 1.0 * running_ns / wall_ns AS running,"
     " 1.0 * queued_ns / wall_ns AS queued, 1.0 * collective_ns / wall_ns AS \"for other ranks\","
     " 1 - 1.0 * (running_ns + queued_ns + collective_ns) / wall_ns AS \"other waits\""
     " FROM looked, job WHERE job.elapsed_ns IS NULL"
     " ORDER BY iif(job.ranks > 8, collective_ns, 0), rank",
     8, UNLESS_HUNG},
    {NULL, "tdsssss",
     "SELECT name AS region, elapsed_ns AS elapsed, parallel_efficiency AS efficiency,"
     " communication_efficiency AS communication, load_balance AS \"load balance\","
     " iif(hosts > 1, load_balance_in, NULL) AS \"in nodes\","
     " iif(hosts > 1, load_balance_out, NULL) AS \"between nodes\""
     " FROM job_efficiency, (SELECT hosts FROM job) ORDER BY name != 'Global', elapsed_ns DESC, "
     "name",
     12, UNLESS_HUNG},
    {NULL, "tnsss",
     "SELECT host AS node, ranks, parallel_efficiency AS efficiency,"
     " communication_efficiency AS communication, load_balance AS \"load balance\" FROM job_nodes"
     " WHERE name = 'Global' AND (SELECT hosts > 1 FROM job) ORDER BY mean_useful_ns DESC, host",
     8, UNLESS_HUNG},
    {NULL, "ntddsddb",
     "SELECT rank, iif(hosts > 1, ranks.host, NULL) AS node, useful_ns AS useful,"
     " communication_ns AS communication, 1.0 * useful_ns / job.elapsed_ns AS efficiency,"
     " cpu_ns AS CPU, wait_ns AS queued, peak_bytes AS memory"
     " FROM job, ranks JOIN members USING (rank)"
     " ORDER BY iif(job.ranks > 8, -useful_ns, 0), rank",
     8},
    {NULL, "ntdsb",
     "SELECT rank, group_concat(coalesce(gpu, device)) AS GPUs, kernel_ns AS kernels,"
     " gpu_percent / 100 AS utilization, gpu_peak_bytes AS \"GPU memory\""
     " FROM ranks JOIN devices USING (rank) GROUP BY rank ORDER BY rank",
     8},
    {"Each device's time:", "nndsssss",
     "SELECT rank, device, wall_ns AS \"in use\", 1.0 * computing_ns / wall_ns AS computing,"
     " 1.0 * communication_ns / wall_ns AS communication, 1.0 * overlapped_ns / wall_ns AS "
     "overlapped,"
     " 1.0 * copying_ns / wall_ns AS copying, 1.0 * idle_ns / wall_ns AS idle FROM rank_device_time"
     " ORDER BY iif((SELECT ranks FROM job) > 8, -computing_ns, 0), rank, device",
     8},
    {"The mean step:", "nndddddd",
     "SELECT rank, count(*) AS steps, avg(wall_ns) AS length, avg(computing_ns) AS computing,"
     " avg(communication_ns) AS communication, avg(overlapped_ns) AS overlapped,"
     " avg(free_ns) AS free, nullif(avg(launched_ns), 0) AS launched"
     " FROM steps LEFT JOIN rank_launches USING (rank, start_ns) WHERE closed GROUP BY rank"
     " ORDER BY iif((SELECT ranks FROM job) > 8, avg(communication_ns), 0), rank",
     8},
    {"Along each dimension:", "tnnsdd",
     "SELECT name AS dimension, size, slowest, spread, max(useful_ns) AS \"most useful\","
     " min(useful_ns) AS \"least useful\" FROM dimensions JOIN positions ON positions.dimension = "
     "name"
     " GROUP BY name ORDER BY dimensions.rowid",
     DIMENSIONS},
    {NULL, "tndddb",
     "SELECT name AS operation, count AS calls, time_ns AS time, min_rank_ns AS \"least of a "
     "rank\","
     " max_rank_ns AS most, nullif(bytes, 0) AS bytes FROM job_operations"
     " ORDER BY time_ns DESC, name",
     8},
    {NULL, "nnbnd",
     "SELECT rank AS \"from\", peer AS \"to\", bytes, count AS messages,"
     " time_ns AS \"in the calls\" FROM matrix ORDER BY bytes DESC, rank, peer",
     8},
    {"Between hosts, over TCP:", "ttbbdr",
     "SELECT coalesce(from_host || ' ', '') || own_address AS \"from\","
     " coalesce(to_host || ' ', '') || peer_address AS \"to\", bytes,"
     " nullif(retransmitted_bytes, 0) AS \"sent again\", round_trip_ns AS \"round trip\","
     " rate AS \"rate on the wire\" FROM job_links ORDER BY wire_ns DESC, bytes DESC, 1, 2",
     8},
    {NULL, "bnb",
     "SELECT up_to_bytes AS \"size up to\", sum(count) AS messages, sum(bytes) AS bytes FROM sizes"
     " WHERE count > 0 GROUP BY up_to_bytes ORDER BY up_to_bytes",
     64},
};

static void add_cell(struct table *table, sqlite3_stmt *row, int column, char format)
{
    int64_t number = cell_number(row, column);

    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        table_add(table, "-");
    else if (format == 't')
        table_add(table, "%s", cell_text(row, column));
    else if (format == 's')
        table_add(table, "%s%%", text_decimal(100 * sqlite3_column_double(row, column), 1).text);
    else if (format == 'd')
        table_add(table, "%s", text_duration(number).text);
    else if (format == 'n')
        table_add(table, "%s", text_fixed(number, 0).text);
    else
        table_add(table, "%s%s", text_bytes(number).text, format == 'r' ? "/s" : "");
}

static void write_section(struct database *database, const struct section *section,
                          struct buffer *out)
{
    sqlite3_stmt *row = database_query(database, section->sql, NULL);
    struct table table = {.last_right = TABLE_COLUMNS_MAX};
    int columns = (int)strlen(section->formats);
    bool is_shown[TABLE_COLUMNS_MAX] = {0};
    int64_t rows = 0;

    for (; database_next(database, row); rows++)
        for (int i = 0; i < columns; i++)
            is_shown[i] |= sqlite3_column_type(row, i) != SQLITE_NULL;
    if (rows == 0)
        return;
    buffer_printf(out, "\n%s%s", section->title ? section->title : "", section->title ? "\n" : "");
    for (int i = 0; i < columns; i++) {
        table.columns += is_shown[i];
        if (is_shown[i])
            table_add(&table, "%s", sqlite3_column_name(row, i));
    }
    row = database_query(database, section->sql, NULL);
    for (int listed = 0; listed < section->rows_max && database_next(database, row); listed++)
        for (int i = 0; i < columns; i++)
            if (is_shown[i])
                add_cell(&table, row, i, section->formats[i]);
    sqlite3_reset(row);
    table_finish(&table, out);
    if (rows > section->rows_max)
        buffer_printf(out, "and %s more\n", text_fixed(rows - section->rows_max, 0).text);
}

static void write_line(struct buffer *out, const char *before, const char *text)
{
    buffer_add_text(out, before);
    text_add_printable(out, text);
    buffer_add_char(out, '\n');
}

static void write_operations(struct database *database, int64_t rank, struct buffer *out)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT name, own_ns, fastest_ns, fastest FROM slow_operations JOIN slow_ranks USING (rank)"
        " WHERE rank = ? AND fastest_ns - own_ns > delay_ns / 100 ORDER BY place",
        VALUES({rank}));

    while (database_next(database, row)) {
        buffer_add_text(out, "  ");
        text_add_printable(out, cell_text(row, 0));
        buffer_printf(out, " took it %s, and rank %d %s.\n",
                      text_duration(cell_number(row, 1)).text, (int)cell_number(row, 3),
                      text_duration(cell_number(row, 2)).text);
    }
}

static void write_answer(struct cluster *cluster, struct buffer *out)
{
    const struct findings *findings = &cluster->findings;
    int64_t slow = database_run(&cluster->database, "SELECT count(*) FROM slowest", NULL);

    for (size_t i = 0; i < findings->count; i++) {
        finding_write_text(&findings->items[i], out);
        if (findings->items[i].kind == FINDING_SLOW_RANK)
            write_operations(&cluster->database, findings->items[i].ranks[0], out);
    }
    if (findings->count == 0)
        write_line(out, "", findings->verdict);
    if (slow > SLOW_RANKS_TOLD)
        buffer_printf(out, "%d more are slow; --json lists them.\n", (int)slow - SLOW_RANKS_TOLD);
}

static void write_job(struct database *database, struct buffer *out)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT printf('%d%s rank%s%s', ranks,"
        " iif(ranks < world_size, ' of ' || world_size, ''), iif(world_size = 1, '', 's'),"
        " iif(hosts, ' on ' || hosts || iif(hosts = 1, ' node', ' nodes'), '')),"
        " elapsed_ns, (SELECT max(mpi) FROM ranks) FROM job",
        NULL);

    while (database_next(database, row)) {
        buffer_printf(out, "\n%s", cell_text(row, 0));
        if (cell_number(row, 1) >= 0)
            buffer_printf(out, "   %s", text_duration(cell_number(row, 1)).text);
        write_line(out, *cell_text(row, 2) ? "   " : "", cell_text(row, 2));
    }
}

static void write_estimates(struct database *database, struct buffer *out)
{
    int64_t most_ns = database_run(database, "SELECT max(sampled_mpi_ns) FROM rank_sampling", NULL);

    if (most_ns > 0)
        buffer_printf(out,
                      "Up to %s of a rank's time in MPI is an estimate, since only some of its "
                      "empty polls were timed.\n",
                      text_duration(most_ns).text);
}

static void write_problems(struct database *database, struct buffer *out)
{
    sqlite3_stmt *row = database_query(database, "SELECT text FROM problems", NULL);
    int count = 0;

    while (database_next(database, row))
        if (count++ < PROBLEMS_LISTED)
            write_line(out, "warning: ", cell_text(row, 0));
    if (count > PROBLEMS_LISTED)
        buffer_printf(out, "%d more warnings; --json lists them.\n", count - PROBLEMS_LISTED);
}

int cluster_write_text(struct cluster *cluster, struct buffer *out)
{
    struct database *database = &cluster->database;

    write_answer(cluster, out);
    write_job(database, out);
    write_estimates(database, out);
    write_problems(database, out);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (sections[i].shown != (cluster->is_hung ? UNLESS_HUNG : IF_HUNG))
            write_section(database, &sections[i], out);
    return database->status || !out->failed ? database->status : error_no_memory();
}
