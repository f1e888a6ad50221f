#include "base/text.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const int64_t text_powers_of_ten[10] = {1,      10,      100,      1000,      10000,
                                        100000, 1000000, 10000000, 100000000, 1000000000};

/* A digit to a byte, the first in the lowest. Each step halves every group at once: the products
 * divide by 100 and by 10. */
static uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;

    return tens | (twos - 10 * tens) << 8;
}

/* With no branch on the number's length, which a series makes hard to predict. */
static size_t write_short(char *out, uint64_t value, int decimals)
{
    uint64_t digits = eight_digits(value);
    uint64_t text = digits | 0x3030303030303030;
    int leading_zeros = __builtin_ctzll(digits | UINT64_C(1) << 8 * (7 - decimals)) / 8;
    size_t len = (size_t)(8 - decimals - leading_zeros);

    memcpy(out, &(uint64_t){htole64(text >> 8 * leading_zeros)}, 8);
    if (decimals == 0)
        return len;
    int trailing_zeros = __builtin_clzll(digits | UINT64_C(1) << 8 * (8 - decimals)) / 8;
    out[len] = '.';
    memcpy(out + len + 1, &(uint64_t){htole64(text >> 8 * (8 - decimals))}, 8);
    return len + (size_t)(1 + decimals - trailing_zeros);
}

size_t text_write_fixed(char *out, int64_t value, int decimals)
{
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;
    int digits = 1;

    if (value >= 0 && value < text_powers_of_ten[8] && decimals < 8)
        return write_short(out, left, decimals);
    for (; decimals > 1 && left % 10 == 0; decimals--)
        left /= 10;
    for (uint64_t bound = 10; left >= bound; bound *= 10)
        digits++;
    size_t len = (size_t)((value < 0) + max64(digits, decimals + 1) + (decimals > 0));
    char *at = out + len;
    for (int i = 0; i < decimals; i++, left /= 10)
        *--at = (char)('0' + left % 10);
    if (decimals)
        *--at = '.';
    do
        *--at = (char)('0' + left % 10);
    while (left /= 10);
    if (value < 0)
        *--at = '-';
    return len;
}

struct number_text text_fixed(int64_t value, int decimals)
{
    struct number_text out;
    out.text[text_write_fixed(out.text, value, decimals)] = '\0';
    return out;
}

struct number_text text_decimal(double value, int decimals)
{
    struct number_text out;
    int64_t scale = text_powers_of_ten[decimals];
    int64_t scaled = round64((value < 0 ? -value : value) * (double)scale);
    int len = snprintf(out.text, sizeof out.text, "%s%" PRId64, value < 0 && scaled ? "-" : "",
                       scaled / scale);
    if (decimals)
        snprintf(out.text + len, sizeof out.text - (size_t)len, ".%0*d", decimals,
                 (int)(scaled % scale));
    return out;
}

static struct number_text three_digits(double value, const char *unit)
{
    struct number_text out = text_decimal(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
    size_t len = strlen(out.text);
    snprintf(out.text + len, sizeof out.text - len, " %s", unit);
    return out;
}

struct number_text text_bytes(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct number_text out = {"-"};

    if (bytes < KIB) {
        if (bytes >= 0)
            snprintf(out.text, sizeof out.text, "%d B", (int)bytes);
        return out;
    }
    size_t unit = 0;
    double value = (double)bytes / 1024;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    return three_digits(value, units[unit]);
}

struct number_text text_duration(int64_t ns)
{
    struct number_text out = {"-"};
    int64_t seconds = ns / NS_PER_S;

    if (ns == 0)
        return (struct number_text){"0 s"};
    if (seconds >= 3600)
        snprintf(out.text, sizeof out.text, "%" PRId64 " h %02d min", seconds / 3600,
                 (int)(seconds / 60 % 60));
    else if (ns >= 100 * NS_PER_MS)
        out = three_digits((double)ns / 1e9, "s");
    else if (ns > 0)
        out = three_digits((double)ns / 1e6, "ms");
    return out;
}

struct number_text text_duration_within(int64_t ns, int64_t whole_ns)
{
    return ns >= 0 && whole_ns < NS_PER_S ? three_digits((double)ns / 1e6, "ms")
                                          : text_duration(ns);
}

enum { REPLACEMENT = 0xFFFD };

/* Takes one character, or one broken sequence, from text that is not empty. */
static uint32_t next_character(struct span *text, struct span *bytes)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text->at;
    size_t wanted = at[0] < 0xC0 ? 1 : at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    uint32_t code = wanted == 1 ? at[0] : at[0] & (0x7FU >> wanted);
    size_t len = 1;

