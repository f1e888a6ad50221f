#include "cluster/database.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"

enum { APPLICATION_ID = 0x4D535343 /* "MSSC" */, BUSY_WAIT_MS = 30000 };
enum { OLDEST_SQLITE = 3032000 }; /* the stored schema has iif() and a generated column */

void database_fail(struct database *database, int status)
{
    database->status = database->status ? database->status : status;
}

static bool check(struct database *database, int result)
{
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE && !database->status)
        database->status =
            error_set(-EIO, "can't use %s: %s", database->name, sqlite3_errmsg(database->handle));
    return !database->status;
}

void database_script(struct database *database, const char *sql)
{
    if (!database->status)
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepared(struct database *database, const char *sql)
{
    sqlite3_stmt *query = intmap_get(&database->statements, (int64_t)(intptr_t)sql);

    if (query || !check(database, sqlite3_prepare_v2(database->handle, sql, -1, &query, NULL)))
        return query;
    if (intmap_put(&database->statements, (int64_t)(intptr_t)sql, query))
        return query;
    sqlite3_finalize(query);
    database_fail(database, error_no_memory());
    return NULL;
}

static int bind(sqlite3_stmt *query, int place, struct value value)
{
    if (value.text)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
        return sqlite3_bind_text(query, place, value.text, -1, SQLITE_TRANSIENT);
    return value.number < 0 ? sqlite3_bind_null(query, place)
                            : sqlite3_bind_int64(query, place, value.number);
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const struct value *values)
{
    sqlite3_stmt *query = database->status ? NULL : prepared(database, sql);

    sqlite3_reset(query);
    for (int i = 0; values && i < sqlite3_bind_parameter_count(query); i++)
        check(database, bind(query, i + 1, values[i]));
    return query;
}

bool database_next(struct database *database, sqlite3_stmt *query)
{
    int result = database->status ? SQLITE_DONE : sqlite3_step(query);
    return check(database, result) && result == SQLITE_ROW;
}

int64_t database_run(struct database *database, const char *sql, const struct value *values)
{
    sqlite3_stmt *query = database_query(database, sql, values);
    int64_t result = UNKNOWN;

    while (database_next(database, query))
        result = cell_number(query, 0);
    return result;
}

int64_t cell_number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? UNKNOWN
                                                           : sqlite3_column_int64(row, column);
}

const char *cell_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static void check_schema(struct database *database, bool writes)
{
    int64_t application = database_run(database, "PRAGMA application_id", NULL);
    int64_t version = database_run(database, "PRAGMA user_version", NULL);
    bool is_empty = database_run(database, "SELECT count(*) FROM sqlite_master", NULL) == 0;
    char stamp[80];

    if (database->status)
        return;
    if (is_empty && writes) {
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                 APPLICATION_ID, SCHEMA_VERSION);
        database_script(database, stamp);
        database_script(database, sql_schema);
    } else if (is_empty) {
        database->status = error_set(-ENODATA, "%s holds no recording yet", database->name);
    } else if (application != APPLICATION_ID) {
        database->status = error_set(-EBADMSG, "%s is another program's database", database->name);
    } else if (version > SCHEMA_VERSION) {
        database->status = error_set(
            -ENOTSUP,
            "%s has schema version %d, and this mssample reads up to %d; a newer one is needed",
            database->name, (int)version, SCHEMA_VERSION);
    }
}

/* A reader changes nothing, so it makes do with empty temporary ones. */
static void add_newer_tables(struct database *database, bool writes)
{
    static const char create[] = "CREATE TABLE";
    struct buffer script = {0};
    const char *rest = sql_additions;

    if (database_run(database, "SELECT 1 FROM sqlite_master WHERE name = 'rank_whereabouts'",
                     NULL) > 0)
        return;
    for (const char *at; !writes && (at = strstr(rest, create)); rest = at + strlen(create))
        buffer_printf(&script, "%.*sCREATE TEMP TABLE", (int)(at - rest), rest);
    buffer_add_text(&script, rest);
    if (script.failed)
        database_fail(database, error_no_memory());
    database_script(database, buffer_text(&script));
    buffer_free(&script);
}

/* SQLite would make it readable by all, and says little of why it can't open one. */
static int reach_file(const char *path, bool writes)
{
    int status = writes ? files_make_folders_for(path) : 0;

    if (status)
        return status;
    int fd = open(path, (writes ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NONBLOCK, 0600);
    if (fd < 0)
        return error_system(error_from_errno(), "can't open %s", path);
    close(fd);
    return 0;
}

int database_open(struct database *database, const char *path, bool writes)
{
    *database = (struct database){.name = path ? path : "a temporary database"};
    if (sqlite3_libversion_number() < OLDEST_SQLITE)
        return database->status =
                   error_set(-ENOSYS, "cluster needs SQLite 3.32 or later, and this system has %s",
                             sqlite3_libversion());
    if (path && (database->status = reach_file(path, writes)))
        return database->status;
    /* Some names, such as ":memory:" and "file:x", mean something else to SQLite. */
    char *plain = files_path("%s%s", path && *path != '/' ? "./" : "", path ? path : "");
    if (!plain)
        return database->status = error_no_memory();
    /* Even a reader may have to roll back an interrupted import. */
    check(database, sqlite3_open_v2(plain, &database->handle,
                                    SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    free(plain);
    if (!database->status)
        sqlite3_busy_timeout(database->handle, BUSY_WAIT_MS);
    database_script(database, "PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON;"
                              "PRAGMA temp_store = FILE");
    database_script(database, writes ? "BEGIN IMMEDIATE" : "BEGIN");
    check_schema(database, writes);
    add_newer_tables(database, writes);
    return database->status;
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < database->statements.capacity; i++)
        sqlite3_finalize(database->statements.slots[i].value);
    intmap_free(&database->statements);
    sqlite3_close(database->handle);
    database->handle = NULL;
}
