#include "runtime/live.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"

#define DRAIN_EVERY_NS (50 * NS_PER_MS) /* where the sources' descriptors can't be polled */
#define PRECISE_FROM_NS (20 * NS_PER_MS)
#define OWN_CPU_EVERY_NS NS_PER_S
#define OWN_RSS_EVERY_NS (10 * NS_PER_S)

int live_open(struct live **out, struct config *config, const struct live_options *options)
{
    struct live *live = calloc(1, sizeof *live);
    struct rings *rings = rings_new(config->capacity, config->memory_limit, options->on_warning);

    *out = NULL;
    if (!live || !rings) {
        free(live);
        rings_release(rings);
        config_free(config);
        return error_no_memory();
    }
    live->config = *config;
    *config = (struct config){0};
    live->rings = rings;
    live->is_guest = options->sampler.is_guest;
    live->outputs = (struct outputs){
        .rings = rings, .has_threads = !options->writes_in_tick, .is_hurried = options->is_hurried};
    int status = sampler_open(&live->sampler, &live->config, &options->sampler, &rings->store);
    if (status)
        live_close(live);
    else
        *out = live;
    return status;
}

int live_prepare(struct live *live, char *const *command)
{
    struct run *run = &live->rings->store.run;
    struct buffer words = {0};

    sampler_describe_run(live->sampler, run);
    run->mode = command ? RUN_LAUNCHED : live_facts(live).has_tree ? RUN_ATTACHED : RUN_SYSTEM;
    run->names_programs = live->config.programs;
    for (; command && *command; command++)
        buffer_add(&words, *command, strlen(*command) + 1);
    bool is_whole =
        !words.failed && run_add_command(run, buffer_span(&words), live->config.arguments);
    buffer_free(&words);
    return is_whole ? outputs_open(&live->outputs, &live->config) : error_no_memory();
}

void live_close(struct live *live)
{
    if (!live)
        return;
    outputs_close(&live->outputs);
    sampler_close(live->sampler);
    buffer_free(&live->descriptors);
    buffer_free(&live->polled);
    rings_release(live->rings);
    config_free(&live->config);
    free(live);
}

static void count_own_use(struct live *live, int64_t now_ns, bool is_last)
{
    int64_t *counts = live_facts(live).counts;

    counts[M_FAILED_WRITES] = live->rings->failed_writes;
    counts[M_UNWRITTEN_SAMPLES] =
        max64(counts[M_UNWRITTEN_SAMPLES], live->rings->unwritten_samples);
    counts[M_UNWRITTEN_EVENTS] = live->rings->unwritten_events;
    if (is_last || now_ns - live->cpu_read_ns >= OWN_CPU_EVERY_NS) {
        int64_t cpu_ns = live->is_guest ? live->ticker_cpu_ns + live->rings->writers_cpu_ns
                                        : clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
        counts[M_SAMPLER_CPU] = (cpu_ns + live_facts(live).helpers_ns) / NS_PER_US;
        live->cpu_read_ns = now_ns;
    }
    if (!live->is_guest && (is_last || now_ns - live->rss_read_ns >= OWN_RSS_EVERY_NS)) {
        counts[M_SAMPLER_RSS] = sampler_own_peak(live->sampler);
        live->rss_read_ns = now_ns;
    }
}

static int take_sample(struct live *live, int64_t now_ns, bool is_last)
{
    live->sampled_ns = now_ns;
    live->took_last = is_last = sampler_read(live->sampler, now_ns, is_last);
    count_own_use(live, now_ns, is_last);
    rings_write(live->rings);
    int status = sampler_append(live->sampler);
    rings_unlock_and_announce(live->rings);
    live->is_sampling &= !is_last;
    if (live_facts(live).is_open) /* a descriptor that hung up may have been replaced */
        buffer_reset(&live->polled);
    live->rings->has_stopped = is_last;
    if (status == 0 && !is_last)
        outputs_tick(&live->outputs, now_ns, live->config.interval_ns);
    return status;
}

