/* Adds recordings to the database, all in one transaction. */
#include "cluster/intake.h"
#include "cluster/report.h"

enum { ALIGNMENT_HOPS_MAX = 64 };

/* The recording that the database has for one of a candidate's ranks. */
struct holder {
    int64_t id, rank;
    bool is_same_run, is_shorter, is_given, is_same_file;
};

/* Leaves its path in error_message(). */
static struct holder find_holder(struct database *database, const struct candidate *candidate)
{
    struct holder holder = {.id = UNKNOWN};

    for (size_t i = 0; i < candidate->member_count && holder.id < 0; i++) {
        sqlite3_stmt *row = database_query(
            database,
            "SELECT id, rank, recordings.host = ?2 AND recordings.pid IS ?3 AND start_unix_ns IS "
            "?4,"
            " (wall_ns, size_bytes) < (?5, ?6), id IN given, path = ?7, path"
            " FROM ranks JOIN recordings ON id = recording WHERE rank = ?1",
            VALUES({candidate->members[i].rank}, {.text = candidate->host}, {candidate->pid},
                   {candidate->start_unix_ns}, {candidate->wall_ns}, {candidate->size_bytes},
                   {.text = candidate->absolute}));
        while (database_next(database, row)) {
            holder = (struct holder){cell_number(row, 0), cell_number(row, 1), cell_number(row, 2),
                                     cell_number(row, 3), cell_number(row, 4), cell_number(row, 5)};
            error_set(-EEXIST, "%s", cell_text(row, 6));
        }
    }
    return holder;
}

/* A recording that has grown replaces what was read of it. One that has moved is followed. */
static void admit(struct database *database, struct candidate *candidate)
{
    struct holder holder = find_holder(database, candidate);
    int64_t id = holder.id;

    if (holder.is_given && holder.is_same_file)
        return;
    if (id >= 0 && (holder.is_given || !holder.is_same_run)) {
        if (holder.is_same_run)
            error_set(-EEXIST, "%s is a copy of %s", candidate->path, error_message());
        else
            error_set(-EEXIST, "%s is another recording of rank %d, which %s has", candidate->path,
                      (int)holder.rank, error_message());
        candidate_leave_out(candidate, "duplicate");
        return;
    }
    database_script(database, "SAVEPOINT recording");
    if (id >= 0 && holder.is_shorter)
        database_run(database, "DELETE FROM recordings WHERE id = ?", VALUES({id}));
    if (id < 0 || holder.is_shorter)
        id = load_recording(database, candidate);
    database_run(database, "UPDATE recordings SET path = ? WHERE id = ? AND size_bytes = ?",
                 VALUES({.text = candidate->absolute}, {id}, {candidate->size_bytes}));
    database_run(database, "INSERT INTO given VALUES (?)", VALUES({id}));
    database_script(database, candidate->kind ? "ROLLBACK TO recording; RELEASE recording"
                                              : "RELEASE recording");
}

static void align_clocks(struct database *database)
{
    database_script(database, sql_align_begin);
    for (int hops = 0; hops < ALIGNMENT_HOPS_MAX; hops++) {
        database_run(database, sql_align_next, NULL);
        if (database->status || sqlite3_changes(database->handle) == 0)
            break;
    }
    database_script(database, sql_align_end);
}

/* 0 if any is left. `refuser` is the database that would have none of them, or NULL. */
static int check_any_left(const struct candidates *candidates, const char *refuser)
{
    if (candidates->count == 0)
        return error_set(-ENODATA, "no recording was given");
    const struct candidate *telling = &candidates->items[0];

    for (size_t i = 0; i < candidates->count; i++) {
        if (!candidates->items[i].kind)
            return 0;
        telling = candidates->items[i].member_count ? &candidates->items[i] : telling;
    }
    const char *reason = telling->reason ? telling->reason : telling->path;
    if (refuser && strcmp(telling->kind, "unreadable") != 0)
        return error_set(-EEXIST, "%s holds another run, and each needs its own --db: %s", refuser,
                         reason);
    if (candidates->count == 1)
        return error_set(-ENODATA, "%s", reason);
    return error_set(-ENODATA, "none of the %zu recordings can be used: %s", candidates->count,
                     reason);
}

static void choose(struct database *database, struct candidates *candidates)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT world_size, job FROM recordings LIMIT 1", NULL);
    struct launch stored;
    bool has_job = false;

    for (; database_next(database, row); has_job = true)
        stored = (struct launch){cell_number(row, 0), cell_number(row, 1)};
    candidates_choose(candidates, has_job ? &stored : NULL);
}

static int merge(struct database *database, struct candidates *candidates)
{
    struct candidate *end = candidates->items + candidates->count;

    choose(database, candidates);
    database_script(database, sql_staging);
    for (struct candidate *at = candidates->items; at < end && !database->status; at++) {
        if (!at->kind)
            admit(database, at);
        database_run(database, "DELETE FROM left_out WHERE path IN (?, ?)",
                     VALUES({.text = at->absolute}, {.text = at->path}));
        if (at->kind)
            database_run(database, "INSERT INTO left_out VALUES (?, ?, ?)",
                         VALUES({.text = at->absolute}, {.text = at->kind},
                                {.text = at->reason ? at->reason : at->path}));
    }
    if (!database->status)
        database_fail(database, check_any_left(candidates, database->name));
    align_clocks(database);
    database_script(database, "COMMIT; BEGIN");
    return database->status;
}

int merge_recordings(struct database *database, const char *path, char *const *paths, size_t count)
{
    struct candidates candidates = {0};
    int status = 0;

    for (size_t i = 0; i < count && !status; i++)
        status = candidates_find(&candidates, paths[i]);
    for (size_t i = 0; i < candidates.count && !status; i++)
        status = candidates.items[i].kind ? 0 : candidate_survey(&candidates.items[i]);
    if (!status && !(status = check_any_left(&candidates, NULL)) &&
        !(status = database_open(database, path, true)))
        status = merge(database, &candidates);
    candidates_free(&candidates);
    return status;
}
