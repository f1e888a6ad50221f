#include "analysis/device_text.h"

#include <stdio.h>

struct device_name device_name(const struct devices *devices, const struct device_split *split)
{
    struct device_name name;
    size_t namesakes = 0;

    for (size_t i = 0; i < devices->count; i++)
        namesakes += devices->splits[i].device == split->device;
    if (namesakes > 1)
        snprintf(name.text, sizeof name.text, "%d of pid %d", split->device, split->pid);
    else
        snprintf(name.text, sizeof name.text, "%d", split->device);
    return name;
}

struct number_text device_share_text(const struct device_split *split, int64_t ns)
{
    struct number_text out;
    double share = (double)ns / (double)max64(1, device_split_wall(split));

    snprintf(out.text, sizeof out.text, "%d%%", (int)min64(100, round64(100 * share)));
    return out;
}

void device_add_idle_causes(const struct device_split *split, struct buffer *out)
{
    static const char *const phrases[IDLE_CAUSE_COUNT] = {
        [IDLE_DATA] = "while the host loaded data",
        [IDLE_COMMUNICATION] = "while the host communicated",
        [IDLE_SYNCHRONIZING] = "while the host synchronized with it",
        [IDLE_LAUNCHING] = "waiting for the next launch",
        [IDLE_QUEUED] = "with work launched but not yet started",
        [IDLE_HOST] = "while the host did other work",
        [IDLE_UNKNOWN] = "for no known reason"};
    int64_t left_ns[IDLE_CAUSE_COUNT];

    for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        left_ns[cause] = device_split_idle_for(split, cause);
    for (const char *joint = "";; joint = ", ") {
        enum idle_cause most = 0;
        for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
            most = left_ns[cause] > left_ns[most] ? cause : most;
        if (left_ns[most] <= device_split_wall(split) / 100)
            return;
        buffer_printf(out, "%s%s %s", joint, device_share_text(split, left_ns[most]).text,
                      phrases[most]);
        left_ns[most] = 0;
    }
}

void devices_add_verdict(const struct devices *devices, int64_t wall_ns, struct buffer *out)
{
    const struct device_split *split = devices_idlest(devices);
    int64_t exposed_ns = max64(0, split->communication_ns - split->overlapped_ns);
    int64_t least_ns = device_split_wall(split) / 100;

    buffer_printf(out, "Device %s", device_name(devices, split).text);
    if (devices->count > 1)
        buffer_printf(out, ", the idlest of %zu,", devices->count);
    buffer_printf(out, " computed for %s of its %s",
                  device_share_text(split, split->computing_ns).text,
                  text_duration(device_split_wall(split)).text);
    if (exposed_ns > least_ns)
        buffer_printf(out, ", communicated without computing for %s",
                      device_share_text(split, exposed_ns).text);
    if (split->copying_ns > least_ns)
        buffer_printf(out, ", copied for %s", device_share_text(split, split->copying_ns).text);
    buffer_printf(out, ", and was idle for %s",
                  device_share_text(split, device_split_idle(split)).text);
    if (device_split_wall(split) < wall_ns - wall_ns / 4)
        buffer_printf(out, "; it has no work in the other %s of the trace",
                      text_duration(wall_ns - device_split_wall(split)).text);
}
