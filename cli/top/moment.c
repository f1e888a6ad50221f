#include "cli/top/moment.h"

#include "cli/top/waits.h"

enum { LAST = HISTORY_STEPS - 1 };

static const enum metric_id figure_metrics[FIGURE_COUNT] = {
    [FIGURE_TASKS] = M_TASKS,         [FIGURE_CPU] = M_CPU_TOTAL,        [FIGURE_RUN] = M_TASKS_RUN,
    [FIGURE_QUEUED] = M_TASKS_QUEUED, [FIGURE_MEMORY] = M_MEMORY_NEEDED, [FIGURE_GPU] = M_GPU_USE,
    [FIGURE_GPU_MEMORY] = M_GPU_HELD,
};

/* Beside the sparklines of CPU or memory, a device plots its own. */
static const enum metric_id gpu_metrics[FIGURE_COUNT] = {
    [FIGURE_TASKS] = M_GPU_PROCESSES,        [FIGURE_CPU] = M_GPU_BUSY,
    [FIGURE_MEMORY] = M_GPU_MEMORY_USED,     [FIGURE_GPU] = M_GPU_BUSY,
    [FIGURE_GPU_MEMORY] = M_GPU_MEMORY_USED,
};

/* The metric that stands for a figure in a scope, or M_NONE. */
static enum metric_id metric_of(enum figure figure, enum scope scope)
{
    enum metric_id metric = figure_metrics[figure];

    if (scope == SCOPE_SYSTEM)
        return figure == FIGURE_MEMORY ? M_HOST_MEMORY_USED
               : figure == FIGURE_CPU  ? M_HOST_TOTAL
                                       : M_NONE;
    if (scope == SCOPE_GPU)
        return gpu_metrics[figure];
    if (scope != SCOPE_OPERATOR && (figure == FIGURE_RUN || figure == FIGURE_QUEUED))
        metric = figure == FIGURE_RUN ? M_CPU_TOTAL : M_CPU_WAIT;
    return metric_applies(metric, scope) ? metric : M_NONE;
}

void moment_free(struct moment *moment)
{
    intmap_free_all(&moment->items);
    waits_free(moment);
}

void moment_begin(struct moment *moment, int64_t end_ns, int64_t step_ns, enum figure plotted)
{
    moment_free(moment);
    *moment = (struct moment){.end_ns = end_ns,
                              .step_ns = step_ns,
                              .plotted = plotted,
                              .millicores = UNKNOWN,
                              .memory_limit = UNKNOWN};
}

static int64_t peak_in(const struct entity *entity, enum metric_id metric, struct range range)
{
    const struct column *column = entity_column(entity, metric);
    int64_t values[SERIES_READ_MAX];
    int64_t peak = UNKNOWN;

    if (column->last_sample <= range.first)
        return column->last;
    for (; range.first <= range.last; range.first += SERIES_READ_MAX) {
        int64_t count = min64(SERIES_READ_MAX, range.last - range.first + 1);
        column_read(column, range.first, count, values);
        for (int64_t i = 0; i < count; i++)
            peak = max64(peak, values[i]);
    }
    return peak;
}

/* A process's GPU time is unknown until it is seen on a device, which may be within the step. */
static int64_t growth_in(const struct entity *entity, enum metric_id metric, struct range range)
{
    int64_t grown = series_growth(entity, metric, range);

    if (grown >= 0 || !metrics[metric].is_optional ||
        entity_column(entity, metric)->last_sample <= range.first)
        return grown;
    for (int64_t sample = range.first; sample <= range.last; sample++)
        grown = add_known(grown, series_growth(entity, metric, (struct range){sample, sample}));
    return grown;
}

/* A counter adds its growth, and a gauge keeps its peak. */
static void gather(int64_t *sum, const struct entity *entity, enum figure figure,
                   struct range range)
{
    enum metric_id metric = metric_of(figure, entity->is.scope);

    if (metric && metric_is_counter(metric))
        *sum = add_known(*sum, growth_in(entity, metric, range));
    else if (metric)
        *sum = max64(*sum, peak_in(entity, metric, range));
}

