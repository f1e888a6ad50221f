/* Writes one record into the queues of the samplers that listen. It is inline, since it is most of
 * what an event costs. */
#pragma once

#include "emit/listeners.h"

#ifdef WITH_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

enum { PREFETCH_BYTES = 512 };

struct message {
    struct record record;
    const char *domain, *name; /* `name` is NULL in a short record */
    bool is_event;             /* counts as dropped if there is no room */
    bool gives_way;            /* to the program's own steps and regions */
};

/* The last eighth of a queue is for the ends of what has begun. The end of a range is sent even if
 * its begin was dropped, so those get only half of that. */
static inline uint64_t room_for(const struct message *message, uint64_t capacity)
{
    if (!message->name || message->record.type == RECORD_JOIN)
        return capacity;
    if (message->gives_way)
        return capacity - capacity / 4;
    return capacity - (message->record.type == RECORD_RANGE_END ? capacity / 16 : capacity / 8);
}

static inline void count_refused(unsigned index, struct queue *queue, const struct message *message)
{
    if (message->is_event)
        queue->dropped++;
    if (message->record.type == RECORD_END || message->record.type == RECORD_CANCEL)
        queue->lost_ends++;
    if (queue->is_closed)
        listeners_mute(index);
}

static inline bool write_record(unsigned index, const struct message *message)
{
    const struct record *record = &message->record;
    struct queue *queue = atomic_load_explicit(&listeners->queues[index], memory_order_acquire);
    uint64_t capacity = queue->capacity;
    uint64_t room = room_for(message, capacity);
    uint64_t at = atomic_load_explicit(&queue->head, memory_order_relaxed);

    do {
        if ((int64_t)(at + record->size -
                      atomic_load_explicit(&queue->tail, memory_order_acquire)) > (int64_t)room) {
            count_refused(index, queue, message);
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&queue->head, &at, at + record->size,
                                                    memory_order_relaxed, memory_order_relaxed));

    /* The sampler's CPU had it last. */
    __builtin_prefetch(queue->data + ((at + PREFETCH_BYTES) & (capacity - 1)), 1);
    __builtin_prefetch(queue->data + ((at + PREFETCH_BYTES + 64) & (capacity - 1)), 1);
    const size_t skip = sizeof record->stamp;
    if (message->name) {
        queue_copy_in(queue, capacity, at + skip, &record->size, sizeof *record - skip);
        if (record->domain_len)
            queue_copy_in(queue, capacity, at + sizeof *record, message->domain,
                          record->domain_len);
        queue_copy_in(queue, capacity, at + sizeof *record + record->domain_len, message->name,
                      record->name_len);
    } else {
        queue_copy_in(queue, capacity, at + skip, &record->size, SHORT_RECORD_BYTES - skip);
    }
    atomic_store_explicit(queue_stamp_at(queue, capacity, at), queue_stamp(at),
                          memory_order_release);
#ifdef WITH_THREAD_SANITIZER
    /* The sampler orders this before the next lap's write, out of the sanitizer's sight. */
    __tsan_release((void *)&queue->tail);
#endif
    return true;
}

/* Returns the queues that took it. */
static inline unsigned send_message(unsigned queues, struct message *message)
{
    struct record *record = &message->record;
    unsigned taken = 0;

    record->size = SHORT_RECORD_BYTES;
    if (message->name) {
        record->domain_len =
            message->domain ? (uint16_t)strnlen(message->domain, QUEUE_TEXT_MAX) : 0;
        record->name_len = (uint16_t)strnlen(message->name, QUEUE_TEXT_MAX);
        record->size =
            (uint16_t)((sizeof *record + record->domain_len + record->name_len + 7) / 8 * 8);
    }
    for (; queues; queues &= queues - 1) {
        unsigned index = (unsigned)__builtin_ctz(queues);
        taken |= (unsigned)write_record(index, message) << index;
    }
    return taken;
}
