#include <stdlib.h>

#include "cluster/report.h"

static void list_ranks(struct cluster *cluster)
{
    struct database *database = &cluster->database;
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT rank, path, ranks.pid, of_launcher, offset_ns"
                       " FROM ranks JOIN recordings ON id = recording ORDER BY rank",
                       NULL);

    while (database_next(database, row)) {
        struct cluster_rank rank = {cell_number(row, 0), strdup(cell_text(row, 1)),
                                    cell_number(row, 2), cell_number(row, 3), cell_number(row, 4)};
        if (!rank.path ||
            !ARRAY_APPEND(cluster->ranks, cluster->rank_count, cluster->rank_capacity, rank)) {
            free(rank.path);
            database_fail(database, error_no_memory());
        }
    }
}

static int analyse(struct cluster *cluster)
{
    struct database *database = &cluster->database;

    list_ranks(cluster);
    if (!database->status && cluster->rank_count == 0)
        return error_set(-ENODATA, "%s holds no recording", database->name);
    database_script(database, sql_job);
    database_script(database, sql_slow);
    database_script(database, sql_links);
    cluster->world_size =
        min64(RANKS_MAX, database_run(database, "SELECT world_size FROM job", NULL));
    problems_list(cluster);
    cluster_judge(cluster);
    return database->status;
}

int cluster_open(struct cluster **out, char *const *paths, size_t count, const char *database)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);

    *out = NULL;
    if (!cluster)
        return error_no_memory();
    int status = count ? merge_recordings(&cluster->database, database, paths, count)
                       : database_open(&cluster->database, database, false);
    if (status || (status = analyse(cluster)))
        cluster_close(cluster);
    else
        *out = cluster;
    return status;
}

void cluster_close(struct cluster *cluster)
{
    if (!cluster)
        return;
    database_close(&cluster->database);
    for (size_t i = 0; i < cluster->rank_count; i++)
        free(cluster->ranks[i].path);
    free(cluster->ranks);
    findings_free(&cluster->findings);
    call_tree_free(&cluster->calls);
    free(cluster);
}

/* A job with no counts of its own is compared by its looks. */
static void add_dimension(struct database *database, const struct dimension *dimension,
                          int64_t stride)
{
    const struct value *values = VALUES({.text = dimension->name}, {dimension->size}, {stride});

    database_run(database,
                 "INSERT INTO positions SELECT ?1, rank / ?3 % ?2, count(*),"
                 " avg(iif(job.elapsed_ns IS NULL, wall_ns - collective_ns, useful_ns)),"
                 " avg(iif(job.elapsed_ns IS NULL, collective_ns, communication_ns))"
                 " FROM job, members LEFT JOIN looked USING (rank) GROUP BY 2",
                 values);
    database_run(database,
                 "INSERT INTO dimensions SELECT ?1, ?2, ?3, (SELECT position FROM positions"
                 " WHERE dimension = ?1 AND useful_ns > 0 ORDER BY useful_ns DESC, position),"
                 " 1 - min(useful_ns) / max(useful_ns) FROM positions WHERE dimension = ?1",
                 values);
}

int cluster_set_layout(struct cluster *cluster, const struct parallel_layout *layout)
{
    struct database *database = &cluster->database;
    const struct dimension *nested = layout_find_nested(layout, cluster->world_size);
    int64_t ranks = nested ? cluster->world_size : layout_ranks(layout), stride = 1;
    /* Where no launcher told the world's size, the last ranks may be missing. */
    bool is_open_ended =
        database_run(database, "SELECT max(world_size) FROM recordings", NULL) == UNKNOWN;

    if (database->status)
        return database->status;
    if (ranks > RANKS_MAX ||
        (is_open_ended ? ranks < cluster->world_size : ranks != cluster->world_size))
        return error_set(-EINVAL, "--layout makes %lld ranks, and the job has %lld",
                         (long long)ranks, (long long)cluster->world_size);
    database_script(database, "DELETE FROM positions; DELETE FROM dimensions");
    for (const struct dimension *at = layout->dimensions; at < layout->dimensions + DIMENSIONS;
         at++) {
        if (!at->size || at == nested)
            continue;
        if (nested && strcmp(at->name, "dp") == 0)
            add_dimension(database, nested, stride);
        add_dimension(database, at, stride);
        stride *= at->size;
    }
    cluster->has_layout = true;
    return database->status;
}

const struct cluster_rank *cluster_ranks(const struct cluster *cluster, size_t *count)
{
    *count = cluster->rank_count;
    return cluster->ranks;
}