static struct item *item_for(struct moment *moment, const struct entity *entity)
{
    struct item *item = intmap_get(&moment->items, entity->is.uid);

    if (item || !(item = intmap_add_new(&moment->items, entity->is.uid, sizeof *item)))
        return item;
    item->is = entity->is;
    item->is.name = item->name;
    for (int i = 0; i < FIGURE_COUNT; i++)
        item->figures[i] = UNKNOWN;
    for (int i = 0; i < HISTORY_STEPS; i++)
        item->history[i] = UNKNOWN;
    return item;
}

static int64_t value_at(const struct entity *entity, enum metric_id metric, int64_t sample)
{
    return column_at(entity_column(entity, metric), sample);
}

static void take_last_step(struct moment *moment, struct item *item, const struct store *store,
                           const struct entity *entity, struct range lived)
{
    moment->has_gpus |= entity->is.scope == SCOPE_GPU;
    item->is_present = true;
    item->has_ended = entity->last <= lived.last;
    span_copy(span_from(entity->is.name), item->name, sizeof item->name);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        gather(&item->figures[figure], entity, figure, lived);
    if (entity->is.scope == SCOPE_OPERATOR)
        item->task_us = add_known(item->task_us, series_task_time_us(store, entity, lived));
    if (entity->is.scope == SCOPE_THREAD)
        item->wait_id = value_at(entity, M_WAIT_ID, lived.last);
    if (entity->is.scope == SCOPE_SYSTEM && !moment->tree)
        moment->tree = item;
    if (entity->is.scope == SCOPE_SYSTEM && moment->tree == item)
        moment->millicores =
            round64(1000.0 * (double)max64(0, value_at(entity, M_HOST_CPUS, lived.last)));
    if (entity->is.scope == SCOPE_TREE) {
        moment->tree = item;
        moment->millicores = value_at(entity, M_LIMIT_CPUS, lived.last);
        moment->memory_limit = value_at(entity, M_LIMIT_MEMORY, lived.last);
        int64_t since_us = value_at(entity, M_STALLED_SINCE, lived.last);
        moment->stalled_ns =
            since_us < 0
                ? 0
                : NS_PER_US * max64(0, store_time(store, lived.last) / NS_PER_US - since_us);
    }
}

static bool take_entity(struct moment *moment, const struct store *store,
                        const struct entity *entity, const struct range *steps)
{
    struct item *item = NULL;

    if (entity->is.scope == SCOPE_SAMPLER && steps[LAST].first <= steps[LAST].last) {
        moment->missed_ticks = value_at(entity, M_MISSED_TICKS, steps[LAST].last);
        moment->unreadable_tasks = value_at(entity, M_UNREADABLE_TASKS, steps[LAST].last);
    }
    /* What ended before the last step is not shown, and a busy tree has many such. */
    if (1U << entity->is.scope & (ON_SAMPLER | 1U << SCOPE_CPU | ON_WAIT | ON_WALL | ON_PEER) ||
        (entity->last != ALIVE && entity->last < steps[LAST].first &&
         entity->last < store_newest(store)))
        return true;
    for (int step = 0; step < HISTORY_STEPS; step++) {
        struct range lived = series_range(entity, steps[step]);
        if (lived.last < lived.first)
            continue;
        if (!item && !(item = item_for(moment, entity)))
            return false;
        gather(&item->history[step], entity, moment->plotted, lived);
        if (step == LAST)
            take_last_step(moment, item, store, entity, lived);
    }
    return true;
}

