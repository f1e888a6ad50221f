/* The table of operators, and the choice of one for a task. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/error.h"
#include "config/builtin.h"
#include "config/match.h"
#include "sampler/operators/internal.h"
#include "store/task_time.h"

#define OTHER_NAMES "(other names)"

enum { IDLE_GENERATED_MAX = 1000, NEW_NAMES_AT_ONCE = 2000, NEW_NAMES_PER_SECOND = 10 };

static int operators_open(struct tick *tick)
{
    struct operators *operators = operators_of(tick);

    operators->next_generated_id = GENERATED_ID_FIRST;
    pthread_mutex_init(&operators->pins_mutex, NULL);
    int status = builtin_operators_load(&operators->builtin);
    return status ? status : sampler_configure_operators((struct sampler *)tick);
}

static void operators_close(struct tick *tick)
{
    struct operators *operators = operators_of(tick);

    LIST_EACH_SAFE (struct op, op, &operators->all, link)
        free(op);
    intmap_free(&operators->by_id);
    intmap_free(&operators->by_name);
    buffer_free(&operators->cmdline);
    buffer_free(&operators->env);
    buffer_free(&operators->libraries);
    config_free(&operators->builtin);
    buffer_free(&operators->pins);
    buffer_free(&operators->pins_taken);
    pthread_mutex_destroy(&operators->pins_mutex);
}

static void mark_changed(struct operators *operators, struct op *op)
{
    if (!list_holds(&operators->changed, &op->changed_link))
        list_append(&operators->changed, &op->changed_link);
}

static struct op *create(struct operators *operators, int id, const char *name)
{
    struct op *op = calloc(1, part_offsets[OF_OPERATOR][SOURCE_COUNT] + strlen(name) + 1);

    if (!op || !intmap_put(&operators->by_id, id, op)) {
        free(op);
        return NULL;
    }
    op->id = id;
    op->name = memcpy((char *)op + part_offsets[OF_OPERATOR][SOURCE_COUNT], name, strlen(name) + 1);
    list_append(&operators->all, &op->link);
    mark_changed(operators, op);
    return op;
}

static struct op *operators_find(const struct operators *operators, int id)
{
    return intmap_get(&operators->by_id, id);
}

const struct list *operators_all(const struct tick *tick)
{
    return &operators_of(tick)->all;
}

bool sampler_has_operator(struct sampler *sampler, int id, const struct entity **entity)
{
    const struct op *op = operators_find(operators_of(sampler_tick(sampler)), id);

    *entity = op ? op->entity : NULL;
    return op;
}

int sampler_find_operator(struct sampler *sampler, const char *name)
{
    int id = -1;

    LIST_EACH (struct op, op, operators_all(sampler_tick(sampler)), link)
        if (strcmp(op->name, name) == 0 && (id < 0 || op->id < id))
            id = op->id;
    return id;
}

int sampler_add_operator(struct sampler *sampler, int id, const char *name)
{
    struct operators *operators = operators_of(sampler_tick(sampler));
    const struct op *taken = operators_find(operators, id);

    if (id < 0 || id >= GENERATED_ID_FIRST)
        return error_set(-EINVAL, "operator id %d is not from 0 to %d", id, GENERATED_ID_FIRST - 1);
    if (!name || !*name || strlen(name) > OPERATOR_NAME_MAX)
        return error_set(-EINVAL, "an operator needs a name of 1 to %d bytes", OPERATOR_NAME_MAX);
    if (taken)
        return error_set(-EEXIST, "operator id %d is taken by '%s'", id, taken->name);
    return create(operators, id, name) ? 0 : error_no_memory();
}

int sampler_configure_operators(struct sampler *sampler)
{
    struct tick *tick = sampler_tick(sampler);
    const struct config *config = tick->config;
    struct operators *operators = operators_of(tick);
    int status = 0;

    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        rules_forget(process);
        part_of(process)->needs_rules = true;
        process_mark_changed(process);
    }
    operators->watches_cmdline = false;
    for (size_t i = 0; i < config->operator_count; i++) {
        const struct operator_rule *rule = &config->operators[i];
        struct op *before = rule->is_template ? NULL : operators_find(operators, rule->id);

        operators->watches_cmdline |= rule->match.cmdline.count > 0;
        if (rule->is_template || (before && strcmp(before->name, rule->name) == 0))
            continue;
        if (!create(operators, rule->id, rule->name)) {
            status = error_no_memory();
        } else if (before) {
            before->is_retired = true;
            mark_changed(operators, before);
        }
    }
    return status;
}

static void give_entity(struct store *store, struct op *op)
{
    if (op->entity)
        return;
    op->entity = store_add_entity(
        store, &(struct identity){.scope = SCOPE_OPERATOR, .id = op->id, .name = op->name},
        store_newest(store));
}

struct op *operators_hold(struct operators *operators, struct op *op)
{
    if (op && op->users++ == 0 && list_holds(&operators->idle, &op->idle_link))
        list_remove(&operators->idle, &op->idle_link);
    return op;
}

void operators_release(struct operators *operators, struct op *op)
{
    if (op && --op->users == 0) {
        if (op->id >= GENERATED_ID_FIRST)
            list_append(&operators->idle, &op->idle_link);
        mark_changed(operators, op);
    }
}

static struct op *take(struct tick *tick, struct op *op)
{
    if (op)
        give_entity(tick->store, op);
    else
        tick->counts[M_FAILED_ALLOCATIONS]++;
    return operators_hold(operators_of(tick), op);
}

/* Names that never repeat must not make operators without bound. */
static bool admits_new_name(struct tick *tick)
{
    const int64_t each_ns = NS_PER_S / NEW_NAMES_PER_SECOND;
    int64_t *paid_off_ns = &operators_of(tick)->names_paid_off_ns;

    if (*paid_off_ns - tick->now_ns < NEW_NAMES_AT_ONCE * each_ns) {
        *paid_off_ns = max64(*paid_off_ns, tick->now_ns) + each_ns;
        return true;
    }
    tick->counts[M_FOLDED_OPERATORS]++;
    tick_note(tick, "The job's tasks take too many names for each to be an operator. The later "
                    "ones are in \"" OTHER_NAMES "\".");
    return false;
}

