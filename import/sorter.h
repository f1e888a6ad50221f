/* Puts any number of spans in the order of their starts, in bounded memory: sorted batches go to a
 * spool, and are merged from there. Zeroed memory is an empty one. */
#pragma once

#include "base/heap.h"
#include "base/list.h"
#include "export/spool.h"
#include "store/events/event.h"

#define NEVER_CLOSED INT64_MAX

/* A span or an instant, as another profiler has it. */
struct foreign_span {
    int64_t start_ns, end_ns; /* on its file's clock; the end may be NEVER_CLOSED */
    int64_t id, bytes;        /* or UNKNOWN */
    int64_t track;            /* of a begin or an end: what pairs it */
    int pid, tid;             /* a pid may be UNKNOWN */
    int16_t device;
    uint8_t kind, flags;
    bool is_launch; /* communication that only starts a kernel, which counts instead if it is known
                     */
    bool is_end;
    bool has_late_tid; /* its file may name the thread later, so `tid` is a place in late_tids */
    struct span domain, name;
};

struct sorter {
    struct buffer batch;
    struct heap_entry *order; /* of the batch */
    size_t count, capacity;
    struct spool spool;
    struct list batches;
    struct heap next; /* while merging: each batch, by its next span */
    struct batch *taken;
};

/* Copies the texts. */
int sorter_add(struct sorter *sorter, const struct foreign_span *span);
/* Call once, after the last span. */
int sorter_finish(struct sorter *sorter);
/* 1 with a span whose texts last until the next call, or 0 at the end. Of spans that start
 * together, the longest comes first, and then the first that was added. */
int sorter_next(struct sorter *sorter, struct foreign_span *span);
void sorter_free(struct sorter *sorter);
