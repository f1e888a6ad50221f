/* Pressure stall figures, of the machine or of a cgroup. */
#pragma once

#include "sampler/procfs/files.h"
#include "store/store.h"

enum { PRESSURE_KINDS = 3 };

/* A counter that is read less often than every tick. Its growth is spread evenly over the samples
 * since the reading before. */
struct slow_counter {
    struct held file;
    bool is_known, is_fresh, has_reading;
    int64_t reading, pending;
    int64_t appended_sample;
};

struct pressure {
    struct slow_counter stalls[PRESSURE_KINDS];
};

void slow_counter_update(struct slow_counter *counter, int64_t reading);
/* For one whose growth is worked out elsewhere. */
void slow_counter_add(struct slow_counter *counter, int64_t growth);
void slow_counter_append(struct slow_counter *counter, struct store *store, struct entity *entity,
                         enum metric_id metric);

/* Reads `prefix` + "cpu" + `suffix`, and so on. */
void pressure_read(struct pressure *pressure, struct proc_files *files, const char *prefix,
                   const char *suffix);
void pressure_append(struct pressure *pressure, struct store *store, struct entity *entity);
void pressure_restart(struct pressure *pressure, struct proc_files *files);
