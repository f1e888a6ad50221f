/* The three formats of a code object's table of lines. */
#include "sampler/python/internal.h"

/* Pairs of steps, in bytes and in lines, to where each line starts. */
static int64_t find_in_3_9(struct span table, int64_t line, int64_t offset)
{
    for (size_t i = 0; i + 1 < table.len && (offset -= (uint8_t)table.at[i]) >= 0; i += 2)
        line += (int8_t)table.at[i + 1];
    return line;
}

/* Pairs of a length in bytes, and the step to the line of those bytes. */
static int64_t find_in_3_10(struct span table, int64_t line, int64_t offset)
{
    for (size_t i = 0; i + 1 < table.len; i += 2) {
        bool has_line = (int8_t)table.at[i + 1] != INT8_MIN;
        line += has_line ? (int8_t)table.at[i + 1] : 0;
        if ((offset -= (uint8_t)table.at[i]) < 0)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits to a byte, lowest first, and the sign in the lowest bit of all. */
static int64_t read_step(struct span table, size_t at)
{
    int64_t value = 0;

    for (int shift = 0; at < table.len && shift < 36; shift += 6) {
        value |= (int64_t)(table.at[at] & 63) << shift;
        if (!(table.at[at++] & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit. It holds a form, and a length in units. */
static int64_t find_in_3_11(struct span table, int64_t line, int64_t unit)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };

    for (size_t i = 0; i < table.len; i++) {
        uint8_t first = (uint8_t)table.at[i];
        int form = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG)
            line += read_step(table, i + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        if ((unit -= (first & 7) + 1) < 0)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

int python_line_at(int minor, struct span table, int64_t first_line, int64_t unit)
{
    int64_t line = unit < 0      ? first_line
                   : minor == 9  ? find_in_3_9(table, first_line, 2 * unit)
                   : minor == 10 ? find_in_3_10(table, first_line, 2 * unit)
                                 : find_in_3_11(table, first_line, unit);
    return line > 0 && line <= INT32_MAX ? (int)line : 0;
}
