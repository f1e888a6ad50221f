#include "cli/run_files.h"

#include <stdlib.h>

#include "base/file_search.h"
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

struct search {
    struct run_files *files;
    bool has_found;
};

static int add_if_run(void *context, char *path, int failure)
{
    struct search *search = context;

    if (failure || !names_a_run(path + files_folder_len(path)))
        return failure;
    search->has_found = true;
    return add_file(search->files, path);
}

static int add_folder(struct run_files *files, const char *path)
{
    struct search search = {files};
    int status = file_search(path, add_if_run, &search);

    files->has_folder = true;
    return status || search.has_found
               ? status
               : error_set(-ENOENT, "%s holds no recording named *.mss", path);
}

int run_files_add(struct run_files *files, char *const *paths, size_t count)
{
    int status = 0;

    for (size_t i = 0; i < count && !status; i++)
        status =
            files_is_folder(paths[i]) ? add_folder(files, paths[i]) : add_file(files, paths[i]);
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
