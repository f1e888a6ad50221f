/* The file through which one process sends its events to one sampler.
 *
 * The producer makes it in the sampler's folder, and holds a lock on it for as long as it has it
 * mapped, so the sampler can tell when it has exited or exec'd. Its threads claim room by moving
 * `head`, write a record, and set the record's stamp last. The sampler moves `tail`. Both are
 * positions that only grow; a record may wrap round the end. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "base/base.h"
#include "base/event_kind.h"

/* Lists the folders of all enclosing samplers, parted by colons. A folder's name ends in a dot and
 * the size of its queues in KiB. */
#define EVENTS_VARIABLE "MSSAMPLE_EVENTS"
/* A job may link an older library than its sampler, so these two never change. */
#define QUEUE_PREFIX "ring-"
#define QUEUE_MAGIC UINT64_C(0x31474E495253534D) /* "MSSRING1" */
/* Added to `head` by a process that has closed its own sampler, so that the queue seems full. */
#define QUEUE_SEALED (UINT64_C(1) << 62)

enum {
    QUEUE_DEPTH_MAX = 64, /* deeper regions are dropped */
    QUEUE_TEXT_MAX = 1023,
    QUEUE_BYTES_MIN = 4096,
    QUEUE_BYTES_MAX = 1 << 30,
};

struct queue {
    uint64_t magic, capacity; /* a power of two */
    int32_t pid;
    _Atomic uint32_t is_closed; /* by the sampler */
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint64_t dropped;
    _Atomic uint64_t lost_ends; /* regions that are over, though only their begins are here */
    _Alignas(64) _Atomic uint64_t tail;
    _Alignas(64) char data[];
};

enum record_type {
    RECORD_BEGIN,
    RECORD_END,
    RECORD_CANCEL,
    RECORD_STEP,
    RECORD_STEP_END,
    RECORD_STEP_CANCEL,
    RECORD_RANGE_BEGIN,
    RECORD_RANGE_END,
    RECORD_SPAN, /* complete, as a mark is */
    RECORD_JOIN,
    RECORD_THREAD_EXIT,
    RECORD_STEP_COMM, /* `cpu_ns` is the open step's time in communication */
};

/* Followed by the domain and the name, and padded to 8 bytes. */
struct record {
    uint64_t stamp; /* queue_stamp of its position */
    uint16_t size;
    uint8_t type, depth;
    int32_t tid;
    int64_t time_ns;
    int64_t cpu_ns; /* the thread's so far; for a span, its end */
    /* A record that only ends something stops here. */
    int64_t id, bytes;
    uint16_t domain_len, name_len;
    int16_t device;
    uint8_t kind;
    uint8_t is_mpi; /* of a span */
};

enum { SHORT_RECORD_BYTES = offsetof(struct record, id) };

/* What an earlier lap left at a position never looks like this. */
static inline uint64_t queue_stamp(uint64_t position)
{
    return position ^ UINT64_C(0xA5C3F00FDEADBEE7);
}

static inline _Atomic uint64_t *queue_stamp_at(struct queue *queue, uint64_t capacity,
                                               uint64_t position)
{
    return (_Atomic uint64_t *)(void *)(queue->data + (position & (capacity - 1)));
}

static inline void queue_copy_in(struct queue *queue, uint64_t capacity, uint64_t position,
                                 const void *bytes, size_t len)
{
    size_t at = position & (capacity - 1);

    if (at + len <= capacity) {
        memcpy(queue->data + at, bytes, len);
    } else {
        memcpy(queue->data + at, bytes, capacity - at);
        memcpy(queue->data, (const char *)bytes + (capacity - at), at + len - capacity);
    }
}

static inline void queue_copy_out(const struct queue *queue, uint64_t capacity, uint64_t position,
                                  void *out, size_t len)
{
    size_t at = position & (capacity - 1);
    size_t first = at + len <= capacity ? len : capacity - at;

    memcpy(out, queue->data + at, first);
    memcpy((char *)out + first, queue->data, len - first);
}