static struct op *take_named(struct tick *tick, const char *name)
{
    struct operators *operators = operators_of(tick);
    int64_t key = intmap_text_key(name);
    struct op *op = intmap_get(&operators->by_name, key);

    if (!op && !admits_new_name(tick)) {
        name = OTHER_NAMES;
        op = intmap_get(&operators->by_name, key = intmap_text_key(name));
    }
    if (!op && operators->next_generated_id < INT_MAX) {
        op = create(operators, operators->next_generated_id++, name);
        tick->counts[M_FAILED_ALLOCATIONS] += op && !intmap_put(&operators->by_name, key, op);
    }
    return take(tick, op);
}

static struct op *take_candidate(struct tick *tick, const struct candidate *candidate)
{
    const struct operator_rule *rule = candidate->rule;

    if (rule->id < 0)
        return take_named(tick, candidate->name ? candidate->name : rule->name);
    return take(tick, operators_find(operators_of(tick), rule->id));
}

static struct op *take_joined(struct tick *tick, const char *name)
{
    LIST_EACH (struct op, op, &operators_of(tick)->all, link)
        if (op->id < GENERATED_ID_FIRST && !op->is_retired && strcmp(op->name, name) == 0)
            return take(tick, op);
    return take_named(tick, name);
}

/* "decode-12" to "decode". Digits with no separator, as in "cc1", go only if `folds_bare`. */
void operators_fold_name(const char *name, bool folds_bare, char out[TASK_NAME_MAX + 1])
{
    size_t len = strlen(name);

    for (;;) {
        size_t end = len;
        while (end && name[end - 1] >= '0' && name[end - 1] <= '9')
            end--;
        size_t stem = end;
        while (stem && strchr(folds_bare ? "-_/:#. " : "-_/:# ", name[stem - 1]))
            stem--;
        if (end == len || stem == 0 || (stem == end && !folds_bare))
            break;
        len = stem;
    }
    span_copy(len ? span_of(name, len) : span_from("(unnamed)"), out, TASK_NAME_MAX + 1);
}

struct op *operators_choose_for_process(struct tick *tick, const struct process *process)
{
    struct process_member *part = part_of(process);
    const struct candidate *last =
        part->candidate_count ? &part->candidates[part->candidate_count - 1] : NULL;
    char name[TASK_NAME_MAX + 1];

    if (part->pin != NO_PIN)
        return take(tick, operators_find(operators_of(tick), part->pin));
    if (last && !match_selects_threads(&last->rule->match))
        return take_candidate(tick, last);
    /* A program's own name may end in a digit. A name that a fork chose is a worker's. */
    operators_fold_name(process->name, process->is_forked && process->has_own_name, name);
    return take_named(tick, name);
}

