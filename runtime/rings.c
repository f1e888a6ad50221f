#include "runtime/rings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

struct rings *rings_new(int64_t capacity, int64_t memory_limit, warning_sink *on_warning)
{
    struct rings *rings = calloc(1, sizeof *rings);
    pthread_rwlockattr_t attributes;

    if (!rings)
        return NULL;
    /* By default, callers in a tight loop could keep the tick out for good. */
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&rings->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    store_init(&rings->store, capacity, memory_limit);
    rings->on_warning = on_warning;
    return rings_hold(rings);
}

struct rings *rings_hold(struct rings *rings)
{
    rings->users++;
    return rings;
}

void rings_release(struct rings *rings)
{
    if (!rings || --rings->users > 0)
        return;
    store_free(&rings->store);
    pthread_rwlock_destroy(&rings->lock);
    free(rings);
}

void rings_unlock_and_announce(struct rings *rings)
{
    const struct run *run = &rings->store.run;
    size_t first = rings->announced_notes;
    size_t end = rings->announced_notes = run->note_count;

    rings_unlock(rings);
    /* A note never changes once it is added. */
    for (size_t i = first; i < end && rings->on_warning; i++)
        if (run->notes[i].is_warning)
            rings->on_warning(run->notes[i].text);
}

void rings_warn(struct rings *rings, const char *format, ...)
{
    char text[ERROR_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct store *store = rings_write(rings);
    bool is_kept =
        store->run.note_count < NOTES_MAX && run_add_note(&store->run, true, span_from(text));
    rings_unlock_and_announce(rings);
    if (!is_kept && rings->on_warning)
        rings->on_warning(text);
}

int rings_summarize(struct rings *rings, struct summary *summary)
{
    int status = summary_make(summary, rings_read(rings));
    rings_unlock(rings);
    return status;
}

static int scan_rings(void *self, struct view *view)
{
    struct rings_reading *reading = self;
    const struct store *store = rings_read(reading->rings);
    struct range window = store_window(store, view->query.start_ns, view->query.end_ns);
    int status = run_copy(&view->store.run, &store->run) ? 0 : error_no_memory();

    while (status == 0) {
        int64_t first = max64(max64(reading->next, window.first), store->oldest);
        struct range slab = view_slab(view, store, (struct range){first, window.last});
        if (slab.last < slab.first)
            break;
        status = view_take(view, store, slab);
        reading->next = slab.last + 1;
        reading->taken += slab.last - slab.first + 1;
        if (view->query.wants_events) {
            struct event_range events = event_log_find(&store->events, slab.first, slab.last);
            reading->next_event = events.end;
            reading->taken_events += events.end - events.first;
        }
        rings_unlock(reading->rings);
        status = status ? status : view_deliver(view);
        rings_read(reading->rings);
    }
    rings_unlock(reading->rings);
    return status;
}

struct view_source rings_source(struct rings_reading *reading)
{
    return (struct view_source){scan_rings, reading};
}
