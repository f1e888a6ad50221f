/* What the page shows of a job's ranks together. */
#include "export/json_text.h"
#include "viewer/server/runs.h"

#ifdef MSSAMPLE_HAS_CLUSTER
#include "cluster/cluster.h"

static int analyse(const struct runs *runs, struct stream *out)
{
    struct cluster *cluster = NULL;
    int status = cluster_open(&cluster, runs->operands, runs->operand_count, NULL);

    buffer_add_text(&out->buffer, "{\"report\": ");
    status = status ? status : cluster_write_json(cluster, false, out);
    buffer_add_text(&out->buffer, ", \"map\": ");
    status = status ? status : rank_map_write(cluster, runs, out);
    buffer_add_text(&out->buffer, "}\n");
    cluster_close(cluster);
    return status;
}

#else

static int analyse(const struct runs *runs, struct stream *out)
{
    (void)runs, (void)out;
    return error_set(-ENOSYS, "cluster was left out of this build; it needs SQLite");
}

#endif

static bool has_ranks(const struct runs *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i].run.rank >= 0)
            return true;
    return false;
}

/* A launcher's recording has no rank of its own, so a folder is tried in any case. */
static void describe(struct runs *runs)
{
    struct buffer *answer = &runs->job.buffer;
    bool may_be_job = runs->has_folder || (runs->count > 1 && has_ranks(runs));
    char cause[ERROR_MAX];

    runs->job.fd = STREAM_IN_MEMORY;
    buffer_reset(answer);
    if (may_be_job && analyse(runs, &runs->job) == 0)
        return;
    buffer_reset(answer);
    if (!may_be_job || !has_ranks(runs)) {
        buffer_add_text(answer, "null\n");
        return;
    }
    text_clean(span_from(error_message()), cause, sizeof cause);
    buffer_add_text(answer, "{\"error\": ");
    json_add_string(answer, cause);
    buffer_add_text(answer, "}\n");
}

/* It reads every recording, so the answer is kept. */
int job_write(struct runs *runs, struct stream *out)
{
    const struct buffer *answer = &runs->job.buffer;

    pthread_mutex_lock(&runs->job_lock);
    if (answer->len == 0 || answer->failed)
        describe(runs);
    buffer_add(&out->buffer, answer->data, answer->len);
    int status = answer->failed ? error_no_memory() : 0;
    pthread_mutex_unlock(&runs->job_lock);
    return status;
}
