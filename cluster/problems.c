#include "cluster/report.h"

static const char missing_sql[] =
    "SELECT * FROM (SELECT lag(rank, 1, -1) OVER (ORDER BY rank) + 1 AS first, rank - 1 AS last"
    " FROM (SELECT rank FROM ranks UNION SELECT world_size FROM job)) WHERE first <= last";

static const struct {
    const char *kind, *before, *after, *sql;
} rules[] = {
    {"missing", "no recording of ", "; the figures are of the others", missing_sql},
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

struct rank_list problems_name_ranks(struct database *database, const char *sql,
                                     const struct value *values)
{
    sqlite3_stmt *row = database_query(database, sql, values);
    struct rank_list list = {0};

    while (database_next(database, row))
        rank_list_add(&list, cell_number(row, 0), cell_number(row, 1));
    return list;
}

struct rank_list problems_name_missing(struct database *database)
{
    return problems_name_ranks(database, missing_sql, NULL);
}

void problems_list(struct cluster *cluster)
{
    struct database *database = &cluster->database;

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct rank_list list = problems_name_ranks(database, rules[i].sql, NULL);
        if (list.ranks)
            database_run(database, "INSERT INTO problems VALUES (?, NULL, ? || ? || ?)",
                         VALUES({.text = rules[i].kind}, {.text = rules[i].before},
                                {.text = rank_list_phrase(&list).text}, {.text = rules[i].after}));
    }
    database_script(database, sql_problems);
}
