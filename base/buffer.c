#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool array_reserve(void *array, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    if (needed > SIZE_MAX / 4 / item_size)
        return false;
    size_t grown = *capacity ? *capacity : 4;
    while (grown < needed)
        grown *= 2;
    void *items;
    memcpy(&items, array, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return false;
    memcpy(array, &items, sizeof items);
    *capacity = grown;
    return true;
}

void *array_copy(const void *items, size_t count, size_t item_size)
{
    void *copy = malloc(count ? count * item_size : 1);

    return copy && count ? memcpy(copy, items, count * item_size) : copy;
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    enum { SMALLEST = 128 };
    size_t needed = buffer->len + extra + 1;
    if (needed > extra &&
        array_reserve(&buffer->data, &buffer->capacity, needed < SMALLEST ? SMALLEST : needed, 1))
        return true;
    buffer->failed = true;
    return false;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int len = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = len > 0 ? buffer_reserve(buffer, (size_t)len) : NULL;
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)len + 1, format, arguments);
    va_end(arguments);
    buffer->len += (size_t)len;
}

const char *buffer_text(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 0);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
