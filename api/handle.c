/* Opening and closing handles, and the calls that need none. */
#include "api/handle.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "config/units.h"

const char *mss_last_error(void)
{
    return error_message();
}

const char *mss_version(void)
{
    return MSSAMPLE_VERSION;
}

int64_t mss_now_ns(void)
{
    return clock_now_ns();
}

int mss_parse_time(const char *text, int64_t *ns)
{
    return text && ns ? units_parse_time(text, ns)
                      : error_set(-EINVAL, "the text, or the place for the time, is NULL");
}

int mss_parse_size(const char *text, int64_t *bytes)
{
    return text && bytes ? units_parse_size(text, bytes)
                         : error_set(-EINVAL, "the text, or the place for the size, is NULL");
}

int handle_check(const cpu_sampler *sampler)
{
    if (!sampler)
        return error_set(-EINVAL, "the sampler is NULL");
    /* Its threads are gone, and may have held its locks. */
    if (sampler->live && sampler->owner_pid != getpid())
        return error_set(-ECHILD,
                         "this sampler belongs to process %d; a forked child opens its own",
                         sampler->owner_pid);
    return 0;
}

int handle_check_live(const cpu_sampler *sampler)
{
    if (sampler && sampler->is_finished)
        return error_set(-EROFS, "this sampler has finished, and answers only queries");
    return sampler && !sampler->live ? error_set(-EROFS, "a recording answers only queries")
                                     : handle_check(sampler);
}

struct view_source handle_source(cpu_sampler *sampler, struct handle_reading *reading)
{
    *reading = (struct handle_reading){.rings.rings = sampler->live ? sampler->live->rings : NULL,
                                       .recording.recording = &sampler->recording};
    return sampler->live ? rings_source(&reading->rings) : reading_source(&reading->recording);
}

int handle_summarize(cpu_sampler *sampler, struct summary *summary)
{
    return sampler->live ? rings_summarize(sampler->live->rings, summary)
                         : reading_summarize(&(struct reading){.recording = &sampler->recording},
                                             NULL, summary);
}

/* A caller built against a later version may pass more, if it leaves that zero. */
static int take_options(const cpu_sampler_options *given, cpu_sampler_options *options)
{
    int status = given ? sized_check(given, SIZE_THROUGH(cpu_sampler_options, proc_root)) : 0;

    *options = (cpu_sampler_options){0};
    if (status || !given)
        return status;
    for (size_t i = sizeof *options; i < given->size; i++)
        if (((const char *)given)[i])
            return error_set(-E2BIG, "the options use a field that mssample %s lacks",
                             MSSAMPLE_VERSION);
    memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    if (options->pid < MSS_SYSTEM_ONLY || options->pid > INT_MAX)
        return error_set(-EINVAL, "%lld is not a pid", (long long)options->pid);
    return 0;
}

static int set_text(struct config *config, const char *key, const char *value)
{
    int status = value ? config_set(config, key, value) : 0;
    return status ? error_set(status, "%s: %s", key, error_message()) : 0;
}

static int set_number(struct config *config, const char *key, int64_t value, const char *unit)
{
    char text[64];

    snprintf(text, sizeof text, "%lld%s", (long long)value, unit);
    return set_text(config, key, value ? text : NULL);
}

static int make_config(const cpu_sampler_options *options, struct config *config)
{
    int status = 0;

    config_init(config);
    if ((status = set_text(config, "inspect", options->inspect_default)) ||
        (options->config_path && (status = config_load(config, options->config_path))) ||
        (status = set_number(config, "interval", options->interval_ns, "ns")) ||
        (status = set_number(config, "capacity", options->capacity, "")) ||
        (status = set_number(config, "memory_limit", options->memory_limit, "B")) ||
        (status = set_text(config, "inspect", options->inspect)) ||
        (status = set_text(config, "output", options->output)))
        config_free(config);
    return status;
}

static int open_live(const cpu_sampler_options *given, struct live **live)
{
    cpu_sampler_options options;
    struct config config;
    int status;

    if ((status = take_options(given, &options)) || (status = make_config(&options, &config)) ||
        (status =
             live_open(live, &config,
                       &(struct live_options){.sampler = {options.proc_root, .is_guest = true}})))
        return status;
    int pid = options.pid ? (int)options.pid : getpid();
    if (pid != MSS_SYSTEM_ONLY)
        status = live_add_target(*live, pid);
    if (status || (status = live_prepare(*live, NULL)))
        return status;
    if (pid == live_facts(*live).own_pid)
        sampler_listen_to_self((*live)->sampler);
    return 0;
}

static void free_handle(cpu_sampler *sampler)
{
    live_close(sampler->live);
    recording_close(&sampler->recording);
    pthread_mutex_destroy(&sampler->control);
    pthread_mutex_destroy(&sampler->mutex);
    pthread_cond_destroy(&sampler->wake);
    free(sampler);
}

static int new_handle(cpu_sampler **out)
{
    if (!out)
        return error_set(-EINVAL, "the place for the sampler is NULL");
    cpu_sampler *sampler = *out = calloc(1, sizeof *sampler);
    if (!sampler)
        return error_no_memory();
    sampler->owner_pid = getpid();
    pthread_mutex_init(&sampler->control, NULL);
    pthread_mutex_init(&sampler->mutex, NULL);
    condition_init(&sampler->wake);
    return 0;
}

static int free_if_failed(cpu_sampler **sampler, int status)
{
    if (status && *sampler) {
        free_handle(*sampler);
        *sampler = NULL;
    }
    return status;
}

int cpu_sampler_open(const cpu_sampler_options *options, cpu_sampler **sampler)
{
    int status = new_handle(sampler);
    return status ? status : free_if_failed(sampler, open_live(options, &(*sampler)->live));
}

int mss_recording_open(const char *path, cpu_sampler **sampler)
{
    int status = new_handle(sampler);

    if (status)
        return status;
    return free_if_failed(sampler,
                          path ? recording_open(&(*sampler)->recording, &(char *){(char *)path}, 1)
                               : error_set(-EINVAL, "the path is NULL"));
}

int cpu_sampler_get_events_env(cpu_sampler *sampler, char **value)
{
    struct buffer list = {0};
    int status = handle_check_live(sampler);

    if (status)
        return status;
    if (!value)
        return error_set(-EINVAL, "the place for the value is NULL");
    pthread_mutex_lock(&sampler->mutex);
    sampler_list_event_folders(sampler->live->sampler, &list);
    pthread_mutex_unlock(&sampler->mutex);
    buffer_add_char(&list, '\0');
    if (list.failed)
        buffer_free(&list);
    *value = list.data;
    return list.data ? 0 : error_no_memory();
}

int cpu_sampler_close(cpu_sampler *sampler)
{
    /* A forked child's exit handlers may call this. It must not touch the parent's files. */
    if (!sampler || (sampler->live && sampler->owner_pid != getpid()))
        return 0;
    int status = sampler->live ? cpu_sampler_finish(sampler) : 0;
    free_handle(sampler);
    return status;
}
