/* Tries the rules' process keys on each process that is new, or may have changed. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/files.h"
#include "config/builtin.h"
#include "config/match.h"
#include "sampler/operators/internal.h"
#include "sampler/ranks/ranks.h"
#include "sampler/reader/reader.h"

static bool read_text(struct tick *tick, struct process *process, const char *name,
                      struct span *text)
{
    if (process->state != PROCESS_LIVING)
        return false;
    int status = reader_read(tick, process->pid, process->living_tid, name, text);
    if (status == -EAGAIN)
        part_of(process)->awaits_reader = true;
    else if (status && process_has_memory(tick, process))
        process_report_unreadable(tick, process, name, status);
    return status == 0 && text->len;
}

static const char *read_cmdline(struct tick *tick, struct process *process)
{
    struct buffer *joined = &operators_of(tick)->cmdline;
    struct span text;

    if (!read_text(tick, process, "cmdline", &text))
        return NULL;
    while (text.len && text.at[text.len - 1] == '\0')
        text.len--;
    buffer_reset(joined);
    buffer_add(joined, text.at, text.len);
    for (size_t i = 0; i < joined->len; i++)
        if (joined->data[i] == '\0')
            joined->data[i] = ' ';
    return buffer_text(joined);
}

/* The paths in its map of memory, a line each. */
static struct span read_libraries(struct tick *tick, struct process *process)
{
    struct buffer *paths = &operators_of(tick)->libraries;
    struct span text, line;

    buffer_reset(paths);
    part_of(process)->vss_at_libraries = max64(1, part_of(process)->vss);
    if (!read_text(tick, process, "maps", &text))
        text.len = 0;
    while (span_next_line(&text, &line)) {
        const char *path = memchr(line.at, '/', line.len);
        if (path)
            buffer_add(paths, path, line.len + 1 - (size_t)(path - line.at));
    }
    return buffer_span(paths);
}

static struct span read_env(struct tick *tick, struct process *process)
{
    struct buffer *env = &operators_of(tick)->env;
    struct span text;

    buffer_reset(env);
    if (read_text(tick, process, "environ", &text))
        buffer_add(env, text.at, text.len);
    return buffer_span(env);
}

/* The kernel names a process after its #! script, and puts that after the interpreter and its one
 * option. A process that chose its own name has none of those. */
static bool is_named_after_script(struct tick *tick, struct process *process)
{
    struct span words, word;
    char path[PATH_MAX];

    if (!read_text(tick, process, "cmdline", &words) || !span_next_field(&words, '\0', &word))
        return false;
    for (int i = 0; i < 2 && span_next_field(&words, '\0', &word); i++) {
        span_copy(word, path, sizeof path);
        if (strncmp(path + files_folder_len(path), process->name, KERNEL_NAME_MAX) == 0)
            return true;
    }
    return false;
}

static uint64_t read_caught(struct tick *tick, const struct process *process)
{
    struct task_status status;
    struct span text;

    return process &&
                   proc_read(&tick->files,
                             (struct proc_path){.pid = process->pid, .name = "status"}, NULL,
                             HOLD_NEVER, &text) == 0 &&
                   procfs_parse_status(text, &status) == 0
               ? status.caught_signals
               : 0;
}

/* Notices a new title or new libraries, or that it may have a new handler. */
static bool may_match_anew(struct tick *tick, struct process *process)
{
    struct process_member *part = part_of(process);
    const char *cmdline = part->needs_rules || !operators_of(tick)->watches_cmdline
                              ? NULL
                              : read_cmdline(tick, process);

    /* Loading a library of any weight takes address space. */
    return (cmdline && intmap_text_key(cmdline) != part->cmdline_key) ||
           (part->vss_at_libraries && part->vss / 2 > part->vss_at_libraries) ||
           (part->retry_ns && tick->now_ns >= part->retry_ns);
}

void rules_forget(struct process *process)
{
    struct process_member *part = part_of(process);
    for (size_t i = 0; i < part->candidate_count; i++)
        free(part->candidates[i].name);
    free(part->candidates);
    part->candidates = NULL;
    part->candidate_count = 0;
}

static bool add_candidate(struct process *process, size_t *capacity,
                          const struct operator_rule *rule, const char *name)
{
    struct process_member *part = part_of(process);
    char *copy = rule->is_template ? strdup(name) : NULL;

    if ((rule->is_template && !copy) ||
        !array_reserve(&part->candidates, capacity, part->candidate_count + 1,
                       sizeof *part->candidates)) {
        free(copy);
        return false;
    }
    part->candidates[part->candidate_count++] = (struct candidate){rule, copy};
    return true;
}

/* What is known of a process. Each file is read only once a rule gets as far as needing it. */
struct inquiry {
    struct process_facts facts;
    bool has_cmdline, has_env, has_libraries, has_program;
    char program[NAME_MAX + 1];
    size_t capacity; /* of its candidates */
};

static bool try_interpreter(struct tick *tick, struct process *process, struct inquiry *inquiry,
                            const struct match *match)
{
    if (!match->interpreter.count)
        return true;
    if (!inquiry->has_program)
        process_read_program(tick, process, inquiry->program);
    inquiry->has_program = true;
    inquiry->facts.interpreter = inquiry->program;
    return match_interpreter(match, &inquiry->facts) && is_named_after_script(tick, process);
}

