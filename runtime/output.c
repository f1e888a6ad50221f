#include "runtime/output.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "export/summary/summary.h"

enum { URGENT_TRIES = 3, OUTAGES_ALWAYS_TOLD = 4 };

static int write_recording(struct output *output, struct request request)
{
    struct recorder *recorder = &output->recorder;
    int status = recorder->queued ? recorder_flush(recorder) : 0;

    for (int has_more = 1; status == 0 && has_more;) {
        has_more = recorder_collect(recorder, rings_write(output->rings), request.is_urgent);
        rings_unlock(output->rings);
        output->next_event = recorder->next_event;
        status = has_more < 0 ? has_more : recorder_flush(recorder);
    }
    output->rings->unwritten_samples += recorder->lost_samples;
    output->next_sample += recorder->lost_samples;
    output->rings->unwritten_events += recorder->lost_events;
    recorder->lost_samples = recorder->lost_events = 0;
    if (!recorder->queued)
        output->next_sample = recorder->next_sample;
    return status;
}

static struct dump_limits limits_of(const struct output *output)
{
    return (struct dump_limits){output->keep, output->lines};
}

static int write_window(struct output *output, struct request request)
{
    struct query query = {.start_ns = INT64_MIN, .end_ns = request.until_ns};
    struct rings_reading reading = {
        .rings = output->rings, .next = output->next_sample, .next_event = output->next_event};
    struct range range = store_window(rings_read(output->rings), query.start_ns, query.end_ns);

    rings_unlock(output->rings);
    if (range.last < max64(range.first, reading.next))
        return 0;
    int status = dump_write(&output->dump, rings_source(&reading), &(struct selection){query},
                            limits_of(output));
    if (status == 0) {
        output->rings->unwritten_samples += reading.next - output->next_sample - reading.taken;
        output->next_sample = reading.next;
        output->rings->unwritten_events +=
            reading.next_event - output->next_event - reading.taken_events;
        output->next_event = reading.next_event;
    }
    return status;
}

static int update_roll(struct output *output)
{
    return output->keep_runs ? roll_update(&output->roll, &output->dump) : 0;
}

/* The roll comes first too, so that a run that is killed leaves no window unlisted. */
static int write_dump(struct output *output, struct request request)
{
    int status = update_roll(output);

    if (status || (status = write_window(output, request)) ||
        (request.is_last && (status = dump_finish(&output->dump, limits_of(output)))))
        return status;
    return update_roll(output);
}

/* One file that is replaced loses nothing by missing a sample. */
static int replace_dump(struct output *output, struct request request)
{
    struct query query = {.start_ns = INT64_MIN, .end_ns = INT64_MAX};
    struct rings_reading reading = {.rings = output->rings};
    const struct store *store = rings_read(output->rings);
    bool has_samples = store->count > store->oldest;

    (void)request;
    if (has_samples && output->dump.format->dump_kind == DUMP_NEWEST)
        reading.next = store_newest(store);
    rings_unlock(output->rings);
    return has_samples ? dump_write(&output->dump, rings_source(&reading),
                                    &(struct selection){query}, limits_of(output))
                       : 0;
}

static int write_summary(struct output *output, struct request request)
{
    struct staged_file file;
    struct summary summary;
    int status = rings_summarize(output->rings, &summary);

    (void)request;
    if (status)
        return status;
    if ((status = staged_open(&file, output->path, output->mode)) == 0) {
        summary_write_json(&summary, &file.stream);
        status = staged_close(&file, 0);
    }
    summary_free(&summary);
    return status;
}

/* A disk that comes and goes must not fill the log, so later outages are told ever more rarely. */
static void warn_of_outage(struct output *output, struct request request)
{
    long long count = ++output->outages;
    char which[48] = "";

    if (count > OUTAGES_ALWAYS_TOLD && (count & (count - 1)))
        return;
    if (count > 1)
        snprintf(which, sizeof which, " (outage %lld)", count);
    rings_warn(output->rings, "%s%s%s", error_message(), which,
               request.is_urgent ? "" : "; sampling goes on, and it will catch up if it can");
}

/* Here, since removing large files is slow. It comes before the first write, which may need the
 * room. */
static void remove_earlier_runs(struct output *output)
{
    int64_t kept = output->keep_runs - 1;

    if (output->dump.format ? earlier_dumps_remove(output->earlier_runs, &output->dump, kept)
                            : earlier_recordings_remove(output->earlier_runs, kept))
        rings_warn(output->rings, "%s", error_message());
    free(output->earlier_runs);
    output->earlier_runs = NULL;
}

static void work(struct worker *worker, struct request request)
{
    struct output *output = (struct output *)worker;
    int64_t cpu_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_known = output->is_failing;
    int status = -1;

    if (output->earlier_runs)
        remove_earlier_runs(output);
    for (int tries = request.is_urgent ? URGENT_TRIES : 1; status && tries > 0; tries--) {
        status = output->write(output, request);
        output->rings->failed_writes += status != 0;
        if (status && !is_known)
            warn_of_outage(output, request);
        is_known = true;
    }
    output->is_failing = status != 0;
    output->rings->writers_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

static void destroy(struct worker *worker)
{
    struct output *output = (struct output *)worker;

    recorder_close(&output->recorder);
    dump_close(&output->dump);
    roll_close(&output->roll);
    free(output->earlier_runs);
    rings_release(output->rings);
    free(output->path);
    free(output);
}

static int create(struct output **out, struct rings *rings, const char *path, int mode,
                  int (*write)(struct output *, struct request))
{
    struct output *output = *out = calloc(1, sizeof *output);

    if (!output)
        return error_no_memory();
    worker_init(&output->worker, work, destroy);
    output->rings = rings_hold(rings);
    output->recorder.fd = -1;
    output->mode = mode;
    output->write = write;
    output->path = strdup(path);
    return output->path ? 0 : error_no_memory();
}

static int close_if_failed(struct output **out, int status)
{
    if (status && *out) {
        worker_close(&(*out)->worker);
        *out = NULL;
    }
    return status;
}

int output_open_recording(struct output **out, struct rings *rings, const char *path,
                          const struct config *config)
{
    int status = create(out, rings, path, (int)config->file_mode, write_recording);
    return close_if_failed(out, status ? status : recorder_open(&(*out)->recorder, path, config));
}

int output_open_dump(struct output **out, struct rings *rings, const char *folder,
                     const char *format, const struct path_values *run, int mode)
{
    int status = create(out, rings, folder, mode, write_dump);
    struct output *output = *out;

    if (output && status == 0 &&
        (status = dump_open(&output->dump, format, folder, run, mode)) == 0 &&
        format_replaces_one_file(output->dump.format))
        output->write = replace_dump;
    return close_if_failed(out, status);
}

int output_open_summary(struct output **out, struct rings *rings, const char *path, int mode)
{
    int status = create(out, rings, path, mode, write_summary);
    return close_if_failed(out, status ? status : staged_check(path));
}

int output_save_recording(struct rings *rings, const char *path, const struct config *config)
{
    struct recorder recorder;
    int status = recorder_open(&recorder, path, config);

    recorder.is_snapshot = true;
    recorder.rotate_size = 0;
    for (int has_more = 1; status == 0 && has_more;) {
        /* A shallow copy, since the tick reads `ended` without the lock. */
        struct store ended = *rings_read(rings);
        ended.run.ended = true;
        has_more = recorder_collect(&recorder, &ended, true);
        rings_unlock(rings);
        status = has_more < 0 ? has_more : recorder_flush(&recorder);
    }
    recorder_close(&recorder);
    return status;
}
