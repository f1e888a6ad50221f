#include "cluster/report.h"

enum { RUNS_LISTED = 12 };

/* Each query gives runs of ranks, as first and last, in order. */
static const struct {
    const char *kind, *before, *after, *sql;
} rules[] = {
    {"missing", "no recording of ", "; the figures are of the others",
     "SELECT * FROM (SELECT lag(rank, 1, -1) OVER (ORDER BY rank) + 1 AS first, rank - 1 AS last"
     " FROM (SELECT rank FROM ranks UNION SELECT world_size FROM job)) WHERE first <= last"},
    {"unfinished", "", " did not reach MPI_Finalize; the figures run to the last sample",
     "SELECT rank, rank FROM ranks WHERE NOT finalized ORDER BY rank"},
    {"several_programs", "",
     " ran more than one MPI program, and the figures add them up; record each apart",
     "SELECT rank, rank FROM regions WHERE name = 'Global' AND count > 1 ORDER BY rank"},
    {"unclosed_regions", "", " left a region open, which was closed at the end",
     "SELECT rank, rank FROM ranks WHERE unclosed_regions ORDER BY rank"},
    {"omitted_regions", "", " had over 1,000 regions, and the later ones are left out",
     "SELECT rank, rank FROM ranks WHERE omitted_regions ORDER BY rank"},
    {"no_communication", "", " recorded no communication, so the efficiency is of the others",
     "SELECT rank, rank FROM members, job WHERE useful_ns IS NULL AND job.elapsed_ns IS NOT NULL"
     " ORDER BY rank"},
};

struct ranks_text {
    struct buffer text;
    int64_t runs, ranks, unlisted;
};

static void add_run(struct ranks_text *list, int64_t first, int64_t last)
{
    list->ranks += last - first + 1;
    if (list->runs++ >= RUNS_LISTED) {
        list->unlisted += last - first + 1;
        return;
    }
    buffer_printf(&list->text, "%s%d", list->runs > 1 ? ", " : "", (int)first);
    if (last > first)
        buffer_printf(&list->text, "-%d", (int)last);
}

/* "0-3, 7" */
static struct ranks_text name_ranks(struct database *database, const char *sql)
{
    sqlite3_stmt *row = database_query(database, sql, NULL);
    struct ranks_text list = {0};
    int64_t first = UNKNOWN, last = UNKNOWN;

    while (database_next(database, row)) {
        if (first >= 0 && cell_number(row, 0) > last + 1) {
            add_run(&list, first, last);
            first = UNKNOWN;
        }
        first = first < 0 ? cell_number(row, 0) : first;
        last = cell_number(row, 1);
    }
    if (first >= 0)
        add_run(&list, first, last);
    if (list.unlisted)
        buffer_printf(&list.text, " and %d more", (int)list.unlisted);
    return list;
}

void problems_list(struct cluster *cluster)
{
    struct database *database = &cluster->database;

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct ranks_text list = name_ranks(database, rules[i].sql);
        if (list.ranks)
            database_run(database, "INSERT INTO problems VALUES (?, NULL, ? || ? || ? || ?)",
                         VALUES({.text = rules[i].kind}, {.text = rules[i].before},
                                {.text = list.ranks > 1 ? "ranks " : "rank "},
                                {.text = buffer_text(&list.text)}, {.text = rules[i].after}));
        if (list.text.failed)
            database_fail(database, error_no_memory());
        buffer_free(&list.text);
    }
    database_script(database, sql_problems);
}
