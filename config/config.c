#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "config/dumps.h"
#include "config/operators.h"
#include "config/serving.h"
#include "config/words.h"

#define FILE_SIZE_MAX ((size_t)MIB)
#define BYTES_MAX (KIB * KIB * GIB)
#define IN_CONFIG(field) offsetof(struct config, field)

static const struct config defaults = {
    .interval_ns = 100 * NS_PER_MS,
    .capacity = 36000,
    .memory_limit = 64 * MIB,
    .file_mode = 0600,
    .sync_ns = 10 * NS_PER_S,
    .pss = PSS_AUTO,
    .event_buffer = MIB,
    .arguments = true,
    .gpus = true,
    .builtin_operators = true,
};

static int parse_file_mode(const struct key *key, const char *text, void *field)
{
    struct span digits = span_from(text);
    int64_t mode = 0;

    (void)key;
    if (!span_skip_prefix(&digits, "0o"))
        span_skip_prefix(&digits, "0O");
    if (digits.len == 0 || digits.len > 5 || strspn(digits.at, "01234567") != digits.len)
        return error_set(-EINVAL, "%s is not an octal mode; write it like 0640",
                         word_quote(span_from(text)).text);
    for (size_t i = 0; i < digits.len; i++)
        mode = mode * 8 + (digits.at[i] - '0');
    if (mode & ~0666)
        return error_set(-EINVAL, "'%s' grants more than read and write; the most is 0666", text);
    if ((mode & 0600) != 0600)
        return error_set(-EINVAL, "'%s' must let the owner read and write, as 0640 does", text);
    *(int64_t *)field = mode;
    return 0;
}

static bool means_never(const char *text)
{
    return means_off(text) || word_is_one_of(span_from(text), "never|none");
}

static int parse_sync(const struct key *key, const char *text, void *field)
{
    if (means_never(text) || means_on(text)) {
        *(int64_t *)field = means_on(text) ? defaults.sync_ns : 0;
        return 0;
    }
    if (parse_time(key, text, field) < 0)
        return error_set(-EINVAL, "expected off or a period: %s", error_message());
    return 0;
}

static int parse_event_buffer(const struct key *key, const char *text, void *field)
{
    *(int64_t *)field = 0;
    return means_never(text) ? 0 : parse_size(key, text, field);
}

static int parse_pss(const struct key *key, const char *text, void *field)
{
    struct config *config = field;

    config->pss_period_ns = 0;
    if (means_on(text) || word_is_one_of(span_from(text), "auto"))
        config->pss = PSS_AUTO;
    else if (means_never(text))
        config->pss = PSS_OFF;
    else if (parse_time(key, text, &config->pss_period_ns) == 0)
        config->pss = PSS_PERIODIC;
    else
        return error_set(-EINVAL, "expected auto, off or a period: %s", error_message());
    return 0;
}

static int parse_inspect(const struct key *key, const char *text, void *field)
{
    enum inspection *level = field;

    (void)key;
    if (means_never(text))
        *level = INSPECT_OFF;
    else if (word_is_one_of(span_from(text), "waits"))
        *level = INSPECT_WAITS;
    else if (means_on(text) || word_is_one_of(span_from(text), "all"))
        *level = INSPECT_ALL;
    else
        return error_set(-EINVAL, "expected off, waits or all, not %s",
                         word_quote(span_from(text)).text);
    return 0;
}

static int read_rotate(const struct key *key, const struct node *node, void *field)
{
    static const struct key rotate_keys[] = {
        {"size", IN_CONFIG(rotate_size), .parse = parse_size, KIB, BYTES_MAX},
        {"keep", IN_CONFIG(rotate_keep), .parse = parse_count, 0, INT_MAX},
        {0},
    };
    struct config *config = field;

    config->rotate_size = config->rotate_keep = 0;
    if (means_never(node->text))
        return 0;
    int result = keys_read(rotate_keys, node, key->name, config);
    if (result == 0 && config->rotate_size == 0)
        return position_error(node->position, "rotate needs a 'size', such as 64MiB");
    return result;
}

