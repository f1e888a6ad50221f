/* perf's clock runs on while a hypervisor has the CPU, and the kernel's account of a task does not.
 */
#pragma once

#include "base/base.h"

struct sampler;

struct steal_meter {
    double stolen, busy; /* the machine's clock ticks */
};

struct stolen_time {
    struct steal_meter lately, ever; /* the last second or so, and the whole run */
    int64_t at_ns;
};

/* Takes off this tick's perf times what the parents' accounts don't bear out, as far as stolen time
 * can explain it. If that was too much, the parents' accounts bring it back as unattributed. */
void stolen_time_discount(struct sampler *sampler);
