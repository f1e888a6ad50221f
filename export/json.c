#include "base/text.h"
#include "export/encoder.h"
#include "export/json_text.h"

static void break_line(struct encoder *encoder)
{
    buffer_printf(&encoder->stream->buffer, "\n%*s", encoder->depth, "");
}

static void start_item(struct encoder *encoder)
{
    if (encoder->needs_comma && !encoder->follows_key)
        buffer_add_char(&encoder->stream->buffer, ',');
    if (encoder->depth && encoder->depth <= encoder->line_depth && !encoder->follows_key &&
        !encoder->is_flat)
        break_line(encoder);
    encoder->needs_comma = true;
    encoder->follows_key = false;
}

static void begin(struct encoder *encoder, bool is_map, size_t count)
{
    (void)count;
    start_item(encoder);
    buffer_add_char(&encoder->stream->buffer, is_map ? '{' : '[');
    encoder->depth++;
    encoder->needs_comma = false;
}

static void end(struct encoder *encoder, bool is_map)
{
    bool had_lines =
        encoder->needs_comma && encoder->depth <= encoder->line_depth && !encoder->is_flat;

    encoder->depth--;
    if (had_lines)
        break_line(encoder);
    buffer_add_char(&encoder->stream->buffer, is_map ? '}' : ']');
    if (encoder->depth == 0)
        buffer_add_char(&encoder->stream->buffer, '\n');
    encoder->needs_comma = true;
    encoder->is_flat = false;
    stream_flush_if_full(encoder->stream);
}

/* Beyond what JSON requires, this escapes what a terminal would obey, and what ends a script tag.
 */
void json_add_string(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_printf(out, "\\%c", *at);
        else if (*at < 0x20 || *at == 0x7F || *at == '<')
            buffer_printf(out, "\\u%04x", *at);
        else if (*at == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F)
            buffer_printf(out, "\\u%04x", *++at);
        else
            buffer_add_char(out, (char)*at);
    }
    buffer_add_char(out, '"');
}

static void text(struct encoder *encoder, const char *value)
{
    start_item(encoder);
    if (value)
        json_add_string(&encoder->stream->buffer, value);
    else
        buffer_add_text(&encoder->stream->buffer, "null");
}

static void key(struct encoder *encoder, const char *name)
{
    text(encoder, name);
    buffer_add_text(&encoder->stream->buffer, ": ");
    encoder->follows_key = true;
}

static void flag(struct encoder *encoder, bool value)
{
    start_item(encoder);
    buffer_add_text(&encoder->stream->buffer, value ? "true" : "false");
}

static void numbers(struct encoder *encoder, const int64_t *values, size_t count, int64_t repeat,
                    int decimals)
{
    struct buffer *out = &encoder->stream->buffer;
    char item[NUMBER_TEXT_MAX + 1] = ",";

    /* An array of numbers stays on one line. */
    encoder->is_flat |= !encoder->follows_key && count && repeat;
    for (size_t i = 0; i < count; i++) {
        size_t len = 1 + sizeof "null" - 1;
        if (values[i] < 0)
            memcpy(item + 1, "null", sizeof "null");
        else
            len = 1 + text_write_fixed(item + 1, values[i], decimals);
        for (int64_t left = repeat; left > 0 && !encoder->stream->status; left--) {
            char *room = buffer_reserve(out, 2 * sizeof item);
            size_t skip = !encoder->needs_comma || encoder->follows_key;
            if (!room)
                return;
            memcpy(room, item + skip, NUMBER_TEXT_MAX); /* a fixed size is quicker than `len` */
            out->len += len - skip;
            encoder->needs_comma = true;
            encoder->follows_key = false;
            stream_flush_if_full(encoder->stream);
        }
    }
}

const struct encoding json_encoding = {begin, end, key, text, flag, numbers};
