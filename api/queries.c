/* The library's window queries. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "api/walk.h"
#include "base/error.h"

enum { FIGURES_MAX = 8 };

/* A counter's growth, or a gauge's last value, for each of a few metrics. */
struct figures {
    struct walk walk;
    enum metric_id metrics[FIGURES_MAX]; /* ends with M_NONE */
    int64_t values[FIGURES_MAX];
    enum metric_id peak_of;
    int64_t peak;
};

static void add_growth(struct walk *walk, const struct store *store, const struct entity *entity,
                       struct range range)
{
    struct figures *figures = (struct figures *)walk;

    (void)store;
    for (size_t i = 0; figures->metrics[i]; i++) {
        int64_t grown = series_growth(entity, figures->metrics[i], range);
        figures->values[i] = grown < 0 || figures->values[i] < 0
                                 ? UNKNOWN
                                 : add_saturating(figures->values[i], grown);
    }
}

static void take_gauges(struct walk *walk, const struct store *store, const struct entity *entity,
                        struct range range)
{
    struct figures *figures = (struct figures *)walk;
    int64_t values[SERIES_READ_MAX];

    for (size_t i = 0; figures->metrics[i]; i++)
        figures->values[i] = column_at(entity_column(entity, figures->metrics[i]), range.last);
    series_read(store, entity, figures->peak_of, range, values);
    for (int64_t i = 0; i <= range.last - range.first; i++)
        figures->peak = max64(figures->peak, values[i]);
}

static int walk_rates(cpu_sampler *sampler, struct figures *figures)
{
    figures->walk.visit = add_growth;
    figures->walk.is_quick = true;
    int status = walk_window(sampler, &figures->walk);
    if (status == 0 && figures->walk.covered_ns == 0)
        return error_set(-ENODATA,
                         "the window holds only the run's first sample, which has no rates");
    return status;
}

static int walk_gauges(cpu_sampler *sampler, struct figures *figures)
{
    figures->walk.visit = take_gauges;
    figures->peak = UNKNOWN;
    for (size_t i = 0; i < FIGURES_MAX; i++)
        figures->values[i] = UNKNOWN;
    return walk_window(sampler, &figures->walk);
}

static int find_scope(const char *name, enum scope *scope)
{
    *scope = name ? scope_find(span_from(name)) : SCOPE_COUNT;
    return *scope < SCOPE_COUNT ? 0
                                : error_set(-EINVAL, "'%s' is not a scope", name ? name : "NULL");
}

static int get_util(cpu_sampler *sampler, struct walk walk, cpu_sampler_util *util)
{
    struct figures got = {.walk = walk,
                          .metrics = {M_CPU_USER, M_CPU_SYSTEM, M_CPU_TOTAL, M_CPU_WAIT}};
    double percent[4];
    int status;

    if ((status = sized_check(util, SIZE_THROUGH(cpu_sampler_util, samples))) ||
        (status = walk_rates(sampler, &got)))
        return status;
    for (size_t i = 0; i < COUNT_OF(percent); i++)
        percent[i] = series_rate(UNIT_CORE_PERCENT, got.values[i], got.walk.covered_ns);
    cpu_sampler_util result = {0,          percent[0],          percent[1],      percent[2],
                               percent[3], got.walk.covered_ns, got.walk.samples};
    sized_fill(util, &result, sizeof result);
    return 0;
}

static struct walk walk_of(enum scope scope, int id, int64_t start_ns, int64_t end_ns)
{
    return (struct walk){.scope = scope, .id = id, .start_ns = start_ns, .end_ns = end_ns};
}

int cpu_sampler_get_op_util(cpu_sampler *sampler, int op_id, int64_t start_ns, int64_t end_ns,
                            cpu_sampler_util *util)
{
    return get_util(sampler, walk_of(SCOPE_OPERATOR, op_id, start_ns, end_ns), util);
}

int cpu_sampler_get_util(cpu_sampler *sampler, const char *scope, int id, int64_t start_ns,
                         int64_t end_ns, cpu_sampler_util *util)
{
    enum scope found;
    int status = find_scope(scope, &found);

    if (status == 0 && !metric_applies(M_CPU_TOTAL, found))
        return error_set(-EINVAL, "'%s' is not tree, operator, process or thread", scope);
    return status ? status : get_util(sampler, walk_of(found, id, start_ns, end_ns), util);
}

int cpu_sampler_get_system_util(cpu_sampler *sampler, int64_t start_ns, int64_t end_ns,
                                cpu_sampler_system_util *util)
{
    struct figures got = {.walk = walk_of(SCOPE_SYSTEM, 0, start_ns, end_ns),
                          .metrics = {M_HOST_USER, M_HOST_SYSTEM, M_HOST_TOTAL, M_HOST_IOWAIT,
                                      M_HOST_IDLE, M_HOST_STEAL, M_HOST_TICKS}};
    double percent[6];
    int status;

    if ((status = sized_check(util, SIZE_THROUGH(cpu_sampler_system_util, samples))) ||
        (status = walk_rates(sampler, &got)))
        return status;
    for (size_t i = 0; i < COUNT_OF(percent); i++)
        percent[i] = series_rate(UNIT_SHARE_PERCENT, got.values[i], got.values[COUNT_OF(percent)]);
    cpu_sampler_system_util result = {0,          percent[0],          percent[1],
                                      percent[2], percent[3],          percent[4],
                                      percent[5], got.walk.covered_ns, got.walk.samples};
    sized_fill(util, &result, sizeof result);
    return 0;
}

