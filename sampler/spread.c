#include "sampler/spread.h"

static int64_t growth_in(const struct entity *entity, enum metric_id metric, int64_t sample)
{
    const struct column *column = entity_column(entity, metric);
    return max64(0, column_at(column, sample) - max64(0, column_at(column, sample - 1)));
}

static int64_t room_in(const struct store *store, const struct entity *entity,
                       enum metric_id metric, int64_t cores, int64_t sample)
{
    int64_t ran = growth_in(entity, M_CPU_TOTAL, sample);

    if (metric == M_CPU_SYSTEM)
        return ran - growth_in(entity, M_CPU_SYSTEM, sample);
    return cores * store_span_us(store, sample) - ran -
           (entity->is.scope == SCOPE_THREAD ? growth_in(entity, M_CPU_WAIT, sample) : 0);
}

void spread_plan(struct spread *spread, const struct store *store, const struct entity *entity,
                 enum metric_id metric, int64_t amount_us, int64_t cores, int64_t floor)
{
    spread->first = store->count;
    spread->amounts = spread->slots + LATE_SAMPLES_MAX;
    spread->placed = 0;
    floor = max64(max64(floor, store_late_floor(store)), entity ? entity->first : store->count);
    do {
        spread->first--;
        int64_t room = entity ? room_in(store, entity, metric, cores, spread->first) : 0;
        *--spread->amounts = clamp64(room, 0, amount_us - spread->placed);
        spread->placed += *spread->amounts;
    } while (spread->placed < amount_us && spread->first > floor);
}

void spread_fit(struct spread *spread, const struct spread *wanted, const struct store *store,
                const struct entity *entity, int64_t cores)
{
    int64_t floor = min64(wanted->first, max64(store_late_floor(store), entity->first));
    int64_t moving_us = 0;

    spread->first = store->count;
    spread->amounts = spread->slots + LATE_SAMPLES_MAX;
    spread->placed = 0;
    do {
        spread->first--;
        if (spread->first >= wanted->first)
            moving_us += wanted->amounts[spread->first - wanted->first];
        *--spread->amounts =
            clamp64(room_in(store, entity, M_CPU_TOTAL, cores, spread->first), 0, moving_us);
        moving_us -= *spread->amounts;
        spread->placed += *spread->amounts;
    } while (spread->placed < wanted->placed && spread->first > floor);
}

void spread_force_evenly(struct spread *spread, const struct store *store, int64_t amount_us)
{
    int64_t newest = store_newest(store);
    int64_t time_left_us = 0;

    for (int64_t sample = spread->first; sample <= newest; sample++)
        time_left_us += store_span_us(store, sample);
    for (int64_t sample = spread->first; sample < newest && time_left_us > 0; sample++) {
        int64_t span_us = store_span_us(store, sample);
        int64_t part_us = (int64_t)((double)(amount_us - spread->placed) * (double)span_us /
                                    (double)time_left_us);
        spread->amounts[sample - spread->first] += part_us;
        spread->placed += part_us;
        time_left_us -= span_us;
    }
    spread_force(spread, amount_us);
}

void spread_keep_part(struct spread *spread, int64_t part_us)
{
    double part = (double)clamp64(part_us, 0, spread->placed) / (double)max64(1, spread->placed);

    spread->placed = 0;
    for (int64_t *amount = spread->amounts; amount < spread->slots + LATE_SAMPLES_MAX; amount++) {
        *amount = (int64_t)(part * (double)*amount);
        spread->placed += *amount;
    }
}
