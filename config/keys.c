#include "config/keys.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "config/path_template.h"
#include "config/units.h"
#include "config/words.h"

const struct key *keys_find(const struct key *keys, const char *name)
{
    const char *names[KEYS_MAX];
    size_t count = 0;

    for (; count < KEYS_MAX && keys[count].name; count++) {
        if (strcmp(keys[count].name, name) == 0)
            return &keys[count];
        names[count] = keys[count].name;
    }
    word_error_unknown("key", name, names, count);
    return NULL;
}

/* Inside braces, a slip in punctuation turns part of a value into a key. */
static int refuse_key(const struct node *key, const struct node *value)
{
    if (node_is_null(value) && key->text[0] >= '0' && key->text[0] <= '9')
        return position_error(key->position,
                              "the comma before %s ends a value; use a point for "
                              "decimals, and [1, 2] for a list",
                              word_quote(span_from(key->text)).text);
    if (node_is_null(value) && strchr(key->text, ':'))
        return position_error(key->position, "%s needs a space after the colon",
                              word_quote(span_from(key->text)).text);
    return position_error(key->position, "%s", error_message());
}

static int collect(const struct key *keys, const struct node *map, const struct node **values);

/* `<<: *defaults` supplies the keys that are not given yet. */
/* NOLINTNEXTLINE(misc-no-recursion): the tree's depth is capped */
static int merge(const struct key *keys, const struct node *from, const struct node **values)
{
    if (from->kind == NODE_MAP)
        return collect(keys, from, values);
    if (from->kind != NODE_LIST)
        return position_error(from->position, "'<<' takes a map, or a list of maps");
    int result = 0;
    for (size_t i = 0; i < from->count && result == 0; i++)
        result = merge(keys, from->items[i], values);
    return result;
}

/* Fills the places in `values`, which parallels `keys`, that are still empty. */
/* NOLINTNEXTLINE(misc-no-recursion): the tree's depth is capped */
static int collect(const struct key *keys, const struct node *map, const struct node **values)
{
    enum { MERGE = KEYS_MAX };
    const struct node *seen[MERGE + 1] = {0}, *merged = NULL;

    for (size_t i = 0; i + 1 < map->count; i += 2) {
        const struct node *name = map->items[i], *value = map->items[i + 1];
        if (name->kind != NODE_SCALAR)
            return position_error(name->position, "a key must be a word; " YAML_QUOTING_ADVICE);

        bool is_merge = strcmp(name->text, "<<") == 0;
        const struct key *key = is_merge ? NULL : keys_find(keys, name->text);
        if (!is_merge && !key)
            return refuse_key(name, value);
        size_t place = is_merge ? MERGE : (size_t)(key - keys);
        if (seen[place])
            return position_error(name->position, "duplicate key '%s'; the first is at line %d",
                                  name->text, seen[place]->position.line);
        seen[place] = name;
        if (is_merge)
            merged = value;
        else if (!values[place])
            values[place] = value;
    }
    return merged ? merge(keys, merged, values) : 0;
}

int keys_read(const struct key *keys, const struct node *map, const char *what, void *target)
{
    const struct node *values[KEYS_MAX] = {0};

    if (map->kind != NODE_MAP)
        return position_error(
            map->position, "%s must be a map of 'key: value' pairs, such as '%s: ...', not %s",
            what, keys[0].name,
            map->kind == NODE_LIST ? "a list" : word_quote(span_from(map->text)).text);
    int result = collect(keys, map, values);
    for (size_t i = 0; i < KEYS_MAX && result == 0; i++) {
        if (!values[i] || node_is_null(values[i]))
            continue;
        const struct key *key = &keys[i];
        void *field = (char *)target + key->offset;
        result = key->read ? key->read(key, values[i], field)
                           : key_read_scalar(key, values[i], field, key->parse);
    }
    return result;
}

int key_read_scalar(const struct key *key, const struct node *node, void *field,
                    int (*parse)(const struct key *, const char *, void *))
{
    if (node->kind != NODE_SCALAR)
        return position_error(node->position,
                              "%s: expected one value, not a %s; text that begins with '%c' goes "
                              "in single quotes",
                              key->name, node->kind == NODE_LIST ? "list" : "map",
                              node->kind == NODE_LIST ? '[' : '{');
    int result = parse(key, node->text, field);
    if (result == -EINVAL)
        return position_error(node->position, "%s: %s", key->name, error_message());
    return result;
}

