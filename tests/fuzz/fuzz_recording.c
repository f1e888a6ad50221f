/* Any file is summarised and exported, or refused in one line.
 *
 * An input that starts like a recording is used as it is. Any other is a list of frames to be
 * compressed and checksummed here, since a mutation would never get past either. Each is a byte of
 * flags, two bytes for its time range, and its payload; SEPARATOR stands between them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "cli/comparison.h"
#include "export/formats.h"
#include "export/stacks.h"
#include "export/summary/summary.h"
#include "recording/reader.h"

#define SEPARATOR "\xc1\xc1" /* no msgpack object starts with this */
#define TIME_UNIT_NS (50 * NS_PER_MS)

enum { KIND_BITS = 3, IS_DAMAGED = 4, STARTS_PART = 8, LACKS_BACK = 16 };
enum { PREFIX_BYTES = 3, PARTS_MAX = 2 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void require_one_line(int status)
{
    require(status == 0 || (status < 0 && *error_message() && !strchr(error_message(), '\n')));
}

static void add_frame(struct buffer *file, size_t *state_at, struct span record)
{
    static ZSTD_CCtx *compressor;
    const uint8_t *prefix = (const uint8_t *)record.at;
    size_t raw_bytes = record.len - PREFIX_BYTES;
    size_t bound = ZSTD_compressBound(raw_bytes);
    char *room = buffer_reserve(file, PREAMBLE_BYTES + FRAME_HEADER_BYTES + bound);

    compressor = compressor ? compressor : ZSTD_createCCtx();
    require(room && compressor);
    if (file->len == 0) {
        preamble_encode(room);
        room += PREAMBLE_BYTES;
        *state_at = file->len = PREAMBLE_BYTES;
    }
    char *packed = room + FRAME_HEADER_BYTES;
    size_t len =
        ZSTD_compressCCtx(compressor, packed, bound, record.at + PREFIX_BYTES, raw_bytes, 1);
    require(!ZSTD_isError(len));
    if ((prefix[0] & KIND_BITS) == FRAME_STATE)
        *state_at = file->len;
    struct frame frame = {
        .kind = prefix[0] & KIND_BITS,
        .packed_bytes = (uint32_t)len,
        .raw_bytes = (uint32_t)raw_bytes,
        .state_back = prefix[0] & LACKS_BACK ? 0 : (uint32_t)(file->len - *state_at),
        .after_ns = max64(UNKNOWN, (prefix[1] - 1) * TIME_UNIT_NS),
        .until_ns = max64(UNKNOWN, (prefix[1] + prefix[2] - 1) * TIME_UNIT_NS),
        .checksum = frame_checksum(span_of(packed, len)) + (prefix[0] & IS_DAMAGED),
    };
    frame_encode(&frame, room);
    file->len += FRAME_HEADER_BYTES + len;
}

/* Returns how many of the files it used. */
static size_t wrap(struct span input, struct buffer files[PARTS_MAX])
{
    size_t part = 0, state_at = 0;

    while (input.len) {
        const char *end = memmem(input.at, input.len, SEPARATOR, sizeof SEPARATOR - 1);
        struct span record = span_of(input.at, end ? (size_t)(end - input.at) : input.len);
        input = span_of(input.at + record.len, input.len - record.len);
        span_skip_prefix(&input, SEPARATOR);
        if (record.len < PREFIX_BYTES)
            continue;
        part += record.at[0] & STARTS_PART && part + 1 < PARTS_MAX;
        add_frame(&files[part], &state_at, record);
    }
    return part + 1;
}

static void summarize(const struct recording *recording, const struct query *query,
                      struct stream *out)
{
    struct reading reading = {.recording = recording};
    struct summary summary = {0};
    const struct side sides[SIDES] = {{"a", &summary, 1}, {"b", &summary, 1}};
    struct comparison comparison;
    int status = reading_summarize(&reading, query, &summary);

    require_one_line(status);
    if (status)
        return;
    summary_write_json(&summary, out);
    summary_write_text(&summary, &out->buffer);
    summary_write_markup(&summary, &markdown_markup, &out->buffer);
    if (comparison_make(&comparison, sides) == 0) {
        comparison_write_json(&comparison, span_from(""), out);
        comparison_write_text(&comparison, span_from(""), &out->buffer);
    }
    comparison_free(&comparison);
    reading_describe_losses(&reading, &out->buffer);
    summary_free(&summary);
}

static int write_stacks(void *out, const struct store *store, struct range range)
{
    int64_t sample = stacks_choose_sample(store, range);
    struct stacks stacks = {0};

    if (sample != NO_SAMPLE && stacks_add(&stacks, store, sample) == 0 &&
        stacks_group(&stacks) == 0) {
        stacks_write_json(&stacks, out);
        stacks_write_text(&stacks, &((struct stream *)out)->buffer);
    }
    stacks_free(&stacks);
    return 0;
}

static void show_stacks(const struct recording *recording, struct query query, struct stream *out)
{
    struct view view;

    query.wants_stacks = true;
    view_init(&view, &query, write_stacks, out);
    require_one_line(view_fill(&view, reading_source(&(struct reading){.recording = recording})));
    view_free(&view);
}

/* An input's size picks one reading of it, since all of them would take several times as long. */
static void query(const struct recording *recording, size_t size)
{
    int64_t start_ns = recording->run.start_ns;
    const struct query queries[] = {
        {.start_ns = start_ns, .end_ns = INT64_MAX},
        {.start_ns = start_ns + recording->last_ns / 3 * 2,
         .end_ns = start_ns + recording->last_ns - 1,
         .step_ns = 2 * TIME_UNIT_NS},
    };
    const struct query *window = &queries[size % COUNT_OF(queries)];
    struct stream out = {.fd = open("/dev/null", O_WRONLY | O_CLOEXEC), .name = "/dev/null"};
    size_t format_count = 0;

    while (formats[format_count].name)
        format_count++;
    size_t choice = size / COUNT_OF(queries) % (format_count + 3);
    if (choice < format_count)
        require_one_line(
            formats[choice].write(reading_source(&(struct reading){.recording = recording}),
                                  &(struct selection){.query = *window}, &out));
    else if (choice == format_count + 2)
        show_stacks(recording, *window, &out);
    else
        summarize(recording, choice == format_count ? window : NULL, &out);
    require(stream_flush(&out) == 0);
    buffer_free(&out.buffer);
    close(out.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of((const char *)data, size);
    struct buffer files[PARTS_MAX] = {0};
    bool is_raw = size && input.at[0] == RECORDING_MAGIC[0];
    size_t count = is_raw ? 1 : wrap(input, files);
    char names[PARTS_MAX][32], *paths[PARTS_MAX];
    int fds[PARTS_MAX];
    struct recording recording;

    for (size_t i = 0; i < count; i++) {
        fds[i] = memfd_create("recording", MFD_CLOEXEC);
        require(fds[i] >= 0 && files_write(fds[i], is_raw ? input : buffer_span(&files[i]),
                                           &(size_t){0}, "memory") == 0);
        snprintf(paths[i] = names[i], sizeof names[i], "/proc/self/fd/%d", fds[i]);
    }
    int status = recording_open(&recording, paths, count);
    require_one_line(status);
    if (status == 0)
        query(&recording, size);
    recording_close(&recording);
    for (size_t i = 0; i < count; i++) {
        close(fds[i]);
        buffer_free(&files[i]);
    }
    return 0;
}
