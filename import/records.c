/* Takes one record of a list or of lines, and finds the next if that one is broken. */
#include "import/fields.h"

enum { PROBE_BYTES = 1 << 16, WASTED_PER_BYTE_MAX = 64 };

#define WASTED_BYTES_FREE (64 * MIB)

/* A stray quote leaves no way to tell where a record ends, so only a whole record counts as the
 * start of the next. */
static bool starts_record(struct input *input, const char *key)
{
    struct span ahead = input_peek(input, PROBE_BYTES);
    json_error_t failure;
    json_t *value = json_loadb(ahead.at, (size_t)min64((int64_t)ahead.len, PROBE_BYTES),
                               JSON_DISABLE_EOF_CHECK, &failure);
    bool is_record = field_get(value, key);

    input->wasted_bytes += failure.position;
    json_decref(value);
    return is_record;
}

static bool is_key_at(struct span text, const char *key)
{
    return span_skip_prefix(&text, "\"") && span_skip_prefix(&text, key) &&
           span_starts_with(text, "\"");
}

static bool is_hopeless(const struct input *input)
{
    return input->wasted_bytes > WASTED_BYTES_FREE + WASTED_PER_BYTE_MAX * input->at.offset;
}

/* Moves to the next record, to `limit` or to the file's end. Returns how many it passed. */
static int64_t pass_broken(struct input *input, const char *key, int64_t limit)
{
    int64_t count = 0;

    for (struct span ahead; input->at.offset < limit && !is_hopeless(input) &&
                            (ahead = input_peek(input, WALK_KEY_MAX)).len;) {
        size_t len = 1, most = (size_t)min64((int64_t)ahead.len, limit - input->at.offset);
        count += is_key_at(ahead, key);
        while (len < most && ahead.at[len] != '{' && ahead.at[len] != '"')
            len++;
        input_skip(input, len);
        if (span_starts_with(input_peek(input, 1), "{") && starts_record(input, key))
            break;
    }
    return count;
}

/* Whether the list's end comes after `len` more bytes, and not just a bracket within a name. */
static bool ends_list(struct input *input, size_t len)
{
    struct span ahead = input_peek(input, len + PROBE_BYTES);
    struct span rest = span_of(ahead.at + len, ahead.len - len), word = span_next_word(&rest);

    return span_skip_prefix(&word, "]") && (word.len == 0 || strchr(",}", *word.at));
}

static void resume(struct input *input, struct walk *list)
{
    if (list)
        list->is_at_item = walk_peek(input) == '{';
    if (is_hopeless(input))
        input_refuse(input, input->at, "too much of it is not JSON");
}

bool record_take(struct input *input, struct walk *list, const char *key, struct item *record)
{
    if (walk_take(input, record) || !input_forgive(input))
        return record->value;
    size_t len = record->text.len;
    int64_t limit = list && ends_list(input, len) ? input->at.offset + (int64_t)len : INT64_MAX;
    input->wasted_bytes += (int64_t)len;
    int64_t count = pass_broken(input, key, limit);
    if (len || count) /* otherwise the file ended where one should have begun */
        input->damage->records += max64(1, count);
    resume(input, list);
    return false;
}

void record_end(struct item *record, struct walk *list, const char *key)
{
    struct input *input = record->input;

    item_free(record);
    if (!input_forgive(input))
        return;
    input->damage->records++;
    /* A stray quote and a brace may have ended it early. */
    if (list && walk_peek(input) != ',' && !ends_list(input, 0)) {
        input->damage->records += pass_broken(input, key, INT64_MAX);
        resume(input, list);
    }
}
