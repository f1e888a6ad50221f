/* Sentences on what else the run showed. */
#include "config/config.h"
#include "export/summary/sections.h"

static struct number_text share(int64_t part, int64_t whole)
{
    return field_text(FIELD_PERCENT, round64(10000.0 * (double)part / (double)max64(1, whole)));
}

static void say_ruled_out(const struct summary *summary, struct buffer *out)
{
    for (size_t i = 0; i < summary->findings.count; i++) {
        if (summary->findings.items[i].kind)
            continue;
        text_add_printable(out, summary->findings.items[i].headline);
        buffer_add_char(out, '\n');
    }
}

/* Without this, a whole core of CPU beside "run 40%" looks like a mistake. */
static void say_threads(const struct summary *summary, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    const struct row *top = page->count ? page->rows[0] : NULL;
    int64_t threads = summary_row_value(top, &operator_fields[OP_THREADS]);

    if (!top || threads <= summary_row_value(top, &operator_fields[OP_TASKS]) ||
        *row_total(top, M_CPU_TOTAL) < US_PER_S / 2 ||
        *row_total(top, M_CPU_TOTAL) / 3 * 2 < *row_total(top, M_TASKS_RUN))
        return;
    text_add_printable(out, top->is.name);
    buffer_printf(out,
                  "'s CPU sums %s threads; run, queued and asleep follow each process's busiest.\n",
                  text_fixed(threads, 0).text);
}

static void say_dropped_walks(const struct summary *summary, struct buffer *out)
{
    int64_t dropped = summary->values[F_STACKS_DROPPED];

    if (dropped >= 20 && dropped > summary->values[F_STACKS_WALKS] / 20)
        buffer_printf(out, "%s of the stacks changed while they were read, and were left out.\n",
                      share(dropped, summary->values[F_STACKS_WALKS]).text);
}

static void say_cpu(const struct summary *summary, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    int64_t total_us = summary->values[F_CPU_TOTAL_S];
    int64_t unattributed_us = summary->values[F_CPU_UNATTRIBUTED_S];

    for (size_t i = 0; i < page->count; i++) {
        if (page->rows[i]->is.id < GENERATED_ID_FIRST &&
            *row_total(page->rows[i], M_TASKS_SEEN) == 0 &&
            *row_total(page->rows[i], M_TASKS) <= 0) {
            text_add_printable(out, page->rows[i]->is.name);
            buffer_add_text(out, " matched no task.\n");
        }
    }
    if (total_us < US_PER_S / 20)
        return;
    /* With no process seen, as in a cgroup that hides its own, --programs has none to follow. */
    if (unattributed_us > total_us / 10 && !summary->run.names_programs &&
        summary->ledger.pages[BOOK_PROCESSES].count)
        buffer_printf(
            out,
            "%s of the CPU went to processes too brief to sample. Add --programs to name them.\n",
            share(unattributed_us, total_us).text);
}

static void say_memory(const struct summary *summary, struct buffer *out)
{
    int64_t peak = summary->values[F_MEMORY_PEAK_BYTES];

    if (peak > 0 && summary->values[F_MEMORY_PEAK_RSS_SUM_BYTES] - peak > max64(peak / 4, 32 * MIB))
        buffer_printf(
            out, "Summed RSS reached %s, but that counts shared pages once in every process.\n",
            summary_text(summary, F_MEMORY_PEAK_RSS_SUM_BYTES).text);
    if (summary->values[F_MEMORY_PEAK_SWAP_BYTES] >= MIB)
        buffer_printf(out, "Up to %s was in swap, with %s major faults.\n",
                      summary_text(summary, F_MEMORY_PEAK_SWAP_BYTES).text,
                      summary_text(summary, F_MEMORY_MAJOR_FAULTS).text);
}

