/* Finds the ranks that the others wait for: those that spend the least time in `collective`. */
#pragma once

#include "analysis/ranks/rank_time.h"

enum { SLOW_RANKS_MAX = 3 };

/* The least of its time that each rank spends communicating, if that is what slows the job. */
#define COMMUNICATION_SHARE_MIN 0.4

struct slow_ranks {
    struct slow_rank {
        int64_t rank, delay_us;
    } items[SLOW_RANKS_MAX]; /* the worst first */
    size_t count;
    int64_t unlisted;
    struct rank_time usual; /* of the middle rank */
    double least_share;     /* of any rank's time that is in `collective` */
};

/* Reorders `times`. False if they can't be compared: there is only one, or none was seen waiting.
 */
bool slow_ranks_find(struct slow_ranks *out, struct rank_time *times, size_t count);
/* "The others wait for it 17% of the time (2.1 s), in all_reduce (train.py:88)." */
void slow_ranks_tell_delay(const struct slow_ranks *slow, size_t which,
                           const struct call_tree *calls, const struct rank_rows *usual,
                           struct finding *finding);
/* `usual` may have no rows. `has_cause`: another finding says why. */
void ranks_tell_communication(struct finding *finding, double share, int64_t length_us,
                              const struct call_tree *calls, const struct rank_rows *usual,
                              bool has_cause);
