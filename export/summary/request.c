/* What to ask a scheduler for, and how much of what it gave was used. */
#include "export/summary/sections.h"

static void write_allocation(const struct allocation *given, struct encoder *json)
{
    if (!given->source) {
        encode_text(json, "allocation", NULL);
        return;
    }
    encode_begin(json, "allocation", true, 0);
    encode_text(json, "source", given->source);
    encode_number(json, "cpus", given->millicores, field_decimals[FIELD_CORES]);
    encode_number(json, "memory_bytes", given->memory_bytes, 0);
    encode_number(json, "cpu_percent", given->cpu_share, field_decimals[FIELD_PERCENT]);
    encode_number(json, "memory_percent", given->memory_share, field_decimals[FIELD_PERCENT]);
    json->as->end(json, true);
}

void summary_request_json(const struct summary *summary, struct encoder *json)
{
    const struct resource_request *request = &summary->request;

    if (request->cpus == UNKNOWN) {
        encode_text(json, "request", NULL);
    } else {
        encode_begin(json, "request", true, 0);
        encode_number(json, "cpus", request->cpus, 0);
        encode_number(json, "memory_bytes", request->memory_bytes, 0);
        encode_begin(json, "doubts", false, 0);
        for (enum doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
            if (request_doubts(request, doubt))
                json->as->text(json, doubt_kinds[doubt].name);
        json->as->end(json, false);
        json->as->end(json, true);
    }
    write_allocation(&request->allocation, json);
}

/* A cgroup's memory limit by itself has a sentence among the notes. */
bool summary_shows_allocation(const struct summary *summary)
{
    const struct allocation *given = &summary->request.allocation;

    return given->source && given->cpu_share != UNKNOWN &&
           !request_doubts(&summary->request, DOUBT_ELSEWHERE);
}

void summary_request_text(const struct summary *summary, struct buffer *out)
{
    const struct resource_request *request = &summary->request;
    const struct allocation *given = &request->allocation;

    if (!summary_shows_allocation(summary))
        return;
    buffer_printf(out, "Of its %s, it used %s of %s CPU%s",
                  strcmp(given->source, "slurm") == 0 ? "Slurm allocation" : "cgroup's limits",
                  field_text(FIELD_PERCENT, given->cpu_share).text,
                  field_text(FIELD_CORES, given->millicores).text,
                  given->millicores == 1000 ? "" : "s");
    /* One that was killed reached its limit, whatever its last sample showed. */
    if (given->memory_share != UNKNOWN && !request->memory.guess)
        buffer_printf(out, " and %s of %s", field_text(FIELD_PERCENT, given->memory_share).text,
                      text_bytes(given->memory_bytes).text);
    buffer_add_char(out, '.');
    if (!request->doubts && request->memory_bytes != UNKNOWN)
        buffer_printf(out, " Ask for %s CPU%s and %s.", text_fixed(request->cpus, 0).text,
                      request->cpus == 1 ? "" : "s", text_bytes(request->memory_bytes).text);
    buffer_add_char(out, '\n');
}
