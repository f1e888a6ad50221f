/* Why the whole job is slow or stuck: the cluster's findings, and the verdict drawn from them. */
#include <stdlib.h>

#include "analysis/ranks/hang.h"
#include "analysis/ranks/slow.h"
#include "cluster/report.h"

#define SHARED_QUEUED_MIN 0.25
#define SHARED_FULL_MIN 0.7

static bool find_hang(struct cluster *cluster)
{
    struct whereabouts_list ranks = looks_load_whereabouts(cluster);
    bool is_hung = hang_find(&ranks);

    if (is_hung) {
        struct rank_list missing = problems_name_missing(&cluster->database);
        struct finding *finding = drafts_add(&cluster->drafts, FINDING_STALLED, NULL);
        hang_tell(finding, &ranks, &cluster->calls, &missing);
        cluster->length_us = max64(cluster->length_us, finding->wall_us);
    }
    whereabouts_free(&ranks);
    return is_hung;
}

static int64_t count_cpus(const char *list)
{
    struct span rest = span_from(list);
    int64_t count = 0;

    for (int64_t first, last; span_next_range(&rest, &first, &last);)
        count += last - first + 1;
    return count;
}

static void tell_shared_cores(struct cluster *cluster, const char *host, const char *cpus,
                              double queued)
{
    struct rank_list ranks =
        problems_name_ranks(&cluster->database,
                            "SELECT rank, rank FROM rank_sampling JOIN ranks USING (rank) WHERE "
                            "host = ? AND cpus = ? ORDER BY rank",
                            VALUES({.text = host}, {.text = cpus}));
    struct finding *finding = drafts_add(&cluster->drafts, FINDING_RANKS_SHARE_CORES, NULL);
    int64_t cores = count_cpus(cpus);

    finding->wall_us = round64(queued * (double)cluster->length_us);
    rank_list_blame(&ranks, finding);
    finding_tell(finding, "R%s%s share %d core%s (CPU %s), and queue for %s %s of the time.",
                 rank_list_phrase(&ranks).text + 1, phrase_if(" on ", host).text, (int)cores,
                 cores == 1 ? "" : "s", phrase_if("", cpus).text, cores == 1 ? "it" : "them",
                 share_text(queued).text);
    finding_advise(finding, ranks.ranks > cores
                                ? "Give each rank a core of its own, as `mpiexec --bind-to core` "
                                  "and `srun --cpu-bind=cores` do, or start fewer on a host."
                                : "They run more threads than that. Lower OMP_NUM_THREADS and "
                                  "their workers, or give each rank cores of its own.");
    finding_figure(finding, "queued_percent", 100 * queued);
    finding_figure(finding, "cores", (double)cores);
}

/* It is the ranks themselves that fill those cores, and not a neighbour. Start-up is left out. */
static bool find_shared_cores(struct cluster *cluster)
{
    enum { HOST, CPUS, QUEUED, USED };
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "WITH shares AS (SELECT rank, total(samples.wait_ns) / total(samples.wall_ns) AS queued,"
        "  total(samples.cpu_ns) / total(samples.wall_ns) AS used FROM looked CROSS JOIN samples "
        "USING (rank)"
        "  WHERE start_ns >= (SELECT max(start_ns) FROM samples WHERE rank = looked.rank) - "
        "looked.wall_ns GROUP BY rank)"
        " SELECT host, cpus, min(1, avg(queued)), total(used) FROM shares JOIN rank_sampling USING "
        "(rank)"
        " JOIN ranks USING (rank) GROUP BY host, cpus HAVING count(*) > 1 ORDER BY 3 DESC, host",
        NULL);
    bool is_found = false;

    while (database_next(database, row)) {
        if (is_found || sqlite3_column_double(row, QUEUED) < SHARED_QUEUED_MIN ||
            sqlite3_column_double(row, USED) <
                SHARED_FULL_MIN * (double)count_cpus(cell_text(row, CPUS)))
            continue;
        tell_shared_cores(cluster, cell_text(row, HOST), cell_text(row, CPUS),
                          sqlite3_column_double(row, QUEUED));
        is_found = true;
    }
    return is_found;
}

