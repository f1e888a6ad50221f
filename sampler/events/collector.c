/* Drains the queues of the job's processes, and appends their events. */
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "emit/listeners.h"
#include "emit/room.h"
#include "sampler/events/internal.h"
#include "sampler/operators/operators.h"

/* Just past the default interval, which then needs none. */
#define DRAIN_EVERY_NS (150 * NS_PER_MS)
#define BUSY_DRAIN_EVERY_NS (5 * NS_PER_MS)
#define BUSY_FOR_NS NS_PER_S
#define CHECK_EVERY_NS NS_PER_S

enum { LAST_TRIES = 50 }; /* a millisecond apart */

struct producer {
    struct link link;
    int fd;
    struct queue *queue;
    uint64_t capacity, tail, dropped; /* our own copies */
    bool has_ended;
    bool is_held_up; /* by a record that is not finished */
    bool is_put_off; /* by the pace */
    struct pairing pairing;
};

static bool collector_is_open(const struct collector *collector)
{
    return collector->folder.path[0];
}

static void make_folder(struct tick *tick)
{
    int64_t bytes = QUEUE_BYTES_MIN;

    while (bytes < tick->config->event_buffer)
        bytes *= 2;
    if (tick->config->event_buffer && events_folder_make(&collector_of(tick)->folder, bytes))
        tick_warn(tick, "%s; regions and steps are not recorded", error_message());
}

void sampler_list_event_folders(struct sampler *sampler, struct buffer *list)
{
    events_folder_add_to_list(&collector_of(sampler_tick(sampler))->folder, list);
}

void sampler_listen_to_self(struct sampler *sampler)
{
    struct tick *tick = sampler_tick(sampler);
    struct collector *collector = collector_of(tick);

    make_folder(tick);
    if (collector_is_open(collector) &&
        !(collector->hears_self = listeners_add(collector->folder.path))) {
        events_folder_remove(&collector->folder);
        tick_warn(tick, "only %d samplers of a process get its events", LISTENERS_MAX);
    }
}

/* This process may have found the sampler stopped, and made no queue for it. */
void sampler_resume_events(struct sampler *sampler)
{
    if (events_folder_resume(&collector_of(sampler_tick(sampler))->folder))
        listeners_refresh();
}

void sampler_pace_events(struct sampler *sampler, enum event_pace pace)
{
    collector_of(sampler_tick(sampler))->pace = pace;
}

/* Touching the mapping of a file that was cut would be a SIGBUS. */
static bool is_whole(int fd, uint64_t capacity)
{
    struct stat file;

    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
           (uint64_t)file.st_size >= sizeof(struct queue) + capacity;
}

static bool map_queue(struct producer *producer)
{
    struct queue header;

    if (pread(producer->fd, &header, sizeof header, 0) != sizeof header ||
        header.magic != QUEUE_MAGIC || header.capacity < QUEUE_BYTES_MIN ||
        header.capacity > QUEUE_BYTES_MAX || (header.capacity & (header.capacity - 1)) ||
        !is_whole(producer->fd, header.capacity))
        return false;
    producer->capacity = header.capacity;
    producer->pairing.pid = (int)max64(0, header.pid);
    producer->queue = mmap(NULL, sizeof header + header.capacity, PROT_READ | PROT_WRITE,
                           MAP_SHARED, producer->fd, 0);
    if (producer->queue == MAP_FAILED)
        return false;
    madvise(producer->queue, sizeof header + header.capacity, MADV_DONTFORK);
    return true;
}

static void count_bad_queue(struct tick *tick)
{
    const char *folder = collector_of(tick)->folder.path;

    collector_of(tick)->arrivals.dropped++; /* at least the one that it was made for */
    tick_warn(tick,
              "a process's events are lost: it found no room for its queue, or damaged it; queues "
              "take at most 1/%d of what is free in %.*s",
              ROOM_SHARE, files_folder_len(folder), folder);
}

/* Raising event_buffer, which is the usual advice, would not help. */
static void explain_drops(struct tick *tick, const struct producer *producer)
{
    const char *folder = collector_of(tick)->folder.path;

    if (producer->capacity < events_folder_queue_bytes(folder))
        tick_warn(tick,
                  "events were dropped from a queue that had room for only %d KiB; queues take at "
                  "most 1/%d of what is free in %.*s",
                  (int)(producer->capacity / KIB), ROOM_SHARE, files_folder_len(folder), folder);
}