int cpu_sampler_get_system_memory(cpu_sampler *sampler, int64_t start_ns, int64_t end_ns,
                                  cpu_sampler_system_memory *memory)
{
    struct figures got = {
        .walk = walk_of(SCOPE_SYSTEM, 0, start_ns, end_ns),
        .metrics = {M_HOST_MEMORY_TOTAL, M_HOST_MEMORY_AVAILABLE, M_HOST_MEMORY_USED},
        .peak_of = M_HOST_MEMORY_USED};
    int status;

    if ((status = sized_check(memory, SIZE_THROUGH(cpu_sampler_system_memory, peak_used_bytes))) ||
        (status = walk_gauges(sampler, &got)))
        return status;
    cpu_sampler_system_memory result = {0, got.values[0], got.values[1], got.values[2], got.peak};
    sized_fill(memory, &result, sizeof result);
    return 0;
}

int cpu_sampler_get_process_memory(cpu_sampler *sampler, int pid, int64_t start_ns, int64_t end_ns,
                                   cpu_sampler_process_memory *memory)
{
    struct figures got = {
        .walk = walk_of(pid ? SCOPE_PROCESS : SCOPE_TREE, pid, start_ns, end_ns),
        .metrics = {M_MEMORY_VSS, M_MEMORY_RSS, M_MEMORY_PSS, M_MEMORY_PRIVATE, M_MEMORY_SWAP},
        .peak_of = M_MEMORY_NEEDED};
    const int64_t *bytes = got.values;
    int status;

    if ((status = sized_check(memory, SIZE_THROUGH(cpu_sampler_process_memory, peak_bytes))) ||
        (status = walk_gauges(sampler, &got)))
        return status;
    cpu_sampler_process_memory result = {0,        bytes[0], bytes[1], bytes[2],
                                         bytes[3], bytes[4], got.peak};
    sized_fill(memory, &result, sizeof result);
    return 0;
}

struct gathering {
    struct walk walk;
    enum metric_id metric;
    struct buffer times, values;
};

static void gather(struct walk *walk, const struct store *store, const struct entity *entity,
                   struct range range)
{
    struct gathering *gathering = (struct gathering *)walk;
    double scale = (double)text_powers_of_ten[units[metrics[gathering->metric].unit].decimals];
    int64_t values[SERIES_READ_MAX];

    series_read(store, entity, gathering->metric, range, values);
    for (int64_t i = 0; i <= range.last - range.first; i++) {
        buffer_add(&gathering->times, &(int64_t){store_time(store, range.first + i)},
                   sizeof(int64_t));
        buffer_add(&gathering->values, &(double){values[i] < 0 ? NAN : (double)values[i] / scale},
                   sizeof(double));
    }
}

int cpu_sampler_get_series(cpu_sampler *sampler, const char *scope, int id, const char *metric,
                           int64_t start_ns, int64_t end_ns, cpu_sampler_series *series)
{
    struct gathering got = {.walk = walk_of(SCOPE_COUNT, id, start_ns, end_ns)};
    int status;

    if ((status = sized_check(series, SIZE_THROUGH(cpu_sampler_series, unit))) ||
        (status = find_scope(scope, &got.walk.scope)))
        return status;
    if (!metric || !(got.metric = metric_find(got.walk.scope, span_from(metric))))
        return error_set(-EINVAL, "the scope %s has no metric '%s'", scope,
                         metric ? metric : "NULL");
    got.walk.visit = gather;
    status = walk_window(sampler, &got.walk);
    if (status == 0 && (got.times.failed || got.values.failed))
        status = error_no_memory();
    if (status) {
        buffer_free(&got.times);
        buffer_free(&got.values);
        return status;
    }
    cpu_sampler_series result = {.count = got.times.len / sizeof(int64_t),
                                 .times_ns = (void *)got.times.data,
                                 .values = (void *)got.values.data,
                                 .unit = units[metrics[got.metric].unit].shown};
    sized_fill(series, &result, sizeof result);
    return 0;
}

void mss_series_free(cpu_sampler_series *series)
{
    if (!series)
        return;
    free(series->times_ns);
    free(series->values);
    series->times_ns = NULL;
    series->values = NULL;
    series->count = 0;
}

int cpu_sampler_get_range(cpu_sampler *sampler, int64_t *start_ns, int64_t *end_ns)
{
    int status = handle_check(sampler);

    if (status)
        return status;
    if (!start_ns || !end_ns)
        return error_set(-EINVAL, "a place for the range is NULL");
    if (!sampler->live) {
        *start_ns = sampler->recording.run.start_ns + sampler->recording.first_ns;
        *end_ns = sampler->recording.run.start_ns + sampler->recording.last_ns;
        return sampler->recording.last_ns < 0 ? error_set(-ENODATA, "there are no samples") : 0;
    }
    const struct store *store = rings_read(sampler->live->rings);
    bool has_samples = store->count > store->oldest;
    if (has_samples) {
        *start_ns = store_time(store, max64(0, store->oldest - 1));
        *end_ns = store_time(store, store_newest(store));
    }
    rings_unlock(sampler->live->rings);
    return has_samples ? 0 : error_set(-ENODATA, "there are no samples");
}
