#include "config/operators.h"
#include "config/match.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/error.h"
#include "config/words.h"

static int match_items(const struct key *key, const struct node *const *node,
                       const struct node *const **items, size_t *count)
{
    int result = key_list_items(key, node, MATCH_ITEMS_MAX, items, count);
    if (result == 0 && *count == 0)
        return position_error((*node)->position, "%s: an empty list matches nothing", key->name);
    return result;
}

static int read_globs(const struct key *key, const struct node *node, void *field)
{
    struct strings *globs = field;
    const struct node *const *items;
    size_t count;
    int result = match_items(key, &node, &items, &count);

    if (result < 0)
        return result;
    globs->items = calloc(count, sizeof *globs->items);
    if (!globs->items)
        return error_no_memory();
    globs->count = count;
    for (size_t i = 0; i < count && result == 0; i++)
        result = key_read_scalar(key, items[i], &globs->items[i], parse_text);
    return result;
}

static int read_env(const struct key *key, const struct node *node, void *field)
{
    if (node->kind == NODE_MAP)
        return position_error(node->position, "env: expected a glob such as 'SHARD=*', not a map");
    return read_globs(key, node, field);
}

static int read_integers(const struct key *key, const struct node *node, void *field)
{
    struct integers *integers = field;
    const struct node *const *items;
    size_t count;
    int result = match_items(key, &node, &items, &count);

    if (result < 0)
        return result;
    integers->items = calloc(count, sizeof *integers->items);
    if (!integers->items)
        return error_no_memory();
    integers->count = count;
    for (size_t i = 0; i < count && result == 0; i++)
        result = key_read_scalar(key, items[i], &integers->items[i], parse_count);
    return result;
}

static int parse_tristate(const struct key *key, const char *text, void *field)
{
    bool on = false;
    int result = parse_switch(key, text, &on);

    *(enum tristate *)field = on ? TRI_YES : TRI_NO;
    return result;
}

#define IN_MATCH(field) offsetof(struct match, field)

static const struct key match_keys[] = {
    {"thread", IN_MATCH(thread), .read = read_globs},
    {"process", IN_MATCH(process), .read = read_globs},
    {"parent", IN_MATCH(parent), .read = read_globs},
    {"cmdline", IN_MATCH(cmdline), .read = read_globs},
    {"env", IN_MATCH(env), .read = read_env},
    {"library", IN_MATCH(library), .read = read_globs},
    {"interpreter", IN_MATCH(interpreter), .read = read_globs},
    {"catches", IN_MATCH(catches), .read = read_integers, .least = 1, .most = 64},
    {"parent_catches", IN_MATCH(parent_catches), .read = read_integers, .least = 1, .most = 64},
    {"depth", IN_MATCH(depth), .read = read_integers, .most = INT_MAX},
    {"forked", IN_MATCH(forked), .parse = parse_tristate},
    {"main_thread", IN_MATCH(main_thread), .parse = parse_tristate},
    {"pid", IN_MATCH(pid), .read = read_integers, .least = 1, .most = INT_MAX},
    {"tid", IN_MATCH(tid), .read = read_integers, .least = 1, .most = INT_MAX},
    {0},
};

static bool is_empty(const struct match *match)
{
    return !match->thread.count && !match->process.count && !match->parent.count &&
           !match->cmdline.count && !match->env.count && !match->library.count &&
           !match->interpreter.count && !match_needs_signals(match) && !match->depth.count &&
           !match->pid.count && !match->tid.count && match->forked == TRI_ANY &&
           match->main_thread == TRI_ANY;
}

static int read_match(const struct key *key, const struct node *node, void *field)
{
    return keys_read(match_keys, node, key->name, field);
}

