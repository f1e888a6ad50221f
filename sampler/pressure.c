#include "sampler/pressure.h"

#include <limits.h>
#include <stdio.h>

static const struct {
    const char *name;
    enum metric_id metric;
} kinds[PRESSURE_KINDS] = {
    {"cpu", M_PRESSURE_CPU}, {"memory", M_PRESSURE_MEMORY}, {"io", M_PRESSURE_IO}};

void slow_counter_update(struct slow_counter *counter, int64_t reading)
{
    if (reading == UNKNOWN)
        return;
    if (counter->has_reading)
        counter->pending = add_saturating(counter->pending, max64(0, reading - counter->reading));
    counter->reading = reading;
    counter->is_known = counter->is_fresh = counter->has_reading = true;
}

void slow_counter_add(struct slow_counter *counter, int64_t growth)
{
    counter->pending = add_saturating(counter->pending, growth);
    counter->is_known = counter->is_fresh = true;
}

/* The next reading comes from another file, so it is a new base. */
static void slow_counter_restart(struct slow_counter *counter, struct proc_files *files)
{
    proc_release(files, &counter->file);
    counter->has_reading = false;
}

void slow_counter_append(struct slow_counter *counter, struct store *store, struct entity *entity,
                         enum metric_id metric)
{
    int64_t amounts[LATE_SAMPLES_MAX];
    int64_t newest = store_newest(store);

    if (!counter->is_known)
        store_set(store, entity, metric, UNKNOWN);
    if (!counter->is_fresh)
        return;
    int64_t first = clamp64(counter->appended_sample + 1, store_late_floor(store), newest);
    int64_t time_left = store_time(store, newest) - store_time(store, max64(0, first - 1));
    for (int64_t sample = first; sample < newest; sample++) {
        int64_t span = store_time(store, sample) - store_time(store, sample - 1);
        amounts[sample - first] =
            (int64_t)((double)counter->pending * (double)span / (double)time_left);
        counter->pending -= amounts[sample - first];
        time_left -= span;
    }
    amounts[newest - first] = counter->pending;
    store_add_late(store, entity, metric, first, amounts);
    counter->pending = 0;
    counter->is_fresh = false;
    counter->appended_sample = newest;
}

void pressure_read(struct pressure *pressure, struct proc_files *files, const char *prefix,
                   const char *suffix)
{
    for (int i = 0; i < PRESSURE_KINDS; i++) {
        struct slow_counter *stall = &pressure->stalls[i];
        char name[PATH_MAX];
        struct span text;
        int64_t stalled_us;

        snprintf(name, sizeof name, "%s%s%s", prefix, kinds[i].name, suffix);
        if (proc_read(files, (struct proc_path){.name = name}, &stall->file, HOLD_IF_ANY, &text) ||
            procfs_parse_pressure(text, &stalled_us))
            return;
        slow_counter_update(stall, stalled_us);
    }
}

void pressure_append(struct pressure *pressure, struct store *store, struct entity *entity)
{
    for (int i = 0; i < PRESSURE_KINDS; i++)
        slow_counter_append(&pressure->stalls[i], store, entity, kinds[i].metric);
}

void pressure_restart(struct pressure *pressure, struct proc_files *files)
{
    for (int i = 0; i < PRESSURE_KINDS; i++)
        slow_counter_restart(&pressure->stalls[i], files);
}
