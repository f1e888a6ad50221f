#include "runtime/earlier_runs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "config/path_pattern.h"
#include "recording/frame.h"

/* Then a line for each file, or pattern of files, in the same folder. */
#define ROLL_HEADING "mssample: the files of one run, for keep_runs\n"

struct purge {
    const char *opening; /* what a run's own file starts with */
    void (*remove_others)(struct purge *, const char *path, int fd);
    struct ended_run {
        char *path;
        int64_t changed_ns;
    } * runs;
    size_t count, capacity;
    int status; /* the first failure */
};

static bool is_own_file(const char *path, struct stat *found)
{
    return lstat(path, found) == 0 && S_ISREG(found->st_mode) && found->st_uid == geteuid();
}

/* -1 unless it is ours, starts with `opening`, and has no writer. A writer locks before it writes.
 */
static int open_ended(const char *path, const char *opening, struct stat *found)
{
    char start[sizeof ROLL_HEADING];
    size_t len = strlen(opening);
    int fd =
        is_own_file(path, found) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;

    if (fd < 0 || (read(fd, start, len) == (ssize_t)len && memcmp(start, opening, len) == 0 &&
                   file_lock_is_free(fd, path)))
        return fd;
    close(fd);
    return -1;
}

static void note_run(void *context, const char *path)
{
    struct purge *purge = context;
    struct stat found;
    int fd = open_ended(path, purge->opening, &found);

    if (fd < 0)
        return;
    close(fd);
    struct ended_run run = {strdup(path), found.st_mtim.tv_sec * NS_PER_S + found.st_mtim.tv_nsec};
    if (!run.path || !ARRAY_APPEND(purge->runs, purge->count, purge->capacity, run))
        free(run.path);
}

static void remove_file(void *context, const char *path)
{
    struct purge *purge = context;
    struct stat found;

    if (is_own_file(path, &found) && unlink(path) && errno != ENOENT && !purge->status)
        purge->status = error_system(error_from_errno(), "keep_runs can't remove %s", path);
}

static int remove_part(void *purge, const char *part, int64_t number)
{
    struct stat found;
    int fd = open_ended(part, RECORDING_MAGIC, &found);

    (void)number;
    if (fd >= 0) {
        close(fd);
        remove_file(purge, part);
    }
    return 0;
}

static void remove_parts(struct purge *purge, const char *path, int fd)
{
    (void)fd;
    parts_each(path, remove_part, purge);
}

static void remove_listed(struct purge *purge, const char *path, int fd)
{
    struct buffer names = {0};
    char piece[PATH_MAX];
    struct span name;

    for (ssize_t got; (got = read(fd, piece, sizeof piece)) > 0;)
        buffer_add(&names, piece, (size_t)got);
    if (names.failed && !purge->status)
        purge->status = error_no_memory();
    for (struct span rest = buffer_span(&names); !names.failed && span_next_line(&rest, &name);)
        if (!memchr(name.at, '/', name.len) &&
            snprintf(piece, sizeof piece, "%.*s%.*s", files_folder_len(path), path, (int)name.len,
                     name.at) < (int)sizeof piece)
            path_pattern_each(piece, remove_file, purge);
    buffer_free(&names);
}

/* Its own file goes last, so that what can't be removed now is found again. */
static void remove_run(struct purge *purge, char *path, bool has_own_folder)
{
    struct stat found;
    int fd = open_ended(path, purge->opening, &found);
    int before = purge->status;

    if (fd < 0)
        return;
    purge->status = 0;
    purge->remove_others(purge, path, fd);
    close(fd);
    if (!purge->status)
        remove_file(purge, path);
    purge->status = purge->status ? purge->status : before;
    path[files_folder_len(path)] = '\0';
    if (has_own_folder)
        rmdir(path);
}

static int newest_first(const void *a, const void *b)
{
    const struct ended_run *first = a, *second = b;

    if (first->changed_ns != second->changed_ns)
        return first->changed_ns > second->changed_ns ? -1 : 1;
    return strverscmp(second->path, first->path);
}

