/* Ascend's msmonitor, and our own `jsonl` format, which has its layout. */
#include "base/files.h"
#include "config/words.h"
#include "export/jsonl.h"
#include "import/fields.h"
#include "import/import.h"

/* A file is named msmonitor_PID_TIME_RANK.jsonl. Only the last of a run's has the rank inside.
 * Returns the rank, or UNKNOWN. */
static int64_t read_file_name(struct profile *profile, struct input *input)
{
    struct span rest = span_from(input->name + files_folder_len(input->name));
    struct span pid, time, rank;
    int64_t number;

    if (!span_skip_prefix(&rest, "msmonitor_") || !span_next_field(&rest, '_', &pid) ||
        !span_next_field(&rest, '_', &time) || !span_next_field(&rest, '.', &rank))
        return UNKNOWN;
    if (span_to_int(pid, &number) && number <= INT32_MAX)
        profile->run.pid = number;
    return span_to_int(rank, &number) && number <= INT32_MAX ? number : UNKNOWN;
}

static int id_in(struct profile *profile, const struct item *record, const char *key)
{
    struct number_text room;

    return profile_id(profile, record->input, value_spelled(field_get(record->value, key), &room),
                      &(bool){false});
}

static void read_place(struct profile *profile, const struct item *record,
                       struct foreign_span *span)
{
    bool is_on_host =
        span->kind == EVENT_API || span_equals(field_string(record->value, "sourceKind"), "Host");

    span->device =
        (int16_t)(is_on_host ? ON_HOST_CPU : record_count(record, "deviceId", INT16_MAX));
    span->pid = field_get(record->value, "processId") ? id_in(profile, record, "processId") : -1;
    span->tid = id_in(profile, record, span->device == ON_HOST_CPU ? "threadId" : "streamId");
}

static void read_marker(const struct item *record, struct foreign_span *span)
{
    static const char *const step_prefixes[] = {"step ", "step_", "Step "};
    struct span domain = field_string(record->value, "domain");
    bool is_step = span_equals(domain, JSONL_STEP_DOMAIN) && span->device == ON_HOST_CPU;

    span->id = field_count(record->value, "id");
    span->kind = span->start_ns == span->end_ns ? EVENT_MARK : EVENT_REGION;
    if (!span_equals(domain, JSONL_NO_DOMAIN))
        span->domain = domain;
    for (size_t i = 0; i < COUNT_OF(step_prefixes); i++)
        foreign_span_as_step(span, step_prefixes[i]);
    if (is_step && span->kind == EVENT_REGION)
        foreign_span_make_step(span, span->id);
}

static void read_work(const struct item *record, struct foreign_span *span)
{
    const json_t *fields = record->value;

    span->id = field_count(fields, "correlationId");
    if (span->kind == EVENT_COMM) {
        span->domain = field_string(fields, "commName");
        span->bytes = bytes_of_items(record_count(record, "count", INT64_MAX),
                                     field_string(fields, "dataType"));
    } else if (span->kind == EVENT_KERNEL) {
        span->bytes = field_count(fields, "bytes");
        if (span_equals(field_string(fields, "type"), JSONL_COPY_TYPE))
            span->kind = EVENT_COPY;
        else
            span->domain = field_string(fields, "type");
    }
}

static void read_span(struct profile *profile, const struct item *record, enum event_kind kind)
{
    struct foreign_span span = foreign_span_of(kind);

    span.name = record_text(record, "name");
    span.start_ns = record_time(record, field_get(record->value, "startNs"), "startNs", 1);
    span.end_ns = record_time(record, field_get(record->value, "endNs"), "endNs", 1);
    span.flags = json_is_true(field_get(record->value, "unclosed")) ? EVENT_UNCLOSED : 0;
    read_place(profile, record, &span);
    if (kind == EVENT_REGION)
        read_marker(record, &span);
    else
        read_work(record, &span);
    profile_add(profile, record->input, record->at, &span);
}

#define SEVERAL_RANKS INT64_MIN

/* Our own files have a line for each rank of a job that ran under one sampler. */
static void read_rank(const struct item *record, int64_t *rank)
{
    int64_t found = record_count(record, "rank", INT32_MAX);

    if (found >= 0)
        *rank = *rank == UNKNOWN || *rank == found ? found : SEVERAL_RANKS;
}

static void read_record(struct profile *profile, const struct item *record, int64_t *rank)
{
    static const struct {
        const char *name;
        enum event_kind kind;
    } timed[] = {{"marker", EVENT_REGION},
                 {"api|aclapi|nodeapi|runtimeapi", EVENT_API},
                 {"kernel", EVENT_KERNEL},
                 {"communication", EVENT_COMM}};
    struct span kind = record_text(record, "kind");

    for (size_t i = 0; i < COUNT_OF(timed); i++) {
        if (word_is_one_of(kind, timed[i].name)) {
            read_span(profile, record, timed[i].kind);
            return;
        }
    }
    if (span_equals(kind, "rank_device_map"))
        read_rank(record, rank);
    else if (span_equals(kind, "dropped_events"))
        profile->dropped =
            add_known(profile->dropped, add_known(record_count(record, "count", INT64_MAX),
                                                  record_count(record, "unwritten", INT64_MAX)));
    else if (!record->input->status && !span_equals(kind, "parallel_group_info"))
        profile_leave_out(profile, kind);
}

static void take_record(struct profile *profile, struct input *input, struct walk *list,
                        int64_t *rank)
{
    struct item record;

    if (!record_take(input, list, "kind", &record))
        return;
    if (record_check(&record, "a record"))
        read_record(profile, &record, rank);
    record_end(&record, list, "kind");
}

/* A tool such as jq may have gathered the lines into one list. */
void msmonitor_read(struct profile *profile, struct input *input)
{
    int64_t named_rank = read_file_name(profile, input);
    int64_t rank = UNKNOWN;

    if (walk_peek(input) == '[')
        for (struct walk list = walk_enter(input, '[', "a list of records"); walk_next(&list);)
            take_record(profile, input, &list, &rank);
    while (walk_peek(input) != WALK_END)
        take_record(profile, input, NULL, &rank);
    input_salvage(input);
    profile_set_rank(profile, input, rank == UNKNOWN ? named_rank : rank);
}