    for (; len < wanted && len < text->len && (at[len] & 0xC0) == 0x80; len++)
        code = code << 6 | (at[len] & 0x3FU);
    *bytes = span_take(text, len);
    if (len == wanted && (at[0] & 0xC0) != 0x80 && at[0] < 0xF8 && code != 0 &&
        code >= smallest[len] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF))
        return code;
    *bytes = span_from("\xEF\xBF\xBD");
    return REPLACEMENT;
}

void text_clean(struct span text, char *out, size_t size)
{
    size_t len = 0;
    while (text.len) {
        struct span bytes;
        next_character(&text, &bytes);
        if (len + bytes.len >= size)
            break;
        memcpy(out + len, bytes.at, bytes.len);
        len += bytes.len;
    }
    out[len] = '\0';
}

char *text_clean_copy(struct span text)
{
    size_t size = 1;
    for (struct span rest = text, bytes; rest.len; size += bytes.len)
        next_character(&rest, &bytes);
    char *copy = malloc(size);
    if (copy)
        text_clean(text, copy, size);
    return copy;
}

/* Control characters, line separators, and those that reorder the text around them. */
static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x200E || code == 0x200F ||
           (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

/* wcwidth needs a locale, which a library may not set. The main wide ranges do for a table. */
static size_t columns_of(uint32_t code)
{
    if (code >= 0x300 && code <= 0x36F)
        return 0;
    bool wide = (code >= 0x1100 && code <= 0x115F) || (code >= 0x2E80 && code <= 0xA4CF) ||
                (code >= 0xAC00 && code <= 0xD7A3) || (code >= 0xF900 && code <= 0xFAFF) ||
                (code >= 0xFF00 && code <= 0xFF60) || (code >= 0x1F300 && code <= 0x3FFFD);
    return wide ? 2 : 1;
}

size_t text_add_printable(struct buffer *out, const char *text)
{
    size_t width = 0;
    for (struct span rest = span_from(text), bytes; rest.len;) {
        uint32_t code = next_character(&rest, &bytes);
        size_t before = out->len;
        if (!steers_terminal(code)) {
            buffer_add(out, bytes.at, bytes.len);
            width += columns_of(code);
            continue;
        }
        if (code == '\n' || code == '\t')
            buffer_add_text(out, code == '\n' ? "\\n" : "\\t");
        else
            buffer_printf(out, code < 0x100 ? "\\x%02x" : "\\u%04x", code);
        width += out->len - before;
    }
    return width;
}

enum { WORD_MAX = 48 };

/* Insertions, deletions, changes and swaps of neighbours, ignoring ASCII case. */
static int64_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    int64_t cost[WORD_MAX + 1][WORD_MAX + 1];

    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (int64_t)(i + j);
                continue;
            }
            bool differs = (a[i - 1] | 0x20) != (b[j - 1] | 0x20);
            cost[i][j] =
                min64(min64(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_len][b_len];
}

const char *text_nearest(const char *word, const char *const *names, size_t count)
{
    size_t len = strlen(word);
    const char *nearest = NULL;
    int64_t least = INT64_MAX;

    for (size_t i = 0; i < count && len <= WORD_MAX; i++) {
        size_t name_len = strnlen(names[i], WORD_MAX);
        int64_t distance = edit_distance(word, len, names[i], name_len);
        bool is_part = len >= 3 && (strstr(names[i], word) || strstr(word, names[i]));
        if (distance < least && (is_part || distance <= max64(1, (int64_t)(len + 1) / 3))) {
            least = distance;
            nearest = names[i];
        }
    }
    return nearest;
}

const char *text_tail(const char *text, size_t bytes)
{
    size_t len = strlen(text);

    if (len > bytes)
        for (text += len - bytes; (*text & 0xC0) == 0x80;)
            text++;
    return text;
}
