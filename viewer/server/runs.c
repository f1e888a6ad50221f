/* Sorts the files that were named into runs. */
#include "viewer/server/runs.h"

#include <dirent.h>
#include <stdlib.h>

static void init(struct runs *runs)
{
    *runs = (struct runs){.is_open = true};
    pthread_mutex_init(&runs->indexes, NULL);
    pthread_mutex_init(&runs->scans, NULL);
    pthread_mutex_init(&runs->job_lock, NULL);
}

static struct shown_run *add_run(struct runs *runs)
{
    if (!array_reserve(&runs->items, &runs->capacity, runs->count + 1, sizeof *runs->items))
        return NULL;
    runs->items[runs->count] = (struct shown_run){0};
    run_init(&runs->items[runs->count].run);
    return &runs->items[runs->count++];
}

/* The run of which this is a rotated part. Two files that begin alike are two runs. */
static struct shown_run *find_run(const struct runs *runs, const struct recording *recording)
{
    const struct run *run = &recording->run;

    for (struct shown_run *shown = runs->items; shown && shown < runs->items + runs->count; shown++)
        if (!shown->error && shown->run.start_unix_ns == run->start_unix_ns &&
            shown->run.start_ns == run->start_ns && shown->run.rank == run->rank &&
            (shown->first_ns != recording->first_ns ||
             shown->first_inode == recording->parts.items[0].inode))
            return shown;
    return NULL;
}

int64_t runs_find(const struct runs *runs, const struct recording *recording)
{
    const struct shown_run *shown = find_run(runs, recording);
    return shown ? shown - runs->items : UNKNOWN;
}

static bool describe(struct shown_run *shown, const struct recording *recording)
{
    shown->first_ns = recording->first_ns;
    shown->first_inode = recording->parts.items[0].inode;
    return run_copy(&shown->run, &recording->run);
}

static bool add_path(struct shown_run *shown, const char *path)
{
    struct strings *paths = &shown->paths;

    if (!array_reserve(&paths->items, &shown->path_capacity, paths->count + 1, sizeof(char *)) ||
        !(paths->items[paths->count] = strdup(path)))
        return false;
    paths->count++;
    return true;
}

/* The page explains a recording with nothing left in it, and any bad file of a folder. */
static int add_file(struct runs *runs, char *path, bool is_named)
{
    struct recording recording;
    int status = recording_open(&recording, &path, 1);
    struct shown_run *shown = status ? NULL : find_run(runs, &recording);

    if (status && status != -ENODATA && is_named) {
        recording_close(&recording);
        return status;
    }
    bool is_whole = shown != NULL;
    if (!shown && (shown = add_run(runs)))
        is_whole = status ? (shown->error = text_clean_copy(span_from(error_message()))) != NULL
                          : describe(shown, &recording);
    recording_close(&recording);
    return is_whole && add_path(shown, path) ? 0 : error_no_memory();
}

static int is_recording(const struct dirent *entry)
{
    return strcmp(files_extension(entry->d_name), "mss") == 0;
}

static int add_operand(struct runs *runs, char *operand)
{
    struct dirent **entries;
    int count = scandir(operand, &entries, is_recording, versionsort);

    if (count < 0)
        return add_file(runs, operand, true);
    runs->has_folder = true;
    const char *slash = operand[strlen(operand) - 1] == '/' ? "" : "/";
    int status = count ? 0 : error_set(-ENOENT, "%s holds no recording named *.mss", operand);
    for (int i = 0; i < count; i++) {
        char *path = files_path("%s%s%s", operand, slash, entries[i]->d_name);
        if (status == 0)
            status = path ? add_file(runs, path, false) : error_no_memory();
        free(path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

int runs_open_files(struct runs *runs, char *const *paths, size_t count)
{
    int status = 0;

    init(runs);
    runs->operands = paths;
    runs->operand_count = count;
    for (size_t i = 0; i < count && !status; i++)
        status = add_operand(runs, paths[i]);
    return status;
}

int runs_open_live(struct runs *runs, struct rings *rings)
{
    init(runs);
    runs->rings = rings_hold(rings);
    return add_run(runs) ? 0 : error_no_memory();
}

void runs_close(struct runs *runs)
{
    if (!runs->is_open)
        return;
    for (size_t i = 0; i < runs->count; i++) {
        struct shown_run *shown = &runs->items[i];
        for (size_t at = 0; at < shown->paths.count; at++)
            free(shown->paths.items[at]);
        free(shown->paths.items);
        free(shown->error);
        run_free(&shown->run);
        timeline_free(&shown->timeline);
        buffer_free(&shown->losses);
    }
    free(runs->items);
    rings_release(runs->rings);
    pthread_mutex_destroy(&runs->indexes);
    pthread_mutex_destroy(&runs->scans);
    pthread_mutex_destroy(&runs->job_lock);
    buffer_free(&runs->job.buffer);
}

void runs_write_list(const struct runs *runs, struct stream *out)
{
    struct encoder json = {.as = &json_encoding, .stream = out};
    char name[256];

    encode_begin(&json, NULL, false, 0);
    for (size_t i = 0; i < runs->count; i++) {
        const struct shown_run *shown = &runs->items[i];
        const char *path = shown->paths.count ? shown->paths.items[shown->paths.count - 1] : "live";
        text_clean(span_from(path), name, sizeof name);
        encode_begin(&json, NULL, true, 0);
        encode_text(&json, "name", name);
        encode_text(&json, "host", shown->run.host[0] ? shown->run.host : NULL);
        encode_number(&json, "rank", shown->run.rank, 0);
        encode_text(&json, "error", shown->error);
        json.as->end(&json, true);
    }
    json.as->end(&json, false);
}
