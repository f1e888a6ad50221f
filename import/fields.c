#include "import/fields.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/words.h"
#include "recording/frame.h"

json_t *field_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static struct span text_of(const json_t *value)
{
    return json_is_string(value) ? span_of(json_string_value(value), json_string_length(value))
                                 : span_from("");
}

struct span field_string(const json_t *object, const char *key)
{
    return text_of(field_get(object, key));
}

/* Tools that pass a file through JavaScript or a table write 7 as "7" or 7.0. */
static bool to_integer(const json_t *value, int64_t *out)
{
    double real = json_real_value(value);

    if (json_is_integer(value))
        *out = json_integer_value(value);
    else if (json_is_real(value) && real > -9e15 && real < 9e15 && real == (double)(int64_t)real)
        *out = (int64_t)real;
    else if (span_equals(text_of(value), "-1"))
        *out = -1;
    else
        return span_to_int(text_of(value), out);
    return true;
}

int64_t field_count(const json_t *object, const char *key)
{
    int64_t count;
    return to_integer(field_get(object, key), &count) ? max64(UNKNOWN, count) : UNKNOWN;
}

struct span value_spelled(const json_t *value, struct number_text *room)
{
    int64_t number;

    if (json_is_string(value) || !to_integer(value, &number))
        return text_of(value);
    *room = text_fixed(max64(number, -INT64_MAX), 0);
    return span_from(room->text);
}

bool record_check(const struct item *record, const char *what)
{
    if (!json_is_object(record->value))
        input_refuse(record->input, record->at, "%s must be an object", what);
    return json_is_object(record->value);
}

static void refuse(const struct item *record, const json_t *value, const char *key,
                   const char *wanted)
{
    if (value)
        input_refuse(record->input, record->at, "'%s' must be %s", key, wanted);
    else
        input_refuse(record->input, record->at, "this record has no '%s'", key);
}

struct span record_text(const struct item *record, const char *key)
{
    const json_t *value = field_get(record->value, key);

    if (!json_is_string(value))
        refuse(record, value, key, "text");
    return text_of(value);
}

/* The record's number under `key` that jansson read as `real`, as it is written; "" if none. */
static struct number_text digits_of(const struct item *record, const char *key, double real)
{
    struct number_text digits;
    struct span rest = record->text;

    for (const char *at; (at = memmem(rest.at, rest.len, key, strlen(key)));) {
        rest = span_of(at + strlen(key), rest.len - (size_t)(at - rest.at) - strlen(key));
        while (rest.len && strchr("\": \t\r\n", *rest.at))
            rest = span_of(rest.at + 1, rest.len - 1);
        span_copy(rest, digits.text, sizeof digits.text);
        digits.text[strspn(digits.text, "0123456789+-.eE")] = '\0';
        if (strtod(digits.text, NULL) == real)
            return digits;
    }
    return (struct number_text){""};
}

/* A double has no room for nanoseconds since 1970, so such a time is read again from its digits. */
static long double unrounded(const struct item *record, const char *key, double real,
                             int64_t unit_ns)
{
    if (real * (double)unit_ns < 0x1p52)
        return real;
    struct number_text digits = digits_of(record, key, real);
    /* That is how a program prints a double, so the rounding came before the file. */
    record->input->has_rounded_times |= unit_ns == 1 && strpbrk(digits.text, "eE");
    return *digits.text ? strtold(digits.text, NULL) : real;
}

static int64_t scale(long double number, int64_t unit_ns)
{
    int64_t whole = (int64_t)number;
    double part = (double)(number - (long double)whole) * (double)unit_ns;

    return whole * unit_ns + (part < 0 ? -round64(-part) : round64(part));
}

int64_t record_time(const struct item *record, const json_t *value, const char *key,
                    int64_t unit_ns)
{
    json_t *unquoted =
        json_is_string(value) ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL) : NULL;
    const json_t *number = unquoted ? unquoted : value;
    int64_t most = RECORDED_TIME_MAX / unit_ns - 1;
    double real = json_number_value(number);
    int64_t ns = 0;

    if (!json_is_number(number))
        refuse(record, value, key,
               unit_ns == 1 ? "a number of nanoseconds" : "a number of microseconds");
    else if (real >= (double)most || real <= (double)-most)
        refuse(record, value, key, "within 73 years of its clock's zero");
    else if (json_is_integer(number))
        ns = json_integer_value(number) * unit_ns;
    else
        ns = scale(unrounded(record, key, real, unit_ns), unit_ns);
    json_decref(unquoted);
    return ns;
}

int64_t record_count(const struct item *record, const char *key, int64_t most)
{
    const json_t *value = field_get(record->value, key);
    int64_t count = UNKNOWN;

    if (!value || (to_integer(value, &count) && count >= UNKNOWN && count <= most))
        return count;
    input_refuse(record->input, record->at, "'%s' must be a whole number from 0 to %" PRId64, key,
                 most);
    return UNKNOWN;
}

int64_t bytes_of_items(int64_t count, struct span type)
{
    /* HCCL's names, PyTorch's, and the C types that its profiler lists for an input. */
    static const struct {
        const char *names;
        int64_t size;
    } types[] = {
        {"int8|uint8|hif8|fp8e4m3|fp8e5m2|fp8e8m0|byte|char|bool|float8_e4m3fn|float8_e5m2|"
         "signed char|unsigned char",
         1},
        {"int16|uint16|fp16|bfp16|bf16|short|half|bfloat16|short int|c10::half|c10::bfloat16", 2},
        {"int32|uint32|fp32|int|float", 4},
        {"int64|uint64|fp64|long|double|complexfloat|long int", 8},
        {"int128|complexdouble", 16},
    };

    for (size_t i = 0; i < COUNT_OF(types) && count >= 0; i++)
        if (word_is_one_of(type, types[i].names) && count <= INT64_MAX / types[i].size)
            return count * types[i].size;
    return UNKNOWN;
}
