/* Sentences on how devices spent their time. Each takes finished devices. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "store/events/devices.h"

/* "0", or "0 of pid 812" where another process has that number too. */
struct device_name {
    char text[48];
};

struct device_name device_name(const struct devices *devices, const struct device_split *split);
/* Of the device's time, such as "89%". */
struct number_text device_share_text(const struct device_split *split, int64_t ns);
/* What the idlest device did in a trace of that length, with no full stop. There must be one. */
void devices_add_verdict(const struct devices *devices, int64_t wall_ns, struct buffer *out);
/* Such as "71% waiting for launches, 12% while the host loaded data": the causes that matter. */
void device_add_idle_causes(const struct device_split *split, struct buffer *out);
