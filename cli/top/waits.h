/* A moment's waits and wall time. */
#pragma once

#include "cli/top/moment.h"

/* Takes some samples of the last step. False if memory ran out. */
bool waits_take(struct moment *moment, const struct store *store, struct range range);
/* Of a thread or an operator that has its figures. */
struct shown_wait waits_of_item(const struct moment *moment, const struct item *item);
/* Once its threads have theirs. */
struct shown_wait waits_of_process(const struct item *process);
void waits_free(struct moment *moment);
