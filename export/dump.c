#include "export/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "config/path_pattern.h"

static void spell_path(const struct dump *dump, int64_t number, char path[PATH_MAX])
{
    const struct format *format = dump->format;

    if (format_replaces_one_file(format))
        snprintf(path, PATH_MAX, "%s", dump->prefix);
    else
        snprintf(path, PATH_MAX, "%s%08" PRId64 ".%s", dump->prefix, number, format->name);
}

static int name_files(const struct format *format, const struct path_values *run, char **name)
{
    struct path_values now = {
        .host = run->host, .pid = getpid(), .unix_ns = clock_read_ns(CLOCK_REALTIME)};
    char template[64];

    if (format_replaces_one_file(format))
        return path_template_expand(format->file_name, run, name);
    if (format->dump_kind == DUMP_LINES)
        return (*name = strdup("")) ? 0 : error_no_memory();
    /* Names sort by time across runs too, and samplers that share a folder never share a name. */
    snprintf(template, sizeof template, "mssample-{time}-%06d-{host}-{pid}-",
             (int)(now.unix_ns % NS_PER_S / NS_PER_US));
    return path_template_expand(template, &now, name);
}

int dump_open(struct dump *dump, const char *format, const char *folder,
              const struct path_values *run, int mode)
{
    char path[PATH_MAX];
    char *name;

    *dump =
        (struct dump){.format = format_find(format), .lines = {.pid = run->pid, .rank = run->rank}};
    if (!dump->format)
        return -EINVAL;
    dump->mode = format_mode(dump->format, mode);
    int status = name_files(dump->format, run, &name);
    if (status)
        return status;
    dump->prefix = files_path("%s/%s", folder, name);
    free(name);
    if (!dump->prefix)
        return error_no_memory();
    spell_path(dump, 1, path);
    status = staged_check(path);
    return status ? error_system(status, "can't write dumps in %s", folder) : 0;
}

void dump_close(struct dump *dump)
{
    free(dump->prefix);
    dump->prefix = NULL;
    jsonl_dump_free(&dump->lines);
}

static struct jsonl_files files_of(const struct dump *dump, struct dump_limits limits)
{
    return (struct jsonl_files){dump->prefix, dump->mode, limits.lines, limits.keep};
}

int dump_finish(struct dump *dump, struct dump_limits limits)
{
    return jsonl_dump_append(&dump->lines, files_of(dump, limits), (struct view_source){0}, NULL);
}

int dump_write(struct dump *dump, struct view_source source, const struct selection *selection,
               struct dump_limits limits)
{
    struct staged_file file;
    char path[PATH_MAX];

    if (dump->format->dump_kind == DUMP_LINES)
        return jsonl_dump_append(&dump->lines, files_of(dump, limits), source, selection);
    spell_path(dump, dump->written + 1, path);
    int status = staged_open(&file, path, dump->mode);
    if (status ||
        (status = staged_close(&file, dump->format->write(source, selection, &file.stream))))
        return status;
    if (format_replaces_one_file(dump->format))
        return 0;
    for (dump->written++; limits.keep && dump->written - dump->removed > limits.keep; unlink(path))
        spell_path(dump, ++dump->removed, path);
    return 0;
}

void dump_list_files(const struct dump *dump, struct buffer *out)
{
    if (dump->format->dump_kind == DUMP_LINES)
        jsonl_dump_list_files(&dump->lines, out);
    else
        buffer_printf(out, "%s" ANY_NUMBER ".%s\n", dump->prefix + files_folder_len(dump->prefix),
                      dump->format->name);
}