static int parse_name(const struct key *key, const char *text, void *field)
{
    struct operator_rule *rule = field;
    struct span name = span_from(text);

    if (name.len > OPERATOR_NAME_MAX)
        return error_set(-EINVAL, "%s is longer than %d bytes", word_quote(name).text,
                         OPERATOR_NAME_MAX);
    for (const char *at = text; *at; at++) {
        struct span rest = span_from(at);
        if ((unsigned char)*at < ' ' || *at == '\x7F')
            return error_set(-EINVAL, "%s holds a control character", word_quote(name).text);
        if (*at != '{')
            continue;
        size_t variable_len = span_skip_prefix(&rest, "{env:") ? strcspn(rest.at, "{}= ") : 0;
        if (variable_len == 0 || rest.at[variable_len] != '}')
            return error_set(-EINVAL, "%s has an unknown placeholder; a name takes only {env:NAME}",
                             word_quote(name).text);
        rule->is_template = true;
    }
    return parse_text(key, text, &rule->name);
}

static int parse_id(const struct key *key, const char *text, void *field)
{
    struct operator_rule *rule = field;
    int64_t id = 0;

    if (rule->is_template)
        return error_set(-EINVAL, "not allowed when the name holds {env:NAME}, since each value "
                                  "gets a generated id");
    int result = parse_count(key, text, &id);
    rule->id = (int)id;
    return result;
}

/* Keys are read in this order, and `id` depends on `name`. */
static const struct key operator_keys[] = {
    {"name", 0, .parse = parse_name},
    {"id", 0, .parse = parse_id, .most = GENERATED_ID_FIRST - 1},
    {"match", offsetof(struct operator_rule, match), .read = read_match},
    {0},
};

static int read_operator(struct operator_rule *rules, const struct node *const *nodes, size_t place)
{
    struct operator_rule *rule = &rules[place];
    struct position at = nodes[place]->position;

    rule->id = -1;
    int result = keys_read(operator_keys, nodes[place], "an operator", rule);
    if (result < 0)
        return result;
    if (!rule->name)
        return position_error(at, "the operator needs a 'name'");
    if (is_empty(&rule->match))
        return position_error(at, "operator %s needs a 'match', such as {thread: 'decode-*'}",
                              word_quote(span_from(rule->name)).text);
    if (rule->is_template)
        return 0;
    if (rule->id < 0)
        rule->id = (int)place;

    for (size_t other = 0; other < place; other++) {
        if (rules[other].id != rule->id)
            continue;
        bool by_place = rule->id == (int)place || rule->id == (int)other;
        return position_error(at, "duplicate id %d: operator %s shares it with %s at line %d%s",
                              rule->id, word_quote(span_from(rule->name)).text,
                              word_quote(span_from(rules[other].name)).text,
                              nodes[other]->position.line,
                              by_place ? " (an id defaults to the place in the list, from 0)" : "");
    }
    return 0;
}

int operator_rules_read(const struct key *key, const struct node *node, void *target)
{
    struct config *config = target;
    const struct node *const *items;
    size_t count;
    int result = key_list_items(key, &node, OPERATORS_MAX, &items, &count);

    operator_rules_free(config);
    if (result < 0 || count == 0)
        return result;
    config->operators = calloc(count, sizeof *config->operators);
    if (!config->operators)
        return error_no_memory();
    config->operator_count = count;
    for (size_t i = 0; i < count && result == 0; i++)
        result = read_operator(config->operators, items, i);
    return result;
}

void operator_rules_free(struct config *config)
{
    for (size_t i = 0; i < config->operator_count; i++) {
        struct match *match = &config->operators[i].match;
        free(config->operators[i].name);
        strings_free(&match->thread);
        strings_free(&match->process);
        strings_free(&match->parent);
        strings_free(&match->cmdline);
        strings_free(&match->env);
        strings_free(&match->library);
        strings_free(&match->interpreter);
        free(match->catches.items);
        free(match->parent_catches.items);
        free(match->depth.items);
        free(match->pid.items);
        free(match->tid.items);
    }
    free(config->operators);
    config->operators = NULL;
    config->operator_count = 0;
}
