#include "viewer/server/farewell.h"

#include "base/clock.h"
#include "base/thread.h"
#include "export/timeline/page.h"

#define WAIT_NS (25 * NS_PER_S) /* less than a proxy's patience */
#define DELIVERY_NS (2 * NS_PER_S)

enum { GUESTS_MAX = 4 }; /* a browser opens six connections to a server, for all its tabs */

void farewell_init(struct farewell *farewell)
{
    *farewell = (struct farewell){.copy.fd = STREAM_IN_MEMORY};
    pthread_mutex_init(&farewell->lock, NULL);
    condition_init(&farewell->changed);
}

void farewell_free(struct farewell *farewell)
{
    pthread_mutex_destroy(&farewell->lock);
    pthread_cond_destroy(&farewell->changed);
    buffer_free(&farewell->copy.buffer);
}

void farewell_await(struct farewell *farewell, bool is_live, struct stream *out)
{
    const struct buffer *copy = &farewell->copy.buffer;
    int64_t deadline_ns = clock_now_ns() + WAIT_NS;

    pthread_mutex_lock(&farewell->lock);
    int64_t arrival = ++farewell->arrivals;
    farewell->guests++;
    /* The oldest gives way, since its tab may have been closed or reloaded. */
    pthread_cond_broadcast(&farewell->changed);
    while (is_live && farewell->arrivals - arrival < GUESTS_MAX && !farewell->is_over &&
           condition_wait_until(&farewell->changed, &farewell->lock, deadline_ns))
        continue;
    if (copy->len)
        buffer_add(&out->buffer, copy->data, copy->len);
    else
        buffer_add_text(&out->buffer, "null\n");
    pthread_mutex_unlock(&farewell->lock);
}

void farewell_leave(struct farewell *farewell)
{
    pthread_mutex_lock(&farewell->lock);
    farewell->guests--;
    pthread_cond_broadcast(&farewell->changed);
    pthread_mutex_unlock(&farewell->lock);
}

static void make_copy(struct rings *rings, struct stream *copy)
{
    static const struct selection whole_run = {{.start_ns = INT64_MIN, .end_ns = INT64_MAX}};
    struct rings_reading reading = {.rings = rings};
    struct summary totals = {0};
    bool has_samples = rings_read(rings)->count > 0;

    rings_unlock(rings);
    if (!has_samples || rings_summarize(rings, &totals) ||
        page_write_copy(rings_source(&reading), &whole_run, &totals, copy) || copy->buffer.failed)
        buffer_reset(&copy->buffer);
    summary_free(&totals);
}

void farewell_give(struct farewell *farewell, struct rings *rings)
{
    pthread_mutex_lock(&farewell->lock);
    if (rings && farewell->guests)
        make_copy(rings, &farewell->copy);
    farewell->is_over = true;
    pthread_cond_broadcast(&farewell->changed);
    for (int64_t deadline_ns = clock_now_ns() + DELIVERY_NS;
         farewell->guests &&
         condition_wait_until(&farewell->changed, &farewell->lock, deadline_ns);)
        continue;
    pthread_mutex_unlock(&farewell->lock);
}