/* A run starts with its first sample. One that had ended goes on. */
static bool begin_run(struct live *live, int64_t now_ns)
{
    struct store *store = rings_write(live->rings);
    bool had_ended = store->run.ended;

    if (store->count == 0) {
        store->run.start_ns = now_ns;
        store->run.start_unix_ns =
            clock_read_ns(CLOCK_REALTIME) - max64(0, clock_now_ns() - now_ns);
    }
    store->run.ended = false;
    rings_unlock(live->rings);
    return had_ended;
}

int live_sample(struct live *live, int64_t now_ns)
{
    if (!live->is_sampling) {
        bool had_ended = begin_run(live, now_ns);
        live_set_interval(live, live->config.interval_ns, now_ns);
        /* The recording must not go on saying that it is finished. */
        if (had_ended)
            outputs_flush(&live->outputs);
    }
    return take_sample(live, now_ns, false);
}

int live_start(struct live *live, int64_t now_ns)
{
    if (live->is_sampling)
        return 0;
    int status = live_sample(live, now_ns);
    live->grid = grid_after(now_ns, live->config.interval_ns);
    live->deadline_ns = live->config.duration_ns ? now_ns + live->config.duration_ns : INT64_MAX;
    live->is_sampling = status == 0 && !live->took_last;
    return status;
}

static int64_t next_tick_ns(const struct live *live)
{
    return live->is_sampling
               ? min64(min64(live->grid.next_ns, live->deadline_ns), sampler_due_ns(live->sampler))
               : INT64_MAX;
}

static size_t list_descriptors(struct live *live)
{
    buffer_reset(&live->descriptors);
    if (live->is_sampling)
        sampler_add_descriptors(live->sampler, &live->descriptors);
    return live->descriptors.len / sizeof(int);
}

int64_t live_due_ns(struct live *live)
{
    return min64(next_tick_ns(live),
                 list_descriptors(live) ? clock_now_ns() + DRAIN_EVERY_NS : INT64_MAX);
}

bool live_sleep(struct live *live, struct pollfd *fds, size_t count, int64_t until_ns)
{
    size_t all = count + list_descriptors(live);
    bool is_ready = false;

    while (live->polled.len < all * sizeof *fds && !live->polled.failed)
        buffer_add(&live->polled, &(struct pollfd){.events = POLLIN}, sizeof *fds);
    /* Without memory, the sources are drained only at ticks. */
    struct pollfd *polled = live->polled.failed ? fds : (void *)live->polled.data;
    all = live->polled.failed ? count : all;
    memmove(polled, fds, count * sizeof *fds);
    for (size_t i = count; i < all; i++) {
        /* One that hangs up does so for good, and would wake every poll. */
        if (polled[i].revents & ~POLLIN)
            polled[i].events = 0;
        polled[i].fd =
            polled[i].events ? ((const int *)(void *)live->descriptors.data)[i - count] : -1;
    }
    until_ns = min64(until_ns, next_tick_ns(live));
    struct timespec timeout = clock_timespec(max64(0, until_ns - clock_now_ns()));
    int ready = ppoll(polled, all, until_ns == INT64_MAX ? NULL : &timeout, NULL);
    for (size_t i = 0; i < count; i++)
        is_ready |= (fds[i].revents = (short)(ready > 0 ? polled[i].revents : 0));
    return is_ready;
}

bool live_wait(struct live *live, struct pollfd *fds, size_t count, int64_t until_ns)
{
    bool is_ready = live_sleep(live, fds, count, until_ns);

    live_advance(live, clock_now_ns());
    return is_ready;
}

void live_advance(struct live *live, int64_t now_ns)
{
    if (!live->is_sampling)
        return;
    sampler_pace_events(live->sampler, outputs_event_pace(&live->outputs, now_ns));
    if (now_ns >= live->deadline_ns)
        live_stop(live, now_ns);
    else if (grid_advance(&live->grid, now_ns, &live_facts(live).counts[M_MISSED_TICKS]) ||
             sampler_drain(live->sampler, now_ns))
        take_sample(live, now_ns, false);
    sampler_pace_events(live->sampler, EVENTS_ALL); /* no later sample may follow one by hand */
}

