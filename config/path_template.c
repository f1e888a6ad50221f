#include "config/path_template.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "config/path_pattern.h"
#include "config/words.h"

int64_t path_template_own_task(void)
{
    static const char *const names[] = {"SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID",
                                        "SGE_TASK_ID"};
    int64_t task;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && span_to_int(span_from(value), &task) && task >= 0)
            return task;
    }
    return UNKNOWN;
}

static void add_host(struct buffer *out, const char *host)
{
    /* A host name may hold anything, and must not lead into another folder. */
    for (const char *at = host && *host ? host : "unknown"; *at; at++)
        buffer_add(out, *at == '/' ? "_" : at, 1);
}

static void add_time(struct buffer *out, int64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_S);
    struct tm utc = {0};
    char text[32];

    gmtime_r(&seconds, &utc);
    buffer_add(out, text, strftime(text, sizeof text, "%Y%m%dT%H%M%SZ", &utc));
}

static void add_any_time(struct buffer *out)
{
    for (const char *at = "00000000T000000Z"; *at; at++)
        buffer_add(out, *at == '0' ? ANY_DIGIT : at, 1);
}

static int refuse_brace(const char *path, const char *brace)
{
    static const char *const placeholders[] = {"{host}", "{pid}", "{rank}", "{task}", "{time}"};
    const char *end = strchr(brace, '}');
    char word[128];

    if (!end || end == brace)
        return error_set(-EINVAL, "%s has a lone '%c'; write it twice for a brace in the name",
                         word_quote(span_from(path)).text, *brace);
    span_copy(span_of(brace, (size_t)(end - brace) + 1), word, sizeof word);
    return word_error_unknown("placeholder", word, placeholders, COUNT_OF(placeholders));
}

static int expand(const char *path, const struct path_values *values, bool is_pattern,
                  struct buffer *out)
{
    if (!*path)
        return error_set(-EINVAL, "the path is empty");
    for (struct span rest = span_from(path); rest.len;) {
        char first = *rest.at;
        if (span_skip_prefix(&rest, "{{") || span_skip_prefix(&rest, "}}")) {
            buffer_add_char(out, first);
        } else if (span_skip_prefix(&rest, "{host}")) {
            add_host(out, values->host);
        } else if (is_pattern && span_skip_prefix(&rest, "{pid}")) {
            buffer_add_text(out, ANY_NUMBER);
        } else if (is_pattern && span_skip_prefix(&rest, "{time}")) {
            add_any_time(out);
        } else if (span_skip_prefix(&rest, "{pid}")) {
            buffer_printf(out, "%" PRId64, values->pid);
        } else if (span_skip_prefix(&rest, "{rank}")) {
            buffer_printf(out, "%" PRId64, max64(values->rank, 0));
        } else if (span_skip_prefix(&rest, "{task}")) {
            buffer_printf(out, "%" PRId64, max64(values->task, 0));
        } else if (span_skip_prefix(&rest, "{time}")) {
            add_time(out, values->unix_ns);
        } else if (first == '{' || first == '}') {
            return refuse_brace(path, rest.at);
        } else {
            buffer_add_char(out, first);
            rest = span_of(rest.at + 1, rest.len - 1);
        }
    }
    buffer_add_char(out, '\0');
    return out->failed ? error_no_memory() : 0;
}

int path_template_check(const char *path)
{
    struct buffer unused = {0};
    int result = expand(path, &(struct path_values){0}, false, &unused);

    buffer_free(&unused);
    return result;
}

static int expand_to_text(const char *path, const struct path_values *values, bool is_pattern,
                          char **out)
{
    struct buffer expanded = {0};
    int result = expand(path, values, is_pattern, &expanded);

    if (result < 0)
        buffer_free(&expanded);
    else
        *out = expanded.data;
    return result;
}

int path_template_expand(const char *path, const struct path_values *values, char **out)
{
    return expand_to_text(path, values, false, out);
}

int path_template_pattern(const char *path, const struct path_values *values, char **out)
{
    return expand_to_text(path, values, true, out);
}