static void find_communication_bound(struct cluster *cluster)
{
    if (cluster->least_share < COMMUNICATION_SHARE_MIN)
        return;
    struct rank_rows rows = looks_load_rows(
        cluster,
        database_run(&cluster->database,
                     "SELECT rank FROM looked ORDER BY collective_ns, rank LIMIT 1", NULL));
    bool has_cause = false;

    for (size_t i = 0; i < cluster->findings.count; i++)
        has_cause |= cluster->findings.items[i].kind != FINDING_SLOW_RANK;
    ranks_tell_communication(drafts_add(&cluster->drafts, FINDING_COMMUNICATION_BOUND, NULL),
                             cluster->least_share, cluster->length_us, &cluster->calls, &rows,
                             has_cause);
    free(rows.items);
}

/* The most time first. Slow ranks keep their order, and a symptom follows its causes. */
static bool goes_before(const struct finding *later, const struct finding *earlier)
{
    if (later->kind == earlier->kind ||
        (later->kind == FINDING_COMMUNICATION_BOUND && earlier->kind != FINDING_SLOW_RANK))
        return false;
    return later->wall_us > earlier->wall_us;
}

static void order_findings(struct findings *findings)
{
    for (size_t i = 1; i < findings->count; i++) {
        for (struct finding *at = &findings->items[i];
             at > findings->items && goes_before(at, at - 1); at--) {
            struct finding moved = *at;
            *at = at[-1];
            at[-1] = moved;
        }
    }
}

static const char *verdict_without_findings(struct cluster *cluster, bool are_compared)
{
    struct database *database = &cluster->database;
    bool is_counted = database_run(database, "SELECT elapsed_ns FROM job", NULL) != UNKNOWN;
    bool is_looked = database_run(database, "SELECT 1 FROM looked LIMIT 1", NULL) > 0;

    if (are_compared)
        return (int64_t)cluster->rank_count < cluster->world_size
                   ? "No rank is slow, of those that have a recording."
                   : "No rank is slow.";
    if (!is_counted && !is_looked)
        return "No communication was recorded, so the ranks can't be compared. Record with "
               "--inspect all, which is the default, or with --mpi.";
    if (cluster->rank_count == 1)
        return "There is only one rank, and none to compare it with.";
    return is_counted ? "No two ranks share a group and a step, so they can't be compared."
                      : "No rank was seen to wait for another, so they can't be compared.";
}

static void read_communication(struct cluster *cluster)
{
    sqlite3_stmt *row = database_query(
        &cluster->database, "SELECT length_ns, coalesce(least_share, -1) FROM communication", NULL);

    while (database_next(&cluster->database, row)) {
        cluster->length_us = max64(1, cell_us(row, 0));
        cluster->least_share = lesser(1, sqlite3_column_double(row, 1));
    }
}

void cluster_judge(struct cluster *cluster)
{
    struct findings *findings = &cluster->findings;
    bool are_compared = false;

    cluster->drafts.findings = findings;
    read_communication(cluster);
    cluster->is_hung = find_hang(cluster);
    /* The hang's own time would pass for a delay, unless closed steps keep it out. */
    if (!cluster->is_hung ||
        database_run(&cluster->database, "SELECT has_steps FROM job", NULL) > 0)
        are_compared = slow_ranks_judge(cluster);
    if (!cluster->is_hung) {
        /* Ranks that lack cores spin while the one that they wait for is queued. */
        bool has_cores = !find_shared_cores(cluster);
        links_judge(cluster, has_cores);
        if (has_cores)
            find_communication_bound(cluster);
        order_findings(findings);
    }
    span_copy(span_from(findings->count ? findings->items->headline
                                        : verdict_without_findings(cluster, are_compared)),
              findings->verdict, sizeof findings->verdict);
    if (cluster->drafts.lacks_memory)
        database_fail(&cluster->database, error_no_memory());
}
