/* Runs the table of sources, and appends the sampler's own metrics. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "sampler/operators/operators.h"

enum { HOT_STATE_BYTES = 512 };

struct sampler {
    struct tick tick; /* first, for sampler_tick */
    struct entity *self;
    struct run notes; /* on their way to the store */
    const char *said[NOTES_MAX];
};

#define SOURCE(id, name) extern const struct source name##_source;
#include "sampler/source_table.h"
#undef SOURCE

const struct source *const sources[SOURCE_COUNT] = {
#define SOURCE(id, name) &name##_source,
#include "sampler/source_table.h"
#undef SOURCE
};

size_t part_offsets[OWNER_COUNT][SOURCE_COUNT + 1] = {
    {sizeof(struct process)}, {sizeof(struct thread)}, {sizeof(struct op)}};

static void lay_out_parts(void)
{
    for (int owner = 0; owner < OWNER_COUNT; owner++)
        for (int id = 0; id < SOURCE_COUNT; id++)
            part_offsets[owner][id + 1] =
                part_offsets[owner][id] + (sources[id]->part_bytes[owner] + 7) / 8 * 8;
}

static bool is_active(const struct tick *tick, int id)
{
    return tick->tree->is_wanted || sources[id]->samples_system;
}

int sampler_open(struct sampler **out, const struct config *config,
                 const struct sampler_options *options, struct store *store)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t places[SOURCE_COUNT + 1] = {sizeof **out};

    pthread_once(&once, lay_out_parts);
    for (int id = 0; id < SOURCE_COUNT; id++)
        places[id + 1] = places[id] + (sources[id]->state_bytes + 7) / 8 * 8;
    struct sampler *sampler = *out = calloc(1, places[SOURCE_COUNT]);
    if (!sampler)
        return error_no_memory();
    struct tick *tick = &sampler->tick;
    *tick = (struct tick){.config = config, .options = *options, .store = store};
    for (int id = 0; id < SOURCE_COUNT; id++)
        tick->states[id] = (char *)sampler + places[id];
    tick->tree = tick->states[SOURCE_TASKS];
    tick->counts[M_SAMPLER_RSS] = UNKNOWN;
    run_init(&sampler->notes);
    store->refuses_private = !config->arguments;

    int status = proc_files_open(&tick->files, options->proc_root ? options->proc_root : "/proc",
                                 options->is_guest, options->kernel);
    /* Inspection makes system calls that take the tasks' ids. */
    store->run.is_inspected =
        config->inspect != INSPECT_OFF && tick->files.is_ours && !options->kernel;
    if (!store->run.is_inspected || config->inspect != INSPECT_ALL)
        tick->counts[M_WALKS] = tick->counts[M_DROPPED_WALKS] = tick->counts[M_SHORTENED_STACKS] =
            UNKNOWN;
    store->run.has_stacks = store->run.is_inspected && config->inspect == INSPECT_ALL;
    for (int id = 0; id < SOURCE_COUNT && status == 0; id++)
        status = sources[id]->open ? sources[id]->open(tick) : 0;
    return status;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    tree_free_tasks(&sampler->tick); /* while the sources can still hear of it */
    for (int id = SOURCE_COUNT; id-- > 0;)
        if (sources[id]->close)
            sources[id]->close(&sampler->tick);
    proc_files_close(&sampler->tick.files);
    run_free(&sampler->notes);
    free(sampler);
}

struct sampler_facts sampler_facts(struct sampler *sampler)
{
    struct tick *tick = &sampler->tick;
    return (struct sampler_facts){tick->tree->is_wanted, tick->tree->is_open, tick->files.own_pid,
                                  tick->files.budget,    tick->helpers_ns,    tick->counts};
}

static __attribute__((format(printf, 3, 0))) void say(struct tick *tick, bool is_warning,
                                                      const char *format, va_list arguments)
{
    struct sampler *sampler = (struct sampler *)tick;
    char text[ERROR_MAX];
    size_t at = 0;

    while (at < NOTES_MAX && sampler->said[at] && sampler->said[at] != format)
        at++;
    if (at == NOTES_MAX || sampler->said[at])
        return;
    sampler->said[at] = format;
    vsnprintf(text, sizeof text, format, arguments);
    tick->counts[M_FAILED_ALLOCATIONS] +=
        !run_add_note(&sampler->notes, is_warning, span_from(text));
}

