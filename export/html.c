/* The page as one file. It holds a fixed number of columns, rows and spans, however long the run.
 */
#include <stdlib.h>

#include "export/formats.h"
#include "export/summary/summary.h"
#include "export/timeline/timeline.h"

enum {
    COLUMNS = 2000,
    ROWS = 48,
    LANES = 100,
    SPANS = 12000,
    ARGUMENTS_MAX = 200,
    ARGUMENT_BYTES_MAX = 1024
};

static const struct zoom whole_run = {0, INT64_MAX, COLUMNS, ROWS, LANES, SPANS, .filter = ""};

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
static int write_data(struct timeline *timeline, const struct summary *summary,
                      struct stream *stream)
{
    struct encoder json = {.as = &json_encoding, .stream = stream};
    struct zoom longest = {0,     timeline->last_ns,  COLUMNS, ROWS,
                           LANES, SPAN_LIMIT_DEFAULT, true,    ""};

    buffer_add_text(&stream->buffer, "{\"summary\": ");
    summary_write_json(summary, stream);
    buffer_add_text(&stream->buffer, ", \"timeline\": ");
    encode_begin(&json, NULL, true, 0);
    int status = timeline_write(timeline, whole_run, &json);
    encode_begin(&json, "longest", true, 0);
    status = status ? status : timeline_write_lanes(timeline, &longest, &json);
    json.as->end(&json, true);
    json.as->end(&json, true);
    buffer_add_char(&stream->buffer, '}');
    return status;
}

int html_write(struct view_source source, const struct selection *selection, struct stream *stream)
{
    struct summary summary = {0};
    struct timeline timeline;
    int status = timeline_build(&timeline, source, selection, &whole_run, &summary);

    if (status == 0) {
        shorten_command(&summary.run);
        buffer_add_text(&stream->buffer, (const char *)page_head);
        status = write_data(&timeline, &summary, stream);
        buffer_add_text(&stream->buffer, (const char *)page_tail);
    }
    summary_free(&summary);
    timeline_free(&timeline);
    return status;
}