struct op *operators_choose_for_thread(struct tick *tick, const struct thread *thread,
                                       bool *is_task)
{
    const struct process *process = thread->process;
    const struct process_member *part = part_of(process);
    const struct thread_member *member = thread_part_of(thread);
    char name[TASK_NAME_MAX + 1];

    *is_task = true;
    if (member->pin != NO_PIN)
        return take(tick, operators_find(operators_of(tick), member->pin));
    if (member->joined)
        return take_joined(tick, member->joined);
    *is_task = part->pin == NO_PIN;
    for (size_t i = 0; *is_task && i < part->candidate_count; i++) {
        const struct match *match = &part->candidates[i].rule->match;
        *is_task = match_selects_threads(match);
        if (*is_task && match_thread(match, process->pid, thread->tid, thread->name))
            return take_candidate(tick, &part->candidates[i]);
    }
    *is_task = *is_task && thread->tid != process->pid && strcmp(thread->name, process->name) != 0;
    if (!*is_task)
        return NULL;
    operators_fold_name(thread->name, true, name);
    return take_named(tick, name);
}

void operators_count_task(struct tick *tick, struct op *op, int change, int64_t member_us)
{
    if (!op)
        return;
    op->tasks += change;
    op->joined += change > 0;
    /* Those counted at the last change are taken to stay to this sample's end. */
    op->time_pending_us +=
        member_us - (change < 0 ? store_span_us(tick->store, store_newest(tick->store)) : 0);
    mark_changed(operators_of(tick), op);
}

void operators_count_thread(struct tick *tick, struct op *op, int change)
{
    if (!op)
        return;
    op->threads += change;
    mark_changed(operators_of(tick), op);
}

static void append_tasks(struct store *store, struct op *op)
{
    give_entity(store, op);
    if (!op->entity)
        return;
    task_time_settle(store, op->entity, op->tasks, op->time_pending_us);
    store_add(store, op->entity, M_TASKS_SEEN, op->joined);
    store_set(store, op->entity, M_THREADS, op->threads);
    op->joined = op->time_pending_us = 0;
}

static void retire(struct tick *tick, struct op *op)
{
    struct operators *operators = operators_of(tick);
    int64_t key = intmap_text_key(op->name);

    store_end_entity(tick->store, op->entity, store_newest(tick->store));
    if (operators_find(operators, op->id) == op)
        intmap_remove(&operators->by_id, op->id);
    if (intmap_get(&operators->by_name, key) == op)
        intmap_remove(&operators->by_name, key);
    list_discard(&operators->idle, &op->idle_link);
    list_remove(&operators->all, &op->link);
    free(op);
}

static int64_t cpu_of(const struct op *op)
{
    return op->entity ? entity_total(op->entity, M_CPU_TOTAL) : 0;
}

static void operators_on_thread(struct tick *tick, struct thread *thread, const struct news *news)
{
    struct thread_member *member = thread_part_of(thread);
    (void)tick;
    if (news->kind == TASK_BORN)
        member->pin = NO_PIN;
    if (news->kind == TASK_FREED)
        free(member->joined);
    member->needs_operator |= news->kind == TASK_BORN || news->kind == TASK_RENAMED;
}

static void operators_append(struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (!process->is_closed)
            membership_update(tick, process);
    LIST_EACH (struct op, op, &operators_of(tick)->changed, changed_link)
        give_entity(tick->store, op);
}

static void operators_finish(struct tick *tick)
{
    struct operators *operators = operators_of(tick);

    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (process->state != PROCESS_LIVING)
            membership_release(tick, process);
    LIST_EACH_SAFE (struct op, op, &operators->changed, changed_link) {
        list_remove(&operators->changed, &op->changed_link);
        append_tasks(tick->store, op);
        if (op->is_retired && op->users == 0)
            retire(tick, op);
    }
    /* Names that never come back must not add up without bound. */
    while (operators->idle.count > IDLE_GENERATED_MAX) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): retire takes it off the list */
        struct op *least = LIST_ITEM(operators->idle.first, struct op, idle_link);
        LIST_EACH (struct op, op, &operators->idle, idle_link)
            least = cpu_of(op) < cpu_of(least) ? op : least;
        retire(tick, least);
    }
}

const struct source operators_source = {
    .state_bytes = sizeof(struct operators),
    .part_bytes = {sizeof(struct process_member), sizeof(struct thread_member)},
    .open = operators_open,
    .close = operators_close,
    .on_process = rules_on_process,
    .on_thread = operators_on_thread,
    .read = rules_read,
    .append = operators_append,
    .finish = operators_finish};
