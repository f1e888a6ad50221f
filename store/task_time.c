#include "store/task_time.h"

static int64_t stayed_us(int64_t tasks, int64_t since_us, int64_t until_us)
{
    return tasks > 0 && since_us >= 0 && until_us > since_us
               ? round64((double)tasks * (double)(until_us - since_us))
               : 0;
}

static int64_t unsettled_us(const struct entity *op, int64_t now_us)
{
    return stayed_us(entity_column(op, M_TASKS)->last, entity_column(op, M_TASKS_TIME_AT)->last,
                     now_us);
}

void task_time_settle(struct store *store, struct entity *op, int64_t tasks, int64_t moved_us)
{
    int64_t now_us = (store_time(store, store_newest(store)) - store->run.start_ns) / NS_PER_US;

    store_add(store, op, M_TASKS_TIME, max64(0, unsettled_us(op, now_us) + moved_us));
    store_set(store, op, M_TASKS_TIME_AT, now_us);
    store_set(store, op, M_TASKS, tasks);
}

int64_t task_time_total_us(const struct entity *op, int64_t from_us, int64_t to_us)
{
    int64_t before_us = stayed_us(entity_column(op, M_TASKS)->base,
                                  entity_column(op, M_TASKS_TIME_AT)->base, from_us);

    return max64(0, add_known(entity_total(op, M_TASKS_TIME), unsettled_us(op, to_us)) - before_us);
}

int64_t task_time_until_us(const struct store *store, const struct entity *op, int64_t sample)
{
    return add_known(column_at(entity_column(op, M_TASKS_TIME), sample),
                     stayed_us(column_at(entity_column(op, M_TASKS), sample),
                               column_at(entity_column(op, M_TASKS_TIME_AT), sample),
                               (store_time(store, sample) - store->run.start_ns) / NS_PER_US));
}
