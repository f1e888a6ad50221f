/* Why a rank is slow: what it spends more of its wall time on than a usual rank does. */
#pragma once

#include "analysis/ranks/rank_time.h"

struct rank_cause {
    const char *name;   /* as in the cluster's JSON, or NULL if no one thing stands out */
    struct phrase text; /* "it has more work or a slower core, in train (train.py:20)" */
    const char *advice;
    uint32_t operator_name, on;
    struct functions functions;
};

/* False if memory ran out. */
bool rank_cause_find(struct rank_cause *out, const struct call_tree *calls,
                     const struct rank_rows *own, const struct rank_rows *usual, int64_t delay_us,
                     bool is_throttled);
/* Gives a finding its functions, operator and object, and ends its advice. */
void rank_cause_apply(const struct rank_cause *cause, const struct call_tree *calls,
                      struct finding *finding);
