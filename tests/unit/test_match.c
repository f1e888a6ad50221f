#include "config/match.h"

#include <fnmatch.h>
#include <stdio.h>

#include "tests/unit/harness.h"

#define ENV(entries) span_of(entries, sizeof(entries) - 1)

static struct config config;

/* Valid until the next call. */
static const struct operator_rule *rule_of(const char *name, const char *match)
{
    char yaml[256];

    snprintf(yaml, sizeof yaml, "operators: [{name: '%s', match: {%s}}]", name, match);
    config_free(&config);
    REQUIRE(config_parse(&config, span_from(yaml), "rule.yaml") == 0);
    return &config.operators[0];
}

static const struct match *match_of(const char *keys)
{
    return &rule_of("any", keys)->match;
}

static struct process_facts worker(void)
{
    return (struct process_facts){
        .pid = 40,
        .depth = 1,
        .forked = true,
        .name = "pt_data_worker",
        .parent_name = "python3",
        .cmdline = "python3 /srv/serve.py --port 80",
        .env = ENV("HOME=/root\0SHARD_COUNT=8\0SHARD=3\0EMPTY=\0"),
    };
}

static bool worker_matches(const char *keys)
{
    struct process_facts facts = worker();
    return match_process(match_of(keys), &facts);
}

static void spell(char *out, unsigned number, const char *alphabet)
{
    unsigned base = (unsigned)strlen(alphabet);
    for (; number; number = (number - 1) / base)
        *out++ = alphabet[(number - 1) % base];
    *out = '\0';
}

TEST(stars_and_question_marks_agree_with_fnmatch)
{
    int disagreements = 0;

    for (unsigned p = 0; p < 1365; p++) {
        for (unsigned t = 0; t < 127; t++) {
            char pattern[8], text[8];
            spell(pattern, p, "ab*?");
            spell(text, t, "ab");
            disagreements += glob_matches(pattern, text) != (fnmatch(pattern, text, 0) == 0);
        }
    }
    CHECK_INT(disagreements, 0);
    CHECK(glob_matches("*serve*80", "/srv/serve.py\n--port 80"));
}

TEST(sets_take_ranges_classes_and_negation)
{
    CHECK(glob_matches("w[0-9][a-cx]", "w7x"));
    CHECK(!glob_matches("[a-z]", "B"));
    CHECK(glob_matches("[!0-9]", "a") && !glob_matches("[^0-9]", "1"));
    CHECK(glob_matches("[]-]", "]") && glob_matches("[]-]", "-"));
    CHECK(glob_matches("[[:digit:]_]", "4") && !glob_matches("[[:digit:]_]", "d"));
}

TEST(escaped_and_unclosed_specials_are_literal)
{
    CHECK(glob_matches("a\\*", "a*") && !glob_matches("a\\*", "ab"));
    CHECK(glob_matches("\\[ET_NET 0]", "[ET_NET 0]"));
    CHECK(glob_matches("[\\]]", "]"));
    CHECK(glob_matches("a[b", "a[b"));
    CHECK(glob_matches("a\\", "a\\"));
}

TEST(a_wildcard_takes_a_whole_utf8_character)
{
    CHECK(glob_matches("caf?", "café") && !glob_matches("caf??", "café"));
    CHECK(glob_matches("[а-я]", "ж") && !glob_matches("[а-я]", "é"));
    CHECK(glob_matches("a?b", "a\xFF"
                              "b"));
}

TEST(many_stars_do_not_take_exponential_time)
{
    char text[4096] = {0};

    memset(text, 'a', sizeof text - 1);
    CHECK(!glob_matches("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", text));
}

TEST(a_name_cut_by_the_kernel_matches_the_full_name)
{
    CHECK(glob_matches_task_name("tokio-runtime-worker", "tokio-runtime-w"));
    CHECK(glob_matches_task_name("tokio-?untime-worker-*", "tokio-runtime-w"));
    CHECK(glob_matches_task_name("decode-thread-é", "decode-thread-\xC3"));
    CHECK(!glob_matches_task_name("tokio-runtime-worker", "tokio-runtime-"));
    CHECK(!glob_matches("tokio-runtime-worker", "tokio-runtime-w"));
}

TEST(a_cut_name_does_not_match_every_pattern_with_a_star)
{
    CHECK(!glob_matches_task_name("*decoder", "tokio-runtime-w"));
    CHECK(!glob_matches_task_name("tokio*decoder", "tokio-runtime-w"));
    CHECK(!glob_matches_task_name("tokio", "tokio-runtime-w"));
}

