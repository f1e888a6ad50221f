/* Which format a file has, from its first bytes. */
#include "import/import.h"
#include "import/json_walk.h"
#include "recording/frame.h"

enum { HEAD_BYTES = 1 << 16 };

#define KNOWN_FORMATS "a Chrome or PyTorch trace, a Taskflow profile or msmonitor's JSON Lines"

struct reader {
    const char *format;
    void (*read)(struct profile *profile, struct input *input);
};

static const char taskflow[] = "a Taskflow profile";
static const char is_empty[] = "is empty";

static const char *describe_other(struct span head)
{
    if (head.len == 0)
        return is_empty;
    if (span_starts_with(head, RECORDING_MAGIC))
        return "is a recording already";
    if (span_starts_with(head, "\xFF\xFE") || span_starts_with(head, "\xFE\xFF") ||
        (head.len >= 4 && (head.at[0] == '\0') != (head.at[1] == '\0') &&
         memchr(head.at + 2, '\0', 2)))
        return "looks like UTF-16 or UTF-32; convert it to UTF-8, as iconv does";
    if (span_starts_with(head, "PK\3\4") || span_starts_with(head, "\x28\xB5\x2F\xFD") ||
        span_starts_with(head, "\xFD\x37zXZ") || span_starts_with(head, "BZh"))
        return "is compressed, but not with gzip; unpack it first";
    return NULL;
}

int import_begin_text(struct input *input)
{
    if (span_starts_with(input_peek(input, 3), "\xEF\xBB\xBF"))
        input_skip(input, 3);
    const char *other = describe_other(input_peek(input, PREAMBLE_BYTES));
    if (!other && walk_peek(input) == WALK_END)
        other = is_empty;
    if (other && !input->status) {
        input->is_damaged = other == is_empty;
        input->status = error_set(-EINVAL, "%s %s", input->name, other);
    }
    return input->status;
}

/* SIZE_MAX if it is not there. */
static size_t find(struct span head, const char *text)
{
    const char *found = memmem(head.at, head.len, text, strlen(text));
    return found ? (size_t)(found - head.at) : SIZE_MAX;
}

static struct reader choose_json(struct input *input)
{
    int first = walk_peek(input);
    struct span head = input_peek(input, HEAD_BYTES);
    size_t first_key = find(head, "\"");
    size_t events = find(head, "\"traceEvents\"");

    if (first != '[' && first != '{')
        input_refuse(input, input->at, "it is not " KNOWN_FORMATS);
    if (first_key != SIZE_MAX &&
        (first_key == find(head, "\"executor\"") || first_key == find(head, "\"data\"")))
        return (struct reader){taskflow, taskflow_read_json};
    if (events == SIZE_MAX && find(head, "\"ph\"") == SIZE_MAX &&
        (find(head, "\"startNs\"") != SIZE_MAX || find(head, "\"kind\"") != SIZE_MAX))
        return (struct reader){"msmonitor's JSON Lines", msmonitor_read};
    return (struct reader){"a Chrome trace", chrome_read};
}

static struct reader choose(struct input *input)
{
    struct span head = input_peek(input, 8);

    input->is_binary = true;
    if (span_starts_with(head, "TFPX"))
        return (struct reader){taskflow, taskflow_read_tfpx};
    /* It has no mark, and starts with its count of executors. */
    if (head.len >= 8 && (head.at[0] || head.at[1]) && memcmp(head.at + 2, "\0\0\0\0\0\0", 6) == 0)
        return (struct reader){taskflow, taskflow_read_serialized};
    input->is_binary = false;
    import_begin_text(input);
    return choose_json(input);
}

int import_read(struct profile *profile, const char *path, progress_sink *on_progress)
{
    struct input input;

    input_open(&input, path, on_progress);
    input.damage = &profile->damage;
    int64_t before = profile->at_zero.count + profile->elsewhere.count;
    struct reader reader = choose(&input);
    if (!input.status)
        reader.read(profile, &input);
    /* A file that was cut before its first span may look like any format. */
    if (!input_salvage(&input) && profile->at_zero.count + profile->elsewhere.count > before) {
        if (profile->format && strcmp(profile->format, reader.format) != 0)
            input.status =
                error_set(-EINVAL, "%s is %s, and the file before it is %s; import them apart",
                          input.name, reader.format, profile->format);
        profile->format = reader.format;
    }
    profile_settle(profile);
    profile->has_rounded_times |= input.has_rounded_times;
    input_close(&input);
    return input.status;
}
