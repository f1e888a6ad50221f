/* Limits of memory that a job nears or hits. */
#include <stdio.h>

#include "analysis/commands.h"
#include "analysis/findings/rule.h"

#define NEAR_LIMIT_SHARE_MIN 0.90

static int64_t cgroup_limit(const struct evidence *evidence)
{
    return entity_column(evidence->tree, M_LIMIT_MEMORY)->last;
}

/* A memory.high throttles, and it takes another limit to kill. */
static bool limit_only_throttles(const struct evidence *evidence)
{
    return entity_column(evidence->tree, M_LIMIT_MEMORY_HIGH)->last > 0;
}

/* The kernel tells only root whom it killed, but it takes the largest. */
static void name_victim(const struct evidence *evidence, struct finding *finding)
{
    const struct page *page = &evidence->summary->ledger.pages[BOOK_PROCESSES];
    const struct row *victim = NULL;
    struct buffer name = {0};

    for (size_t i = 0; i < page->count; i++)
        if (row_number(page->rows[i], A_ENDED_AT_KILL) > 0 &&
            (!victim || row_number(page->rows[i], A_END) < row_number(victim, A_END)))
            victim = page->rows[i];
    if (!victim)
        return;
    const char *operator_name = facts_text(victim->facts, A_MEMORY_OPERATOR);
    if (process_is_step(page, victim))
        command_add_short(&name, process_command(victim));
    else
        buffer_add_text(&name, operator_name ? operator_name : victim->is.name);
    text_clean(span_or_empty(operator_name), finding->operator_name, sizeof finding->operator_name);
    text_clean(buffer_span(&name), finding->on, sizeof finding->on);
    finding_advise(finding, "The largest process that ended then was `%s` (pid %d).", finding->on,
                   victim->is.id);
    finding_figure(finding, "pid", victim->is.id);
    buffer_free(&name);
}

static void add_oom_kill(const struct evidence *evidence, int64_t kills, const char *where,
                         int64_t limit)
{
    struct finding *finding = finding_add(
        evidence, FINDING_OOM_KILLED, NULL, "The OOM killer ended %s process%s in %s%s%s.",
        text_fixed(kills, 0).text, kills == 1 ? "" : "es", where,
        limit > 0 ? ", whose limit is " : "", limit > 0 ? text_bytes(limit).text : "");
    name_victim(evidence, finding);
    finding_set_time(evidence, finding, evidence->wall_s);
    finding_advise(finding, "Give it more memory, or run fewer workers or smaller batches.");
    finding_figure(finding, "kills", (double)kills);
    finding_figure(finding, "limit_bytes", (double)limit);
}

void find_oom_kill(const struct evidence *evidence)
{
    int64_t kills = entity_total(evidence->tree, M_CGROUP_OOM_KILLS);
    const struct target_limit *worst = evidence->summary->targets.items;
    char where[FINDING_TEXT_MAX];

    if (kills <= 0)
        return;
    if (evidence->summary->targets.count == 0) {
        add_oom_kill(evidence, kills, "the job's cgroup",
                     limit_only_throttles(evidence)
                         ? entity_column(evidence->tree, M_LIMIT_MEMORY_MAX)->last
                         : cgroup_limit(evidence));
    } else if (worst->oom_kills == kills) {
        snprintf(where, sizeof where, "the cgroup of %.200s", worst->title);
        add_oom_kill(evidence, kills, where, worst->only_throttles ? UNKNOWN : worst->memory_bytes);
    } else {
        add_oom_kill(evidence, kills, "the targets' cgroups", UNKNOWN);
    }
}

static bool is_near(int64_t peak, int64_t limit)
{
    return limit > 0 && (double)peak >= NEAR_LIMIT_SHARE_MIN * (double)limit;
}

static void add_near_limit(const struct evidence *evidence, const char *subject, int64_t peak,
                           const char *whose, int64_t limit, bool only_throttles)
{
    struct finding *finding = finding_add(
        evidence, FINDING_NEAR_MEMORY_LIMIT, NULL, "%s peaked at %s, which is %s of %s, %s.",
        subject, text_bytes(peak).text, share_text((double)peak / (double)limit).text,
        only_throttles ? "its cgroup's memory.high" : whose, text_bytes(limit).text);
    finding_advise(finding, "%s Give it more memory, or use less.",
                   only_throttles ? "Past that, the kernel slows it down and reclaims its pages."
                                  : "A little more, and it may be killed.");
    finding_figure(finding, "peak_bytes", (double)peak);
    finding_figure(finding, "limit_bytes", (double)limit);
}

void find_near_memory_limit(const struct evidence *evidence)
{
    int64_t peak = entity_total(evidence->tree, M_MEMORY_NEEDED);
    int64_t limit = cgroup_limit(evidence);
    const char *whose = limit > 0 ? "its cgroup's limit" : "the machine's memory";

    if (is_found(evidence, FINDING_MEMORY_THRASHING)) /* what fills it can be evicted */
        return;
    for (size_t i = 0; i < evidence->summary->targets.count && limit <= 0; i++) {
        const struct target_limit *target = &evidence->summary->targets.items[i];
        if (target->oom_kills <= 0 && is_near(target->needed_bytes, target->memory_bytes)) {
            add_near_limit(evidence, target->title, target->needed_bytes, "its cgroup's limit",
                           target->memory_bytes, target->only_throttles);
            return;
        }
    }
    limit = limit > 0 ? limit : entity_total(evidence->system, M_HOST_MEMORY_TOTAL);
    if (is_near(peak, limit) && entity_total(evidence->tree, M_CGROUP_OOM_KILLS) <= 0)
        add_near_limit(evidence, "Memory", peak, whose, limit, limit_only_throttles(evidence));
}
