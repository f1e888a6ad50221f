/* What stands behind a cpu_sampler pointer: a live sampler or a recording. */
#pragma once

#include "api/mssample.h"
#include "base/sized.h"
#include "recording/reader.h"
#include "runtime/live.h"

struct cpu_sampler {
    struct live *live; /* NULL for a recording */
    struct recording recording;
    int owner_pid;

    pthread_mutex_t
        control; /* serialises start, stop and clear; docs/architecture.md has the order of locks */
    pthread_mutex_t mutex; /* `live`, apart from its rings, and `must_stop` */
    pthread_cond_t wake;
    pthread_t ticker;
    bool has_ticker, must_stop;
    atomic_bool is_finished; /* set under both locks */
};

/* Each gives the error for a handle that can't be used so. */
int handle_check(const cpu_sampler *sampler);
int handle_check_live(const cpu_sampler *sampler);

struct handle_reading {
    struct rings_reading rings;
    struct reading recording;
};

struct view_source handle_source(cpu_sampler *sampler, struct handle_reading *reading);
int handle_summarize(cpu_sampler *sampler, struct summary *summary);
