/* The summary's devices: how each spent its time, by its kernels and copies. */
#include <stdio.h>

#include "analysis/device_text.h"
#include "export/summary/sections.h"

enum { NS_DECIMALS = 9, DEVICE_ROWS = 8 };

static void write_split(struct encoder *json, const struct device_split *split, int64_t start_ns)
{
    encode_begin(json, NULL, true, 0);
    encode_number(json, "device", split->device, 0);
    encode_number(json, "pid", split->pid, 0);
    encode_number(json, "start_s", max64(0, split->first_ns - start_ns), NS_DECIMALS);
    encode_number(json, "wall_s", device_split_wall(split), NS_DECIMALS);
    encode_number(json, "computing_s", split->computing_ns, NS_DECIMALS);
    encode_number(json, "communication_s", split->communication_ns, NS_DECIMALS);
    encode_number(json, "overlapped_s", split->overlapped_ns, NS_DECIMALS);
    encode_number(json, "copying_s", split->copying_ns, NS_DECIMALS);
    encode_number(json, "idle_s", device_split_idle(split), NS_DECIMALS);
    encode_begin(json, "idle", true, 0);
    for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
        char key[32];
        snprintf(key, sizeof key, "%s_s", idle_cause_names[cause]);
        encode_number(json, key, device_split_idle_for(split, cause), NS_DECIMALS);
    }
    json->as->end(json, true);
    encode_number(json, "unplaced_s", split->unplaced_ns, NS_DECIMALS);
    json->as->end(json, true);
}

void summary_devices_json(const struct summary *summary, struct encoder *json)
{
    const struct devices *devices = &summary->tally.devices;

    if (devices->is_unknown) {
        encode_text(json, "devices", NULL);
        return;
    }
    encode_begin(json, "devices", false, 0);
    for (size_t i = 0; i < devices->count; i++)
        write_split(json, &devices->splits[i], summary->run.start_ns);
    json->as->end(json, false);
    if (devices->unlisted_spans)
        encode_number(json, "unlisted_device_spans", devices->unlisted_spans, 0);
}

static void add_table(const struct devices *devices, struct buffer *out)
{
    static const char *const titles[] = {"device",     "in use",  "computing", "communication",
                                         "overlapped", "copying", "idle"};
    struct table table = {.columns = COUNT_OF(titles), .last_right = COUNT_OF(titles) - 1};

    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add(&table, "%s", titles[i]);
    for (size_t i = 0; i < devices->count && i < DEVICE_ROWS; i++) {
        const struct device_split *split = &devices->splits[i];
        const int64_t parts_ns[] = {split->computing_ns, split->communication_ns,
                                    split->overlapped_ns, split->copying_ns,
                                    device_split_idle(split)};
        table_add(&table, "%s", device_name(devices, split).text);
        table_add(&table, "%s", text_duration(device_split_wall(split)).text);
        for (size_t part = 0; part < COUNT_OF(parts_ns); part++)
            if (parts_ns[part])
                table_add(&table, "%s %3s", text_duration(parts_ns[part]).text,
                          device_share_text(split, parts_ns[part]).text);
            else
                table_add(&table, "0");
    }
    table_finish(&table, out);
    if (devices->count > DEVICE_ROWS)
        buffer_printf(out, "(%zu more)\n", devices->count - DEVICE_ROWS);
}

static void say_idleness(const struct devices *devices, struct buffer *out)
{
    const struct device_split *split = devices_idlest(devices);
    int64_t idle_ns = device_split_idle(split);

    if (idle_ns <= device_split_wall(split) / 10 ||
        device_split_idle_for(split, IDLE_UNKNOWN) == idle_ns)
        return;
    buffer_printf(out, "Device %s was idle for %s of its time: ", device_name(devices, split).text,
                  device_share_text(split, idle_ns).text);
    device_add_idle_causes(split, out);
    buffer_add_text(out, ".\n");
}

/* Where the device runs behind the host, a step's own length says little of its cost. */
static void say_backlog(const struct tally *tally, struct buffer *out)
{
    const struct step *most = NULL;

    for (const struct step *step = tally->steps; step && step < tally->steps + tally->step_count;
         step++)
        if (step->launched_ns - step->launched_ns / 5 > step->wall_ns &&
            (!most || step->launched_ns - step->wall_ns > most->launched_ns - most->wall_ns))
            most = step;
    if (most)
        buffer_printf(out, "Step %s took %s on the host, but launched %s of kernels.\n",
                      text_fixed(most->number, 0).text, text_duration(most->wall_ns).text,
                      text_duration(most->launched_ns).text);
}

static void say_losses(const struct summary *summary, struct buffer *out)
{
    const struct devices *devices = &summary->tally.devices;
    int64_t unplaced_ns = 0;

    for (size_t i = 0; i < devices->count; i++)
        unplaced_ns = add_saturating(unplaced_ns, devices->splits[i].unplaced_ns);
    if (unplaced_ns)
        buffer_printf(out, "%s of work came too late to be counted, and may show as idle.\n",
                      text_duration(unplaced_ns).text);
    if (summary->values[F_EVENTS_DROPPED] > 0)
        buffer_add_text(out, "Events were lost, so some of the idle time may have been work.\n");
    if (devices->unlisted_spans)
        buffer_printf(out, "%s spans are of further devices, which are not listed.\n",
                      text_fixed(devices->unlisted_spans, 0).text);
}

void summary_devices_text(const struct summary *summary, struct buffer *out)
{
    const struct devices *devices = &summary->tally.devices;

    if (devices->is_unknown)
        buffer_add_text(
            out, "\nThis recording has no totals for its devices; --from 0s works them out.\n");
    if (!devices_idlest(devices))
        return;
    buffer_add_char(out, '\n');
    add_table(devices, out);
    say_idleness(devices, out);
    say_backlog(&summary->tally, out);
    say_losses(summary, out);
}
