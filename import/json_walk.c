#include "import/json_walk.h"

#include <stdlib.h>

#include "base/text.h"
#include "config/words.h"

#define DECODING (JSON_DECODE_ANY | JSON_ALLOW_NUL)

/* Finds where a value ends, over any number of pieces. */
struct extent {
    int64_t depth;
    bool is_in_string, is_escaped, is_whole;
};

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/* Returns how much of the piece belongs to the value. */
static size_t extend(struct extent *extent, struct span piece)
{
    size_t at = 0;

    for (; at < piece.len && !extent->is_whole; at++) {
        char c = piece.at[at];
        if (extent->is_in_string) {
            extent->is_in_string = c != '"' || extent->is_escaped;
            extent->is_escaped = c == '\\' && !extent->is_escaped;
            extent->is_whole = !extent->is_in_string && extent->depth == 0;
        } else if (c == '"') {
            extent->is_in_string = true;
        } else if (c == '{' || c == '[') {
            extent->depth++;
        } else if (extent->depth) {
            extent->is_whole = (c == '}' || c == ']') && --extent->depth == 0;
        } else if (c == '}' || c == ']' || c == ',' || is_space(c)) {
            extent->is_whole = true;
            break;
        }
    }
    return at;
}

int walk_peek(struct input *input)
{
    for (struct span ahead; (ahead = input_peek(input, 1)).len;) {
        size_t spaces = 0;
        while (spaces < ahead.len && is_space(ahead.at[spaces]))
            spaces++;
        input_skip(input, spaces);
        if (spaces < ahead.len)
            return (unsigned char)ahead.at[spaces];
    }
    return WALK_END;
}

static void refuse_next(struct input *input, const char *expected)
{
    char found[17];

    if (walk_peek(input) == WALK_END) {
        input_refuse(input, input->at, "the file is cut short: expected %s", expected);
        return;
    }
    text_clean(input_peek(input, sizeof found), found, sizeof found);
    found[strcspn(found, "\r\n")] = '\0';
    input_refuse(input, input->at, "expected %s, and found %s", expected,
                 word_quote(span_from(found)).text);
}

static bool expect(struct input *input, char wanted, const char *expected)
{
    if (walk_peek(input) == wanted)
        input_skip(input, 1);
    else
        refuse_next(input, expected);
    return !input->status;
}

struct walk walk_enter(struct input *input, char opener, const char *what)
{
    walk_peek(input);
    struct walk walk = {.input = input, .closer = opener == '[' ? ']' : '}', .at = input->at};

    expect(input, opener, what);
    return walk;
}

static bool take_key(struct walk *walk)
{
    struct item key;

    if (walk_peek(walk->input) != '"')
        refuse_next(walk->input, "a key in double quotes");
    if (!walk_take(walk->input, &key))
        return false;
    text_clean(span_from(json_string_value(key.value)), walk->key, sizeof walk->key);
    item_free(&key);
    return expect(walk->input, ':', "':'");
}

/* A comma may follow the last item, as it does in traces that were written as they went. */
bool walk_next(struct walk *walk)
{
    struct input *input = walk->input;
    int next = walk_peek(input);

    if (walk->count && !walk->is_at_item && next != walk->closer &&
        !(next == WALK_END && walk->may_stay_open) &&
        expect(input, ',', walk->closer == ']' ? "',' or ']'" : "',' or '}'"))
        next = walk_peek(input);
    walk->is_at_item = false;
    walk->was_left_open = next == WALK_END && walk->may_stay_open;
    if (next == walk->closer)
        input_skip(input, 1);
    if (input->status || next == walk->closer || walk->was_left_open)
        return false;
    walk->count++;
    return walk->closer == ']' || take_key(walk);
}

static bool is_odd_number(struct span word)
{
    bool is_huge =
        word.len && strspn(word.at, "0123456789") == word.len && !span_to_int(word, &(int64_t){0});

    return is_huge || span_equals(word, "NaN") || span_equals(word, "Infinity") ||
           span_equals(word, "-Infinity");
}

