#include "cli/sides.h"

#include <stdlib.h>

#include "base/files.h"
#include "cli/run_files.h"

enum { RUNS_MAX = 1000, FAILURES_SAID = 3 };

static bool has_failed(const struct run *run)
{
    return !run->ended || run->signal != UNKNOWN || run->exit_code > 0;
}

static void say_failure(const struct run_file *file, struct buffer *out)
{
    text_add_printable(out, file->paths[0]);
    if (file->run.signal != UNKNOWN)
        buffer_printf(out, " was killed by signal %s", text_fixed(file->run.signal, 0).text);
    else if (file->run.exit_code > 0)
        buffer_printf(out, " exited with %s", text_fixed(file->run.exit_code, 0).text);
    else
        buffer_add_text(out, " is unfinished");
}

/* A job that always exits with 1 does the same work each time, and may be compared. */
static const struct run_file *find_failure(const struct run_files files[SIDES])
{
    const struct run_file *failed = NULL;
    bool end_alike = true;

    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < files[side].count; i++) {
            const struct run *run = &files[side].items[i].run;
            failed = !failed && has_failed(run) ? &files[side].items[i] : failed;
            end_alike &= run->exit_code > 0 && run->exit_code == files->items->run.exit_code;
        }
    }
    return end_alike ? NULL : failed;
}

static int check_runs(const struct run_files *files, const char *name)
{
    const struct run_file *ranked = NULL;

    if (files->count > RUNS_MAX)
        return error_set(-E2BIG, "%s holds %zu runs, and a side may have up to %d", name,
                         files->count, RUNS_MAX);
    for (const struct run_file *file = files->items; file < files->items + files->count; file++) {
        if (file->run.rank == UNKNOWN)
            continue;
        if (ranked && ranked->run.rank != file->run.rank)
            return error_set(-EINVAL,
                             "%s and %s are different ranks, not repeats of a run; give each side "
                             "the runs of one rank",
                             ranked->paths[0], file->paths[0]);
        ranked = file;
    }
    return 0;
}

static bool holds_run(const struct side *side, const struct summary *run)
{
    for (const struct summary *each = side->runs; each < side->runs + side->count; each++)
        if (each->run.start_unix_ns == run->run.start_unix_ns &&
            memcmp(each->values, run->values, sizeof run->values) == 0)
            return true;
    return false;
}

static void note_count(struct sides *sides, const struct side *side, size_t count, const char *what)
{
    if (count == 0)
        return;
    buffer_add_text(&sides->notes, "In ");
    text_add_printable(&sides->notes, side->name);
    buffer_printf(&sides->notes, ", %s: %zu.\n", what, count);
}

/* A run that failed did other work, so it counts only on a side that has no better. */
static int read_side(struct sides *sides, struct side *side, const struct run_files *files,
                     struct period period, bool is_redacted)
{
    size_t failed = 0, copies = 0, earlier = 0;
    bool has_good = false;

    if (!(side->runs = calloc(files->count, sizeof *side->runs)))
        return error_no_memory();
    for (size_t i = 0; i < files->count; i++)
        has_good |= !has_failed(&files->items[i].run);
    for (const struct run_file *file = files->items; file < files->items + files->count; file++) {
        struct summary *run = &side->runs[side->count];
        if (has_failed(&file->run) && failed++ < FAILURES_SAID) {
            say_failure(file, &sides->notes);
            buffer_add_text(&sides->notes, has_good ? ", and is left out.\n" : ".\n");
        }
        if (has_failed(&file->run) && has_good)
            continue;
        int status = run_file_summarize(file, period, is_redacted, run);
        if (status == 0 && !holds_run(side, run)) {
            earlier += files->has_folder && strcmp(files_extension(file->paths[0]), "mss") != 0;
            side->count++;
            continue;
        }
        summary_free(run);
        *run = (struct summary){0};
        if (status)
            return status;
        copies++;
    }
    note_count(sides, side, failed > FAILURES_SAID ? failed : 0, "runs that failed");
    note_count(sides, side, copies, "copies of another run, which are left out");
    note_count(sides, side, earlier, "earlier runs (NAME.mss.N), which count like the rest");
    return 0;
}

static void note_overlap(struct sides *sides, const struct run_files files[SIDES])
{
    const struct side *after = &sides->items[AFTER];
    bool shares_host = false;
    size_t shared = 0;

    for (size_t i = 0; i < after->count; i++)
        shared += holds_run(&sides->items[BEFORE], &after->runs[i]);
    if (after->count > 1 || sides->items[BEFORE].count > 1)
        note_count(sides, after, shared, "runs that are on the other side too");
    for (size_t i = 0; i < files[BEFORE].count; i++)
        for (size_t j = 0; j < files[AFTER].count; j++)
            shares_host |=
                strcmp(files[BEFORE].items[i].run.host, files[AFTER].items[j].run.host) == 0;
    if (!shares_host)
        buffer_add_text(&sides->notes,
                        "The sides ran on different hosts, which may itself be the cause.\n");
}

static int find_runs(struct run_files files[SIDES], char *const *before, size_t before_count,
                     const char *after)
{
    int status = run_files_add(&files[BEFORE], before, before_count);

    /* If a glob follows --compare, all but the first of its files are among these. */
    if (status == 0 && before_count > 1 && files[BEFORE].count > 1)
        return error_set(-EINVAL,
                         "%s and %s are not parts of one run; for several runs, name their folder",
                         files[BEFORE].items[0].paths[0], files[BEFORE].items[1].paths[0]);
    if (status || (status = run_files_add(&files[AFTER], &(char *){(char *)after}, 1)) ||
        (status = check_runs(&files[BEFORE], before[0])))
        return status;
    return check_runs(&files[AFTER], after);
}

int sides_read(struct sides *sides, char *const *before, size_t before_count, const char *after,
               struct period period, bool is_redacted)
{
    struct run_files files[SIDES] = {0};
    int status = find_runs(files, before, before_count, after);

    *sides = (struct sides){{{.name = before[0]}, {.name = after}}};
    for (int side = 0; side < SIDES && !status; side++)
        status = read_side(sides, &sides->items[side], &files[side], period, is_redacted);
    if (status == 0) {
        const struct run_file *failed = find_failure(files);
        if (failed)
            say_failure(failed, &sides->failure);
        note_overlap(sides, files);
    }
    for (int side = 0; side < SIDES; side++)
        run_files_free(&files[side]);
    return status == 0 && (sides->notes.failed || sides->failure.failed) ? error_no_memory()
                                                                         : status;
}

void sides_free(struct sides *sides)
{
    for (struct side *side = sides->items; side < sides->items + SIDES; side++) {
        for (size_t i = 0; i < side->count; i++)
            summary_free(&side->runs[i]);
        free(side->runs);
    }
    buffer_free(&sides->notes);
    buffer_free(&sides->failure);
    *sides = (struct sides){0};
}
