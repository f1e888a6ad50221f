/* A window of a run, copied slab by slab into a small store of its own.
 *
 * Every reader of more than one value goes through here, so that it holds no lock while it formats,
 * treats live rings and recordings alike, and needs memory for one slab only. Afterwards the view's
 * store holds the totals of just that window. */
#pragma once

#include "store/series.h"

struct query {
    int64_t start_ns, end_ns; /* monotonic */
    int64_t step_ns;          /* merges samples, keeping counters' totals and gauges' peaks; or 0 */
    unsigned scopes;          /* ON_ bits; 0: all */
    bool wants_events;        /* those of the window's samples; event_log_find gives a range's */
    bool wants_stacks;        /* their totals in the window */
    bool wants_counters;      /* of a recording: their totals, as far as it was read */
    bool has_id;
    int id;
};

/* Gets each finished run of at most SERIES_READ_MAX samples, in order. */
typedef int view_consumer(void *context, const struct store *store, struct range range);

/* Gets events one by one. False if memory ran out. */
struct event_sink {
    bool (*take)(void *context, const struct event *event);
    void *context;
};

struct view {
    struct store store;
    struct query query;
    view_consumer *consume; /* may be NULL */
    void *context;
    /* If set, it sees each slab in the source's own store, which has the whole run's ledger. That
     * may be locked, so it does no I/O. */
    view_consumer *peek;
    void *peek_context;
    bool only_peeks;   /* nothing is copied, so there are no totals */
    int64_t open_step; /* the step that the newest sample belongs to */
    int64_t takes;
    int64_t samples; /* how many it has taken */
};

/* What fills a view: it calls view_take and view_deliver in turn, and leaves the run's description
 * in the view's store. */
struct view_source {
    int (*scan)(void *self, struct view *view);
    void *self;
};

/* The living entities, then the ended ones, then NULL. Start with NULL. */
static inline const struct entity *store_next_entity(const struct store *store,
                                                     const struct entity *entity)
{
    const struct link *link = entity ? &entity->link : NULL;
    const struct link *next = link == store->living.last ? store->ended.first
                              : link                     ? link->next
                                                         : store->living.first;
    return LIST_ITEM(next, struct entity, link);
}

void view_init(struct view *view, const struct query *query, view_consumer *consume, void *context);
void view_free(struct view *view);
/* Scans the source, and delivers what is left. */
int view_fill(struct view *view, struct view_source source);

/* The start of `range` that makes one slab: few enough samples and events to copy quickly. */
struct range view_slab(const struct view *view, const struct store *from, struct range range);
/* Copies at most SERIES_READ_MAX samples. Does no I/O. */
int view_take(struct view *view, const struct store *from, struct range range);
int view_deliver(struct view *view);
