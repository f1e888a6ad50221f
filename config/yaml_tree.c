/* Built from libyaml's events, because its own loader has no caps and allows cycles. */
#include "config/yaml_tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/intmap.h"
#include "base/text.h"
#include "config/words.h"
#include "config/yaml_errors.h"
#include "config/yaml_tabs.h"

struct builder {
    struct yaml_tree *tree;
    struct node *open[YAML_DEPTH_MAX];
    int depth;
    size_t expanded_size;
    struct intmap anchors;
    struct position at; /* of the current event */
};

int position_error(struct position at, const char *format, ...)
{
    char cause[ERROR_MAX];
    struct buffer file = {0};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    text_add_printable(&file, at.file);
    if (at.line)
        buffer_printf(&file, ":%d:%d", at.line, at.column);
    error_set(-EINVAL, "%s: %s", buffer_text(&file), cause);
    buffer_free(&file);
    return -EINVAL;
}

bool node_is_null(const struct node *node)
{
    return !node || (node->kind == NODE_SCALAR && !node->text[0]) ||
           (node->is_plain && word_is_one_of(span_from(node->text), "~|null"));
}

static int refuse_depth(const struct builder *builder)
{
    return position_error(builder->at, "nested more than %d levels deep", YAML_DEPTH_MAX);
}

static int count_size(struct builder *builder, size_t size)
{
    builder->expanded_size += size;
    if (builder->expanded_size > YAML_EXPANDED_MAX)
        return position_error(builder->at, "larger than %d MiB once aliases are expanded",
                              YAML_EXPANDED_MAX >> 20);
    return 0;
}

/* Gives a finished node to its parent. */
static int attach(struct builder *builder, const struct node *node)
{
    if (builder->depth == 0) {
        builder->tree->root = node;
        return 0;
    }
    struct node *parent = builder->open[builder->depth - 1];
    if (!array_reserve(&parent->items, &parent->capacity, parent->count + 1, sizeof(void *)))
        return error_no_memory();
    parent->items[parent->count++] = node;
    parent->expanded_size += node->expanded_size;
    if (parent->height <= node->height)
        parent->height = node->height + 1;
    return 0;
}

/* NULL if memory ran out. The tree owns the node either way. */
static struct node *new_node(struct builder *builder, enum node_kind kind, struct span text,
                             const yaml_char_t *anchor)
{
    enum { SIZE_PER_NODE = 8 };
    struct span name = span_from(anchor ? (const char *)anchor : "");
    struct node *node = calloc(1, sizeof *node + text.len + 1 + name.len + 1);

    if (!node)
        return NULL;
    node->kind = kind;
    node->position = builder->at;
    node->expanded_size = SIZE_PER_NODE + text.len;
    node->next_owned = builder->tree->owned;
    builder->tree->owned = node;
    span_copy(text, node->text, text.len + 1);
    span_copy(name, node->text + text.len + 1, name.len + 1);
    node->anchor = node->text + text.len + 1;
    return !anchor || intmap_put(&builder->anchors, intmap_text_key(name.at), node) ? node : NULL;
}

/* Standard tags change nothing here. Any other is most likely a glob that begins with '!'. */
static int check_tag(const struct builder *builder, const yaml_char_t *tag)
{
    struct span name = span_from(tag ? (const char *)tag : "");

    if (!tag || (span_skip_prefix(&name, "tag:yaml.org,2002:") &&
                 word_is_one_of(name, "str|int|float|bool|null|seq|map")))
        return 0;
    return position_error(builder->at, "the tag %s is not supported; " YAML_QUOTING_ADVICE,
                          word_quote(name).text);
}

static bool starts_with_curly_quote(struct span text)
{
    return span_skip_prefix(&text, "\u2018") || span_skip_prefix(&text, "\u2019") ||
           span_skip_prefix(&text, "\u201C") || span_skip_prefix(&text, "\u201D") ||
           span_skip_prefix(&text, "\u201E");
}

/* Inside a value it is just a character. At an edge it was meant as YAML's space. */
static bool has_stray_no_break_space(struct span text)
{
    return (text.len >= 2 && span_equals(span_of(text.at + text.len - 2, 2), "\u00A0")) ||
           memmem(text.at, text.len, ":\u00A0", 3) || span_skip_prefix(&text, "\u00A0") ||
           span_skip_prefix(&text, "-\u00A0");
}

