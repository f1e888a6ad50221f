#include "config/units.h"

#include "base/ascii.h"
#include "base/error.h"
#include "base/text.h"
#include "config/words.h"

struct unit {
    const char *names;
    int64_t scale;
};

static const struct unit time_units[] = {
    {"ns|nsec|nsecs|nanosecond|nanoseconds", 1},
    {"us|\u00B5s|\u03BCs|usec|usecs|microsecond|microseconds", NS_PER_US},
    {"ms|msec|msecs|millis|millisecond|milliseconds", NS_PER_MS},
    {"s|sec|secs|second|seconds", NS_PER_S},
    {"m|min|mins|minute|minutes", 60 * NS_PER_S},
    {"h|hr|hrs|hour|hours", 3600 * NS_PER_S},
    {"d|day|days", 86400 * NS_PER_S},
    {0},
};

static const struct unit size_units[] = {
    {"b|byte|bytes", 1},
    {"k|ki|kib|kibibyte|kibibytes", KIB},
    {"m|mi|mib|mebibyte|mebibytes", MIB},
    {"g|gi|gib|gibibyte|gibibytes", GIB},
    {"t|ti|tib|tebibyte|tebibytes", 1024 * GIB},
    {"kb|kilobyte|kilobytes", 1000},
    {"mb|megabyte|megabytes", 1000000},
    {"gb|gigabyte|gigabytes", 1000000000},
    {"tb|terabyte|terabytes", 1000000000000},
    {0},
};

struct quantity {
    const char *examples;
    const struct unit *units; /* NULL for a plain number */
    bool has_terms;           /* as in 1h30m */
    bool is_whole;
    int decimals;
};

/* Kept as digits until the unit is known, so that the result is exact. */
struct decimal {
    struct span whole, fraction;
};

static const char too_large[] = "is too large";

/* No-break spaces come with text that was pasted from a document. */
static bool skip_blanks(struct span *text)
{
    size_t before = text->len;
    while (span_skip_prefix(text, " ") || span_skip_prefix(text, "\t") ||
           span_skip_prefix(text, "\u00A0") || span_skip_prefix(text, "\u202F"))
        continue;
    return text->len < before;
}

/* Underscores may part them, as in 36_000. */
static struct span take_digits(struct span *text)
{
    size_t len = 0;
    while (len < text->len && (ascii_is_digit(text->at[len]) || (len && text->at[len] == '_')))
        len++;
    return span_take(text, len);
}

static struct span take_unit(struct span *text)
{
    size_t len = 0;
    for (struct span rest = *text; rest.len && !ascii_is_digit(*rest.at) && !skip_blanks(&rest);
         len++)
        span_take(&rest, 1);
    return span_take(text, len);
}

/* This and the parsers below return what is wrong, or NULL. */
static const char *take_decimal(struct span *text, struct decimal *number)
{
    *number = (struct decimal){0};
    skip_blanks(text);
    if (span_skip_prefix(text, "-"))
        return "must not be negative";
    span_skip_prefix(text, "+");
    number->whole = take_digits(text);
    if (span_skip_prefix(text, "."))
        number->fraction = take_digits(text);
    if (text->len > 1 && text->at[0] == ',' && ascii_is_digit(text->at[1]))
        return "has a comma: use a point for decimals, and nothing between thousands";
    if (number->whole.len + number->fraction.len == 0)
        return "is not understood";
    skip_blanks(text);
    return NULL;
}

static bool is_zero(struct span digits)
{
    for (size_t i = 0; i < digits.len; i++)
        if (digits.at[i] != '0')
            return false;
    return true;
}

/* Adds number * scale, rounded, to *sum. False on overflow. */
static bool add_scaled(struct decimal number, int64_t scale, int64_t *sum)
{
    int64_t value = 0, fraction_halves = 0;

    for (size_t i = 0; i < number.whole.len; i++)
        if (ascii_is_digit(number.whole.at[i]) &&
            (__builtin_mul_overflow(value, 10, &value) ||
             __builtin_add_overflow(value, number.whole.at[i] - '0', &value)))
            return false;
    for (size_t i = number.fraction.len; i-- > 0;)
        if (ascii_is_digit(number.fraction.at[i]))
            fraction_halves = (fraction_halves + 2 * scale * (number.fraction.at[i] - '0')) / 10;
    return !__builtin_mul_overflow(value, scale, &value) &&
           !__builtin_add_overflow(value, (fraction_halves + 1) / 2, &value) &&
           !__builtin_add_overflow(*sum, value, sum);
}

static const char *parse_terms(struct span text, const struct quantity *quantity, int64_t *sum)
{
    int64_t previous_scale = INT64_MAX;

    do {
        struct decimal number;
        const char *problem = take_decimal(&text, &number);
        if (problem)
            return problem;
        if (text.len == 0)
            return is_zero(number.whole) && is_zero(number.fraction) ? NULL : "needs a unit";

        struct span name = take_unit(&text);
        const struct unit *unit = quantity->units;
        while (unit->names && !word_is_one_of(name, unit->names))
            unit++;
        if (!unit->names)
            return name.len ? "has an unknown unit" : "is not understood";
        if (unit->scale >= previous_scale)
            return "must go from larger units to smaller";
        if (!add_scaled(number, unit->scale, sum))
            return too_large;
        previous_scale = unit->scale;
        skip_blanks(&text);
    } while (text.len && quantity->has_terms);
    return text.len ? "is not understood" : NULL;
}

static const char *parse_plain(struct span text, const struct quantity *quantity, int64_t *value)
{
    struct decimal number;
    const char *problem = take_decimal(&text, &number);

    if (problem)
        return problem;
    /* 36000.0 is how programs print a whole number, but 36.000 may be meant as thousands. */
    if (quantity->is_whole &&
        (text.len || (number.fraction.len && !span_equals(number.fraction, "0"))))
        return "is not a whole number";
    if (text.len)
        return "is not a plain number";
    return add_scaled(number, text_powers_of_ten[quantity->decimals], value) ? NULL : too_large;
}

static int parse(const char *text, struct quantity quantity, int64_t *out)
{
    int64_t value = 0;
    const char *problem =
        (quantity.units ? parse_terms : parse_plain)(span_from(text), &quantity, &value);

    if (problem)
        return error_set(-EINVAL, "%s %s; write it like %s", word_quote(span_from(text)).text,
                         problem, quantity.examples);
    *out = value;
    return 0;
}

int units_parse_time(const char *text, int64_t *ns)
{
    return parse(text, (struct quantity){"100ms, 1.5s or 2h", time_units, .has_terms = true}, ns);
}

int units_parse_size(const char *text, int64_t *bytes)
{
    return parse(text, (struct quantity){"64MiB, 1.5GiB or 100kB", size_units}, bytes);
}

int units_parse_count(const char *text, int64_t *count)
{
    return parse(text, (struct quantity){"5 or 36000", .is_whole = true}, count);
}

int units_parse_fixed(const char *text, int decimals, int64_t *scaled)
{
    return parse(text, (struct quantity){"2 or 1.5", .decimals = decimals}, scaled);
}