/* Profilers write a few things that jansson refuses: bytes that are not UTF-8, NaN and Infinity,
 * and integers of 64 unsigned bits. Such a number becomes {}, which no needed field accepts. */
static char *mend(struct span text)
{
    char *copy = memchr(text.at, '\0', text.len) ? NULL : text_clean_copy(text);
    size_t size = copy ? strlen(copy) : 0;

    for (size_t at = 0, len; at < size; at += len ? len : 1) {
        len = copy[at] == '"' ? extend(&(struct extent){0}, span_of(copy + at, size - at))
                              : strcspn(copy + at, "\"{}[],: \t\r\n");
        if (is_odd_number(span_of(copy + at, len))) {
            memset(copy + at, ' ', len);
            copy[at] = '{';
            copy[at + 1] = '}';
        }
    }
    return copy;
}

static json_t *decode(struct span text, json_error_t *failure)
{
    json_t *value = json_loadb(text.at, text.len, DECODING, failure);
    char *mended = value ? NULL : mend(text);
    json_error_t second;

    if (mended && !(value = json_loads(mended, DECODING, &second)) && strlen(mended) == text.len)
        *failure = second;
    free(mended);
    return value;
}

static void refuse_value(struct item *item, const json_error_t *failure, bool is_whole)
{
    struct input *input = item->input;
    size_t good = (size_t)clamp64(failure->position - 1, 0, (int64_t)item->text.len);
    bool wants_more = !is_whole && (size_t)failure->position + 4 >= item->text.len;
    char cause[sizeof failure->text];

    text_clean(span_from(failure->text), cause, sizeof cause);
    if (json_error_code(failure) == json_error_out_of_memory)
        input_note(input, error_no_memory());
    else if (wants_more && item->text.len > WALK_VALUE_MAX)
        input_refuse(input, item->at, "this value is over the limit of %d MiB",
                     WALK_VALUE_MAX >> 20);
    else if (wants_more && json_error_code(failure) != json_error_stack_overflow)
        input_refuse(input, position_after(item->at, item->text), "the file is cut short");
    else
        input_refuse(input, position_after(item->at, span_of(item->text.at, good)),
                     "invalid JSON: %s", cause);
}

bool walk_take(struct input *input, struct item *item)
{
    struct extent extent = {0};
    json_error_t failure;
    size_t len = 0;

    walk_peek(input);
    *item = (struct item){.input = input, .at = input->at};
    do {
        item->text = input_peek(input, len + 1);
        if (item->text.len <= len)
            break;
        len += extend(&extent, span_of(item->text.at + len, item->text.len - len));
    } while (!extent.is_whole && len <= WALK_VALUE_MAX);
    if (len == 0)
        refuse_next(input, "a value");
    if (len == 0 || input->status) {
        item->text.len = 0;
        return false;
    }
    item->text.len = len;
    if (!(item->value = decode(item->text, &failure)))
        refuse_value(item, &failure, extent.is_whole);
    input_skip(input, len);
    return item->value;
}

void walk_skip(struct input *input, struct spool *copy)
{
    struct extent extent = {0};

    walk_peek(input);
    struct position_in start = input->at;
    for (struct span piece; !extent.is_whole && (piece = input_peek(input, 1)).len;) {
        piece.len = extend(&extent, piece);
        if (copy)
            spool_add(copy, piece.at, piece.len);
        input_skip(input, piece.len);
    }
    if (input->at.offset == start.offset)
        refuse_next(input, "a value");
    else if (!extent.is_whole)
        input_refuse(input, start, "this value never closes: the file is cut short or damaged");
}

int walk_finish(struct input *input)
{
    if (walk_peek(input) != WALK_END)
        refuse_next(input, "the end of the file");
    return input->status;
}