int key_list_items(const struct key *key, const struct node *const *node, size_t most,
                   const struct node *const **items, size_t *count)
{
    bool is_list = (*node)->kind == NODE_LIST;

    *items = is_list ? (*node)->items : node;
    *count = is_list ? (*node)->count : 1;
    if (*count > most)
        return position_error((*items)[most]->position, "%s: more than %zu items", key->name, most);
    for (size_t i = 0; i < *count; i++)
        if (node_is_null((*items)[i]))
            return position_error((*items)[i]->position, "%s: an item is empty", key->name);
    return 0;
}

struct shown_unit {
    int64_t scale;
    const char *name;
};

/* In the first unit that divides it. The last has a scale of 1. */
static struct number_text show(int64_t value, const struct shown_unit *unit)
{
    struct number_text shown;
    while (value % unit->scale)
        unit++;
    snprintf(shown.text, sizeof shown.text, "%" PRId64 "%s", value / unit->scale, unit->name);
    return shown;
}

static int parse_in_range(const struct key *key, const char *text, int64_t *field,
                          int (*parse)(const char *, int64_t *), const struct shown_unit *units)
{
    int64_t value;
    int result = parse(text, &value);

    if (result < 0)
        return result;
    if (value < key->least)
        return error_set(-EINVAL, "%s is too small; the least is %s",
                         word_quote(span_from(text)).text, show(key->least, units).text);
    if (value > key->most)
        return error_set(-EINVAL, "%s is too large; the most is %s",
                         word_quote(span_from(text)).text, show(key->most, units).text);
    *field = value;
    return 0;
}

int parse_time(const struct key *key, const char *text, void *field)
{
    static const struct shown_unit units[] = {
        {86400 * NS_PER_S, "d"}, {3600 * NS_PER_S, "h"}, {NS_PER_MS, "ms"}, {1, "ns"}};
    return parse_in_range(key, text, field, units_parse_time, units);
}

int parse_size(const struct key *key, const char *text, void *field)
{
    static const struct shown_unit units[] = {{1024 * GIB, "TiB"}, {KIB, "KiB"}, {1, "B"}};
    return parse_in_range(key, text, field, units_parse_size, units);
}

int parse_count(const struct key *key, const char *text, void *field)
{
    static const struct shown_unit units[] = {{1, ""}};
    return parse_in_range(key, text, field, units_parse_count, units);
}

bool means_on(const char *text)
{
    return word_is_one_of(span_from(text), "true|yes|on");
}

bool means_off(const char *text)
{
    return word_is_one_of(span_from(text), "false|no|off");
}

int parse_switch(const struct key *key, const char *text, void *field)
{
    bool on = means_on(text) || word_is_one_of(span_from(text), "y|1");

    (void)key;
    if (!on && !means_off(text) && !word_is_one_of(span_from(text), "n|0"))
        return error_set(-EINVAL, "expected true or false, not %s",
                         word_quote(span_from(text)).text);
    *(bool *)field = on;
    return 0;
}

int parse_text(const struct key *key, const char *text, void *field)
{
    char **owned = field;

    (void)key;
    if (strlen(text) > VALUE_MAX)
        return error_set(-EINVAL, "%s is longer than %d bytes", word_quote(span_from(text)).text,
                         VALUE_MAX);
    char *copy = strdup(text);
    if (!copy)
        return error_no_memory();
    free(*owned);
    *owned = copy;
    return 0;
}

/* No shell expands the ~ in a config, and a folder of that name is dangerous to remove. */
static int parse_path_in_home(const struct key *key, const char *after_tilde, void *field)
{
    const char *home = secure_getenv("HOME");
    struct buffer path = {0};

    if (!home || !*home)
        return error_set(-EINVAL, "the path begins with '~', but HOME is not set");
    for (; *home; home++) {
        if (*home == '{' || *home == '}')
            buffer_add_char(&path, *home);
        buffer_add_char(&path, *home);
    }
    buffer_add(&path, after_tilde, strlen(after_tilde) + 1);
    int result = path.failed ? error_no_memory() : parse_text(key, path.data, field);
    buffer_free(&path);
    return result;
}

int parse_path(const struct key *key, const char *text, void *field)
{
    int result = path_template_check(text);

    if (result < 0)
        return result;
    if (means_on(text) || means_off(text))
        return error_set(-EINVAL, "expected a path, not '%s'; if that is its name, write ./%s",
                         text, text);
    if (text[0] == '~' && (text[1] == '/' || !text[1]))
        return parse_path_in_home(key, text + 1, field);
    return parse_text(key, text, field);
}
