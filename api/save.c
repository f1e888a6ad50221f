/* The library's calls that give all of a sampler: as a summary, or as a file. */
#include <errno.h>
#include <strings.h>

#include "api/handle.h"
#include "base/error.h"
#include "export/dump.h"
#include "export/summary/summary.h"

static const struct summary_format {
    const char *name;
    const struct markup *markup;
    bool is_text;
} summary_formats[] = {
    {"summary"},
    {"summary-text", .is_text = true},
    {"summary-markdown", &markdown_markup},
    {"summary-html", &html_markup},
};

static const struct summary_format *find_summary_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(summary_formats); i++)
        if (strcasecmp(name, summary_formats[i].name) == 0)
            return &summary_formats[i];
    return NULL;
}

static int write_summary(cpu_sampler *sampler, const struct summary_format *format,
                         struct stream *stream)
{
    struct summary summary;
    int status = handle_summarize(sampler, &summary);

    if (status)
        return status;
    if (format->markup)
        summary_write_markup(&summary, format->markup, &stream->buffer);
    else if (format->is_text)
        summary_write_text(&summary, &stream->buffer);
    else
        summary_write_json(&summary, stream);
    summary_free(&summary);
    return 0;
}

int cpu_sampler_get_summary(cpu_sampler *sampler, char **json)
{
    struct stream stream = {.fd = STREAM_IN_MEMORY};
    int status = handle_check(sampler);

    if (status)
        return status;
    if (!json)
        return error_set(-EINVAL, "the place for the summary is NULL");
    status = write_summary(sampler, find_summary_format("summary"), &stream);
    buffer_add_char(&stream.buffer, '\0');
    if (status == 0 && stream.buffer.failed)
        status = error_no_memory();
    if (status)
        buffer_free(&stream.buffer);
    *json = stream.buffer.data;
    return status;
}

static int mode_of(const cpu_sampler *sampler)
{
    return sampler->live ? (int)sampler->live->config.file_mode : 0600;
}

int cpu_sampler_save(cpu_sampler *sampler, const char *path, const char *format)
{
    struct selection everything = {.query = {.start_ns = INT64_MIN, .end_ns = INT64_MAX}};
    struct handle_reading reading;
    struct staged_file file;
    int status = handle_check(sampler);

    if (status)
        return status;
    if (!path || !*path)
        return error_set(-EINVAL, "the path is empty");
    format = format ? format : files_extension(path);
    if (strcasecmp(format, "mss") == 0)
        return !sampler->live
                   ? handle_check_live(sampler)
                   : output_save_recording(sampler->live->rings, path, &sampler->live->config);

    const struct summary_format *of_summary = find_summary_format(format);
    const struct format *found = of_summary ? NULL : format_find(format);
    if (!of_summary && !found)
        return -EINVAL;
    if ((status = staged_open(&file, path,
                              found ? format_mode(found, mode_of(sampler)) : mode_of(sampler))))
        return status;
    return staged_close(
        &file, found ? found->write(handle_source(sampler, &reading), &everything, &file.stream)
                     : write_summary(sampler, of_summary, &file.stream));
}

int cpu_sampler_save_mindspore(cpu_sampler *sampler, const char *folder, int rank)
{
    struct selection everything = {.query = {.start_ns = INT64_MIN, .end_ns = INT64_MAX}};
    struct handle_reading reading;
    struct dump dump;
    int status = handle_check(sampler);

    if (status)
        return status;
    if (!folder || !*folder)
        return error_set(-EINVAL, "the folder is empty");
    if (rank < 0)
        return error_set(-EINVAL, "the rank is %d; ranks start at 0", rank);
    status = dump_open(&dump, "mindspore", folder, &(struct path_values){.rank = rank},
                       mode_of(sampler));
    if (status == 0)
        status = dump_write(&dump, handle_source(sampler, &reading), &everything,
                            (struct dump_limits){0});
    dump_close(&dump);
    return status;
}
