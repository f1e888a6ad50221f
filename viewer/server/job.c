/* What the page shows of a job's ranks together. */
#include "base/clock.h"
#include "viewer/server/runs.h"

#ifdef MSSAMPLE_HAS_CLUSTER
#include "cluster/cluster.h"

static int analyse(struct runs *runs, struct encoder *json)
{
    struct cluster *cluster = NULL;
    struct buffer text = {0};
    int status = cluster_open(&cluster, runs->operands, runs->operand_count, NULL);

    page_begin_value(json, "report");
    status = status ? status : cluster_write_json(cluster, false, json->stream);
    page_begin_value(json, "map");
    status = status ? status : rank_map_write(cluster, runs, json->stream);
    status = status ? status : cluster_write_text(cluster, &text);
    encode_text(json, "text", buffer_text(&text));
    buffer_free(&text);
    cluster_close(cluster);
    return status;
}

#else

static int analyse(struct runs *runs, struct encoder *json)
{
    (void)runs, (void)json;
    return error_set(-ENOSYS, "cluster was left out of this build; it needs SQLite");
}

#endif

static struct encoder begin_answer(struct runs *runs, struct listing listing)
{
    struct encoder json = {.as = &json_encoding, .stream = &runs->job};

    runs->job.fd = STREAM_IN_MEMORY;
    buffer_reset(&runs->job.buffer);
    encode_begin(&json, NULL, true, 0);
    encode_text(&json, "listing", version_text(listing.version).text);
    return json;
}

/* A launcher's recording has no rank of its own, so a folder is tried in any case. */
static void describe(struct runs *runs, struct listing listing)
{
    bool may_be_job = runs->has_folder || (listing.count > 1 && listing.has_ranks);
    struct encoder json = begin_answer(runs, listing);
    char cause[ERROR_MAX];

    if (may_be_job && analyse(runs, &json) == 0) {
        json.as->end(&json, true);
    } else if (may_be_job && listing.has_ranks) {
        text_clean(span_from(error_message()), cause, sizeof cause);
        json = begin_answer(runs, listing);
        encode_text(&json, "error", cause);
        json.as->end(&json, true);
    } else {
        buffer_reset(&runs->job.buffer);
        buffer_add_text(&runs->job.buffer, "null\n");
    }
}

/* It reads every recording, so the answer is kept for as long as they stay the same. */
int job_write(struct runs *runs, struct stream *out)
{
    const struct buffer *answer = &runs->job.buffer;

    pthread_mutex_lock(&runs->job_lock);
    struct listing listing = runs_list(runs, NULL, NULL, NULL);
    int64_t began_ns = clock_now_ns();
    if (answer->len == 0 || answer->failed || listing.version != runs->job_listing ||
        (listing.is_growing && began_ns >= runs->job_stale_ns)) {
        describe(runs, listing);
        runs->job_listing = listing.version;
        runs->job_stale_ns = began_ns + REST_FACTOR * (clock_now_ns() - began_ns);
    }
    buffer_add(&out->buffer, answer->data, answer->len);
    int status = answer->failed ? error_no_memory() : 0;
    pthread_mutex_unlock(&runs->job_lock);
    return status;
}
