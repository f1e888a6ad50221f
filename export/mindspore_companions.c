/* MindInsight joins a file of CPU use to a pipeline file by operator ids, and counts steps in a
 * third. All three have the rank in their names. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "export/mindspore.h"

#define PIPELINE_FILE "%.*spipeline_profiling_%s.json"
#define STEPS_FILE "%.*sstep_trace_raw_%s_detail_time.csv"
#define OUR_OPENING "{\"written_by\":\"mssample\","

static bool find_rank(const char *path, struct number_text *rank)
{
    struct span rest = span_from(path + files_folder_len(path)), digits;

    if (!span_skip_prefix(&rest, "minddata_cpu_utilization_") ||
        !span_next_field(&rest, '.', &digits) || !span_to_int(digits, &(int64_t){0}))
        return false;
    span_copy(digits, rank->text, sizeof rank->text);
    return span_equals(rest, "json");
}

static bool is_anothers(const char *path)
{
    char opening[sizeof OUR_OPENING] = "";
    FILE *file = fopen(path, "re");

    if (!file)
        return access(path, F_OK) == 0;
    bool is_ours = fgets(opening, sizeof opening, file) && strcmp(opening, OUR_OPENING) == 0;
    fclose(file);
    return !is_ours;
}

int mindspore_check_path(const char *path)
{
    struct number_text rank;

    if (!path || !find_rank(path, &rank))
        return error_set(-EINVAL, "--companions needs the name that MindInsight looks for, as in "
                                  "-o profiler/minddata_cpu_utilization_0.json");
    char *pipeline = files_path(PIPELINE_FILE, files_folder_len(path), path, rank.text);
    int status = pipeline ? 0 : error_no_memory();
    if (pipeline && is_anothers(pipeline))
        status =
            error_set(-EEXIST, "%s is another program's; export into another folder", pipeline);
    free(pipeline);
    return status;
}

static int write_pipeline(const struct mindspore_ops *ops, const char *path)
{
    struct staged_file file;
    int status = staged_open(&file, path, 0600);

    if (status)
        return status;
    buffer_printf(&file.stream.buffer, OUR_OPENING "\"sampling_interval\":%s,\"op_info\":[",
                  text_fixed(ops->interval_ms, 0).text);
    buffer_add(&file.stream.buffer, ops->pipeline.data, ops->pipeline.len);
    buffer_add_text(&file.stream.buffer, "]}\n");
    return staged_close(&file, ops->pipeline.failed ? error_no_memory() : 0);
}

/* A heading and the row of averages, with no step between them. */
static int write_no_steps(const char *path)
{
    struct staged_file file;
    int status = staged_open(&file, path, 0600);

    if (status)
        return status;
    buffer_add_text(&file.stream.buffer, "step_num\n-\n");
    return staged_close(&file, 0);
}

int mindspore_write_companions(const struct mindspore_ops *ops, const char *path)
{
    struct number_text rank = {""};

    find_rank(path, &rank);
    char *pipeline = files_path(PIPELINE_FILE, files_folder_len(path), path, rank.text);
    char *steps = files_path(STEPS_FILE, files_folder_len(path), path, rank.text);
    int status = pipeline && steps ? write_pipeline(ops, pipeline) : error_no_memory();
    if (status == 0 && steps && access(steps, F_OK))
        status = write_no_steps(steps);
    free(pipeline);
    free(steps);
    return status;
}

void mindspore_ops_free(struct mindspore_ops *ops)
{
    buffer_free(&ops->pipeline);
    buffer_free(&ops->renumbered);
}
