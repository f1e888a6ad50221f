#include "cli/top/feed.h"

#include "base/clock.h"
#include "cli/console.h"
#include "cli/settings.h"
#include "cli/targets.h"

int feed_open(struct feed *feed, const struct arguments *arguments, struct config *config)
{
    struct live_options options = {.sampler = settings_for_sampler(arguments)};

    *feed = (struct feed){.arguments = arguments};
    if (arguments->operand_count)
        return recording_open(&feed->recording, arguments->operands, arguments->operand_count);
    int status = live_open(&feed->live, config, &options);
    status = status ? status : targets_add(feed->live, arguments);
    status = status ? status : live_prepare(feed->live, NULL);
    return status ? status : live_attach(feed->live);
}

int feed_close(struct feed *feed)
{
    bool is_whole = true;

    if (feed->live) {
        live_stop(feed->live, clock_now_ns());
        is_whole = live_finish(feed->live, UNKNOWN, UNKNOWN);
        const struct run *run = &rings_read(feed->live->rings)->run;
        size_t count = run->note_count;
        rings_unlock(feed->live->rings);
        for (size_t i = 0; i < count; i++)
            if (run->notes[i].is_warning)
                console_warn(run->notes[i].text);
        live_close(feed->live);
    } else if (feed->arguments->operand_count) {
        recording_close(&feed->recording);
    }
    buffer_free(&feed->notice);
    return is_whole ? 0 : -EIO;
}

const struct run *feed_run(const struct feed *feed)
{
    return feed->live ? &feed->live->rings->store.run : &feed->recording.run;
}

bool feed_is_growing(const struct feed *feed)
{
    return feed->live ? feed->live->is_sampling : feed->recording.parts.is_being_written;
}

/* If it can't be opened again, as in the middle of a rotation, the old one serves. */
static void reopen(struct feed *feed)
{
    struct recording fresh;

    if (recording_open(&fresh, feed->arguments->operands, feed->arguments->operand_count) ||
        fresh.run.start_ns != feed->recording.run.start_ns) {
        recording_close(&fresh);
        return;
    }
    recording_close(&feed->recording);
    feed->recording = fresh;
}

void feed_catch_up(struct feed *feed)
{
    if (feed->live) {
        const struct store *store = rings_read(feed->live->rings);
        feed->first_ns = store_time(store, store->oldest);
        feed->last_ns = store_time(store, store_newest(store));
        rings_unlock(feed->live->rings);
        return;
    }
    if (feed_is_growing(feed))
        reopen(feed);
    feed->first_ns = feed->recording.run.start_ns + feed->recording.first_ns;
    feed->last_ns = max64(feed->first_ns, feed->recording.run.start_ns + feed->recording.last_ns);
}

/* This thread is the one that ticks, so a copy through a view would only delay it further. */
static int read_rings(struct feed *feed, struct moment *moment)
{
    const struct store *store = rings_read(feed->live->rings);
    int status = moment_take(moment, store, (struct range){store->oldest, store_newest(store)});

    moment->evicted_samples = store->evicted;
    for (size_t i = store->run.note_count; i-- > 0 && !feed->notice.len;)
        if (store->run.notes[i].is_warning)
            buffer_add_text(&feed->notice, store->run.notes[i].text);
    rings_unlock(feed->live->rings);
    return status;
}

static int read_recording(struct feed *feed, struct moment *moment)
{
    /* The sample that covers the last step may lie beyond it. */
    struct query query = {moment->end_ns - HISTORY_STEPS * moment->step_ns,
                          add_saturating(moment->end_ns, 2 * moment->step_ns)};
    struct reading reading = {.recording = &feed->recording};
    struct view view;

    view_init(&view, &query, moment_take, moment);
    int status = view_fill(&view, reading_source(&reading));
    view_free(&view);
    if (!feed_is_growing(feed) || reading.damaged_chunks || reading.gap_count)
        reading_describe_losses(&reading, &feed->notice);
    return status;
}

int feed_read(struct feed *feed, struct moment *moment)
{
    buffer_reset(&feed->notice);
    int status = feed->live ? read_rings(feed, moment) : read_recording(feed, moment);
    return status ? status : moment_finish(moment);
}
