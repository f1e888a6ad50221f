#include "store/metric.h"

#include <pthread.h>

const struct metric metrics[METRIC_COUNT] = {
#define METRIC(id, name_, unit_, scopes_, help_, ...) \
    [M_##id] = {                                      \
        .name = (name_), .unit = (unit_), .scopes = (scopes_), .help = (help_), __VA_ARGS__},
#include "store/metric_table.h"
#undef METRIC
};

const struct unit_info units[] = {
    [UNIT_CORE_PERCENT] = {"percent", "microseconds", true, 4},
    [UNIT_SHARE_PERCENT] = {"percent", "ticks", true, 4},
    [UNIT_PER_SECOND] = {"per_second", "count", true, 4},
    [UNIT_BYTES_PER_SECOND] = {"bytes_per_second", "bytes", true, 3},
    [UNIT_BYTES] = {"bytes", "bytes", false, 0},
    [UNIT_COUNT] = {"count", "count", false, 0},
    [UNIT_CORES] = {"cores", "millicores", false, 3},
    [UNIT_WATTS] = {"watts", "milliwatts", false, 3},
    [UNIT_JOULES] = {"joules_per_second", "millijoules", true, 3},
};

const char *const scope_names[SCOPE_COUNT] = {
    [SCOPE_SYSTEM] = "system",     [SCOPE_CPU] = "cpu",         [SCOPE_TREE] = "tree",
    [SCOPE_OPERATOR] = "operator", [SCOPE_PROCESS] = "process", [SCOPE_THREAD] = "thread",
    [SCOPE_SAMPLER] = "sampler",   [SCOPE_GPU] = "gpu",         [SCOPE_WAIT] = "wait",
    [SCOPE_WALL] = "wall",         [SCOPE_PEER] = "peer",
};

struct layout layouts[SCOPE_COUNT];

static void fill_layouts(void)
{
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        struct layout *layout = &layouts[scope];
        for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
            layout->column[id] = layout->trend[id] = -1;
            if (metric_applies(id, scope) && metrics[id].has_trend &&
                1U << scope & (ON_SYSTEM | ON_TREE | ON_OPERATOR | ON_GPU))
                layout->trend[id] = (int8_t)layout->trend_count++;
            if (metric_applies(id, scope) && !metrics[id].of) {
                layout->metric[layout->count] = id;
                layout->column[id] = (int8_t)layout->count++;
            }
        }
    }
}

void metric_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_layouts);
}

enum metric_id metric_find(enum scope scope, struct span name)
{
    for (enum metric_id id = 1; id < METRIC_COUNT; id++)
        if (metric_applies(id, scope) && span_equals(name, metrics[id].name))
            return id;
    return M_NONE;
}

enum scope scope_find(struct span name)
{
    enum scope scope = 0;
    while (scope < SCOPE_COUNT && !span_equals(name, scope_names[scope]))
        scope++;
    return scope;
}
