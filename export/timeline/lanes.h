/* Events, sorted into lanes. Once finished, a lane's bars are in order and never overlap, so their
 * starts and their ends can both be searched. */
#pragma once

#include "export/timeline/packed.h"
#include "export/timeline/pyramid.h"
#include "store/events/event.h"

struct bar {
    int64_t start_ns, end_ns; /* from the run's start */
    uint32_t label;           /* its place in `names` */
    int32_t id; /* a step's number, a command's pid, or -1; below that, it is merged[-2 - id] */
};

/* What is left of several spans that became one bar. */
struct merged {
    struct bar longest;
    struct digest lengths;
};

enum lane_kind { LANE_STEPS, LANE_SPANS, LANE_MARKS, LANE_COMMANDS };

struct lane {
    struct lane_key {
        int device, pid, kind, tid, depth;
    } key;
    int spill;         /* bars that overlap go to further lanes of the same key */
    const char *owner; /* its thread's or process's name */
    struct packed bars;
    int64_t last_end_ns;
    bool is_tangled; /* a bar came that starts before the one before it ends */
    struct pyramid pyramid;
    struct lane *next_spill;
    const struct merged *merged; /* that of its lanes */
    bool is_borrowed;
};

/* Bars `first` to `end - 1` of one lane. */
struct group {
    const struct lane *lane;
    size_t first, end;
};

struct bar_name {
    struct label *label;
    uint8_t kind, flags; /* as in an event; of the flags, only EVENT_MPI */
};

struct lanes {
    struct lane **items;
    size_t count, capacity;
    struct bar_name *names;
    size_t name_count, name_capacity;
    struct intmap by_key, by_label;
    int64_t crowded; /* events left out, since too many overlapped */
    struct merged *merged;
    size_t unmerged; /* events added since lanes_merge */
};

/* These return false if memory ran out. */
bool lanes_add(struct lanes *lanes, const struct event *event, int64_t origin_ns);
/* `depth` is its process's place in the tree. */
bool lanes_add_command(struct lanes *lanes, struct label *label, int depth, struct bar bar);
bool lanes_finish(struct lanes *lanes);
/* Makes each group one bar. The groups cover the finished lanes, in order. More may then be added,
 * and they must be finished again. */
bool lanes_merge(struct lanes *lanes, const struct group *groups, size_t count);
/* The lanes that `keeps` wants, or all if it is NULL, and of the others the bars whose name holds
 * `text`, in any case. `text` may be NULL. `from` must outlive them. */
bool lanes_filter(struct lanes *lanes, const struct lanes *from, const char *text,
                  bool (*keeps)(const void *context, const struct lane *lane), const void *context);
void lanes_free(struct lanes *lanes);

struct bar lane_bar(const struct lane *lane, size_t at);
/* Of the lengths of the spans in bars `first` to `end - 1`. */
struct digest lane_read(const struct lane *lane, size_t first, size_t end);
/* The span that a bar is, or the longest of those that it was merged from. */
struct bar lane_span(const struct lane *lane, size_t at);
/* How many bars end before, or start before, a time. */
size_t lane_ended_before(const struct lane *lane, int64_t time_ns);
size_t lane_started_before(const struct lane *lane, int64_t time_ns);

struct groups {
    struct group *items;
    size_t count, capacity;
};

/* Each takes one group for each lane, and adds the result to `out`, with a lane's groups together
 * and in time order. False if memory ran out. */

/* Merges the neighbours of smallest combined length until `limit` are left, or one a lane. In a
 * crowded lane, the bars that start within `cell_ns` are merged first, which bounds the work. */
bool groups_cluster(const struct groups *lanes, size_t limit, int64_t cell_ns, struct groups *out);
/* Keeps the `limit` longest bars. */
bool groups_criticality(const struct groups *lanes, size_t limit, struct groups *out);

bool groups_add(struct groups *groups, struct group group);