static void adopt(void *context, int fd)
{
    struct tick *tick = context;

    collector_of(tick)->watchful_until_ns = collector_of(tick)->drained_ns + BUSY_FOR_NS;
    if (tables_adopt(tick, fd))
        return;
    struct producer *producer = calloc(1, sizeof *producer);
    if (producer)
        producer->fd = fd;
    if (producer && map_queue(producer)) {
        list_append(&collector_of(tick)->producers, &producer->link);
        tick->files.held++;
        return;
    }
    count_bad_queue(tick);
    free(producer);
    events_folder_let_go(&collector_of(tick)->folder, fd);
}

static void release(struct tick *tick, struct producer *producer)
{
    pairing_close(&producer->pairing, &collector_of(tick)->arrivals,
                  collector_of(tick)->drained_ns);
    /* A late writer that saw a sealed queue closed would mute the next sampler in its place. */
    if (is_whole(producer->fd, producer->capacity) && producer->queue->head < QUEUE_SEALED)
        producer->queue->is_closed = 1;
    munmap(producer->queue, sizeof(struct queue) + producer->capacity);
    events_folder_let_go(&collector_of(tick)->folder, producer->fd);
    tick->files.held--;
    list_remove(&collector_of(tick)->producers, &producer->link);
    free(producer);
}

union whole_record {
    struct record record;
    char bytes[sizeof(struct record) + 2 * (QUEUE_TEXT_MAX + 1) + 8];
};

/* Copies it out before looking at it, so that it can't change between a check and a use. */
static bool read_record(const struct producer *producer, union whole_record *out)
{
    struct record *record = &out->record;

    if (atomic_load_explicit(queue_stamp_at(producer->queue, producer->capacity, producer->tail),
                             memory_order_acquire) != queue_stamp(producer->tail))
        return false;
    *record = (struct record){0};
    queue_copy_out(producer->queue, producer->capacity, producer->tail + sizeof record->stamp,
                   &record->size, SHORT_RECORD_BYTES - sizeof record->stamp);
    if (record->size == SHORT_RECORD_BYTES)
        return true;
    if (record->size % 8 || record->size < sizeof *record || record->size > sizeof *out)
        return false;
    queue_copy_out(producer->queue, producer->capacity, producer->tail + SHORT_RECORD_BYTES,
                   &record->id, record->size - (size_t)SHORT_RECORD_BYTES);
    return sizeof *record + record->domain_len + record->name_len <= record->size;
}

static void take_record(struct tick *tick, struct producer *producer, union whole_record *whole)
{
    struct record *record = &whole->record;
    struct span domain = span_of(whole->bytes + sizeof *record, record->domain_len);
    struct span name = span_of(domain.at + domain.len, record->name_len);
    int64_t latest_ns = collector_of(tick)->drained_ns + NS_PER_S;

    record->time_ns = clamp64(record->time_ns, tick->first_ns, latest_ns);
    record->cpu_ns =
        clamp64(record->cpu_ns, UNKNOWN, record->type == RECORD_SPAN ? latest_ns : INT64_MAX / 2);
    record->tid = (int32_t)max64(0, record->tid);
    if (record->type == RECORD_JOIN)
        operators_join(tick, producer->pairing.pid, record->tid, name);
    else
        pairing_take(&producer->pairing, &collector_of(tick)->arrivals, record, domain, name);
}

/* So many bytes of arrivals call for a sample of their own. */
static size_t batch_bytes(const struct tick *tick)
{
    return (size_t)clamp64(tick->config->memory_limit / 16, 64 * KIB, 4 * MIB);
}

static size_t most_arrival_bytes(const struct tick *tick, bool is_crowded)
{
    enum event_pace pace = collector_of(tick)->pace;

    if (pace == EVENTS_ALL)
        return SIZE_MAX;
    return pace == EVENTS_BATCH || (pace == EVENTS_CROWDED && is_crowded) ? 2 * batch_bytes(tick)
                                                                          : 0;
}

