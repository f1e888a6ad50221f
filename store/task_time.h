/* The time for which an operator's tasks were its members, or were in a wait. tasks.time moves only
 * when membership does, so that an idle operator costs nothing a tick; the rest follows from
 * tasks.time_at. */
#pragma once

#include "store/store.h"

/* Appends a new number of tasks. `moved_us` corrects for those that came or left within the sample.
 */
void task_time_settle(struct store *store, struct entity *op, int64_t tasks, int64_t moved_us);
/* Over all of its samples, kept or not, which cover from_us to to_us of the run. */
int64_t task_time_total_us(const struct entity *op, int64_t from_us, int64_t to_us);
int64_t task_time_until_us(const struct store *store, const struct entity *op, int64_t sample);