void live_stop(struct live *live, int64_t now_ns)
{
    if (!live->is_sampling)
        return;
    live_facts(live).counts[M_MISSED_TICKS] +=
        max64(0, min64(now_ns, live->deadline_ns) - live->grid.next_ns) / live->grid.interval_ns;
    take_sample(live, now_ns, true);
}

int live_reap_unseen(struct live *live, int spared_pid, int most)
{
    return live->is_sampling ? sampler_reap_unseen(live->sampler, spared_pid, most) : 0;
}

/* Losses of the last writes go into the last sample. True if there were any. */
static bool append_write_losses(struct live *live)
{
    int64_t *counts = live_facts(live).counts;
    int64_t failed = live->rings->failed_writes;
    int64_t unwritten = live->rings->unwritten_samples + outputs_backlog(&live->outputs);

    if (failed == counts[M_FAILED_WRITES] &&
        live->rings->unwritten_events == counts[M_UNWRITTEN_EVENTS] &&
        unwritten <= counts[M_UNWRITTEN_SAMPLES])
        return false;
    counts[M_FAILED_WRITES] = failed;
    counts[M_UNWRITTEN_EVENTS] = live->rings->unwritten_events;
    counts[M_UNWRITTEN_SAMPLES] = max64(counts[M_UNWRITTEN_SAMPLES], unwritten);
    struct store *store = rings_write(live->rings);
    struct entity *self = store_find(store, SCOPE_SAMPLER, UNKNOWN);
    store_set(store, self, M_UNWRITTEN_EVENTS, counts[M_UNWRITTEN_EVENTS]);
    store_set(store, self, M_FAILED_WRITES, counts[M_FAILED_WRITES]);
    store_set(store, self, M_UNWRITTEN_SAMPLES, counts[M_UNWRITTEN_SAMPLES]);
    rings_unlock(live->rings);
    return true;
}

bool live_finish(struct live *live, int64_t exit_code, int64_t signal)
{
    struct outputs *outputs = &live->outputs;

    if (live->rings->store.count == 0 || live->rings->store.run.ended)
        return outputs_are_whole(outputs);
    outputs_settle_dumps(outputs);
    struct run *run = &rings_write(live->rings)->run;
    run->ended = true;
    run->exit_code = exit_code;
    run->signal = signal;
    rings_unlock(live->rings);

    /* The recording's last state holds the totals, its own failures among them. */
    if (!outputs->recording || !outputs->recording->is_failing)
        append_write_losses(live);
    outputs_settle(outputs, outputs->recording);
    if (append_write_losses(live) && outputs_are_whole(outputs))
        outputs_settle(outputs, outputs->recording);
    outputs_settle(outputs, outputs->summary);
    return outputs_are_whole(outputs);
}

void live_set_interval(struct live *live, int64_t interval_ns, int64_t now_ns)
{
    if (interval_ns != live->config.interval_ns)
        live->grid = grid_after(now_ns, interval_ns);
    live->config.interval_ns = rings_write(live->rings)->run.interval_ns = interval_ns;
    rings_unlock(live->rings);
    if (interval_ns < PRECISE_FROM_NS)
        rings_warn(live->rings,
                   "below an interval of 20ms, the kernel's tick limits the precision of each "
                   "sample; totals stay exact");
}

int live_reconfigure(struct live *live, struct config *config, int64_t now_ns)
{
    struct config old = live->config;
    int status = outputs_replace_dumps(&live->outputs, config);

    if (status)
        return status;
    rings_write(live->rings);
    live->config.operators = config->operators;
    live->config.operator_count = config->operator_count;
    config->operators = old.operators;
    config->operator_count = old.operator_count;
    live->config.builtin_operators = config->builtin_operators;
    status = sampler_configure_operators(live->sampler);
    rings_unlock(live->rings);
    live_set_interval(live, config->interval_ns, now_ns);
    return status;
}