/* Takes at most one lap, however fast the producer is. */
static void drain(struct tick *tick, struct producer *producer)
{
    struct collector *collector = collector_of(tick);
    struct queue *queue = producer->queue;
    uint64_t waiting = atomic_load_explicit(&queue->head, memory_order_relaxed) - producer->tail;
    uint64_t end = producer->tail + (waiting < producer->capacity ? waiting : producer->capacity);
    size_t most = most_arrival_bytes(tick, waiting > producer->capacity / 2);
    union whole_record whole;
    bool is_skipping = false;

    while (producer->tail < end && collector->arrivals.events.len < most) {
        if (read_record(producer, &whole)) {
            take_record(tick, producer, &whole);
            producer->tail += whole.record.size;
            is_skipping = false;
        } else if (producer->has_ended) { /* a thread died while it wrote this one */
            collector->arrivals.dropped += !is_skipping;
            producer->tail += sizeof(uint64_t);
            is_skipping = true;
        } else {
            break;
        }
    }
    producer->is_put_off = producer->tail < end && collector->arrivals.events.len >= most;
    producer->is_held_up = producer->tail < end && !producer->is_put_off;
    if (waiting)
        atomic_store_explicit(&queue->tail, producer->tail, memory_order_release);
    bool is_busy = collector->drained_ns < collector->busy_ns;
    if (producer->is_put_off || waiting > producer->capacity / (is_busy ? 64 : 4))
        collector->busy_ns = collector->drained_ns + BUSY_FOR_NS;
    uint64_t dropped = atomic_load_explicit(&queue->dropped, memory_order_relaxed);
    collector->arrivals.dropped += clamp64((int64_t)(dropped - producer->dropped), 0, INT32_MAX);
    if (dropped != producer->dropped)
        explain_drops(tick, producer);
    producer->dropped = dropped;
    producer->pairing.lost_ends = atomic_load_explicit(&queue->lost_ends, memory_order_relaxed);
}

static int64_t collector_due_ns(struct tick *tick)
{
    const struct collector *collector = collector_of(tick);

    if (!collector_is_open(collector))
        return INT64_MAX;
    /* Until a queue shows up, a long interval's sleep is cut short only once a second. */
    bool is_quiet =
        !collector->producers.count && collector->drained_ns >= collector->watchful_until_ns;
    return collector->drained_ns + (is_quiet ? NS_PER_S + DRAIN_EVERY_NS
                                    : collector->drained_ns < collector->busy_ns
                                        ? BUSY_DRAIN_EVERY_NS
                                        : DRAIN_EVERY_NS);
}

static void drain_all(struct tick *tick, int64_t now_ns, bool checks_ends)
{
    struct collector *collector = collector_of(tick);
    struct producer *put_off = NULL; /* the first */

    collector->drained_ns = now_ns;
    collector->checked_ns = checks_ends ? now_ns : collector->checked_ns;
    events_folder_take_queues(&collector->folder, adopt, tick);
    LIST_EACH_SAFE (struct producer, producer, &collector->producers, link) {
        if (!is_whole(producer->fd, producer->capacity)) {
            count_bad_queue(tick);
            release(tick, producer);
            continue;
        }
        producer->has_ended =
            (checks_ends || producer->tail == 0) && flock(producer->fd, LOCK_EX | LOCK_NB) == 0;
        drain(tick, producer);
        if (producer->is_put_off)
            put_off = put_off ? put_off : producer;
        else if (producer->has_ended)
            release(tick, producer);
    }
    if (put_off) { /* it filled the batch, so the others go first next time */
        list_remove(&collector->producers, &put_off->link);
        list_append(&collector->producers, &put_off->link);
    }
    if (checks_ends)
        tables_check_ends(tick);
}

static bool collector_drain(struct tick *tick, int64_t now_ns)
{
    if (now_ns < collector_due_ns(tick))
        return false;
    /* The files of ended processes must not pile up through a long interval. */
    drain_all(tick, now_ns, now_ns - collector_of(tick)->checked_ns >= DRAIN_EVERY_NS);
    return collector_of(tick)->arrivals.events.len > batch_bytes(tick);
}

/* A thread that lost its CPU halfway through a record hides those behind it. */
static void finish_drains(struct tick *tick)
{
    struct collector *collector = collector_of(tick);
    int tries = 0;

    LIST_EACH (struct producer, producer, &collector->producers, link) {
        uint64_t tail = producer->tail;
        for (; producer->is_held_up && producer->tail == tail && tries < LAST_TRIES; tries++) {
            nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
            drain(tick, producer);
        }
        if (producer->is_held_up && producer->tail == tail)
            count_bad_queue(tick);
        pairing_close(&producer->pairing, &collector->arrivals, tick->now_ns);
    }
}

