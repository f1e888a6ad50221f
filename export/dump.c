#include "export/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "config/path_template.h"

static void spell_path(const struct dump *dump, int64_t number, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s%08" PRId64 ".%s", dump->prefix, number, dump->format->name);
}

int dump_open(struct dump *dump, const char *format, const char *folder, const char *host, int mode)
{
    struct path_values values = {
        .host = host, .pid = getpid(), .unix_ns = clock_read_ns(CLOCK_REALTIME)};
    char template[64], path[PATH_MAX];
    char *stem;

    *dump = (struct dump){.format = format_find(format), .mode = mode};
    if (!dump->format)
        return -EINVAL;
    /* Names sort by time across runs too, and samplers that share a folder never share a name. */
    snprintf(template, sizeof template, "{time}-%06d-{host}-{pid}",
             (int)(values.unix_ns % NS_PER_S / NS_PER_US));
    int status = path_template_expand(template, &values, &stem);
    if (status)
        return status;
    dump->prefix = files_path("%s/mssample-%s-", folder, stem);
    free(stem);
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
}

int dump_write(struct dump *dump, struct source source, const struct query *query, int64_t keep)
{
    struct selection selection = {.query = *query};
    struct staged_file file;
    char path[PATH_MAX];

    spell_path(dump, dump->written + 1, path);
    int status = staged_open(&file, path, dump->mode);
    if (status ||
        (status = staged_close(&file, dump->format->write(source, &selection, &file.stream))))
        return status;
    for (dump->written++; keep && dump->written - dump->removed > keep; unlink(path))
        spell_path(dump, ++dump->removed, path);
    return 0;
}