/* The kernel counts a write when a page is dirtied, which says little of what storage gets. */
static void say_io(const struct summary *summary, struct buffer *out)
{
    if (add_known(summary->values[F_IO_READ_BYTES], summary->values[F_IO_WRITE_BYTES]) >= MIB)
        buffer_printf(out, "It read %s from storage, and dirtied %s of its files' pages.\n",
                      summary_text(summary, F_IO_READ_BYTES).text,
                      summary_text(summary, F_IO_WRITE_BYTES).text);
    if (summary->values[F_IO_CANCELLED_BYTES] >= MIB)
        buffer_printf(out, "It deleted %s of dirty pages before they reached storage.\n",
                      summary_text(summary, F_IO_CANCELLED_BYTES).text);
}

static const char *memory_limit_name(bool only_throttles)
{
    return only_throttles ? "memory.high" : "memory limit";
}

/* A cgroup may be throttled for another's sake, so this doesn't say that the job was. */
static void say_limits(const struct summary *summary, struct buffer *out)
{
    int64_t limit = summary->values[F_LIMITS_MEMORY_BYTES];
    int64_t peak = summary->values[F_MEMORY_PEAK_BYTES];
    bool is_in_allocation =
        summary_shows_allocation(summary) && summary->request.allocation.memory_bytes > 0;

    if (summary->values[F_LIMITS_THROTTLED_S] > 0 && summary->targets.count == 0 &&
        !findings_find(&summary->findings, FINDING_CPU_THROTTLED))
        buffer_printf(out, "A CPU quota throttled its cgroup for %s.\n",
                      summary_text(summary, F_LIMITS_THROTTLED_S).text);
    if (limit > 0 && peak >= 0 && !is_in_allocation &&
        !findings_find(&summary->findings, FINDING_NEAR_MEMORY_LIMIT) &&
        !findings_find(&summary->findings, FINDING_MEMORY_THRASHING))
        buffer_printf(out, "Its peak was %s of its cgroup's %s of %s.\n", share(peak, limit).text,
                      memory_limit_name(summary->values[F_LIMITS_MEMORY_HIGH_BYTES] > 0),
                      text_bytes(limit).text);
}

static void say_target_limits(const struct summary *summary, struct buffer *out)
{
    for (size_t i = 0; i < summary->targets.count; i++) {
        const struct target_limit *target = &summary->targets.items[i];
        /* One that was killed reached its limit, whatever its last sample showed. */
        if (target->memory_bytes > 0 && target->needed_bytes >= 0 && target->oom_kills <= 0 &&
            summary->values[F_LIMITS_MEMORY_BYTES] == UNKNOWN) {
            text_add_printable(out, target->title);
            buffer_printf(out, " peaked at %s of its cgroup's %s of %s.\n",
                          share(target->needed_bytes, target->memory_bytes).text,
                          memory_limit_name(target->only_throttles),
                          text_bytes(target->memory_bytes).text);
        }
        if (target->throttled_us > 0) {
            buffer_add_text(out, "A CPU quota throttled the cgroup of ");
            text_add_printable(out, target->title);
            buffer_printf(out, " for %s.\n", field_text(FIELD_SECONDS, target->throttled_us).text);
        }
    }
}

void summary_notes_text(const struct summary *summary, struct buffer *out)
{
    size_t before = out->len;

    buffer_add_char(out, '\n');
    say_ruled_out(summary, out);
    say_cpu(summary, out);
    say_threads(summary, out);
    say_memory(summary, out);
    summary_say_peak_holders(summary, out);
    say_io(summary, out);
    summary_say_network(summary, out);
    say_limits(summary, out);
    say_target_limits(summary, out);
    say_dropped_walks(summary, out);
    for (size_t i = 0; i < summary->run.note_count; i++) {
        if (!summary->run.notes[i].is_warning) {
            text_add_printable(out, summary->run.notes[i].text);
            buffer_add_char(out, '\n');
        }
    }
    if (out->len == before + 1 && !summary_shows_allocation(summary)) /* which comes next */
        out->len = before;
}