static void collector_read(struct tick *tick)
{
    struct collector *collector = collector_of(tick);
    bool checks_ends = tick->tree->has_lost_process || tick->is_last ||
                       tick->now_ns - collector->checked_ns >= CHECK_EVERY_NS;

    if (!collector_is_open(collector))
        return;
    if (tick->is_last) {
        events_folder_pause(&collector->folder);
        collector->pace = EVENTS_ALL;
    }
    drain_all(tick, tick->now_ns, checks_ends);
    if (tick->is_last)
        finish_drains(tick);
}

static void release_arrivals(struct arrivals *arrivals)
{
    for (size_t at = 0; at < arrivals->events.len; at += sizeof(struct event))
        label_release(((const struct event *)(void *)(arrivals->events.data + at))->label);
    buffer_reset(&arrivals->events);
}

/* Events that could not be paced, as at the end, may pass the store's limit. Otherwise they would
 * be gone before they were written. Events get half of the limit. */
static void make_room_for_arrivals(struct tick *tick)
{
    const struct buffer *events = &collector_of(tick)->arrivals.events;
    int64_t limit = tick->config->memory_limit;

    if (events->len <= batch_bytes(tick) || !(tick->config->output || tick->config->dump_count))
        return;
    for (size_t at = 0; at < events->len; at += sizeof(struct event)) {
        const struct label *label = ((const struct event *)(void *)(events->data + at))->label;
        limit += 2 * ((int64_t)sizeof(struct event) + (label->domain - label->name));
    }
    tick->store->memory_limit = max64(tick->store->memory_limit, limit);
}

/* Once no writer is behind. The oldest events go first, or they would take samples with them. */
static void restore_memory_limit(struct tick *tick)
{
    struct store *store = tick->store;
    struct event_log *log = &store->events;

    if (store->memory_limit == tick->config->memory_limit)
        return;
    store->memory_limit = tick->config->memory_limit;
    while (log->bytes > store_event_limit(store) && log->oldest < log->count)
        event_log_drop_before(log, log->oldest + EVENTS_PER_BLOCK);
}

/* After memory has appended, since an event holds the tree's peak while it was open. */
static void collector_finish(struct tick *tick)
{
    struct collector *collector = collector_of(tick);
    struct arrivals *arrivals = &collector->arrivals;
    struct store *store = tick->store;

    if (!collector_is_open(collector))
        return;
    store->run.takes_events = true;
    tables_append(tick);
    if (collector->pace == EVENTS_ALL)
        make_room_for_arrivals(tick);
    else if (collector->pace == EVENTS_BATCH)
        restore_memory_limit(tick);
    const struct memory_figures *memory = tree_memory_of(tick);
    /* One that no sample fell in gets a figure only if memory stood still around it. */
    int64_t least = min64(memory->held, memory->held_before);
    int64_t steady = memory->needed - least <= least / 20 ? memory->needed : UNKNOWN;
    for (size_t at = 0; at < arrivals->events.len; at += sizeof(struct event)) {
        struct event *event = (void *)(arrivals->events.data + at);
        if (event->peak_bytes == UNKNOWN && event->kind != EVENT_STEP_PART)
            event->peak_bytes = steady;
        event->sample = store_newest(store);
        store_add_event(store, event);
        tick->counts[M_EVENTS] += event->kind != EVENT_STEP_PART;
    }
    release_arrivals(arrivals);
    tick->counts[M_DROPPED_EVENTS] += arrivals->dropped;
    arrivals->dropped = 0;
    LIST_EACH (struct producer, producer, &collector->producers, link)
        pairing_raise_peaks(&producer->pairing, memory);
}

static void collector_close(struct tick *tick)
{
    struct collector *collector = collector_of(tick);

    if (collector->hears_self)
        listeners_remove(collector->folder.path);
    collector->hears_self = false;
    events_folder_remove(&collector->folder);
    tables_close(tick);
    LIST_EACH_SAFE (struct producer, producer, &collector->producers, link)
        release(tick, producer);
    release_arrivals(&collector->arrivals);
    buffer_free(&collector->arrivals.events);
    labels_free(&collector->arrivals.labels);
}

void sampler_close_events(struct sampler *sampler)
{
    collector_close(sampler_tick(sampler));
}

const struct source events_source = {.state_bytes = sizeof(struct collector),
                                     .close = collector_close,
                                     .prepare_launch = make_folder,
                                     .read = collector_read,
                                     .finish = collector_finish,
                                     .due_ns = collector_due_ns,
                                     .drain = collector_drain};
