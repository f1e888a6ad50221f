/* A finding for each slow rank. Their own counts tell who is slow, or with none, their looks do. */
#include <stdlib.h>

#include "analysis/ranks/cause.h"
#include "analysis/ranks/slow.h"
#include "cluster/report.h"

static struct rank_cause find_cause(struct cluster *cluster, struct slow_rank slow,
                                    const struct rank_rows *usual, bool is_throttled)
{
    struct rank_rows own = looks_load_rows(cluster, slow.rank);
    struct rank_cause cause;

    cluster->drafts.lacks_memory |=
        !rank_cause_find(&cause, &cluster->calls, &own, usual, slow.delay_us, is_throttled);
    free(own.items);
    return cause;
}

/* Looks add the place in the code, where they agree on the kind of cause. */
static void add_looks(struct cluster *cluster, struct slow_rank slow, int64_t fastest,
                      const char *counted, struct finding *finding)
{
    struct rank_rows usual = looks_load_rows(cluster, fastest);
    bool is_open = strcmp(counted, "more_work") == 0 || strcmp(counted, "blocked") == 0;
    struct rank_cause cause =
        is_open && usual.count ? find_cause(cluster, slow, &usual, false) : (struct rank_cause){0};

    if (!cause.name || span_starts_with(span_from(cause.name), "cpu_") ||
        (strcmp(cause.name, "more_work") == 0 &&
         (strcmp(counted, "blocked") == 0 || !cause.functions.count)))
        cause = (struct rank_cause){0};
    if (cause.name) {
        finding_advise(finding, "By its stacks, %s.", cause.text.text);
        rank_cause_apply(&cause, &cluster->calls, finding);
    }
    finding->gain_us = finding->wall_us;
    free(usual.items);
}

static void tell_counted(struct cluster *cluster)
{
    enum { RANK, FASTEST, TEXT, CAUSE, GROUP, DELAY, BEHIND, COMPARED, HAS_STEPS };
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "SELECT rank, fastest, text, cause, group_name, delay_ns, behind, compared, has_steps"
        " FROM slowest, job ORDER BY place LIMIT ?",
        VALUES({SLOW_RANKS_TOLD}));
    struct buffer steps = {0};

    while (database_next(database, row)) {
        struct finding *finding = drafts_add(&cluster->drafts, FINDING_SLOW_RANK, NULL);
        struct slow_rank slow = {cell_number(row, RANK), cell_us(row, DELAY)};
        finding->wall_us = min64(slow.delay_us, cluster->length_us);
        finding_name_rank(finding, slow.rank);
        finding_figure(finding, "rank", (double)slow.rank);
        finding_tell(finding, "%s", cell_text(row, TEXT));
        buffer_reset(&steps);
        if (cell_number(row, HAS_STEPS))
            buffer_printf(&steps, ", in %s of %s steps",
                          text_fixed(cell_number(row, BEHIND), 0).text,
                          text_fixed(cell_number(row, COMPARED), 0).text);
        finding_advise(finding, "It kept %s%s waiting for %s%s.",
                       *cell_text(row, GROUP) ? "group " : "the others", cell_text(row, GROUP),
                       text_duration(cell_number(row, DELAY)).text, buffer_text(&steps));
        add_looks(cluster, slow, cell_number(row, FASTEST), cell_text(row, CAUSE), finding);
    }
    buffer_free(&steps);
}

static bool compare_looks(struct cluster *cluster, struct slow_ranks *slow)
{
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "SELECT rank, wall_ns, collective_ns, look_ns FROM looked JOIN rank_sampling USING (rank)",
        NULL);
    struct rank_time *times = NULL;
    size_t count = 0, capacity = 0;

    while (database_next(database, row)) {
        struct rank_time time = {cell_number(row, 0), cell_us(row, 1), cell_us(row, 2),
                                 cell_us(row, 3)};
        cluster->drafts.lacks_memory |= !ARRAY_APPEND(times, count, capacity, time);
    }
    bool are_compared = slow_ranks_find(slow, times, count);
    free(times);
    return are_compared;
}

static struct phrase host_phrase(struct database *database, int64_t rank)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT host FROM ranks WHERE rank = ?", VALUES({rank}));
    struct phrase phrase = {""};

    while (database_next(database, row))
        phrase = phrase_if(" on ", cell_text(row, 0));
    return phrase;
}

static void tell_looked(struct cluster *cluster, const struct slow_ranks *slow, size_t which,
                        const struct rank_rows *usual)
{
    struct database *database = &cluster->database;
    struct slow_rank one = slow->items[which];
    const struct value *values = VALUES({one.rank}, {slow->usual.rank}, {us_to_ns(one.delay_us)});
    bool is_throttled = database_run(database,
                                     "SELECT total(iif(rank = ?1, throttled_ns, -throttled_ns)) > "
                                     "?3 / 3 FROM usage WHERE rank IN (?1, ?2)",
                                     values) > 0;
    struct rank_cause cause = find_cause(cluster, one, usual, is_throttled);
    struct finding *finding = drafts_add(&cluster->drafts, FINDING_SLOW_RANK, NULL);

    finding_tell(finding, "Rank %d%s is slow: %s.", (int)one.rank,
                 host_phrase(database, one.rank).text, cause.text.text);
    slow_ranks_tell_delay(slow, which, &cluster->calls, usual, finding);
    rank_cause_apply(&cause, &cluster->calls, finding);
    database_run(
        database,
        "INSERT INTO slow_ranks (rank, group_name, fastest, delay_ns) VALUES (?, 'world', ?, ?)",
        values);
    database_run(
        database,
        "INSERT INTO slow_groups (rank, group_name, fastest, delay_ns) VALUES (?, 'world', ?, ?)",
        values);
    database_run(database, "INSERT INTO causes VALUES (?, ?, ?)",
                 VALUES({one.rank}, {UNKNOWN, cause.name}, {.text = finding->headline}));
}

bool slow_ranks_judge(struct cluster *cluster)
{
    struct database *database = &cluster->database;
    struct slow_ranks slow;

    if (database_run(database, "SELECT elapsed_ns FROM job", NULL) != UNKNOWN) {
        causes_explain(cluster);
        tell_counted(cluster);
        return database_run(database, "SELECT 1 FROM rounds LIMIT 1", NULL) > 0;
    }
    if (!compare_looks(cluster, &slow))
        return false;
    struct rank_rows usual = looks_load_rows(cluster, slow.usual.rank);
    for (size_t i = 0; i < slow.count; i++)
        tell_looked(cluster, &slow, i, &usual);
    free(usual.items);
    return true;
}
