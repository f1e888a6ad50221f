#include "tests/unit/rig.h"

#include <stdio.h>
#include <unistd.h>

struct rig_warnings rig_warnings;

static void keep_warning(const char *text)
{
    rig_warnings.count++;
    snprintf(rig_warnings.last, sizeof rig_warnings.last, "%s", text);
}

static int parse(struct config *config, const char *yaml)
{
    char text[8192];
    size_t len = 0;

    for (; *yaml; yaml++) {
        struct span part = *yaml == '@' ? span_from(scratch_dir()) : span_of(yaml, 1);
        REQUIRE(len + part.len < sizeof text);
        memcpy(text + len, part.at, part.len);
        len += part.len;
    }
    config_init(config);
    int status = len ? config_parse(config, span_of(text, len), "rig.yaml") : 0;
    if (status)
        config_free(config);
    return status;
}

static int open_on(struct rig *rig, const char *yaml, struct sampler_options root, int pid)
{
    struct live_options options = {
        .sampler = root, .on_warning = keep_warning, .writes_in_tick = true};
    struct config config;
    int status;

    *rig = (struct rig){.handle.owner_pid = getpid(), .now_ns = RIG_START_NS};
    rig_warnings = (struct rig_warnings){0};
    if ((status = parse(&config, yaml)) || (status = live_open(&rig->live, &config, &options)) ||
        (status = live_add_target(rig->live, pid)))
        return status;
    rig->handle.live = rig->live;
    return live_prepare(rig->live, NULL);
}

int rig_open(struct rig *rig, const char *yaml)
{
    return open_on(rig, yaml, (struct sampler_options){fake_proc_root(), .is_guest = true},
                   FAKE_PID);
}

void rig_open_on_kernel(struct rig *rig, const char *yaml)
{
    REQUIRE(open_on(rig, yaml, (struct sampler_options){.kernel = &fake_kernel}, KERNEL_FIRST_ID) ==
            0);
}

void rig_start(struct rig *rig, const char *yaml)
{
    REQUIRE(rig_open(rig, yaml) == 0);
    REQUIRE(live_start(rig->live, rig->now_ns) == 0);
}

void rig_tick(struct rig *rig)
{
    REQUIRE(rig->live->is_sampling);
    rig->now_ns = live_due_ns(rig->live);
    live_advance(rig->live, rig->now_ns);
}

bool rig_finish(struct rig *rig)
{
    rig->now_ns += rig->live->config.interval_ns;
    live_stop(rig->live, rig->now_ns);
    return live_finish(rig->live, UNKNOWN, UNKNOWN);
}

bool rig_has_note(const struct rig *rig, const char *part)
{
    const struct run *run = &rig->live->rings->store.run;

    for (size_t i = 0; i < run->note_count; i++)
        if (strstr(run->notes[i].text, part))
            return true;
    return false;
}

void rig_close(struct rig *rig)
{
    live_close(rig->live);
    *rig = (struct rig){0};
}

int64_t summary_of(cpu_sampler *sampler, const char *path)
{
    struct summary summary;

    REQUIRE(summary_find_field(path));
    REQUIRE(handle_summarize(sampler, &summary) == 0);
    int64_t value = summary.values[summary_find_field(path) - summary_fields];
    summary_free(&summary);
    return value;
}

struct values series_of(cpu_sampler *sampler, const char *scope, int id, const char *metric)
{
    cpu_sampler_series series = {.size = sizeof series};
    struct values values = {0};

    REQUIRE(cpu_sampler_get_series(sampler, scope, id, metric, 0, INT64_MAX, &series) == 0);
    REQUIRE(series.count > 0 && series.count <= COUNT_OF(values.at));
    values.count = series.count;
    memcpy(values.at, series.values, series.count * sizeof(double));
    mss_series_free(&series);
    return values;
}

double latest_of(cpu_sampler *sampler, const char *scope, int id, const char *metric)
{
    struct values values = series_of(sampler, scope, id, metric);
    return values.at[values.count - 1];
}
