/* One true sentence on where a run's time went, whether or not anything is wrong with it. */
#include "analysis/device_text.h"
#include "analysis/findings/rule.h"

#define JUDGED_S_MIN 0.1
#define LOADING_SHARE_MIN 0.5
#define ABSENT_SHARE_MIN 0.05
#define NEARLY_ALL 0.8

enum { SUMMED_ROWS_MAX = 32 };

static void add_cores(const struct evidence *evidence, struct buffer *out)
{
    const int64_t *values = evidence->summary->values;
    double cores = seconds_of(values[F_CPU_TOTAL_S]) / evidence->wall_s;

    if (values[F_CPU_TOTAL_S] == UNKNOWN)
        return;
    buffer_printf(out, "; the job used %s", text_decimal(cores, cores < 0.995 ? 2 : 1).text);
    if (values[F_LIMITS_CPUS] > 0)
        buffer_printf(out, " of %s", cores_text((double)values[F_LIMITS_CPUS] / 1000).text);
    else
        buffer_add_text(out, " cores");
}

/* All of one operator's time in one state. */
struct wait_sum {
    const struct wait_row *longest;
    double seconds;
};

static struct wait_sum find_longest_wait(const struct wait_rows *rows)
{
    struct wait_sum most = {0};

    for (size_t i = 0; i < rows->count && i < SUMMED_ROWS_MAX; i++) {
        struct wait_sum sum = {&rows->items[i]};
        if (wait_state_is_awake(sum.longest->state) || sum.longest->state == WAIT_ABSENT)
            continue;
        for (size_t later = i; later < rows->count; later++)
            if (rows->items[later].state == sum.longest->state &&
                text_compare(rows->items[later].operator_name, sum.longest->operator_name) == 0)
                sum.seconds += seconds_of(rows->items[later].us);
        most = sum.seconds > most.seconds ? sum : most;
    }
    return most;
}

static void add_wait(const struct evidence *evidence, struct wait_sum sum, struct buffer *out)
{
    const struct summary *summary = evidence->summary;
    const struct wait_row *row = sum.longest;
    struct phrase place = {""};

    buffer_printf(out, "%s of the time went to %s, %s",
                  share_text(sum.seconds / seconds_of(summary->wall_time.total_us)).text,
                  row->operator_name ? row->operator_name : "the job",
                  wait_kinds[row->state].meaning);
    if (seconds_of(row->us) < NEARLY_ALL * sum.seconds)
        return;
    if (summary->explanations.is_known)
        place = place_phrase(
            evidence, &summary->explanations.of_wall_time[row - summary->wall_time.items], false);
    if (row->on)
        buffer_printf(out, "%s)", phrase_if(" (", row->on).text);
    buffer_printf(out, "%s%s", *place.text ? ", mostly in " : "", place.text);
}

static void add_work(const struct evidence *evidence, const struct stake *work, struct buffer *out)
{
    struct stake past_start = stake_gather(evidence, piece_is_work, work->only);
    struct functions functions;

    stake_choose_functions(evidence, work, &functions);
    struct phrase place = place_phrase(evidence, &functions, true);
    buffer_printf(
        out, "%s of the time went to %s, %s", share_text(work->seconds / evidence->wall_s).text,
        work->operator_name ? work->operator_name : "the job",
        stake_gather(evidence, piece_is_running, work->only).seconds < NEARLY_ALL * work->seconds
            ? "running or queued for a CPU"
            : "running");
    if (past_start.seconds < (1 - LOADING_SHARE_MIN) * work->seconds)
        buffer_add_text(out, ", mostly to start up and import");
    else
        buffer_printf(out, "%s%s", *place.text ? ", mostly in " : "", place.text);
}

static void add_wall_time(const struct evidence *evidence, struct buffer *out)
{
    struct wait_sum wait = find_longest_wait(&evidence->summary->wall_time);
    struct stake work = stake_of_leader(evidence, piece_is_awake);

    if (wait.longest && wait.seconds > work.seconds)
        add_wait(evidence, wait, out);
    else
        add_work(evidence, &work, out);
}

static void add_shares(const struct evidence *evidence, struct buffer *out)
{
    const struct page *page = &evidence->summary->ledger.pages[BOOK_OPERATORS];
    const struct row *top = page->count ? page->rows[0] : NULL;

    if (!top || summary_row_value(top, &operator_fields[OP_ASLEEP]) == UNKNOWN) {
        buffer_printf(out, "It ran for %s", seconds_text(evidence->wall_s).text);
        return;
    }
    buffer_printf(out, "%s%s ran %s of its time, queued %s and slept %s", top->is.name,
                  page->count > 1 ? ", the busiest operator," : "",
                  summary_row_text(top, &operator_fields[OP_RUN]).text,
                  summary_row_text(top, &operator_fields[OP_QUEUED]).text,
                  summary_row_text(top, &operator_fields[OP_ASLEEP]).text);
}

void verdict_write(const struct evidence *evidence, char out[FINDING_TEXT_MAX])
{
    const struct summary *summary = evidence->summary;
    struct number_text length = seconds_text(evidence->wall_s);
    struct buffer text = {0};

    if (summary->run.mode == RUN_IMPORTED && devices_idlest(&summary->tally.devices)) {
        devices_add_verdict(&summary->tally.devices, round64(evidence->wall_s * NS_PER_S), &text);
    } else if (summary->run.mode == RUN_IMPORTED) {
        buffer_printf(&text, "This trace of %s was imported, so it has no waits to follow",
                      length.text);
    } else if (evidence->wall_s < JUDGED_S_MIN) {
        buffer_printf(&text, "At %s, this is too short to say where the time went", length.text);
    } else if (summary->run.mode == RUN_SYSTEM) {
        buffer_printf(&text, "Over %s, the machine's CPUs were busy %s of the time", length.text,
                      summary_text(summary, F_SYSTEM_CPU_PERCENT).text);
    } else if (summary->ledger.pages[BOOK_PROCESSES].count == 0 &&
               summary->values[F_CPU_TOTAL_S] == 0 && evidence->absent_s > 0) {
        buffer_printf(&text, "In %s, there was no process to follow", length.text);
    } else {
        (evidence->is_inspected ? add_wall_time : add_shares)(evidence, &text);
        add_cores(evidence, &text);
        if (evidence->absent_s >= ABSENT_SHARE_MIN * evidence->wall_s)
            buffer_printf(&text, ". There was no process to follow for %s of the time",
                          share_text(evidence->absent_s / evidence->wall_s).text);
    }
    buffer_add_char(&text, '.');
    text_clean(buffer_span(&text), out, FINDING_TEXT_MAX);
    evidence->drafts->lacks_memory |= text.failed;
    buffer_free(&text);
}
