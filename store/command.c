#include "store/command.h"

#include <stdlib.h>

#include "base/secrets.h"
#include "base/text.h"

struct span command_unpadded(struct span words)
{
    enum { EMPTY_ARGUMENTS_MAX = 2 };
    struct span text = words;

    while (text.len && text.at[text.len - 1] == '\0')
        text.len--;
    if (text.len && memchr(text.at, '\0', text.len))
        return words.len - text.len > 1 + EMPTY_ARGUMENTS_MAX ? text : words;
    while (text.len && text.at[text.len - 1] == ' ')
        text.len--;
    return text;
}

static bool is_source(struct span word)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".C",  ".cu", ".m",
                                             ".f", ".F",  ".f90", ".F90", ".rs", ".go", ".java"};
    const char *dot = word.len ? memrchr(word.at, '.', word.len) : NULL;

    for (size_t i = 0; dot && dot > word.at && *word.at != '-' && i < COUNT_OF(extensions); i++)
        if (span_equals(span_of(dot, word.len - (size_t)(dot - word.at)), extensions[i]))
            return !memchr(word.at, ' ', word.len);
    return false;
}

struct span command_source(struct span list)
{
    for (struct span word, previous = {0}; fact_next_item(&list, &word); previous = word)
        if (previous.at && is_source(word) && !span_equals(previous, "-o") &&
            !span_equals(previous, "-include"))
            return word;
    return (struct span){0};
}

/* Moves a cut by up to `slack` steps to the start of a word, or else to that of a character. */
static size_t settle(struct span list, size_t at, int step, size_t slack)
{
    for (size_t each = at; slack-- && each > 0 && each < list.len; each += (size_t)step)
        if (list.at[each - 1] == FACT_ITEM_END)
            return each;
    while (at > 0 && at < list.len && (list.at[at] & 0xC0) == 0x80)
        at += (size_t)step;
    return at;
}

/* The mark is a word by itself, unless the cut is inside one. */
static void add_after_cut(struct buffer *out, struct span list, size_t from, size_t to)
{
    buffer_add_text(out, COMMAND_CUT);
    if (from == list.len || list.at[from - 1] == FACT_ITEM_END)
        buffer_add_char(out, FACT_ITEM_END);
    buffer_add(out, list.at + from, to - from);
}

void command_add_cut(struct buffer *out, struct span list, size_t room)
{
    if (list.len <= room) {
        buffer_add(out, list.at, list.len);
        return;
    }
    struct span source = command_source(list);
    size_t source_end = source.len ? (size_t)(source.at - list.at) + source.len + 1 : 0;
    size_t source_len = source.len ? (size_t)min64((int64_t)source.len + 1, (int64_t)room / 2) : 0;
    size_t spare = room - source_len - 2 * sizeof COMMAND_CUT;
    size_t head = settle(list, spare - spare / 3, -1, spare / 4);
    size_t tail = settle(list, list.len - (spare - head), 1, spare / 4);

    if (source_end <= head || source_end - source_len >= tail) {
        buffer_add(out, list.at, head);
    } else if (source_end - source_len <= head) {
        buffer_add(out, list.at, source_end);
    } else if (source_end >= tail) {
        buffer_add(out, list.at, head);
        tail = settle(list, source_end - source_len, 1, 0);
    } else {
        buffer_add(out, list.at, head);
        add_after_cut(out, list, settle(list, source_end - source_len, 1, 0), source_end);
    }
    add_after_cut(out, list, tail, list.len);
}

char *command_make(struct span words)
{
    struct buffer list = {0}, cut = {0};

    secrets_mask(words, &list);
    if (list.len == 0 || list.data[list.len - 1])
        buffer_add_char(&list, '\0');
    for (char *at = list.data; list.data && at < list.data + list.len; at++)
        *at = (char)(*at == '\0' ? FACT_ITEM_END : *at == FACT_ITEM_END ? '?' : *at);
    /* Cleaning may triple the length, and is too slow for all of a huge command. */
    if (list.data && !list.failed)
        command_add_cut(&cut, buffer_span(&list), ATTRIBUTE_TEXT_MAX);
    char *command = list.failed || cut.failed ? NULL : text_clean_copy(buffer_span(&cut));
    if (command && strlen(command) > ATTRIBUTE_TEXT_MAX) {
        buffer_reset(&cut);
        command_add_cut(&cut, span_from(command), ATTRIBUTE_TEXT_MAX);
        free(command);
        command = cut.failed ? NULL : strdup(buffer_text(&cut));
    }
    buffer_free(&list);
    buffer_free(&cut);
    return command;
}

void command_add_joined(struct buffer *out, struct span list)
{
    for (struct span word; fact_next_item(&list, &word);) {
        buffer_add(out, word.at, word.len);
        buffer_add_text(out, list.len ? " " : "");
    }
}
