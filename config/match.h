/* Whether a task meets an operator's rule. Pure: the sampler gathers the facts. */
#pragma once

#include "config/config.h"

struct process_facts {
    int pid, depth;
    bool forked;
    const char *name, *parent_name;
    const char *cmdline;     /* arguments joined by spaces; NULL if it was not read */
    struct span env;         /* NAME=value entries, each ended by NUL; empty if it was not read */
    struct span libraries;   /* the paths of mapped files, a line each; likewise */
    const char *interpreter; /* the name of the program that runs it, if it is a script; or NULL */
    uint64_t caught, parent_caught; /* signal N is bit N - 1 */
};

/* The keys that need nothing read but stat, and the next cheapest. They spare the other reads. */
bool match_identity(const struct match *match, const struct process_facts *process);
bool match_cmdline(const struct match *match, const struct process_facts *process);
bool match_interpreter(const struct match *match, const struct process_facts *process);
/* The keys that speak of the process: all but thread, tid, main_thread and the signals. */
bool match_process(const struct match *match, const struct process_facts *process);
bool match_needs_signals(const struct match *match);
bool match_signals(const struct match *match, const struct process_facts *process);
/* thread, tid and main_thread. */
bool match_thread(const struct match *match, int pid, int tid, const char *name);
/* True if any of those three is given, so that the rule's tasks are threads and not processes. */
bool match_selects_threads(const struct match *match);

bool rule_needs_env(const struct operator_rule *rule);
/* The rule's name with each {env:NAME} filled in, as valid UTF-8. False if one is not set, and
 * then the rule does not hold. */
bool rule_expand_name(const struct operator_rule *rule, struct span env,
                      char name[OPERATOR_NAME_MAX + 1]);

/* `*`, `?`, `[a-z]` and `\`, the same in every locale. `*` also crosses `/` and newlines. */
bool glob_matches(const char *pattern, const char *text);
/* As glob_matches, for a task's name. The kernel keeps 15 bytes of it, so a name of that length
 * also matches a longer pattern that begins with it. */
bool glob_matches_task_name(const char *pattern, const char *name);
/* Finds NAME among NAME=value entries that are each ended by NUL. */
bool env_find(struct span env, struct span name, struct span *value);

/* As glob_matches, for text that need not end in NUL. */
bool glob_matches_span(const char *glob, struct span text);
