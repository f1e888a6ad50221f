/* Any text is a valid config, or is refused in one line that names the file. */
#include <stdlib.h>

#include "base/error.h"
#include "config/match.h"
#include "config/path_template.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* The input doubles as the environment, and each rule's name as the names of tasks. */
static void use_rule(const struct operator_rule *rule, struct span env)
{
    struct process_facts process = {
        .name = rule->name, .parent_name = rule->name, .cmdline = rule->name, .env = env};
    char name[OPERATOR_NAME_MAX + 1];

    require(rule->is_template || (rule->id >= 0 && rule->id < GENERATED_ID_FIRST));
    match_process(&rule->match, &process);
    match_thread(&rule->match, 1, 1, rule->name);
    bool expands = rule_expand_name(rule, env, name);
    require(rule->is_template || (expands && strcmp(name, rule->name) == 0));
}

/* The first line is a glob, and the rest a name. */
static void use_as_glob(struct span input)
{
    char pattern[64], name[64];
    struct span line;

    if (!span_next_line(&input, &line))
        return;
    span_copy(line, pattern, sizeof pattern);
    span_copy(input, name, sizeof name);
    require(glob_matches_task_name(pattern, name) || !glob_matches(pattern, name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of((const char *)data, size);
    struct config config;

    config_init(&config);
    if (config_parse(&config, input, "fuzz.yaml") < 0) {
        struct span message = span_from(error_message());
        require(span_skip_prefix(&message, "fuzz.yaml:") && !strpbrk(message.at, "\r\n\x1B"));
    } else {
        require(config.interval_ns >= INTERVAL_MIN_NS && config.interval_ns <= INTERVAL_MAX_NS);
        require(!config.output || path_template_check(config.output) == 0);
        for (size_t i = 0; i < config.operator_count; i++)
            use_rule(&config.operators[i], input);
    }
    config_free(&config);
    use_as_glob(input);
    return 0;
}
