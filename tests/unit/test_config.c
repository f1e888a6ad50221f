#include "config/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "tests/unit/harness.h"

#define RULE(keys) "operators: [{" keys "}]"
#define MATCH(line) "operators:\n- name: a\n  match:\n    " line "\n"

static struct config config;

static int parse(struct span yaml)
{
    config_free(&config);
    return config_parse(&config, yaml, "f.yaml");
}

/* Valid until the next call. */
static const struct config *accepted(const char *yaml)
{
    REQUIRE(parse(span_from(yaml)) == 0);
    return &config;
}

static const char *refusal(const char *yaml)
{
    return parse(span_from(yaml)) == -EINVAL ? error_message() : "accepted";
}

static void add_repeated(struct buffer *out, const char *text, int times)
{
    while (times--)
        buffer_add_text(out, text);
}

TEST(a_config_that_says_nothing_is_the_defaults)
{
    static const char *const empty[] = {
        "",
        "# nothing\n",
        "---\n",
        "{}",
        "\xEF\xBB\xBF",
        "interval:\noutput: ~\nsummary: ''\noperators:\ndumps: []\nrotate: null\n",
    };

    for (size_t i = 0; i < COUNT_OF(empty); i++) {
        const struct config *got = accepted(empty[i]);
        CHECK_INT(got->interval_ns, 100 * NS_PER_MS);
        CHECK_INT(got->capacity, 36000);
        CHECK_INT(got->memory_limit, 64 * MIB);
        CHECK_INT(got->file_mode, 0600);
        CHECK_INT(got->sync_ns, 10 * NS_PER_S);
        CHECK_INT(got->pss, PSS_AUTO);
        CHECK(!got->duration_ns && !got->output && !got->summary && !got->rotate_size);
        CHECK(!got->programs && !got->per_cpu && !got->operator_count && !got->dump_count);
    }
}

TEST(every_setting_reaches_its_field)
{
    const struct config *got =
        accepted("interval: 20 msec\nduration: 2 seconds\ncapacity: 50\nmemory_limit: 64mb\n"
                 "output: run/{rank}.mss\nsummary: s.json\nfile_mode: 0640\nsync: 1m\n"
                 "rotate: {size: 1G, keep: 3}\npss: 5s\nprograms: Yes\nper_cpu: true\n");

    CHECK_INT(got->interval_ns, 20 * NS_PER_MS);
    CHECK_INT(got->duration_ns, 2 * NS_PER_S);
    CHECK_INT(got->capacity, 50);
    CHECK_INT(got->memory_limit, 64000000);
    CHECK_TEXT(got->output, "run/{rank}.mss");
    CHECK_TEXT(got->summary, "s.json");
    CHECK_INT(got->file_mode, 0640);
    CHECK_INT(got->sync_ns, 60 * NS_PER_S);
    CHECK_INT(got->rotate_size, GIB);
    CHECK_INT(got->rotate_keep, 3);
    CHECK_INT(got->pss, PSS_PERIODIC);
    CHECK_INT(got->pss_period_ns, 5 * NS_PER_S);
    CHECK(got->programs && got->per_cpu);
}

TEST(yaml_habits_for_on_and_off_are_understood)
{
    CHECK_INT(accepted("pss: false")->pss, PSS_OFF);
    CHECK_INT(accepted("pss: No")->pss, PSS_OFF);
    CHECK_INT(accepted("pss: Auto")->pss, PSS_AUTO);
    CHECK_INT(accepted("sync: OFF")->sync_ns, 0);
    CHECK_INT(accepted("rotate: off")->rotate_size, 0);
    CHECK_CONTAINS(refusal("pss: often"), "expected auto, off or a period");
    CHECK_CONTAINS(refusal("programs: maybe"), "expected true or false");
    CHECK_CONTAINS(refusal("summary: true"), "expected a path");
}

