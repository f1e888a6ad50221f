#include "analysis/target_limits.h"

#include <stdio.h>

enum { LIMIT, HIGH, NEEDED, KILLS, QUOTA, THROTTLED, FIGURE_COUNT };

static const enum metric_id figure_metrics[FIGURE_COUNT] = {
    M_TARGET_LIMIT_MEMORY, M_LIMIT_MEMORY_HIGH, M_TARGET_NEEDED,
    M_TARGET_OOM_KILLS,    M_LIMIT_QUOTA,       M_TARGET_THROTTLED};

static double fullness(const struct target_limit *target)
{
    return target->memory_bytes > 0 ? (double)target->needed_bytes / (double)target->memory_bytes
                                    : 0;
}

static bool is_worse_off(const struct target_limit *a, const struct target_limit *b)
{
    if (max64(0, a->oom_kills) != max64(0, b->oom_kills))
        return a->oom_kills > b->oom_kills;
    return fullness(a) != fullness(b) ? fullness(a) > fullness(b)
                                      : a->throttled_us > b->throttled_us;
}

static void add(struct target_limits *limits, const struct identity *is,
                const int64_t figures[FIGURE_COUNT])
{
    struct target_limit target = {.memory_bytes = figures[LIMIT],
                                  .needed_bytes = figures[NEEDED],
                                  .only_throttles = figures[HIGH] > 0,
                                  .oom_kills = figures[KILLS],
                                  .millicores = figures[QUOTA],
                                  .throttled_us = figures[THROTTLED]};
    size_t at = limits->count;

    if (target.memory_bytes <= 0 && target.millicores <= 0 && target.oom_kills <= 0)
        return;
    snprintf(target.title, sizeof target.title, "%s (pid %d)", is->name, is->id);
    for (; at > 0 && is_worse_off(&target, &limits->items[at - 1]); at--)
        if (at < TARGET_LIMITS_MAX)
            limits->items[at] = limits->items[at - 1];
    if (at < TARGET_LIMITS_MAX)
        limits->items[at] = target;
    limits->count += limits->count < TARGET_LIMITS_MAX;
}

void target_limits_make(struct target_limits *limits, const struct store *store)
{
    const struct page *ended = &store->ledger.pages[BOOK_PROCESSES];
    int64_t figures[FIGURE_COUNT];

    limits->count = 0;
    LIST_EACH (struct entity, process, &store->living, link) {
        if (process->is.scope != SCOPE_PROCESS)
            continue;
        for (int i = 0; i < FIGURE_COUNT; i++)
            figures[i] = entity_total(process, figure_metrics[i]);
        add(limits, &process->is, figures);
    }
    for (size_t row = 0; row < ended->count; row++) {
        for (int i = 0; i < FIGURE_COUNT; i++)
            figures[i] = *row_total(ended->rows[row], figure_metrics[i]);
        add(limits, &ended->rows[row]->is, figures);
    }
}