static int add_scalar(struct builder *builder, const yaml_event_t *event)
{
    struct span text = span_of((const char *)event->data.scalar.value, event->data.scalar.length);
    yaml_scalar_style_t style = event->data.scalar.style;
    int result = check_tag(builder, event->data.scalar.tag);

    if (result < 0)
        return result;
    if (memchr(text.at, '\0', text.len))
        return position_error(builder->at, "a value may not hold a NUL character");
    if (style == YAML_PLAIN_SCALAR_STYLE && starts_with_curly_quote(text))
        return position_error(builder->at, "a curly quote; YAML takes only straight ones, ' or \"");
    if (style == YAML_PLAIN_SCALAR_STYLE && has_stray_no_break_space(text))
        return position_error(builder->at, "this text has " YAML_NO_BREAK_SPACE_ADVICE);
    /* No glob or path is meant to end in the newline that `|` and `>` keep. */
    if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE)
        while (text.len && text.at[text.len - 1] == '\n')
            text.len--;

    struct node *node = new_node(builder, NODE_SCALAR, text, event->data.scalar.anchor);
    if (!node)
        return error_no_memory();
    const char *tag = (const char *)event->data.scalar.tag;
    node->is_plain = style == YAML_PLAIN_SCALAR_STYLE && !(tag && strcmp(tag, YAML_STR_TAG) == 0);
    result = count_size(builder, node->expanded_size);
    return result < 0 ? result : attach(builder, node);
}

static int open_collection(struct builder *builder, enum node_kind kind, const yaml_char_t *anchor,
                           const yaml_char_t *tag)
{
    int result = builder->depth < YAML_DEPTH_MAX ? check_tag(builder, tag) : refuse_depth(builder);
    if (result < 0)
        return result;

    struct node *node = new_node(builder, kind, span_from(""), anchor);
    if (!node)
        return error_no_memory();
    node->is_open = true;
    node->height = 1;
    builder->open[builder->depth++] = node;
    return count_size(builder, node->expanded_size);
}

static int close_collection(struct builder *builder)
{
    struct node *node = builder->open[--builder->depth];
    node->is_open = false;
    return attach(builder, node);
}

static int add_alias(struct builder *builder, const char *name)
{
    const struct node *node = intmap_get(&builder->anchors, intmap_text_key(name));

    if (!node || strcmp(node->anchor, name) != 0)
        return position_error(
            builder->at, "'*' begins an alias, and no anchor is named %s; " YAML_QUOTING_ADVICE,
            word_quote(span_from(name)).text);
    if (node->is_open)
        return position_error(builder->at, "the alias %s is inside what it names, which is a cycle",
                              word_quote(span_from(name)).text);
    if (builder->depth + node->height > YAML_DEPTH_MAX)
        return refuse_depth(builder);
    int result = count_size(builder, node->expanded_size);
    return result < 0 ? result : attach(builder, node);
}

static int add_event(struct builder *builder, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        if (builder->tree->root)
            return position_error(builder->at, "a second document begins here; remove the '---'");
        return 0;
    case YAML_SCALAR_EVENT:
        return add_scalar(builder, event);
    case YAML_ALIAS_EVENT:
        return add_alias(builder, (const char *)event->data.alias.anchor);
    case YAML_SEQUENCE_START_EVENT:
        return open_collection(builder, NODE_LIST, event->data.sequence_start.anchor,
                               event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return open_collection(builder, NODE_MAP, event->data.mapping_start.anchor,
                               event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return builder->depth ? close_collection(builder) : 0;
    default:
        return 0;
    }
}

static int build(struct yaml_tree *tree, yaml_parser_t *parser, struct span text, const char *file)
{
    struct builder builder = {.tree = tree};
    int result = 0;

    for (bool ended = false; !ended && result == 0;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            result = yaml_explain(parser, text, file);
            break;
        }
        builder.at = position_of_mark(file, event.start_mark);
        result = add_event(&builder, &event);
        ended = event.type == YAML_STREAM_END_EVENT || event.type == YAML_NO_EVENT;
        yaml_event_delete(&event);
    }
    intmap_free(&builder.anchors);
    return result;
}

int yaml_tree_parse(struct yaml_tree *tree, struct span text, const char *file)
{
    char *copy = malloc(text.len + 1);
    yaml_parser_t parser;

    *tree = (struct yaml_tree){0};
    if (!copy || !yaml_parser_initialize(&parser)) {
        free(copy);
        return error_no_memory();
    }
    span_copy(text, copy, text.len + 1);
    yaml_replace_harmless_tabs(copy, text.len);
    yaml_parser_set_input_string(&parser, (const unsigned char *)copy, text.len);
    int result = build(tree, &parser, span_of(copy, text.len), file);
    yaml_parser_delete(&parser);
    free(copy);
    return result;
}

void yaml_tree_free(struct yaml_tree *tree)
{
    for (struct node *node = tree->owned, *next; node; node = next) {
        next = node->next_owned;
        free(node->items);
        free(node);
    }
    *tree = (struct yaml_tree){0};
}