TEST(a_file_mode_is_octal_and_usable_by_its_owner)
{
    CHECK_INT(accepted("file_mode: 640")->file_mode, 0640);
    CHECK_INT(accepted("file_mode: 0o666")->file_mode, 0666);
    CHECK_CONTAINS(refusal("file_mode: 0755"), "the most is 0666");
    CHECK_CONTAINS(refusal("file_mode: 0611"), "the most is 0666");
    CHECK_CONTAINS(refusal("file_mode: 0440"), "owner");
    CHECK_CONTAINS(refusal("file_mode: 680"), "not an octal mode");
}

TEST(a_value_out_of_range_is_told_the_bound)
{
    CHECK_INT(accepted("interval: 1ms")->interval_ns, INTERVAL_MIN_NS);
    CHECK_INT(accepted("interval: 1h")->interval_ns, INTERVAL_MAX_NS);
    CHECK_TEXT(refusal("interval: 999us"),
               "f.yaml:1:11: interval: '999us' is too small; the least is 1ms");
    CHECK_CONTAINS(refusal("interval: 61m"), "the most is 1h");
    CHECK_CONTAINS(refusal("capacity: 1"), "the least is 2");
    CHECK_CONTAINS(refusal("memory_limit: 1K"), "the least is 16KiB");
    CHECK_CONTAINS(refusal("rotate: {size: 1kB}"), "the least is 1KiB");
    CHECK_CONTAINS(refusal("rotate: {keep: 2}"), "needs a 'size'");
    CHECK_CONTAINS(refusal("dumps: [{format: csv, every: 0}]"), "the least is 1ms");
}

TEST(a_tilde_in_a_path_is_the_home_folder)
{
    char expected[4096];
    const char *home = getenv("HOME");

    if (!home || !*home || strpbrk(home, "{}"))
        SKIP("HOME is not a plain path");
    snprintf(expected, sizeof expected, "%s/run.mss", home);
    CHECK_TEXT(accepted("output: ~/run.mss")->output, expected);
}

TEST(an_unknown_key_suggests_the_nearest_or_lists_them)
{
    CHECK_TEXT(refusal("pss: off\nintervall: 1s"),
               "f.yaml:2:1: unknown key 'intervall'; did you mean 'interval'?");
    CHECK_TEXT(refusal("rotate: {colour: red}"),
               "f.yaml:1:10: unknown key 'colour'; expected one of size, keep");
    CHECK_CONTAINS(refusal(MATCH("threads: a")), "4:5: unknown key 'threads'; did you mean");
}

TEST(a_file_saved_by_any_editor_reads_the_same)
{
    static const char *const files[] = {
        "\xEF\xBB\xBFinterval: 2s\r\ndumps:\r\n- format: JSON\r\n",
        "interval:\t2s\t# why\n\t\n\t# note\ndumps:\n-\tformat:\tjson\n",
        "---\ninterval: >\n  2s\ndumps: {format: !!str json}\n...\n",
        "{\n\t\"interval\":\"2s\",\n\t\"dumps\":[{\"format\":\"json\"}]\n}",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const struct config *got = accepted(files[i]);
        CHECK_INT(got->interval_ns, 2 * NS_PER_S);
        REQUIRE(got->dump_count == 1);
        CHECK_TEXT(got->dumps[0].format, "json");
    }
}

static int parse_as_utf16(const char *latin1, size_t low_byte)
{
    char units[128] = {0};

    units[low_byte] = '\xFF';
    units[1 - low_byte] = '\xFE';
    for (size_t i = 0; latin1[i]; i++)
        units[2 + 2 * i + low_byte] = latin1[i];
    return parse(span_of(units, 2 + 2 * strlen(latin1)));
}