/* Whether the name of the folder that holds it has {pid} or {time}. */
static bool varies_folder(const char *pattern)
{
    for (int at = files_folder_len(pattern) - 2; at >= 0 && pattern[at] != '/'; at--)
        if (strchr(ANY_DIGIT ANY_NUMBER, pattern[at]))
            return true;
    return false;
}

static int remove_oldest(struct purge *purge, const char *pattern, int64_t kept)
{
    if (purge->count)
        qsort(purge->runs, purge->count, sizeof *purge->runs, newest_first);
    for (size_t i = 0; i < purge->count; i++) {
        if ((int64_t)i >= kept)
            remove_run(purge, purge->runs[i].path, varies_folder(pattern));
        free(purge->runs[i].path);
    }
    free(purge->runs);
    return purge->status;
}

int earlier_recordings_remove(const char *pattern, int64_t kept)
{
    struct purge purge = {.opening = RECORDING_MAGIC, .remove_others = remove_parts};
    char *moved_aside = files_path("%s." ANY_NUMBER, pattern);

    if (!moved_aside)
        return error_no_memory();
    path_pattern_each(pattern, note_run, &purge);
    path_pattern_each(moved_aside, note_run, &purge);
    free(moved_aside);
    return remove_oldest(&purge, pattern, kept);
}

/* Ranks that share a folder each keep their own runs. */
static char *roll_path(struct span folder, const struct dump *dump, const char *stamp)
{
    return files_path("%.*s/.mssample-%s-%lld-%s.run", (int)folder.len, folder.at,
                      dump->format->name, (long long)max64(0, dump->lines.rank), stamp);
}

int earlier_dumps_remove(const char *folder_pattern, const struct dump *dump, int64_t kept)
{
    struct purge purge = {.opening = ROLL_HEADING, .remove_others = remove_listed};
    char *pattern = roll_path(span_from(folder_pattern), dump, ANY_NUMBER);

    if (!pattern)
        return error_no_memory();
    path_pattern_each(pattern, note_run, &purge);
    int status = remove_oldest(&purge, pattern, kept);
    free(pattern);
    return status;
}

static int make_roll(struct roll *roll, const struct dump *dump)
{
    struct span folder = span_of(dump->prefix, (size_t)files_folder_len(dump->prefix) - 1);
    char stamp[32];

    snprintf(stamp, sizeof stamp, "%lld", (long long)clock_read_ns(CLOCK_REALTIME));
    char *path = roll_path(folder, dump, stamp);
    int status = path ? files_make_folders_for(path) : error_no_memory();

    if (!status && (roll->fd = files_create(path, dump->mode)) < 0)
        status = error_system(roll->fd, "can't write %s", path);
    if (!status)
        file_lock_take(&roll->lock, roll->fd, path);
    roll->is_made = !status;
    roll->listed_stamp_ms = UNKNOWN;
    free(path);
    return status;
}

int roll_update(struct roll *roll, const struct dump *dump)
{
    int status = roll->is_made ? 0 : make_roll(roll, dump);

    if (status || roll->listed_stamp_ms == dump->lines.at.last_stamp_ms)
        return status;
    struct stream stream = {.fd = roll->fd, .name = "the list of files for keep_runs"};
    buffer_add_text(&stream.buffer, ROLL_HEADING);
    dump_list_files(dump, &stream.buffer);
    off_t len = (off_t)stream.buffer.len;
    lseek(roll->fd, 0, SEEK_SET);
    if ((status = stream_flush(&stream)) == 0 && ftruncate(roll->fd, len) == 0)
        roll->listed_stamp_ms = dump->lines.at.last_stamp_ms;
    buffer_free(&stream.buffer);
    return status;
}

void roll_close(struct roll *roll)
{
    file_lock_release(&roll->lock);
    if (roll->is_made)
        close(roll->fd);
    roll->is_made = false;
}
