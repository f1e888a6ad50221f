/* What a reading found missing, in words. */
#include "base/files.h"
#include "recording/reader.h"

/* Of a recording whose last state is not the end of the run. */
static void describe_end(const struct recording *recording, struct buffer *out)
{
    const struct parts *parts = &recording->parts;
    struct number_text last = text_decimal((double)max64(0, recording->last_ns) / 1e9, 2);
    struct span suffix = span_from(files_extension(parts->items[parts->count - 1].path));

    if (parts->is_being_written)
        buffer_printf(out, "still being written, and read up to %s s", last.text);
    else if (span_skip_prefix(&suffix, &PART_INFIX[1]) && span_to_int(suffix, &(int64_t){0}))
        buffer_printf(out, "the parts after %s s are missing", last.text);
    else
        buffer_printf(out, "cut short: whatever came after %s s is lost", last.text);
}

void reading_describe_losses(const struct reading *reading, struct buffer *out)
{
    const struct recording *recording = reading->recording;
    const char *joint = "";

    if (reading->lacks_start) {
        buffer_printf(out, "the parts before %s s are missing",
                      text_decimal((double)recording->first_ns / 1e9, 2).text);
        joint = "; ";
    }
    if (reading->damaged_chunks) {
        buffer_printf(out, "%sskipped %s in %s damaged chunk%s", joint,
                      text_bytes(reading->skipped_bytes).text,
                      text_fixed(reading->damaged_chunks, 0).text,
                      reading->damaged_chunks == 1 ? "" : "s");
        joint = "; ";
    }
    for (int64_t i = 0; i < min64(reading->gap_count, GAPS_LISTED); i++, joint = "; ")
        buffer_printf(out, "%s from %s s to %s s",
                      i        ? ","
                      : *joint ? "; lost the samples"
                               : "lost the samples",
                      text_decimal((double)reading->gaps[i].after_ns / 1e9, 2).text,
                      text_decimal((double)reading->gaps[i].until_ns / 1e9, 2).text);
    if (reading->gap_count > GAPS_LISTED)
        buffer_printf(out, " and in %s more places",
                      text_fixed(reading->gap_count - GAPS_LISTED, 0).text);
    if (!recording->run.ended) {
        buffer_add_text(out, joint);
        describe_end(recording, out);
    }
}
