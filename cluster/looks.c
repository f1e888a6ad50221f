/* Keeps what the looks at each rank found, and gives it back to the analysis. */
#include <stdlib.h>

#include "cluster/intake.h"
#include "cluster/report.h"

static struct value text_value(const char *text)
{
    return (struct value){UNKNOWN, text && *text ? text : NULL};
}

/* Its id is a hash, so that all ranks share a row. */
static struct value store_place(struct database *database, const struct call_tree *calls,
                                uint32_t frame)
{
    struct code code = code_of(calls, frame);
    const char *texts[] = {code.is_stripped ? NULL : code.name, code.path, code.library};
    uint64_t hash = (uint64_t)code.line;

    if (!frame)
        return (struct value){UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = hash * 1000003 + (uint64_t)intmap_text_key(texts[i] ? texts[i] : "");
    struct value id = {(int64_t)(hash & INT64_MAX)};
    database_run(database, "INSERT OR IGNORE INTO code_places VALUES (?, ?, ?, ?, ?, ?)",
                 VALUES(id, text_value(texts[0]), text_value(texts[1]), text_value(texts[2]),
                        {code.line}, {code.flags}));
    return id;
}

static int compare_members(const void *a, const void *b)
{
    return compare64(((const struct member *)a)->rank, ((const struct member *)b)->rank);
}

/* The rank as the cluster knows it, or UNKNOWN. A recording of one rank is all that rank's. */
static int64_t member_for(const struct candidate *candidate, int64_t rank)
{
    if (!candidate->of_launcher)
        return candidate->members->rank;
    return bsearch(&(struct member){rank}, candidate->members, candidate->member_count,
                   sizeof *candidate->members, compare_members)
               ? rank
               : UNKNOWN;
}

static void store_wall_time(struct database *database, const struct candidate *candidate,
                            const struct store *store)
{
    const struct call_tree *calls = &store->calls;
    struct rank_rows rows = {0};

    if (!rank_rows_make(&rows, store))
        database_fail(database, error_no_memory());
    for (size_t i = 0; i < rows.count; i++) {
        const struct rank_row *row = &rows.items[i];
        int64_t rank = member_for(candidate, row->rank);
        if (rank != UNKNOWN)
            database_run(database, "INSERT INTO rank_wall_time VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                         VALUES({rank}, {(int64_t)i}, {us_to_ns(row->us)},
                                text_value(wait_kinds[row->state].name), {row->is_collecting},
                                text_value(call_tree_text(calls, row->operator_name)),
                                text_value(call_tree_text(calls, row->on)),
                                store_place(database, calls, row->site.frame),
                                text_value(row->site.call)));
    }
    free(rows.items);
}

static void store_whereabouts(struct database *database, const struct candidate *candidate,
                              const struct store *store, const struct run *run)
{
    struct whereabouts_list list = {0};

    if (!whereabouts_gather(&list, store, run))
        database_fail(database, error_no_memory());
    for (size_t i = 0; i < list.count; i++) {
        const struct whereabouts *at = &list.items[i];
        int64_t rank = member_for(candidate, at->rank);
        if (rank != UNKNOWN)
            database_run(
                database,
                "REPLACE INTO rank_whereabouts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                VALUES({rank}, text_value(wait_kinds[at->state].name), text_value(at->on),
                       store_place(database, &store->calls, at->site.frame),
                       text_value(at->site.call), {at->source}, {at->dest},
                       {us_to_ns(at->stayed_us)}, {us_to_ns(at->until_us)}, {at->is_polling},
                       {at->has_ended}, {at->has_ended_well}));
    }
    whereabouts_free(&list);
}

void looks_store(struct database *database, const struct candidate *candidate,
                 const struct store *store, const struct ledger *ledger, const struct run *run)
{
    const struct page *processes = &ledger->pages[BOOK_PROCESSES];

    store_wall_time(database, candidate, store);
    store_whereabouts(database, candidate, store, run);
    for (size_t i = 0; i < processes->count; i++) {
        const char *cpus = facts_text(processes->rows[i]->facts, A_RANK_CPUS);
        int64_t rank =
            cpus ? member_for(candidate, row_number(processes->rows[i], A_RANK)) : UNKNOWN;
        if (rank != UNKNOWN)
            database_run(database,
                         "INSERT INTO rank_sampling (rank, look_ns, cpus) VALUES (?1, ?2, ?3) ON "
                         "CONFLICT (rank) DO UPDATE SET look_ns = ?2, cpus = ?3",
                         VALUES({rank}, {us_to_ns(rank_look_us(store))}, text_value(cpus)));
    }
}

#define SITE_COLUMNS "call, function, path, library, line, flags"

static uint32_t load_text(struct cluster *cluster, sqlite3_stmt *row, int column)
{
    return call_tree_intern_text(&cluster->calls, 0, cell_text(row, column));
}

/* From the SITE_COLUMNS, which come first. */
static struct call_site load_site(struct cluster *cluster, sqlite3_stmt *row)
{
    uint32_t frame[CALL_TREE_FIELDS_MAX] = {
        load_text(cluster, row, 1), load_text(cluster, row, 2), load_text(cluster, row, 3),
        (uint32_t)max64(0, cell_number(row, 4)), (uint32_t)cell_number(row, 5)};
    struct call_site site = {cell_number(row, 5) < 0
                                 ? 0
                                 : call_tree_intern(&cluster->calls, 0, CALL_TREE_FRAMES, frame)};

    text_clean(span_from(cell_text(row, 0)), site.call, sizeof site.call);
    return site;
}

struct rank_rows looks_load_rows(struct cluster *cluster, int64_t rank)
{
    enum { WALL = 6, STATE, COLLECTING, OPERATOR, OBJECT };
    struct database *database = &cluster->database;
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT " SITE_COLUMNS ", wall_ns, state, collecting, operator, object"
                       " FROM rank_wall_time LEFT JOIN code_places ON id = place WHERE rank = ?",
                       VALUES({rank}));
    struct rank_rows rows = {0};

    while (database_next(database, row)) {
        struct rank_row item = {rank,
                                cell_us(row, WALL),
                                wait_state_named(cell_text(row, STATE)),
                                cell_number(row, COLLECTING),
                                load_text(cluster, row, OPERATOR),
                                load_text(cluster, row, OBJECT),
                                load_site(cluster, row)};
        if (!ARRAY_APPEND(rows.items, rows.count, rows.capacity, item))
            database_fail(database, error_no_memory());
    }
    return rows;
}

struct whereabouts_list looks_load_whereabouts(struct cluster *cluster)
{
    enum { RANK = 6, STATE, OBJECT, SOURCE, DEST, STAYED, UNTIL, POLLING, ENDED, ENDED_WELL };
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "SELECT " SITE_COLUMNS
        ", rank, state, object, source, dest, stayed_ns, until_ns, polling, ended,"
        " ended_well FROM rank_whereabouts LEFT JOIN code_places ON id = place ORDER BY rank",
        NULL);
    struct whereabouts_list list = {0};

    while (database_next(database, row)) {
        struct whereabouts item = {
            cell_number(row, RANK),      wait_state_named(cell_text(row, STATE)),
            load_site(cluster, row),     (char *)sqlite3_column_text(row, OBJECT),
            cell_number(row, SOURCE),    cell_number(row, DEST),
            cell_us(row, STAYED),        cell_us(row, UNTIL),
            cell_number(row, POLLING),   cell_number(row, ENDED),
            cell_number(row, ENDED_WELL)};
        if (!whereabouts_add(&list, &item))
            database_fail(database, error_no_memory());
    }
    return list;
}
