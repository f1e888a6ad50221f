#include "config/units.h"

#include <errno.h>

#include "base/error.h"
#include "tests/unit/harness.h"

static int64_t parsed(int (*parse)(const char *, int64_t *), const char *text)
{
    int64_t value;
    return parse(text, &value) == 0 ? value : UNKNOWN;
}

static const char *refusal(int (*parse)(const char *, int64_t *), const char *text)
{
    int64_t value = 42;
    int result = parse(text, &value);

    CHECK_INT(value, 42);
    return result == -EINVAL ? error_message() : "accepted";
}

TEST(a_time_means_the_same_however_it_is_spelled)
{
    static const char *const spellings[] = {
        "100ms",    "100 ms",        "100 msec",      "100MS",  "100 Milliseconds",
        " 100ms\t", "100\u00A0ms",   "0.1s",          ".1 sec", "+100ms",
        "100000us", "100000\u00B5s", "100_000_000ns",
    };

    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        CHECK_INT(parsed(units_parse_time, spellings[i]), 100 * NS_PER_MS);
    CHECK_INT(parsed(units_parse_time, "2 seconds"), 2 * NS_PER_S);
    CHECK_INT(parsed(units_parse_time, "2m"), 120 * NS_PER_S);
    CHECK_INT(parsed(units_parse_time, "1 day"), 86400 * NS_PER_S);
}

TEST(terms_of_a_time_add_up_from_larger_to_smaller)
{
    CHECK_INT(parsed(units_parse_time, "1h30m"), 5400 * NS_PER_S);
    CHECK_INT(parsed(units_parse_time, "1 h 30 min 0.5 s"), 5400500 * NS_PER_MS);
    CHECK_CONTAINS(refusal(units_parse_time, "1m30m"), "larger units to smaller");
    CHECK_CONTAINS(refusal(units_parse_time, "1h30"), "needs a unit");
}

TEST(decimals_are_exact_and_round_to_nearest)
{
    CHECK_INT(parsed(units_parse_time, "9000000.000000001s"), 9000000 * NS_PER_S + 1);
    CHECK_INT(parsed(units_parse_time, "0.333333333333333333333333h"), 1200 * NS_PER_S);
    CHECK_INT(parsed(units_parse_time, "1.49ns"), 1);
    CHECK_INT(parsed(units_parse_time, "1.5ns"), 2);
}

TEST(only_zero_may_go_without_a_unit)
{
    CHECK_INT(parsed(units_parse_time, "0"), 0);
    CHECK_INT(parsed(units_parse_size, "0.0"), 0);
    CHECK_TEXT(refusal(units_parse_time, "100"),
               "'100' needs a unit; write it like 100ms, 1.5s or 2h");
    CHECK_CONTAINS(refusal(units_parse_time, "0.1"), "needs a unit");
    CHECK_CONTAINS(refusal(units_parse_size, "64"), "64MiB");
}

TEST(sizes_are_binary_except_kb_mb_and_gb)
{
    CHECK_INT(parsed(units_parse_size, "512B"), 512);
    CHECK_INT(parsed(units_parse_size, "2k"), 2 * KIB);
    CHECK_INT(parsed(units_parse_size, "64MiB"), 64 * MIB);
    CHECK_INT(parsed(units_parse_size, "64Mi"), 64 * MIB);
    CHECK_INT(parsed(units_parse_size, "1.5 g"), 1536 * MIB);
    CHECK_INT(parsed(units_parse_size, "100kB"), 100000);
    CHECK_INT(parsed(units_parse_size, "64mb"), 64000000);
    CHECK_INT(parsed(units_parse_size, "2 GB"), 2000000000);
}

TEST(a_comma_is_refused_never_guessed_at)
{
    CHECK_CONTAINS(refusal(units_parse_time, "1,5s"), "has a comma");
    CHECK_CONTAINS(refusal(units_parse_size, "1,024 KiB"), "has a comma");
    CHECK_CONTAINS(refusal(units_parse_count, "36,000"), "has a comma");
}

TEST(malformed_quantities_are_refused)
{
    static const char *const texts[] = {"",          " ",     "s",   ".",      "fast",
                                        "5 parsecs", "1e3s",  "5s!", "1.2.3s", "1 000s",
                                        "nan",       "0x10s", "--1s"};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK_CONTAINS(refusal(units_parse_time, texts[i]), "write it like");
    CHECK_CONTAINS(refusal(units_parse_time, "-1s"), "negative");
    CHECK_CONTAINS(refusal(units_parse_time, "5MiB"), "unknown unit");
    CHECK_CONTAINS(refusal(units_parse_size, "1G 5M"), "not understood");
}

TEST(overflow_is_refused_never_wrapped)
{
    CHECK_INT(parsed(units_parse_count, "9223372036854775807"), INT64_MAX);
    CHECK_CONTAINS(refusal(units_parse_count, "9223372036854775808"), "too large");
    CHECK_CONTAINS(refusal(units_parse_time, "9223372036.9s"), "too large");
    CHECK_CONTAINS(refusal(units_parse_time, "106751d 24h"), "too large");
    CHECK_CONTAINS(refusal(units_parse_size, "9000000TiB"), "too large");
}

TEST(a_count_is_a_whole_decimal_number)
{
    CHECK_INT(parsed(units_parse_count, "36_000"), 36000);
    CHECK_INT(parsed(units_parse_count, "36000.0"), 36000);
    CHECK_INT(parsed(units_parse_count, "010"), 10);
    CHECK_CONTAINS(refusal(units_parse_count, "36.000"), "not a whole number");
    CHECK_CONTAINS(refusal(units_parse_count, "36 000"), "not a whole number");
    CHECK_CONTAINS(refusal(units_parse_count, "36k"), "not a whole number");
}

TEST(a_fixed_number_is_scaled_and_rounded)
{
    int64_t scaled = 0;

    CHECK_INT(units_parse_fixed("1.5", 9, &scaled), 0);
    CHECK_INT(scaled, 1500000000);
    CHECK_INT(units_parse_fixed("0.126", 2, &scaled), 0);
    CHECK_INT(scaled, 13);
    CHECK_INT(units_parse_fixed("1.5s", 2, &scaled), -EINVAL);
}

TEST(a_refusal_is_one_short_line)
{
    char text[2000] = "1\n\x1B[2J";

    CHECK_CONTAINS(refusal(units_parse_time, text), "'1\\n\\x1b[2J'");
    for (size_t i = 0; i < sizeof text - 1; i++)
        text[i] = '\x01';
    CHECK_CONTAINS(refusal(units_parse_time, text), "...' is not understood");
}
