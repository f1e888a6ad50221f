#include "export/jsonl_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

struct appending {
    struct jsonl_sink sink;
    struct jsonl_dump *dump;
    struct jsonl_files files;
    struct stream stream;
    char path[PATH_MAX];
};

/* In UTC, so that the names go on sorting when summer time ends. */
static void spell_name(const struct jsonl_dump *dump, int64_t stamp_ms, char name[NAME_MAX])
{
    time_t seconds = (time_t)(stamp_ms / 1000);
    struct tm utc = {0};
    char date[32] = "";

    gmtime_r(&seconds, &utc);
    strftime(date, sizeof date, "%Y%m%d%H%M%S", &utc);
    snprintf(name, NAME_MAX, "msmonitor_%" PRId64 "_%s%03d_%" PRId64 ".jsonl", dump->pid, date,
             (int)(stamp_ms % 1000), dump->rank);
}

static const char *spell_path(struct appending *to, int64_t stamp_ms)
{
    char name[NAME_MAX];

    spell_name(to->dump, stamp_ms, name);
    snprintf(to->path, sizeof to->path, "%s%s", to->files.folder, name);
    return to->path;
}

static int close_file(struct appending *to, int status)
{
    struct stat found;

    if (to->stream.fd < 0)
        return status;
    status = status ? status : stream_flush(&to->stream);
    if (status == 0 && fstat(to->stream.fd, &found) == 0)
        to->dump->at.bytes = found.st_size;
    status = status ? status : files_sync(to->stream.fd, to->path);
    if (close(to->stream.fd) && status == 0)
        status = error_system(error_from_errno(), "can't write %s", to->path);
    to->stream.fd = -1;
    return status;
}

static int start_file(struct appending *to)
{
    struct jsonl_dump *dump = to->dump;
    int status = close_file(to, 0);

    if (status || (status = files_make_folders_for(to->files.folder)))
        return status;
    if (!array_reserve(&dump->stamps_ms, &dump->capacity, dump->at.files + 1, sizeof(int64_t)))
        return error_no_memory();
    int64_t stamp_ms = max64(clock_read_ns(CLOCK_REALTIME) / NS_PER_MS, dump->at.last_stamp_ms + 1);
    while ((to->stream.fd = files_create(spell_path(to, stamp_ms), to->files.mode)) == -EEXIST)
        stamp_ms++;
    if (to->stream.fd < 0)
        return error_system(to->stream.fd, "can't write %s", to->path);
    dump->stamps_ms[dump->at.files] = stamp_ms;
    dump->at = (struct jsonl_place){.files = dump->at.files + 1, .last_stamp_ms = stamp_ms};
    return 0;
}

static int start_line(struct jsonl_sink *sink)
{
    struct appending *to = (struct appending *)sink;
    struct jsonl_place *at = &to->dump->at;
    bool has_room = at->lines && (!to->files.lines || at->lines < to->files.lines);

    /* If a collector has taken the file away, a new one begins. */
    if (has_room && to->stream.fd < 0)
        to->stream.fd =
            open(spell_path(to, at->last_stamp_ms), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    int status = has_room && to->stream.fd >= 0 ? 0 : start_file(to);
    at->lines++;
    return status;
}

static void undo(struct appending *to, struct jsonl_place before)
{
    struct jsonl_dump *dump = to->dump;

    while (dump->at.files > before.files)
        unlink(spell_path(to, dump->stamps_ms[--dump->at.files]));
    dump->at = before;
    if (before.lines && truncate(spell_path(to, before.last_stamp_ms), before.bytes))
        dump->at.lines = 0;
}

static void remove_oldest(struct appending *to)
{
    struct jsonl_dump *dump = to->dump;

    if (!to->files.keep || dump->at.files <= (size_t)to->files.keep)
        return;
    size_t extra = dump->at.files - (size_t)to->files.keep;
    for (size_t i = 0; i < extra; i++)
        unlink(spell_path(to, dump->stamps_ms[i]));
    dump->at.files -= extra;
    memmove(dump->stamps_ms, dump->stamps_ms + extra, dump->at.files * sizeof(int64_t));
}

int jsonl_dump_append(struct jsonl_dump *dump, struct jsonl_files files, struct view_source source,
                      const struct selection *selection)
{
    struct appending to = {.sink = {&to.stream, start_line},
                           .dump = dump,
                           .files = files,
                           .stream = {.fd = -1, .name = to.path}};
    struct jsonl_place before = dump->at;
    struct jsonl_counts counts = dump->jsonl.counts;

    if (!selection && !dump->is_unfinished)
        return 0;
    int status =
        close_file(&to, selection ? jsonl_add_events(&dump->jsonl, source, selection, &to.sink)
                                  : jsonl_add_closing(&dump->jsonl, &to.sink));
    buffer_free(&to.stream.buffer);
    if (status) {
        undo(&to, before);
        dump->jsonl.counts = counts;
        return status;
    }
    remove_oldest(&to);
    dump->is_unfinished = selection != NULL;
    if (!selection) {
        jsonl_free(&dump->jsonl);
        dump->at.lines = 0;
    }
    return 0;
}

void jsonl_dump_list_files(const struct jsonl_dump *dump, struct buffer *out)
{
    char name[NAME_MAX];

    for (size_t i = 0; i < dump->at.files; i++) {
        spell_name(dump, dump->stamps_ms[i], name);
        buffer_printf(out, "%s\n", name);
    }
}

void jsonl_dump_free(struct jsonl_dump *dump)
{
    jsonl_free(&dump->jsonl);
    free(dump->stamps_ms);
    *dump = (struct jsonl_dump){0};
}