TEST(utf16_is_read_and_its_slips_are_placed)
{
    for (size_t low_byte = 0; low_byte < 2; low_byte++) {
        CHECK_INT(parse_as_utf16("\t\r\noutput: caf\xE9\r\n", low_byte), 0);
        CHECK_TEXT(config.output, "café");
        CHECK_INT(parse_as_utf16("rotate:\r\n\tsize: 1G\r\n", low_byte), -EINVAL);
        CHECK_CONTAINS(error_message(), "f.yaml:2:1: YAML takes no tab");
        CHECK_INT(parse_as_utf16("a: \x01", low_byte), -EINVAL);
        CHECK_CONTAINS(error_message(), "f.yaml: byte 8: control characters");
    }
    /* The bytes of U+090A and U+0923 look like a newline, a tab and a '#'. */
    CHECK_INT(parse(span_of("\xFF\xFEo\0u\0t\0p\0u\0t\0:\0 \0\x0A\x09\x23\x09", 22)), 0);
    CHECK_TEXT(config.output, "\u090A\u0923");
}

TEST(a_slip_in_the_yaml_is_placed_and_named)
{
    static const char *const cases[][2] = {
        {"interval: 100", "1:11: interval: '100' needs a unit; write it like 100ms"},
        {"interval: 1,5s", "1:11: interval: '1,5s' has a comma"},
        {"dumps: [{format: csv, every: 1,5s}]", "1:32: the comma before '5s'"},
        {"pss: off\n\npss: auto", "3:1: duplicate key 'pss'; the first is at line 1"},
        {"pss: off\n---\nsync: off", "2:1: a second document"},
        {"rotate:\n  size: 1G\n\tkeep: 2", "3:1: a tab in the indentation"},
        {"output: \"a\\0b\"", "1:9: a value may not hold a NUL"},
        {"pss: off\n# caf\xE9 au lait\n", "2:6: invalid trailing UTF-8 octet; save the file as"},
        {"output: 'run.mss\npss: off\n", "1:9: this quote is never closed"},
        {"pss: off\ninterval:1s\nsync: off", "2:1: expected 'key: value', with a space"},
        {"interval:1s\nsync: off", "2:5: unexpected ':'"},
        {"rotate: {size:1G}", "1:10: 'size:1G' needs a space after the colon"},
        {"rotate: {size: 1G\npss: off", "that starts at line 1"},
        {"interval = 1s", "1:1: the config must be a map"},
        {"pss: off\ninterval:\u00A01s\nsync: off", "2:10: a no-break space"},
        {"output: a.mss\u00A0", "1:9: this text has a no-break space"},
        {"output: \u2018a.mss\u2019", "1:9: a curly quote"},
        {"```yaml\npss: off\n```", "1:1: a backquote"},
        {"output: a{job}", "1:9: output: unknown placeholder '{job}'"},
        {"\"a\\nb\": 1", "1:1: unknown key 'a\\nb'"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(refusal(cases[i][0]), cases[i][1]);
    CHECK_INT(parse(span_of("\noutput: é\0b", 13)), -EINVAL);
    CHECK_CONTAINS(error_message(), "2:10: a NUL byte");
}

TEST(unquoted_globs_and_placeholders_are_told_to_use_single_quotes)
{
    static const char *const files[] = {
        MATCH("thread: *worker"), MATCH("thread: *worker*"), MATCH("cmdline: *serve.py*"),
        MATCH("thread: *"),       MATCH("thread: [a-z]*"),   MATCH("thread: [Ww]orker"),
        MATCH("thread: !main"),   MATCH("thread: \"a\\*\""), RULE("match: {thread: w-[0-9]}"),
        "output: {rank}.mss",     "output: {rank}",          "dumps: [{dir: d/{rank}}]",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        CHECK_CONTAINS(refusal(files[i]), "in single quotes");
}

TEST(an_operator_id_defaults_to_its_place)
{
    const struct config *got = accepted("operators:\n"
                                        "- {name: a, id: 1, match: {depth: 0}}\n"
                                        "- {name: 'b {env:B}', match: {env: B}}\n"
                                        "- {name: c, match: {thread: [x, y]}}\n");

    REQUIRE(got->operator_count == 3);
    CHECK_INT(got->operators[0].id, 1);
    CHECK(!got->operators[0].is_template && got->operators[1].is_template);
    CHECK_INT(got->operators[2].id, 2);
    REQUIRE(got->operators[2].match.thread.count == 2);
    CHECK_TEXT(got->operators[2].match.thread.items[1], "y");
}

TEST(a_duplicate_id_names_both_operators)
{
    CHECK_TEXT(refusal("operators:\n- {name: a, id: 5, match: {pid: 1}}\n"
                       "- {name: b, id: 5, match: {pid: 2}}"),
               "f.yaml:3:3: duplicate id 5: operator 'b' shares it with 'a' at line 2");
    CHECK_CONTAINS(refusal("operators:\n- {name: a, id: 1, match: {pid: 1}}\n"
                           "- {name: b, match: {pid: 2}}"),
                   "'b' shares it with 'a' at line 2 (an id defaults to the place");
}

TEST(an_operator_that_cannot_work_is_refused)
{
    static const char *const cases[][2] = {
        {RULE("match: {pid: 1}"), "needs a 'name'"},
        {RULE("name: a"), "needs a 'match'"},
        {RULE("name: a, match: {}"), "needs a 'match'"},
        {RULE("name: a, match: decode"), "match must be a map"},
        {RULE("name: a, id: 1000000"), "the most is 999999"},
        {RULE("id: 1, name: '{env:A}'"), "id: not allowed"},
        {RULE("name: 'a {rank}'"), "takes only {env:NAME}"},
        {RULE("name: 'a {env:A'"), "takes only {env:NAME}"},
        {RULE("name: \"a\\nb\""), "control character"},
        {MATCH("thread:"), "needs a 'match'"},
        {MATCH("thread: []"), "matches nothing"},
        {MATCH("thread: [a, ~]"), "an item is empty"},
        {MATCH("env: {A: 1}"), "such as 'SHARD=*'"},
        {MATCH("pid: [1, 4294967297]"), "4:14: pid: '4294967297' is too large"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(refusal(cases[i][0]), cases[i][1]);
}

TEST(a_dump_needs_only_a_format)
{
    const struct config *got =
        accepted("dumps: [{format: CSV}, {format: csv, every: 2s, dir: d, keep: 9}]");

    REQUIRE(got->dump_count == 2);
    CHECK_TEXT(got->dumps[0].format, "csv");
    CHECK_TEXT(got->dumps[0].dir, ".");
    CHECK_INT(got->dumps[0].every_ns, 10 * NS_PER_S);
    CHECK_INT(got->dumps[0].keep, 0);
    CHECK_TEXT(got->dumps[1].dir, "d");
    CHECK_INT(got->dumps[1].every_ns, 2 * NS_PER_S);
    CHECK_INT(got->dumps[1].keep, 9);
    CHECK_CONTAINS(refusal("dumps: [{dir: d}]"), "needs a 'format'");
    CHECK_CONTAINS(refusal("dumps: [{format: jsno}]"), "did you mean 'json'?");
}

TEST(two_dumps_may_not_write_the_same_files)
{
    CHECK_CONTAINS(refusal("dumps:\n- {format: csv, dir: d}\n- {format: CSV, dir: ./d/}"),
                   "3:3: the dump at line 2 also writes csv");
    CHECK_INT(accepted("dumps: [{format: csv}, {format: json}, {format: csv, dir: /}]")->dump_count,
              3);
}

TEST(aliases_and_merges_repeat_what_they_name)
{
    const struct config *got = accepted("interval: &period 2s\ndumps:\n"
                                        "- &first {format: json, every: *period, dir: d}\n"
                                        "- {<<: *first, format: csv}\n");

    REQUIRE(got->dump_count == 2);
    CHECK_TEXT(got->dumps[1].format, "csv");
    CHECK_TEXT(got->dumps[1].dir, "d");
    CHECK_INT(got->dumps[1].every_ns, 2 * NS_PER_S);
}

TEST(aliases_cannot_loop_explode_or_deepen)
{
    struct buffer wide = {0}, deep = {0};

    CHECK_CONTAINS(refusal("operators: &all [*all]"), "1:18: the alias 'all' is inside");
    buffer_add_text(&wide, "- &n0 x\n");
    buffer_add_text(&deep, "- &n0 x\n");
    for (int i = 1; i < 40; i++) {
        buffer_printf(&wide, "- &n%d [*n%d, *n%d]\n", i, i - 1, i - 1);
        buffer_printf(&deep, "- &n%d [*n%d]\n", i, i - 1);
    }
    CHECK_CONTAINS(refusal(buffer_text(&wide)), "once aliases are expanded");
    CHECK_CONTAINS(refusal(buffer_text(&deep)), "more than 32 levels");
    buffer_free(&wide);
    buffer_free(&deep);
}

TEST(huge_or_deep_files_are_refused_at_once)
{
    struct buffer yaml = {0};

    add_repeated(&yaml, "[", (int)MIB);
    CHECK_TEXT(refusal(buffer_text(&yaml)), "f.yaml:1:33: nested more than 32 levels deep");
    buffer_add_char(&yaml, '[');
    CHECK_INT(parse(buffer_span(&yaml)), -EFBIG);
    buffer_free(&yaml);
}

TEST(a_thousand_operators_are_the_most)
{
    struct buffer yaml = {0};

    buffer_add_text(&yaml, "operators:\n");
    add_repeated(&yaml, "- {name: a, match: {depth: 1}}\n", 1000);
    CHECK_INT(accepted(buffer_text(&yaml))->operator_count, 1000);
    buffer_add_text(&yaml, "- {name: a, match: {depth: 1}}\n");
    CHECK_CONTAINS(refusal(buffer_text(&yaml)), "1002:3: operators: more than 1000 items");
    buffer_free(&yaml);
}

TEST(later_input_replaces_only_what_it_gives)
{
    accepted("interval: 1s\noutput: a\ndumps: [{format: csv}, {format: json}]");
    CHECK_INT(config_parse(&config, span_from("dumps: [{format: json}]"), "g.yaml"), 0);
    CHECK_INT(config_set(&config, "output", "b"), 0);
    CHECK_INT(config.interval_ns, NS_PER_S);
    CHECK_TEXT(config.output, "b");
    CHECK_INT(config.dump_count, 1);
}

TEST(a_flag_is_refused_with_no_position_or_key)
{
    accepted("");
    CHECK_INT(config_set(&config, "interval", "2h"), -EINVAL);
    CHECK_TEXT(error_message(), "'2h' is too large; the most is 1h");
    CHECK_INT(config_set(&config, "output", ""), -EINVAL);
    CHECK_INT(config_set(&config, "operators", "a"), -EINVAL);
    CHECK_INT(config_set(&config, "colour", "a"), -EINVAL);
}

TEST(a_config_loads_from_a_file_or_a_pipe)
{
    char path[32];
    int ends[2];

    accepted("");
    CHECK_INT(config_load(&config, scratch_write("a.yaml", "capacity: 7\n")), 0);
    CHECK_INT(config.capacity, 7);

    REQUIRE(pipe(ends) == 0 && write(ends[1], "capacity: 8", 11) == 11);
    close(ends[1]);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    CHECK_INT(config_load(&config, path), 0);
    CHECK_INT(config.capacity, 8);
    close(ends[0]);
}

TEST(what_is_not_a_config_file_gets_one_clear_line)
{
    accepted("");
    CHECK_INT(config_load(&config, "no/such.yaml"), -ENOENT);
    CHECK_TEXT(error_message(), "no/such.yaml: can't read the config: No such file or directory");
    CHECK_INT(config_load(&config, scratch_dir()), -EISDIR);
    CHECK_INT(config_load(&config, "/dev/zero"), -EFBIG);
    CHECK_TEXT(error_message(), "/dev/zero: larger than 1 MiB, the most for a config");
}
