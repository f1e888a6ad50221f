/* The page as one file. It holds a fixed number of columns, rows and spans, however long the run.
 */
#include <stdlib.h>

#include "export/timeline/flame.h"
#include "export/timeline/page.h"

enum {
    COLUMNS = 2000,
    ROWS = 48,
    LANES = 100,
    SPANS = 12000,
    STACKS = 4000,
    ARGUMENTS_MAX = 200,
    ARGUMENT_BYTES_MAX = 1024
};

static const struct zoom whole_run = {0, INT64_MAX, COLUMNS, ROWS, LANES, SPANS};

static void shorten_command(struct run *run)
{
    char kept[ARGUMENT_BYTES_MAX];

    while (run->command_count > ARGUMENTS_MAX)
        free(run->command[--run->command_count]);
    for (size_t i = 0; i < run->command_count; i++) {
        text_clean(span_from(run->command[i]), kept, sizeof kept);
        if (strlen(kept) < strlen(run->command[i]))
            run->command[i][strlen(kept)] = '\0';
    }
}

/* The encoder escapes '<', so no name can end the script element. */
static int write_data(struct timeline *timeline, const struct summary *summary, struct flame *flame,
                      struct stream *stream)
{
    struct encoder json = {.as = &json_encoding, .stream = stream};
    struct zoom longest = {0, timeline->last_ns, COLUMNS, ROWS, LANES, SPAN_LIMIT_DEFAULT, true};

    encode_begin(&json, NULL, true, 0);
    page_write_run(&summary->run, run_state_of(&summary->run, RUN_UNFINISHED), &json);
    page_write_answer(summary, &timeline->hang, timeline, &json);
    encode_begin(&json, "timeline", true, 0);
    int status = timeline_write(timeline, whole_run, &json);
    encode_begin(&json, "longest", true, 0);
    status = status ? status : timeline_write_lanes(timeline, &longest, &json);
    json.as->end(&json, true);
    json.as->end(&json, true);
    status = status ? status : flame_write(flame, STACKS, &json);
    json.as->end(&json, true);
    return status;
}

int page_write_copy(struct view_source source, const struct selection *selection,
                    struct summary *totals, struct stream *stream)
{
    struct summary own = {0}, *summary = totals ? totals : &own;
    struct flame flame = {0};
    struct timeline timeline;
    int status = timeline_build(&timeline, source, selection,
                                (struct timeline_plan){&whole_run, totals ? NULL : &own, &flame});

    if (status == 0) {
        shorten_command(&summary->run);
        status = write_data(&timeline, summary, &flame, stream);
    }
    summary_free(&own);
    flame_free(&flame);
    timeline_free(&timeline);
    return status;
}

/* The page goes out only once the run has been read, so that a failure leaves no half of one. */
int html_write(struct view_source source, const struct selection *selection, struct stream *stream)
{
    struct stream copy = {.fd = STREAM_IN_MEMORY};
    int status = page_write_copy(source, selection, NULL, &copy);

    if (status == 0) {
        buffer_add_text(&stream->buffer, (const char *)page_head);
        buffer_add(&stream->buffer, copy.buffer.data, copy.buffer.len);
        buffer_add_text(&stream->buffer, (const char *)page_tail);
        stream->buffer.failed |= copy.buffer.failed;
    }
    buffer_free(&copy.buffer);
    return status;
}
