/* The reading half of operator membership: pins from library calls, and rules' process keys. */
#include <stdlib.h>

#include "base/error.h"
#include "config/match.h"
#include "sampler/sampler.h"
#include "sampler/threads.h"

int operators_pin(struct operators *operators, struct pin pin)
{
    pthread_mutex_lock(&operators->pins_mutex);
    buffer_add(&operators->pins, &pin, sizeof pin);
    bool failed = operators->pins.failed;
    operators->pins.failed = false;
    pthread_mutex_unlock(&operators->pins_mutex);
    return failed ? error_no_memory() : 0;
}

static void apply_pin(struct sampler *sampler, const struct pin *pin)
{
    struct process *process = tree_follow(sampler, pin->pid);

    if (!process || process->state != PROCESS_LIVING)
        return;
    if (!pin->tid) {
        process->pin = pin->op_id;
        process->needs_operator = process->is_touched = true;
        return;
    }
    if (!intmap_get(&sampler->tree.threads, pin->tid))
        threads_list(sampler, process);
    struct thread *thread = intmap_get(&sampler->tree.threads, pin->tid);
    if (thread) {
        thread->pin = pin->op_id;
        thread->needs_operator = true;
        thread_mark_due(thread);
    }
}

static void apply_pins(struct sampler *sampler)
{
    struct operators *operators = &sampler->operators;
    struct buffer emptied = operators->pins_taken;

    pthread_mutex_lock(&operators->pins_mutex);
    operators->pins_taken = operators->pins;
    operators->pins = emptied;
    pthread_mutex_unlock(&operators->pins_mutex);
    for (size_t at = 0; at < operators->pins_taken.len; at += sizeof(struct pin))
        apply_pin(sampler, (const void *)(operators->pins_taken.data + at));
    buffer_reset(&operators->pins_taken);
}

static bool read_text(struct sampler *sampler, struct process *process, const char *name,
                      struct span *text)
{
    struct proc_path path = {process->pid, process->memory.tid, name, true};

    if (process->state != PROCESS_LIVING)
        return false;
    int status = proc_read(&sampler->files, path, NULL, HOLD_NEVER, text);
    if (status && process_has_memory(sampler, process))
        tree_report_unreadable(sampler, process, name, status);
    return status == 0 && text->len;
}

static const char *read_cmdline(struct sampler *sampler, struct process *process)
{
    struct buffer *joined = &sampler->operators.cmdline;
    struct span text;

    if (!sampler->operators.needs_cmdline || !read_text(sampler, process, "cmdline", &text))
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

/* A process may set its title at any time. */
void operators_watch_cmdline(struct sampler *sampler, struct process *process)
{
    const char *cmdline = process->needs_rules ? NULL : read_cmdline(sampler, process);
    if (cmdline && intmap_text_key(cmdline) != process->cmdline_key)
        process->needs_rules = process->is_touched = true;
}

void operators_forget_candidates(struct process *process)
{
    for (size_t i = 0; i < process->candidate_count; i++)
        free(process->candidates[i].name);
    free(process->candidates);
    process->candidates = NULL;
    process->candidate_count = 0;
}

static bool add_candidate(struct process *process, size_t *capacity,
                          const struct operator_rule *rule, const char *name)
{
    char *copy = rule->is_template ? strdup(name) : NULL;

    if ((rule->is_template && !copy) ||
        !array_reserve(&process->candidates, capacity, process->candidate_count + 1,
                       sizeof *process->candidates)) {
        free(copy);
        return false;
    }
    process->candidates[process->candidate_count++] = (struct candidate){rule, copy};
    return true;
}

/* Keeps the rules that hold, up to the first that takes the whole process. The command line and
 * the environment themselves are not kept. */
static void find_candidates(struct sampler *sampler, struct process *process)
{
    const struct config *config = sampler->config;
    struct process_facts facts = {.pid = process->pid,
                                  .depth = process->depth,
                                  .forked = process->is_forked,
                                  .name = process->name,
                                  .parent_name = process->parent_name,
                                  .cmdline = read_cmdline(sampler, process)};
    char name[OPERATOR_NAME_MAX + 1];
    size_t capacity = 0;

    process->cmdline_key = facts.cmdline ? intmap_text_key(facts.cmdline) : 0;
    if (sampler->operators.needs_env && !read_text(sampler, process, "environ", &facts.env))
        facts.env.len = 0;
    operators_forget_candidates(process);
    for (size_t i = 0; i < config->operator_count; i++) {
        const struct operator_rule *rule = &config->operators[i];
        if (!match_process(&rule->match, &facts) || !rule_expand_name(rule, facts.env, name))
            continue;
        sampler->counts[M_FAILED_ALLOCATIONS] += !add_candidate(process, &capacity, rule, name);
        if (!match_selects_threads(&rule->match))
            break;
    }
}

void operators_read(struct sampler *sampler)
{
    apply_pins(sampler);
    LIST_EACH (struct process, process, &sampler->tree.processes, link) {
        if (!process->is_touched || !process->needs_rules)
            continue;
        find_candidates(sampler, process);
        process->needs_rules = false;
        process->needs_operator = true;
    }
}
