/* Something that a job said happened: a span of time, or an instant. */
#pragma once

#include <stdatomic.h>

#include "base/event_kind.h"
#include "base/intmap.h"
#include "base/span.h"

enum { LABEL_TEXT_MAX = 1023 };

/* A name and its domain, as valid UTF-8. It never changes, so stores and threads share it. */
struct label {
    atomic_int users;
    int64_t key;        /* of both texts */
    const char *domain; /* of communication, its group */
    char name[];
};

enum {
    EVENT_UNCLOSED = 1, /* its thread or process ended first, or the run did */
    EVENT_FIRST = 2,    /* a process's first step, which holds its start-up */
    EVENT_MPI = 4,      /* an MPI call: only some are spans, so their totals are in counters */
};

struct event {
    int64_t sample; /* the one that it arrived in: as a rule, the one that covers its end */
    int64_t start_ns, end_ns;
    int64_t id, bytes;  /* or UNKNOWN */
    int64_t cpu_ns;     /* of its thread, or UNKNOWN */
    int64_t peak_bytes; /* of the tree while it was open, or UNKNOWN */
    /* Of a step, 1 + its time in communication; 0 if only its spans tell. */
    int64_t comm_ns_plus_1;
    struct label *label;
    int pid, tid;   /* on a device, `tid` is the stream */
    int16_t device; /* or ON_HOST_CPU */
    uint8_t kind, depth, flags;
};

extern const char *const event_kind_names[EVENT_KIND_COUNT];

static inline int64_t event_length_ns(const struct event *event)
{
    return event->end_ns - event->start_ns;
}

static inline struct label *label_hold(struct label *label)
{
    atomic_fetch_add_explicit(&label->users, 1, memory_order_relaxed);
    return label;
}

void label_release(struct label *label);

/* Gives equal texts the same label. Zeroed memory is an empty table. */
struct labels {
    struct intmap by_raw_key;
};

/* Cleans and cuts the texts. The label lasts until the next call unless it is held. NULL if memory
 * ran out. */
struct label *labels_get(struct labels *labels, struct span domain, struct span name);
void labels_free(struct labels *labels);
