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

static size_t write_number(char *out, int64_t value, int decimals)
{
    if (value >= 0)
        return text_write_fixed(out, value, decimals);
    memcpy(out, "null", sizeof "null");
    return sizeof "null" - 1;
}

static void numbers(struct encoder *encoder, const int64_t *values, size_t count, int64_t repeat,
                    int decimals)
{
    enum { ITEM_MAX = NUMBER_TEXT_MAX + 1, BATCH = 64 };
    struct buffer *out = &encoder->stream->buffer;
    bool needs_comma = encoder->needs_comma && !encoder->follows_key;
    char item[NUMBER_TEXT_MAX] = "";
    size_t len = 0;
    int64_t left = 0; /* repeats of the item */

    if (count == 0 || repeat <= 0)
        return;
    /* An array of numbers stays on one line. */
    encoder->is_flat |= !encoder->follows_key;
    encoder->needs_comma = true;
    encoder->follows_key = false;
    for (char *at; (count || left) && !encoder->stream->status &&
                   (at = buffer_reserve(out, (size_t)BATCH * ITEM_MAX));) {
        for (int i = 0; i < BATCH && (count || left); i++, needs_comma = true) {
            *at = ',';
            at += needs_comma;
            if (repeat == 1) {
                at += write_number(at, *values++, decimals);
                count--;
                continue;
            }
            if (left == 0) {
                len = write_number(item, *values++, decimals);
                left = repeat;
                count--;
            }
            memcpy(at, item, sizeof item); /* a fixed size is quicker than `len` */
            at += len;
            left--;
        }
        out->len = (size_t)(at - out->data);
        stream_flush_if_full(encoder->stream);
    }
}

const struct encoding json_encoding = {begin, end, key, text, flag, numbers};
