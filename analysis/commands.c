#include "analysis/commands.h"

#include "base/text.h"
#include "store/command.h"

enum { COMMAND_COLUMNS = 60 };

const char *process_command(const struct row *process)
{
    return process ? facts_text(process->facts, A_COMMAND) : NULL;
}

const struct row *process_parent(const struct page *page, const struct row *child)
{
    for (size_t i = 0; i < page->count; i++)
        if (page->rows[i]->is.id == child->is.parent)
            return page->rows[i];
    return NULL;
}

bool processes_have_same_command(const struct row *a, const struct row *b)
{
    return process_command(a) && process_command(b) &&
           strcmp(process_command(a), process_command(b)) == 0;
}

bool process_is_step(const struct page *page, const struct row *row)
{
    return process_command(row) && !strstr(process_command(row), "from multiprocessing.") &&
           !processes_have_same_command(row, process_parent(page, row));
}

/* The last `count` parts of a path. */
static struct span path_end(struct span path, int count)
{
    for (size_t at = path.len; at-- > 0;)
        if (path.at[at] == '/' && at + 1 < path.len && --count == 0)
            return span_of(path.at + at + 1, path.len - at - 1);
    return path;
}

struct span command_source_name(const char *command)
{
    return path_end(command_source(span_from(command)), 1);
}

/* A title may also hold users, peers and queries, so only these words are taken from it. */
static bool is_role_word(struct span word)
{
    static const char *const words[] = {
        "archiver",  "autovacuum", "background", "cache",       "checkpointer", "collector",
        "io",        "launcher",   "listener",   "loader",      "logger",       "logical",
        "manager",   "master",     "monitor",    "parallel",    "pool",         "replication",
        "scheduler", "startup",    "stats",      "walreceiver", "walsender",    "walwriter",
        "worker",    "writer"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (span_equals(word, words[i]))
            return true;
    return false;
}

/* "NAME: ..." in one word. Returns the name with its colon, and leaves the rest. */
static struct span take_title(struct span *rest)
{
    struct span list = *rest;

    if (!fact_next_item(&list, rest) || list.len)
        return (struct span){0};
    struct span name = span_next_word(rest);
    return rest->len && name.len > 1 && name.at[name.len - 1] == ':' ? name : (struct span){0};
}

struct span command_role(const char *command)
{
    struct span rest = span_or_empty(command), word, role = {0};

    if (!take_title(&rest).len)
        return role;
    do /* a cluster's name may come first */
        word = span_next_word(&rest);
    while (word.len && word.at[word.len - 1] == ':');
    for (role.at = word.at; is_role_word(word); word = span_next_word(&rest))
        role.len = (size_t)(word.at - role.at) + word.len;
    return role.len ? role : span_from("session");
}

/* With no folder on the program, and if it `is_tight`, with little of any other. */
static void add_words(struct buffer *out, struct span list, bool is_tight)
{
    bool is_first = true;

    for (struct span word; fact_next_item(&list, &word); is_first = false) {
        bool is_path = word.len && *word.at == '/' && !memchr(word.at, ' ', word.len);
        struct span end =
            is_path && (is_first || is_tight) ? path_end(word, is_first ? 1 : 2) : word;
        if (!is_first && word.len - end.len > sizeof COMMAND_CUT)
            buffer_add_text(out, COMMAND_CUT "/");
        else if (!is_first)
            end = word;
        fact_add_item(out, end);
    }
}

/* A compiler's flags are the same for every file, so only the file is worth the room. */
static void add_compilation(struct buffer *out, struct span list, struct span source)
{
    struct span program;

    fact_next_item(&list, &program);
    fact_add_item(out, path_end(program, 1));
    if (source.at > list.at)
        fact_add_item(out, span_from(COMMAND_CUT));
    fact_add_item(out, path_end(source, 3));
    if (source.at + source.len + 1 < list.at + list.len)
        fact_add_item(out, span_from(COMMAND_CUT));
}

/* Control characters are spelled out before the cut, so that the line's width holds. */
void command_add_short(struct buffer *out, const char *command)
{
    struct span list = span_from(command), source = command_source(list);
    struct buffer words = {0}, printable = {0};
    char text[ATTRIBUTE_TEXT_MAX + 1];

    struct span role = command_role(command), title = list;
    if (role.len) {
        fact_add_item(&words, take_title(&title));
        fact_add_item(&words, role);
    } else {
        add_words(&words, list, false);
    }
    if (!role.len && words.len > COMMAND_COLUMNS) {
        buffer_reset(&words);
        if (source.len)
            add_compilation(&words, list, source);
        else
            add_words(&words, list, true);
    }
    for (struct span rest = buffer_span(&words), word; fact_next_item(&rest, &word);) {
        span_copy(word, text, sizeof text);
        text_add_printable(&printable, text);
        buffer_add_char(&printable, FACT_ITEM_END);
    }
    out->failed |= words.failed || printable.failed;
    buffer_reset(&words);
    if (!out->failed)
        command_add_cut(&words, buffer_span(&printable), COMMAND_COLUMNS);
    command_add_joined(out, buffer_span(&words));
    buffer_free(&words);
    buffer_free(&printable);
}
