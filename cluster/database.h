/* The cluster database. The first failure sticks and later calls do nothing, so a caller checks
 * once, at the end. */
#pragma once

#include <sqlite3.h>

#include "base/error.h"
#include "base/intmap.h"

enum { SCHEMA_VERSION = 1 };

struct database {
    sqlite3 *handle;
    const char *name;         /* for messages */
    struct intmap statements; /* by the address of their SQL, which is a constant */
    int status;
};

/* A parameter: the text if there is one, else the number, which is NULL if it is negative. */
struct value {
    int64_t number;
    const char *text;
};

#define VALUES(...) ((const struct value[]){__VA_ARGS__})

/* A NULL path gives a temporary one. If `writes`, it is made if need be, and a transaction is left
 * open. Call database_close even if it fails. */
int database_open(struct database *database, const char *path, bool writes);
/* Rolls back what was not committed. */
void database_close(struct database *database);

void database_script(struct database *database, const char *sql);
/* Starts a statement, for database_next. `values` has one for each parameter, and the texts among
 * them are copied. */
sqlite3_stmt *database_query(struct database *database, const char *sql,
                             const struct value *values);
/* Whether there is another row. */
bool database_next(struct database *database, sqlite3_stmt *query);
/* Runs a statement to its end. Returns the first column of its last row, or UNKNOWN. */
int64_t database_run(struct database *database, const char *sql, const struct value *values);
/* For a failure that is not SQLite's. */
void database_fail(struct database *database, int status);

/* UNKNOWN for NULL. */
int64_t cell_number(sqlite3_stmt *row, int column);
/* UNKNOWN stays so. */
static inline int64_t us_to_ns(int64_t us)
{
    return us < 0 ? UNKNOWN : min64(us, INT64_MAX / NS_PER_US) * NS_PER_US;
}

/* Of a column in nanoseconds. */
static inline int64_t cell_us(sqlite3_stmt *row, int column)
{
    return cell_number(row, column) < 0 ? UNKNOWN : cell_number(row, column) / NS_PER_US;
}

/* "" for NULL. It lasts until the next row. */
const char *cell_text(sqlite3_stmt *row, int column);

/* The scripts in cluster/sql, which the build turns into strings. */
extern const char sql_schema[], sql_additions[], sql_staging[], sql_job[], sql_slow[], sql_links[],
    sql_problems[];
extern const char sql_align_begin[], sql_align_next[], sql_align_end[];
