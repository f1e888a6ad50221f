#include "cli/run_files.h"

#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"

/* Two files that begin alike are two runs, unless they are one file. */
static bool is_part_of(const struct run_file *file, const struct recording *recording)
{
    const struct run *run = &recording->run;

    return file->run.start_unix_ns == run->start_unix_ns && file->run.start_ns == run->start_ns &&
           file->run.rank == run->rank &&
           (file->first_ns != recording->first_ns ||
            file->first_inode == recording->parts.items[0].inode);
}

static bool add_path(struct run_file *file, const char *path)
{
    char *copy = strdup(path);

    if (copy && ARRAY_APPEND(file->paths, file->path_count, file->path_capacity, copy))
        return true;
    free(copy);
    return false;
}

static int add_found_part(void *file, const char *path, int64_t number)
{
    (void)number;
    return add_path(file, path) ? 0 : error_no_memory();
}

/* Only a file that is opened alone brings the parts beside it, so now they must be listed. */
static int add_part(struct run_file *file, const char *path)
{
    int status = file->path_count == 1 ? parts_each(file->paths[0], add_found_part, file) : 0;

    if (status || (status = add_found_part(file, path, UNKNOWN)))
        return status;
    return parts_each(path, add_found_part, file);
}

static int add_recording(struct run_files *files, const struct recording *recording,
                         const char *path)
{
    struct run_file file = {.first_ns = recording->first_ns,
                            .first_inode = recording->parts.items[0].inode};

    for (size_t i = 0; i < files->count; i++)
        if (is_part_of(&files->items[i], recording))
            return add_part(&files->items[i], path);
    run_init(&file.run);
    if (!ARRAY_APPEND(files->items, files->count, files->capacity, file))
        return error_no_memory();
    struct run_file *added = &files->items[files->count - 1];
    return run_copy(&added->run, &recording->run) && add_path(added, path) ? 0 : error_no_memory();
}

static int add_file(struct run_files *files, char *path)
{
    struct recording recording;
    int status = recording_open(&recording, &path, 1);

    if (status == 0)
        status = add_recording(files, &recording, path);
    recording_close(&recording);
    return status;
}

static bool names_a_run(const char *name)
{
    const char *extension = files_extension(name);
    size_t before = (size_t)(extension - name);

    if (!span_to_int(span_from(extension), &(int64_t){0}))
        return strcmp(extension, "mss") == 0;
    return before > strlen(".mss.") && strncmp(extension - strlen(".mss."), ".mss.", 5) == 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* A hidden file is a copy in progress, or another system's note on the file beside it. */
static int add_folder(struct run_files *files, char *path)
{
    FTS *walk =
        fts_open((char *const[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    bool holds_any = false;
    int status = 0;

    if (!walk)
        return error_system(error_from_errno(), "can't read %s", path);
    files->has_folder = true;
    for (FTSENT *entry; !status && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_DNR) {
            status = error_system(-entry->fts_errno, "can't read %s", entry->fts_path);
        } else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
                   names_a_run(entry->fts_name)) {
            holds_any = true;
            status = add_file(files, entry->fts_path);
        }
    }
    fts_close(walk);
    return status || holds_any ? status
                               : error_set(-ENOENT, "%s holds no recording named *.mss", path);
}

int run_files_add(struct run_files *files, char *const *paths, size_t count)
{
    struct stat found;
    int status = 0;

    for (size_t i = 0; i < count && !status; i++)
        status = stat(paths[i], &found) == 0 && S_ISDIR(found.st_mode) ? add_folder(files, paths[i])
                                                                       : add_file(files, paths[i]);
    return status;
}

void run_files_free(struct run_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        struct run_file *file = &files->items[i];
        for (size_t at = 0; at < file->path_count; at++)
            free(file->paths[at]);
        free(file->paths);
        run_free(&file->run);
    }
    free(files->items);
    *files = (struct run_files){0};
}

int run_file_summarize(const struct run_file *file, struct period period, bool is_redacted,
                       struct summary *summary)
{
    struct recording recording;
    struct reading reading = {.recording = &recording};
    int status = recording_open(&recording, file->paths, file->path_count);

    if (status == 0 && is_redacted)
        status = recording_redact(&recording);
    if (status == 0) {
        struct query query = period_query(period, &recording);
        status = reading_summarize(&reading, period.is_given ? &query : NULL, summary);
    }
    if (status == 0)
        reading_warn_of_losses(&reading, file->paths[0]);
    recording_close(&recording);
    return status;
}
