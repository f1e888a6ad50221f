/* Taskflow's two binary profiles, both little-endian: the one marked TFPX, and the serialized
 * structs that releases up to 4.0 write. */
#include <stdio.h>

#include "base/text.h"
#include "import/import.h"
#include "recording/frame.h"

enum { TFPX_VERSION = 1, STRINGS_MAX = 256 << 20, NAME_BYTES_MAX = 1 << 20 };

/* The tasks of one worker at one level of nesting. */
struct row_of_tasks {
    struct profile *profile;
    struct input *input;
    int pid, tid;
};

/* Valid until the next read. On failure, it is empty. */
static struct span take_bytes(struct input *input, size_t count, const char *what)
{
    struct span ahead = input_peek(input, count);

    if (ahead.len < count)
        input_refuse(input, input->at, "the file is cut short in %s", what);
    input_skip(input, count);
    return span_of(ahead.at, input->status ? 0 : count);
}

static uint64_t take_number(struct input *input, size_t size, const char *what)
{
    struct span bytes = take_bytes(input, size, what);
    uint64_t number = 0;

    while (bytes.len)
        number = number << 8 | (unsigned char)bytes.at[--bytes.len];
    return number;
}

static uint64_t take_leb128(struct input *input, const char *what)
{
    struct position_in at = input->at;
    uint64_t number = 0;

    for (int shift = 0; shift < 63; shift += 7) {
        uint64_t byte = take_number(input, 1, what);
        number |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    input_refuse(input, at, "%s has over 63 bits", what);
    return 0;
}

static int64_t add_time(struct input *input, struct position_in at, int64_t from_ns, uint64_t count,
                        int64_t unit_ns)
{
    if (count <= (uint64_t)((RECORDED_TIME_MAX - from_ns) / unit_ns))
        return from_ns + (int64_t)count * unit_ns;
    input_refuse(input, at, "a time here is over 73 years");
    return 0;
}

static void name_by_number(const struct row_of_tasks *row, int tid, uint64_t number)
{
    char text[NUMBER_TEXT_MAX];

    snprintf(text, sizeof text, "%llu", (unsigned long long)number);
    taskflow_name(row->profile, row->input, row->pid, tid, span_from(text));
}

/* A task with no name gets the one that the JSON profile would give it. */
static void add_task(const struct row_of_tasks *row, struct position_in at,
                     struct foreign_span span, uint64_t place)
{
    char name[2 * NUMBER_TEXT_MAX];

    if (span.name.len == 0) {
        snprintf(name, sizeof name, "%d_%llu", row->tid, (unsigned long long)place);
        span.name = span_from(name);
    }
    span.pid = row->pid;
    span.tid = row->tid;
    if (place == 0)
        name_by_number(row, row->tid, (uint64_t)row->tid);
    profile_add(row->profile, row->input, at, &span);
}

static void read_tfpx_block(struct row_of_tasks *row, int64_t origin_ns, struct span strings)
{
    static const char *const types[] = {"placeholder", "static", "runtime", "subflow",
                                        "condition",   "module", "async",   "undefined"};
    struct input *input = row->input;
    struct foreign_span span = foreign_span_of(EVENT_REGION);

    row->tid = (int)(take_number(input, 4, "a block's header") & INT32_MAX);
    take_number(input, 4, "a block's header"); /* the level, which the times imply */
    uint64_t count = take_number(input, 4, "a block's header");
    span.start_ns = origin_ns;
    for (uint64_t i = 0; i < count && !input->status; i++) {
        struct position_in at = input->at;
        span.start_ns =
            add_time(input, at, span.start_ns, take_leb128(input, "a task's start"), NS_PER_US);
        span.end_ns =
            add_time(input, at, span.start_ns, take_leb128(input, "a task's duration"), NS_PER_US);
        uint64_t name_at = take_number(input, 4, "a task");
        uint64_t packed = take_number(input, 1, "a task");
        size_t name_len = packed & 0x1F;
        if (name_len && name_at + name_len > strings.len) {
            input_refuse(input, at, "this task's name lies outside the table of names");
            return;
        }
        span.name = span_of(name_len ? strings.at + name_at : "", name_len);
        span.domain = span_from(types[packed >> 5]);
        add_task(row, at, span, i);
    }
}

static void read_tfpx_executor(struct profile *profile, struct input *input)
{
    static const char what[] = "an executor's header";
    struct row_of_tasks row = {profile, input, ++profile->executors};
    struct position_in at = input->at;
    struct buffer strings = {0};

    name_by_number(&row, UNKNOWN, take_number(input, 8, what));
    int64_t origin_ns = add_time(input, at, 0, take_number(input, 8, what), NS_PER_US);
    uint64_t strings_len = take_number(input, 4, what);
    uint64_t blocks = take_number(input, 4, what);
    if (strings_len > STRINGS_MAX)
        INPUT_REFUSE_WHOLE(input, at, "this executor's names are over the limit of %d MiB",
                           STRINGS_MAX >> 20);
    while (strings.len < strings_len && !input->status) {
        struct span piece = take_bytes(
            input, (size_t)min64((int64_t)(strings_len - strings.len), MIB), "the table of names");
        buffer_add(&strings, piece.at, piece.len);
        input_note(input, strings.failed ? error_no_memory() : 0);
    }
    for (; blocks && !input->status; blocks--)
        read_tfpx_block(&row, origin_ns, buffer_span(&strings));
    buffer_free(&strings);
}

static void finish(struct input *input)
{
    if (input_peek(input, 1).len)
        input_refuse(input, input->at, "more follows the last executor");
}

void taskflow_read_tfpx(struct profile *profile, struct input *input)
{
    take_bytes(input, 4, "the header");
    struct position_in at = input->at;
    uint64_t version = take_number(input, 2, "the header");
    take_number(input, 2, "the header"); /* flags, of which there are none yet */
    if (version > TFPX_VERSION)
        INPUT_REFUSE_WHOLE(input, at, "it is version %d of Taskflow's format, and only %d is known",
                           (int)version, TFPX_VERSION);
    for (uint64_t count = take_number(input, 4, "the header"); count && !input->status; count--)
        read_tfpx_executor(profile, input);
    finish(input);
}

/* The type is left out, since its numbers differ between releases and the file names none. */
static void read_serialized_level(const struct row_of_tasks *row)
{
    struct input *input = row->input;
    struct foreign_span span = foreign_span_of(EVENT_REGION);
    uint64_t count = take_number(input, 8, "a count of tasks");
    char name[LABEL_TEXT_MAX + 1];

    for (uint64_t i = 0; i < count && !input->status; i++) {
        struct position_in at = input->at;
        uint64_t name_len = take_number(input, 8, "a task");
        if (name_len > NAME_BYTES_MAX)
            INPUT_REFUSE_WHOLE(input, at, "this task's name is over the limit of 1 MiB");
        text_clean(take_bytes(input, name_len, "a task's name"), name, sizeof name);
        take_number(input, 4, "a task");
        span.start_ns = add_time(input, at, 0, take_number(input, 8, "a task"), 1);
        span.end_ns = add_time(input, at, 0, take_number(input, 8, "a task"), 1);
        span.name = span_from(name);
        add_task(row, at, span, i);
    }
}

void taskflow_read_serialized(struct profile *profile, struct input *input)
{
    static const char what[] = "an executor's header";

    for (uint64_t count = take_number(input, 8, "the header"); count && !input->status; count--) {
        struct row_of_tasks row = {profile, input, ++profile->executors};
        name_by_number(&row, UNKNOWN, take_number(input, 8, what));
        take_number(input, 8, what); /* the origin; tasks' times are on the same clock */
        uint64_t workers = take_number(input, 8, what);
        for (; (uint64_t)row.tid < workers && row.tid < INT32_MAX && !input->status; row.tid++)
            for (uint64_t levels = take_number(input, 8, "a count of levels");
                 levels && !input->status; levels--)
                read_serialized_level(&row);
    }
    finish(input);
}
