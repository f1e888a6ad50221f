/* The summary's GPUs: who used each, and why some of its figures are null. */
#include "export/summary/sections.h"
#include "store/gpu_gaps.h"

static const struct {
    const char *name, *text;
} gaps[GAP_COUNT] = {
    [GAP_UNSUPPORTED] = {"unsupported", "the device or its driver doesn't measure some figures"},
    [GAP_DENIED] = {"denied", "this user may not read some figures"},
    [GAP_MIG] = {"mig", "MIG is on, and the driver keeps no utilization under it"},
    [GAP_LOST] = {"lost", "the driver lost the device"},
    [GAP_FOREIGN_PIDS] = {"foreign_pids",
                          "the driver gives pids from outside this container, so "
                          "each process's share is unknown (try docker run --pid=host)"},
    [GAP_CROWDED] = {"crowded", "it has too many processes to list"},
    [GAP_SILENT] = {"silent", "the driver stopped answering"},
    [GAP_FAILED] = {"failed", "the driver answered with an error"},
    [GAP_UNLISTED] = {"unlisted", "the job has a CUDA context, but the driver lists only other "
                                  "processes, as under MPS, so the job's share is unknown"},
    [GAP_JUNK] = {"junk", "the driver gave a utilization that can't be true, which was left out"},
    [GAP_MPS] = {"mps", "the driver gave no utilization for some clients of MPS"},
};

static bool has_bit(int64_t bits, int64_t place)
{
    return bits > 0 && place >= 0 && place < 63 && bits >> place & 1;
}

static bool has_gap(const struct row *gpu, enum gpu_gap gap)
{
    return has_bit(row_number(gpu, A_GPU_GAPS), gap);
}

static bool hides_its_users(const struct row *gpu)
{
    return *row_total(gpu, M_GPU_PROCESSES) == UNKNOWN || has_gap(gpu, GAP_FOREIGN_PIDS) ||
           has_gap(gpu, GAP_CROWDED);
}

/* A job with a context may be on no device's list at all: under MPS, its server stands for it. */
static bool omits_job(const struct summary *summary, const struct row *gpu)
{
    bool was_used = *row_total(gpu, M_GPU_PROCESSES) > 0 || *row_total(gpu, M_GPU_BUSY) > 0;

    return summary->has_cuda_context && summary->gpu_devices <= 0 && was_used &&
           !hides_its_users(gpu);
}

static bool has_reason(const struct summary *summary, const struct row *gpu, enum gpu_gap gap)
{
    return gap == GAP_UNLISTED ? omits_job(summary, gpu) : has_gap(gpu, gap);
}

static bool is_first_of_rank(const struct page *page, size_t at, const struct row *gpu)
{
    for (size_t i = 0; i < at; i++)
        if (has_bit(row_number(page->rows[i], A_GPU_DEVICES), gpu->is.id) &&
            row_number(page->rows[i], A_RANK) == row_number(page->rows[at], A_RANK))
            return false;
    return row_number(page->rows[at], A_RANK) != UNKNOWN;
}

static void add_users_and_reasons(const struct summary *summary, const struct row *gpu,
                                  struct encoder *json)
{
    const struct page *page = &summary->ledger.pages[BOOK_PROCESSES];

    encode_text(json, "uuid", gpu->is.name);
    encode_begin(json, "pids", false, 0);
    for (size_t i = 0; i < page->count; i++)
        if (has_bit(row_number(page->rows[i], A_GPU_DEVICES), gpu->is.id))
            encode_number(json, NULL, page->rows[i]->is.id, 0);
    json->as->end(json, false);
    encode_begin(json, "ranks", false, 0);
    for (size_t i = 0; i < page->count; i++)
        if (has_bit(row_number(page->rows[i], A_GPU_DEVICES), gpu->is.id) &&
            is_first_of_rank(page, i, gpu))
            encode_number(json, NULL, row_number(page->rows[i], A_RANK), 0);
    json->as->end(json, false);
    encode_begin(json, "reasons", true, 0);
    for (enum gpu_gap gap = 0; gap < GAP_COUNT; gap++)
        if (has_reason(summary, gpu, gap))
            encode_text(json, gaps[gap].name, gaps[gap].text);
    json->as->end(json, true);
}

void summary_gpus_json(const struct summary *summary, struct encoder *json)
{
    summary_book_json(summary, BOOK_GPUS, json, add_users_and_reasons);
}

static bool concerns_job(const struct summary *summary, const struct row *gpu)
{
    return summary->run.mode == RUN_SYSTEM || has_bit(summary->gpu_devices, gpu->is.id) ||
           (summary->has_cuda_context && hides_its_users(gpu)) || omits_job(summary, gpu);
}

static void add_row(struct table *table, const struct row *gpu)
{
    table_add(table, "%d %.12s", gpu->is.id, gpu->is.name);
    for (int field = GPU_BUSY; field <= GPU_ENERGY; field++)
        table_add(table, "%s", summary_row_text(gpu, &gpu_fields[field]).text);
}

static void say_throttling(const struct row *gpu, int64_t wall_us, struct buffer *out)
{
    static const struct {
        enum metric_id metric;
        const char *cause;
    } causes[] = {{M_GPU_OVERHEATED, "heat"},
                  {M_GPU_POWER_CAPPED, "its power limit"},
                  {M_GPU_SLOWED, "its hardware's brake"}};

    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (*row_total(gpu, causes[i].metric) > wall_us / 20)
            buffer_printf(out, "GPU %d was slowed by %s for %s.\n", gpu->is.id, causes[i].cause,
                          field_text(FIELD_SECONDS, *row_total(gpu, causes[i].metric)).text);
}

static void say_gap(const struct summary *summary, enum gpu_gap gap, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_GPUS];
    size_t said = 0;

    for (size_t i = 0; i < page->count; i++)
        if (concerns_job(summary, page->rows[i]) && has_reason(summary, page->rows[i], gap))
            buffer_printf(out, "%s %d", said++ ? "," : "GPU", page->rows[i]->is.id);
    if (said)
        buffer_printf(out, ": %s.\n", gaps[gap].text);
}

void summary_gpus_text(const struct summary *summary, struct buffer *out)
{
    static const char *const titles[] = {"GPU", "busy",       "peak memory",
                                         "of",  "peak power", "energy"};
    const struct page *page = &summary->ledger.pages[BOOK_GPUS];
    struct table table = {.columns = COUNT_OF(titles), .last_right = COUNT_OF(titles) - 1};
    size_t shown = 0;

    for (size_t i = 0; i < page->count; i++) {
        if (!concerns_job(summary, page->rows[i]))
            continue;
        for (size_t j = 0; !shown && j < COUNT_OF(titles); j++)
            table_add(&table, "%s", titles[j]);
        add_row(&table, page->rows[i]);
        shown++;
    }
    if (!shown)
        return;
    buffer_add_char(out, '\n');
    table_finish(&table, out);
    for (size_t i = 0; i < page->count; i++)
        if (concerns_job(summary, page->rows[i]))
            say_throttling(page->rows[i], summary->values[F_WALL_S], out);
    for (enum gpu_gap gap = 0; gap < GAP_COUNT; gap++)
        say_gap(summary, gap, out);
}
