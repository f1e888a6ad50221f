#include <errno.h>

#include "sampler/python/internal.h"

enum { OWN_TABLE_BYTES = 1024 };

static const struct known_layout layouts[] = {
#ifdef __aarch64__ /* its mutexes are longer */
#include "sampler/python/layout_table_aarch64.h"
#else
#include "sampler/python/layout_table.h"
#endif
};

const struct known_layout *layout_find(int minor)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}

static bool take_offset(const char *table, uint32_t place, size_t within, uint32_t *offset)
{
    uint64_t value = place ? word_at(table, place) : *offset;

    *offset = (uint32_t)value;
    return value <= within - sizeof(uint64_t);
}

int layout_load(struct python *python, bool *is_free_threaded)
{
    static const char cookie[] = "xdebugpy";
    const struct known_layout *known = layout_find(python->minor);
    char table[OWN_TABLE_BYTES];
    bool fits = true;

    if (!known)
        return -ENOTSUP;
    python->at = known->fixed;
    if (known->fixed.own_is_free_threaded) {
        if (!memory_read(python, python->runtime, table, sizeof table) ||
            memcmp(table, cookie, strlen(cookie)) != 0)
            return -EAGAIN;
        if ((*is_free_threaded = word_at(table, known->fixed.own_is_free_threaded)))
            return -ENOTSUP;
    }
#define X(name, within) \
    fits &= take_offset(table, known->own.name, within##_BYTES, &python->at.name);
    LAYOUT_FIELDS(X)
#undef X
    /* Its own table lacks the chunk's neighbours, which would have moved with it. */
    if (python->at.state_chunk && python->at.state_top != python->at.state_chunk + sizeof(uint64_t))
        return -ENOTSUP;
    /* We read a frame up to its locals, and a string's head with its first characters. */
    const struct layout *at = &python->at;
    fits &= max64(max64(at->frame_previous, at->frame_code), at->frame_instruction) + 8 <=
                at->frame_locals &&
            at->frame_status < at->frame_locals && at->str_ascii >= OBJECT_LENGTH + 8 &&
            at->str_ascii <= OBJECT_BYTES && at->bytes_data >= OBJECT_LENGTH + 8 &&
            at->bytes_data <= OBJECT_BYTES;
    return fits ? 0 : -ENOTSUP;
}
