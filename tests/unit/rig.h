/* A live sampler on a fake clock, attached to the fake proc root's process. It has no threads, and
 * writes its files inside the tick. */
#pragma once

#include "api/handle.h"
#include "tests/unit/fake_kernel.h"
#include "tests/unit/fake_proc.h"
#include "tests/unit/faults.h"
#include "tests/unit/harness.h"

#define RIG_START_NS (1000 * NS_PER_S)
#define MS NS_PER_MS

struct rig {
    struct live *live;
    cpu_sampler handle; /* for the public queries */
    int64_t now_ns;
};

/* What the latest rig has warned of. */
struct rig_warnings {
    int count;
    char last[1024];
};
extern struct rig_warnings rig_warnings;

/* Each '@' in `yaml` stands for the scratch folder. Call rig_close even if this fails. */
int rig_open(struct rig *rig, const char *yaml);
/* The same, attached to the fake kernel's root. */
void rig_open_on_kernel(struct rig *rig, const char *yaml);
/* Opens it, and takes the first sample. */
void rig_start(struct rig *rig, const char *yaml);
/* Moves the clock to the next tick. */
void rig_tick(struct rig *rig);
/* Takes the last sample one interval on, and returns live_finish's answer. */
bool rig_finish(struct rig *rig);
void rig_close(struct rig *rig);
/* Whether any of the run's notes contains `part`. */
bool rig_has_note(const struct rig *rig, const char *part);

/* A summary field such as "cpu.total_s", as stored: seconds are in microseconds. */
int64_t summary_of(cpu_sampler *sampler, const char *path);

struct values {
    size_t count;
    double at[512];
};
struct values series_of(cpu_sampler *sampler, const char *scope, int id, const char *metric);
/* Its newest value. */
double latest_of(cpu_sampler *sampler, const char *scope, int id, const char *metric);