/* A key at offset 0 sets several fields, and takes the whole struct. */
static const struct key config_keys[] = {
    {"interval", IN_CONFIG(interval_ns), .parse = parse_time, INTERVAL_MIN_NS, INTERVAL_MAX_NS},
    {"duration", IN_CONFIG(duration_ns), .parse = parse_time, 0, PERIOD_MAX_NS},
    {"capacity", IN_CONFIG(capacity), .parse = parse_count, CAPACITY_MIN, CAPACITY_MAX},
    {"memory_limit", IN_CONFIG(memory_limit), .parse = parse_size, MEMORY_LIMIT_MIN, BYTES_MAX},
    {"output", IN_CONFIG(output), .parse = parse_path},
    {"summary", IN_CONFIG(summary), .parse = parse_path},
    {"file_mode", IN_CONFIG(file_mode), .parse = parse_file_mode},
    {"sync", IN_CONFIG(sync_ns), .parse = parse_sync, NS_PER_MS, PERIOD_MAX_NS},
    {"rotate", 0, .read = read_rotate},
    {"keep_runs", IN_CONFIG(keep_runs), .parse = parse_count, 0, INT_MAX},
    {"pss", 0, .parse = parse_pss, NS_PER_MS, PERIOD_MAX_NS},
    {"inspect", IN_CONFIG(inspect), .parse = parse_inspect},
    {"arguments", IN_CONFIG(arguments), .parse = parse_switch},
    {"programs", IN_CONFIG(programs), .parse = parse_switch},
    {"per_cpu", IN_CONFIG(per_cpu), .parse = parse_switch},
    {"gpus", IN_CONFIG(gpus), .parse = parse_switch},
    {"event_buffer", IN_CONFIG(event_buffer), .parse = parse_event_buffer, 4 * KIB, GIB},
    {"builtin_operators", IN_CONFIG(builtin_operators), .parse = parse_switch},
    {"operators", 0, .read = operator_rules_read},
    {"dumps", 0, .read = dumps_read},
    {"listen", IN_CONFIG(listen), .parse = parse_address},
    {"metrics_token", IN_CONFIG(metrics_token), .parse = parse_token},
    {"allowed_hosts", IN_CONFIG(allowed_hosts), .read = read_host_names},
    {0},
};
_Static_assert(COUNT_OF(config_keys) <= KEYS_MAX, "raise KEYS_MAX");

void strings_free(struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
}

void config_init(struct config *config)
{
    *config = defaults;
}

void config_free(struct config *config)
{
    free(config->output);
    free(config->summary);
    free(config->metrics_token);
    free(config->allowed_hosts);
    operator_rules_free(config);
    dumps_free(config);
    *config = defaults;
}

int config_set(struct config *config, const char *key, const char *value)
{
    const struct key *found = keys_find(config_keys, key);

    if (!found)
        return -EINVAL;
    if (!found->parse)
        return error_set(-EINVAL, "can be set only in a config file");
    return found->parse(found, value, (char *)config + found->offset);
}

/* Puts the file's name before the message. */
static int blame_file(int code, const char *file_name)
{
    struct buffer name = {0};

    text_add_printable(&name, file_name);
    error_set(code, "%s: %s", buffer_text(&name), error_message());
    buffer_free(&name);
    return code;
}

int config_parse(struct config *config, struct span yaml, const char *file_name)
{
    struct yaml_tree tree;

    if (yaml.len > FILE_SIZE_MAX)
        return blame_file(error_set(-EFBIG, "larger than 1 MiB, the most for a config"), file_name);
    int result = yaml_tree_parse(&tree, yaml, file_name);
    if (result == 0 && !node_is_null(tree.root))
        result = keys_read(config_keys, tree.root, "the config", config);
    yaml_tree_free(&tree);
    return result;
}

/* Stops just past the limit. The size is not known ahead, since the file may be a pipe. */
static int read_capped(int descriptor, struct buffer *text)
{
    enum { CHUNK = 16384 };

    while (text->len <= FILE_SIZE_MAX) {
        char *room = buffer_reserve(text, CHUNK);
        if (!room)
            return -ENOMEM;
        ssize_t got = read(descriptor, room, CHUNK);
        if (got == 0)
            break;
        if (got > 0)
            text->len += (size_t)got;
        else if (errno != EINTR)
            return error_from_errno();
    }
    return 0;
}

int config_load(struct config *config, const char *path)
{
    struct buffer text = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int result = descriptor < 0 ? error_from_errno() : read_capped(descriptor, &text);

    if (descriptor >= 0)
        close(descriptor);
    if (result < 0)
        blame_file(error_system(result, "can't read the config"), path);
    else
        result = config_parse(config, buffer_span(&text), path);
    buffer_free(&text);
    return result;
}
