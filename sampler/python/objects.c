/* Types, strings and ints. */
#include "sampler/python/internal.h"

enum { STR_KIND_SHIFT = 2, STR_IS_COMPACT = 1 << 5, STR_IS_ASCII = 1 << 6 };

struct witness witness_of(uint64_t address, const void *bytes, size_t size)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001B3);
    return (struct witness){address, hash, size};
}

/* By name, since a program that embeds Python may hold the copy of a type that counts. */
static bool is_builtin_type(struct python *python, uint64_t address, enum type type)
{
    static const char *const names[TYPE_COUNT] = {"code", "str", "bytes", "int", "dict", "module"};
    char name[8];
    size_t size = strlen(names[type]) + 1;

    return memory_read(python, memory_word(python, address + python->at.type_name), name, size) &&
           memcmp(name, names[type], size) == 0 &&
           !(memory_word(python, address + python->at.type_flags) & python->at.flag_heap_type);
}

bool object_is(struct python *python, const void *head, enum type type)
{
    uint64_t references = word_at(head, 0), found = word_at(head, OBJECT_TYPE);

    /* In a freed object, the count is 0 or has become the allocator's pointer. */
    if (!(uint32_t)references || (uint16_t)(references >> 32) || !found)
        return false;
    if (!python->types[type] && is_builtin_type(python, found, type))
        python->types[type] = found;
    return found == python->types[type];
}

bool object_read_head(struct python *python, uint64_t address, enum type type,
                      char head[OBJECT_BYTES])
{
    return address && memory_read(python, address, head, OBJECT_BYTES) &&
           object_is(python, head, type);
}

static char *write_utf8(char *out, uint32_t character)
{
    if (character == 0 || character > 0x10FFFF || (character >= 0xD800 && character < 0xE000))
        character = 0xFFFD;
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)((more ? 0xFF80u >> more : 0) | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3F));
    return out;
}

bool object_read_str(struct python *python, uint64_t address, char out[STR_TEXT_MAX],
                     struct witness *witness)
{
    char head[OBJECT_BYTES], data[4 * (STR_CHARACTERS_MAX + 1)];

    if (!object_read_head(python, address, TYPE_STR, head))
        return false;
    uint32_t state = (uint32_t)int_at(head, python->at.str_state);
    size_t width = state >> STR_KIND_SHIFT & 7;
    int64_t length = min64((int64_t)word_at(head, OBJECT_LENGTH), STR_CHARACTERS_MAX);
    if (!(state & STR_IS_COMPACT) || (width != 1 && width != 2 && width != 4) || length < 0)
        return false;
    size_t size = (size_t)length * width;
    address += state & STR_IS_ASCII ? python->at.str_ascii : python->at.str_wide;
    if (!memory_read(python, address, data, size + width))
        return false;
    for (size_t at = 0; at < size; at += width) {
        uint32_t character = 0;
        memcpy(&character, data + at, width);
        out = write_utf8(out, character);
    }
    *out = '\0';
    *witness = witness_of(address, data, size + width);
    return true;
}

bool object_read_bytes(struct python *python, uint64_t address, char *out, size_t size)
{
    char head[OBJECT_BYTES];

    if (!object_read_head(python, address, TYPE_BYTES, head) ||
        word_at(head, OBJECT_LENGTH) >= size)
        return false;
    size_t length = word_at(head, OBJECT_LENGTH);
    out[length] = '\0';
    return memory_read(python, address + python->at.bytes_data, out, length);
}

int64_t object_read_natural(struct python *python, uint64_t address)
{
    enum { DIGIT_BITS = 30, TAG_BITS = 3, TAG_IS_NEGATIVE = 2 };
    char head[OBJECT_BYTES];
    uint32_t digits[3] = {0};

    if (!object_read_head(python, address, TYPE_INT, head))
        return UNKNOWN;
    uint64_t tag = word_at(head, OBJECT_LENGTH),
             count = python->minor >= 12 ? tag >> TAG_BITS : tag;
    if (count > COUNT_OF(digits) || (python->minor >= 12 && tag & TAG_IS_NEGATIVE) ||
        !memory_read(python, address + python->at.int_digits, digits, count * sizeof *digits) ||
        digits[2] >> (63 - 2 * DIGIT_BITS))
        return UNKNOWN;
    return digits[0] | (int64_t)digits[1] << DIGIT_BITS | (int64_t)digits[2] << 2 * DIGIT_BITS;
}

uint64_t object_read_int(struct python *python, uint64_t address)
{
    return (uint64_t)max64(0, object_read_natural(python, address));
}
