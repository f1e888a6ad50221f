#include "cluster/intake.h"
#include "store/view.h"

static const enum metric_id used_metrics[USED_COUNT] = {M_CPU_TOTAL, M_CPU_WAIT, M_CGROUP_THROTTLED,
                                                        M_FAULTS_MAJOR, M_MEMORY_SWAP};

static int64_t slice_ns(const struct candidate *candidate)
{
    return candidate->wall_ns / SLICES + 1;
}

void usage_begin(struct intake *intake)
{
    for (size_t slice = 0; slice < SLICES; slice++)
        for (size_t i = 0; i < USED_COUNT; i++)
            intake->used[slice][i] = UNKNOWN;
    intake->peak_bytes = intake->gpu.busy_us = intake->gpu.peak_bytes = UNKNOWN;
}

/* A sample's growth is spread over the slices that it covers. */
static void spread(struct intake *intake, size_t what, int64_t grown, struct extent sample,
                   int64_t width_ns)
{
    int64_t last = min64(sample.last_ns / width_ns, SLICES - 1);
    int64_t given = 0;

    for (int64_t slice = min64(sample.first_ns / width_ns, last); slice <= last; slice++) {
        int64_t due = slice == last ? grown
                                    : round64((double)grown *
                                              (double)((slice + 1) * width_ns - sample.first_ns) /
                                              (double)(sample.last_ns - sample.first_ns));
        intake->used[slice][what] = add_known(intake->used[slice][what], max64(0, due - given));
        given = due;
    }
}

static void take_entity(struct intake *intake, const struct store *store,
                        const struct entity *entity, struct range range, int64_t width_ns)
{
    range = series_range(entity, range);
    if (range.last < range.first)
        return;
    for (int64_t at = max64(1, range.first); at <= range.last; at++) {
        struct extent sample = {max64(0, store_time(store, at - 1) - store->run.start_ns),
                                max64(0, store_time(store, at) - store->run.start_ns)};
        for (size_t i = 0; i < USED_SWAP; i++) {
            int64_t grown = metric_applies(used_metrics[i], entity->is.scope)
                                ? series_growth(entity, used_metrics[i], (struct range){at, at})
                                : UNKNOWN;
            if (grown >= 0)
                spread(intake, i, grown, sample, width_ns);
        }
        int64_t *swap = &intake->used[min64(sample.last_ns / width_ns, SLICES - 1)][USED_SWAP];
        *swap = max64(*swap, column_at(entity_column(entity, M_MEMORY_SWAP), at));
    }
    intake->peak_bytes = max64(intake->peak_bytes, entity_total(entity, M_MEMORY_NEEDED));
    gpus_take(&intake->gpu, entity);
}

/* A recording of one rank is all that rank's. In a launcher's, each has its own processes. */
void usage_take(const struct candidate *candidate, struct intake *intakes,
                const struct store *store, struct range range)
{
    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));) {
        struct intake *intake = intake_of(candidate, intakes, entity->is.id);
        if (intake && entity->is.scope == (candidate->of_launcher ? SCOPE_PROCESS : SCOPE_TREE))
            take_entity(intake, store, entity, range, slice_ns(candidate));
    }
}

void usage_store(struct database *database, const struct candidate *candidate,
                 const struct intake *intake, const struct store *store)
{
    int64_t rank = intake->member->rank, width_ns = slice_ns(candidate);
    int64_t cpu_us = UNKNOWN, wait_us = UNKNOWN;

    for (int64_t slice = 0; slice < SLICES; slice++) {
        const int64_t *used = intake->used[slice];
        if (used[USED_CPU] < 0)
            continue;
        cpu_us = add_known(cpu_us, used[USED_CPU]);
        wait_us = add_known(wait_us, used[USED_WAIT]);
        database_run(database, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     VALUES({rank}, {slice * width_ns}, {width_ns}, {us_to_ns(used[USED_CPU])},
                            {us_to_ns(used[USED_WAIT])}, {us_to_ns(used[USED_THROTTLED])},
                            {used[USED_FAULTS]}, {used[USED_SWAP]}));
    }
    if (!candidate->of_launcher && cpu_us >= 0)
        cpu_us = max64(cpu_us, store_total_of(store, SCOPE_TREE, M_CPU_TOTAL));
    database_run(database,
                 "UPDATE ranks SET cpu_ns = ?, wait_ns = ?, peak_bytes = ? WHERE rank = ?",
                 VALUES({us_to_ns(cpu_us)}, {us_to_ns(wait_us)}, {intake->peak_bytes}, {rank}));
}