/* Handlers are mostly set at a process's start, so the tries grow rarer with its age. */
static bool try_signals(struct tick *tick, struct process *process, struct process_facts *facts,
                        const struct match *match)
{
    struct process_member *part = part_of(process);

    facts->caught = match->catches.count ? read_caught(tick, process) : 0;
    facts->parent_caught = match->parent_catches.count ? read_caught(tick, process->parent) : 0;
    if (match_signals(match, facts))
        return true;
    part->missed_signal_ns = part->missed_signal_ns ? part->missed_signal_ns : tick->now_ns;
    part->retry_ns = tick->now_ns + (tick->now_ns - part->missed_signal_ns);
    return false;
}

/* True if the rule takes the whole process, so that no later one matters. */
static bool try_rule(struct tick *tick, struct process *process, struct inquiry *inquiry,
                     const struct operator_rule *rule)
{
    const struct match *match = &rule->match;
    struct process_facts *facts = &inquiry->facts;
    char name[OPERATOR_NAME_MAX + 1];

    if (!match_identity(match, facts) || !try_interpreter(tick, process, inquiry, match))
        return false;
    if (match->cmdline.count && !inquiry->has_cmdline)
        facts->cmdline = read_cmdline(tick, process);
    inquiry->has_cmdline |= match->cmdline.count > 0;
    if (!match_cmdline(match, facts))
        return false;
    if (rule_needs_env(rule) && !inquiry->has_env)
        facts->env = read_env(tick, process);
    inquiry->has_env |= rule_needs_env(rule);
    if (match->library.count && !inquiry->has_libraries)
        facts->libraries = read_libraries(tick, process);
    inquiry->has_libraries |= match->library.count > 0;
    if (!match_process(match, facts) || !rule_expand_name(rule, facts->env, name))
        return false;
    if (match->library.count)
        part_of(process)->vss_at_libraries = 0;
    if (!try_signals(tick, process, facts, match))
        return false;
    tick->counts[M_FAILED_ALLOCATIONS] += !add_candidate(process, &inquiry->capacity, rule, name);
    return !match_selects_threads(match);
}

/* Keeps the rules that hold. The command line and the environment themselves are not kept. */
static void find_candidates(struct tick *tick, struct process *process)
{
    const struct config *config = tick->config;
    const struct config *builtin = &operators_of(tick)->builtin;
    struct inquiry inquiry = {.facts = {.pid = process->pid,
                                        .depth = process->depth,
                                        .forked = process->is_forked,
                                        .name = process->name,
                                        .parent_name = process->parent_name},
                              .has_cmdline = operators_of(tick)->watches_cmdline};
    bool is_taken = false;

    inquiry.facts.cmdline = inquiry.has_cmdline ? read_cmdline(tick, process) : NULL;
    part_of(process)->cmdline_key =
        inquiry.facts.cmdline ? intmap_text_key(inquiry.facts.cmdline) : 0;
    part_of(process)->vss_at_libraries = part_of(process)->retry_ns = 0;
    rules_forget(process);
    for (size_t i = 0; i < config->operator_count && !is_taken; i++)
        is_taken = try_rule(tick, process, &inquiry, &config->operators[i]);
    for (size_t i = 0; i < builtin->operator_count && !is_taken; i++)
        is_taken =
            builtin_operator_applies(config, &builtin->operators[i]) &&
            !(part_of(process)->is_rank && builtin_operator_is_loader(&builtin->operators[i])) &&
            try_rule(tick, process, &inquiry, &builtin->operators[i]);
}

void rules_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    bool is_inspected = news->kind == TASK_INSPECTED && !task_stat_is_zombie(news->stat);

    if (news->kind == TASK_BORN)
        part_of(process)->pin = NO_PIN;
    if (news->kind == TASK_FREED)
        rules_forget(process);
    if (is_inspected)
        part_of(process)->vss = news->stat->size_bytes;
    if (news->kind == TASK_BORN || news->kind == TASK_EXECED || news->kind == TASK_RENAMED ||
        (is_inspected && may_match_anew(tick, process))) {
        part_of(process)->needs_rules = true;
        process_mark_changed(process);
    }
}

void rules_read(struct tick *tick)
{
    pins_apply(tick);
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        if (part_of(process)->awaits_reader && !reader_avoids(tick, process->pid)) {
            part_of(process)->awaits_reader = false;
            part_of(process)->needs_rules = process->state == PROCESS_LIVING;
            process_mark_changed(process);
        }
        if (part_of(process)->is_rank != ranks_is_member(process) &&
            process->state == PROCESS_LIVING) {
            part_of(process)->is_rank = ranks_is_member(process);
            part_of(process)->needs_rules = true;
            process_mark_changed(process);
        }
        if (!process->has_changed || !part_of(process)->needs_rules)
            continue;
        find_candidates(tick, process);
        part_of(process)->needs_rules = false;
        part_of(process)->needs_operator = true;
    }
}
