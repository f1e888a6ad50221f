/* Growable bytes. A failed allocation sticks, so a writer checks once, at the end. */
#pragma once

#include "base/span.h"

struct buffer {
    char *data;
    size_t len, capacity;
    bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` more bytes and a NUL, or NULL. The caller adds what it wrote to `len`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->len <= extra && !buffer_grow(buffer, extra))
        return NULL;
    return buffer->data + buffer->len;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t len)
{
    char *room = buffer_reserve(buffer, len);
    if (room && len) {
        memcpy(room, bytes, len);
        buffer->len += len;
    }
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_add(buffer, &c, 1);
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return span_of(buffer->data, buffer->len);
}

/* Empties it, and keeps its memory. */
static inline void buffer_reset(struct buffer *buffer)
{
    buffer->len = 0;
    buffer->failed = false;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The contents as a C string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Makes a malloc'd array hold at least `needed` items. `array` is the address of its pointer. */
bool array_reserve(void *array, size_t *capacity, size_t needed, size_t item_size);
/* Adds a copy of `item` at its end. False if memory ran out. */
#define ARRAY_APPEND(items, count, capacity, item)                         \
    (array_reserve(&(items), &(capacity), (count) + 1, sizeof *(items)) && \
     ((items)[(count)++] = (item), true))
/* In new memory. Never NULL unless memory ran out. */
void *array_copy(const void *items, size_t count, size_t item_size);