void tick_warn(struct tick *tick, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(tick, true, format, arguments);
    va_end(arguments);
}

void tick_note(struct tick *tick, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(tick, false, format, arguments);
    va_end(arguments);
}

void sampler_prepare_launch(struct sampler *sampler, int helper_pid)
{
    tree_exclude_own_children(&sampler->tick, helper_pid);
    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->prepare_launch)
            sources[id]->prepare_launch(&sampler->tick);
}

void sampler_prime(struct sampler *sampler, int64_t now_ns)
{
    struct tick *tick = &sampler->tick;

    if (tick->number || tick->first_ns || !tick->tree->is_wanted || !tick->files.is_procfs)
        return;
    tick->first_ns = tick->now_ns = now_ns;
    tick->number = 1;
    tree_prime(tick);
    tick->number = 0;
}

bool sampler_read(struct sampler *sampler, int64_t now_ns, bool is_last)
{
    struct tick *tick = &sampler->tick;

    if (tick->number++ == 0)
        tick->first_ns = now_ns;
    tick->now_ns = now_ns;
    tick->is_last = is_last;
    prefetch(sampler, sizeof *sampler);
    for (int id = 0; id < SOURCE_COUNT; id++)
        prefetch(tick->states[id],
                 (size_t)min64((int64_t)sources[id]->state_bytes, HOT_STATE_BYTES));
    prefetch(tick->tree->entity, entity_size(SCOPE_TREE));
    prefetch(sampler->self, entity_size(SCOPE_SAMPLER));
    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->read && is_active(tick, id))
            sources[id]->read(tick);
    return tick->is_last |= tree_has_ended(tick->tree);
}

static void append_self(struct sampler *sampler)
{
    const struct layout *layout = &layouts[SCOPE_SAMPLER];
    struct store *store = sampler->tick.store;
    int64_t *counts = sampler->tick.counts;

    if (!sampler->self)
        sampler->self =
            store_add_entity(store, &(struct identity){.scope = SCOPE_SAMPLER, .name = "sampler"},
                             store_newest(store));
    counts[M_SAMPLES] = store->count;
    counts[M_EVICTED_SAMPLES] = store->evicted;
    counts[M_FAILED_ALLOCATIONS] += store->pool.failures;
    store->pool.failures = 0;
    for (int i = 0; i < layout->count; i++)
        store_set(store, sampler->self, layout->metric[i], counts[layout->metric[i]]);

    for (size_t i = 0; i < sampler->notes.note_count; i++) {
        const struct note *note = &sampler->notes.notes[i];
        store->pool.failures += !run_add_note(&store->run, note->is_warning, span_from(note->text));
    }
    if (sampler->notes.note_count)
        run_free(&sampler->notes);
}

int sampler_append(struct sampler *sampler)
{
    struct tick *tick = &sampler->tick;

    if (!store_add_sample(tick->store, tick->now_ns))
        return error_no_memory();
    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->append && is_active(tick, id))
            sources[id]->append(tick);
    for (int id = SOURCE_COUNT; id-- > 0;)
        if (sources[id]->finish && is_active(tick, id))
            sources[id]->finish(tick);
    append_self(sampler);
    store_finish_samples(tick->store);
    store_set(tick->store, sampler->self, M_EVICTED_SAMPLES, tick->store->evicted);
    return 0;
}

void sampler_add_descriptors(struct sampler *sampler, struct buffer *fds)
{
    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->add_descriptors)
            sources[id]->add_descriptors(&sampler->tick, fds);
}

int64_t sampler_due_ns(struct sampler *sampler)
{
    int64_t due_ns = INT64_MAX;

    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->due_ns)
            due_ns = min64(due_ns, sources[id]->due_ns(&sampler->tick));
    return due_ns;
}

bool sampler_drain(struct sampler *sampler, int64_t now_ns)
{
    bool wants_sample = false;

    for (int id = 0; id < SOURCE_COUNT; id++)
        wants_sample |= sources[id]->drain && sources[id]->drain(&sampler->tick, now_ns);
    return wants_sample;
}