int moment_take(void *context, const struct store *store, struct range range)
{
    struct moment *moment = context;
    struct range steps[HISTORY_STEPS];
    bool is_whole = true;

    for (int step = 0; step < HISTORY_STEPS; step++) {
        int64_t end_ns = moment->end_ns - (LAST - step) * moment->step_ns;
        struct range held = store_window(store, end_ns - moment->step_ns, end_ns);
        /* A step that falls between two samples shows the one that covers it. */
        if (held.first > held.last && held.first > 0 && held.first < store->count &&
            store_time(store, held.first - 1) <= end_ns - moment->step_ns)
            held.last = held.first;
        steps[step] = (struct range){max64(held.first, range.first), min64(held.last, range.last)};
        moment->covered_ns[step] += series_covered_ns(store, steps[step]);
    }
    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));)
        is_whole &= take_entity(moment, store, entity, steps);
    return is_whole && waits_take(moment, store, steps[LAST]) ? 0 : error_no_memory();
}

struct item *moment_next(const struct moment *moment, size_t *at)
{
    while (*at < moment->items.capacity) {
        struct item *item = moment->items.slots[(*at)++].value;
        if (item && item->is_present)
            return item;
    }
    return NULL;
}

static int64_t as_shown(const struct item *item, enum figure figure, int64_t sum, int64_t over_ns)
{
    enum { US_PER_CLOCK_TICK = 10000 }; /* /proc/stat counts in USER_HZ, which is 100 */
    enum metric_id metric = metric_of(figure, item->is.scope);

    if (!metric || !metric_is_counter(metric))
        return sum;
    if (sum < 0 || over_ns <= 0)
        return UNKNOWN;
    return round64(100 * series_rate(UNIT_CORE_PERCENT, sum, over_ns) *
                   (metrics[metric].per ? US_PER_CLOCK_TICK : 1));
}

static void finish_item(const struct moment *moment, struct item *item)
{
    int64_t *figures = item->figures;
    int64_t task_us = max64(item->task_us, add_known(figures[FIGURE_RUN], figures[FIGURE_QUEUED]));

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        bool is_share =
            item->is.scope == SCOPE_OPERATOR && (figure == FIGURE_RUN || figure == FIGURE_QUEUED);
        figures[figure] = as_shown(item, figure, figures[figure],
                                   is_share ? round64((double)max64(0, task_us) * NS_PER_US)
                                            : moment->covered_ns[LAST]);
    }
    for (int step = 0; step < HISTORY_STEPS; step++)
        item->history[step] =
            as_shown(item, moment->plotted, item->history[step], moment->covered_ns[step]);
}

/* A process runs and queues as its busiest thread does. */
static void adopt_thread(struct item *process, struct item *thread)
{
    int64_t *own = process->figures;
    const int64_t *its = thread->figures;

    if (!process->threads || add_known(its[FIGURE_RUN], its[FIGURE_QUEUED]) >
                                 add_known(own[FIGURE_RUN], own[FIGURE_QUEUED])) {
        own[FIGURE_RUN] = its[FIGURE_RUN];
        own[FIGURE_QUEUED] = its[FIGURE_QUEUED];
    }
    own[FIGURE_TASKS] = max64(0, own[FIGURE_TASKS]) + 1;
    thread->next_thread = process->threads;
    process->threads = thread;
}

int moment_finish(struct moment *moment)
{
    struct intmap by_pid = {0};
    struct item *item;
    bool is_whole = true;

    for (size_t at = 0; (item = moment_next(moment, &at));) {
        const struct item *namesake = intmap_get(&by_pid, item->is.id);
        finish_item(moment, item);
        item->wait = waits_of_item(moment, item);
        if (item->is.scope == SCOPE_PROCESS && (!namesake || namesake->is.uid < item->is.uid))
            is_whole &= intmap_put(&by_pid, item->is.id, item);
    }
    for (size_t at = 0; (item = moment_next(moment, &at));) {
        struct item *process =
            item->is.scope == SCOPE_THREAD ? intmap_get(&by_pid, item->is.parent) : NULL;
        if (process && process->is.uid < item->is.uid) /* or it had the pid before */
            adopt_thread(process, item);
    }
    for (size_t at = 0; (item = moment_next(moment, &at));)
        if (item->threads)
            item->wait = waits_of_process(item);
    intmap_free(&by_pid);
    return is_whole ? 0 : error_no_memory();
}