TEST(every_key_of_a_rule_must_hold)
{
    static const char *const wrong[] = {"process: x", "parent: x", "cmdline: x", "env: X",
                                        "depth: 0",   "pid: 41",   "forked: no"};

    CHECK(worker_matches("process: pt_*, parent: python3, cmdline: '*serve.py*', env: SHARD=3, "
                         "depth: 1, pid: 40, forked: yes"));
    CHECK(!worker_matches("process: pt_*, depth: 2"));
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK(!worker_matches(wrong[i]));
}

TEST(a_list_holds_if_any_item_does)
{
    CHECK(worker_matches("process: [java, pt_data_worker], depth: [3, 1], env: [A, SHARD]"));
    CHECK(!worker_matches("process: [java, node]"));
}

TEST(an_env_glob_with_no_equals_sign_means_the_variable_is_set)
{
    CHECK(worker_matches("env: EMPTY"));
    CHECK(worker_matches("env: SHARD_*"));
    CHECK(!worker_matches("env: SHAR"));
    CHECK(!worker_matches("env: '*root'"));
    CHECK(worker_matches("env: '*=/root'"));
    CHECK(!worker_matches("env: HOME=*SHARD*"));
}

TEST(what_was_not_read_matches_nothing)
{
    struct process_facts facts = {.pid = 1, .name = "init"};

    CHECK(!match_process(match_of("cmdline: '*'"), &facts));
    CHECK(!match_process(match_of("parent: '*'"), &facts));
    CHECK(!match_process(match_of("env: '*'"), &facts));
    CHECK(match_process(match_of("process: init"), &facts));
}

TEST(thread_keys_select_threads)
{
    CHECK(match_thread(match_of("thread: decode-*, main_thread: no"), 40, 41, "decode-1"));
    CHECK(!match_thread(match_of("thread: decode-*, main_thread: no"), 40, 40, "decode-1"));
    CHECK(!match_thread(match_of("thread: decode-*"), 40, 41, "encode-1"));
    CHECK(!match_thread(match_of("tid: 42"), 40, 41, "decode-1"));
    CHECK(match_selects_threads(match_of("thread: a")));
    CHECK(match_selects_threads(match_of("tid: 1")));
    CHECK(match_selects_threads(match_of("main_thread: false")));
    CHECK(!match_selects_threads(match_of("process: a, pid: 1")));
}

TEST(the_environment_is_needed_only_by_rules_that_use_it)
{
    CHECK(rule_needs_env(rule_of("a", "env: A")));
    CHECK(rule_needs_env(rule_of("a {env:A}", "depth: 1")));
    CHECK(!rule_needs_env(rule_of("a", "depth: 1")));
}

TEST(a_variable_is_found_by_its_whole_name_and_never_cut)
{
    struct span value = {0};

    CHECK(env_find(worker().env, span_from("SHARD"), &value) && span_equals(value, "3"));
    CHECK(env_find(ENV("\0junk\0A=b=c\0"), span_from("A"), &value) && span_equals(value, "b=c"));
    CHECK(!env_find(worker().env, span_from("SHAR"), &value));
    CHECK(!env_find(ENV("A=1\0RANK=1"), span_from("RANK"), &value));
}

TEST(a_template_name_is_filled_in_or_does_not_hold)
{
    char name[OPERATOR_NAME_MAX + 1];

    REQUIRE(rule_expand_name(rule_of("s{env:SHARD}/{env:SHARD_COUNT}{env:EMPTY}.", "depth: 1"),
                             worker().env, name));
    CHECK_TEXT(name, "s3/8.");
    CHECK(!rule_expand_name(rule_of("s{env:RANK}", "depth: 1"), worker().env, name));
}

TEST(an_expanded_name_is_valid_utf8_that_fits)
{
    const struct operator_rule *rule = rule_of("{env:A}", "depth: 1");
    char name[OPERATOR_NAME_MAX + 1];
    struct buffer env = {0};

    REQUIRE(rule_expand_name(rule, ENV("A=x\xFF\0"), name));
    CHECK_TEXT(name, "x\uFFFD");

    buffer_add_text(&env, "A=");
    for (int i = 0; i < 100; i++)
        buffer_add_text(&env, "\U0001F600");
    buffer_add_char(&env, '\0');
    REQUIRE(rule_expand_name(rule, buffer_span(&env), name));
    CHECK_INT(strlen(name), 124);
    buffer_free(&env);
}
