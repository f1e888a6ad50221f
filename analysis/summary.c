#include "analysis/summary.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/cuda_context.h"
#include "base/error.h"

const int field_decimals[] = {[FIELD_SECONDS] = 6, [FIELD_CORES] = 3,  [FIELD_PERCENT] = 2,
                              [FIELD_WATTS] = 3,   [FIELD_JOULES] = 3, [FIELD_FLAG] = 0};

/* An operator's CPU up to a time, from the store's marks and its total. */
static double cpu_until(const struct store *store, const struct entity *op, double time_ns,
                        double wall_ns)
{
    double step_ns = (double)store->trend_step_ns;
    int mark = (int)min64((int64_t)(time_ns / step_ns), store->trend_count);
    bool is_last = mark == store->trend_count;
    double before = mark ? (double)entity_trend(op, M_CPU_TOTAL)[mark - 1] : 0;
    double after =
        (double)(is_last ? entity_total(op, M_CPU_TOTAL) : entity_trend(op, M_CPU_TOTAL)[mark]);
    double length_ns = is_last ? wall_ns - mark * step_ns : step_ns;

    return length_ns > 0 ? before + (after - before) * (time_ns - mark * step_ns) / length_ns
                         : after;
}

static void make_trends(struct summary *summary, const struct store *store)
{
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    double wall_ns = (double)summary->values[F_WALL_S] * NS_PER_US;

    for (size_t i = 0; i < page->count && i < SUMMARY_TRENDS; i++) {
        const struct entity *op = intmap_get(&store->by_uid, page->rows[i]->is.uid);
        double before = 0;
        for (int point = 0; op && op->trend && op->last == ALIVE && point < SUMMARY_TREND_POINTS;
             point++) {
            double after =
                cpu_until(store, op, wall_ns * (point + 1) / SUMMARY_TREND_POINTS, wall_ns);
            summary->trends[i][point] = after > before ? round64(after - before) : 0;
            before = after;
        }
    }
}

static int compare_regions(const void *a, const void *b)
{
    const struct tally_row *first = *(struct tally_row *const *)a;
    const struct tally_row *second = *(struct tally_row *const *)b;

    if (!first->label || !second->label)
        return !first->label - !second->label;
    int order = compare64(second->cpu_ns, first->cpu_ns);
    order = order ? order : compare64(second->durations.total_ns, first->durations.total_ns);
    return order ? order
                 : compare64(first->label->key ^ first->kind, second->label->key ^ second->kind);
}

static int compare_steps(const void *a, const void *b)
{
    const struct step *first = a;
    const struct step *second = b;
    return first->start_ns != second->start_ns ? compare64(first->start_ns, second->start_ns)
                                               : compare64(first->pid, second->pid);
}

static void sort_tally(struct tally *tally)
{
    if (tally->row_count)
        qsort(tally->rows, tally->row_count, sizeof(struct tally_row *), compare_regions);
    if (tally->step_count)
        qsort(tally->steps, tally->step_count, sizeof *tally->steps, compare_steps);
}

int summary_make(struct summary *summary, const struct store *store)
{
    static const char *const sources[] = {"estimate", "hwm", "rss", "pss"};

    *summary = (struct summary){0};
    if (!run_copy(&summary->run, &store->run) || !store_make_ledger(store, &summary->ledger) ||
        !tally_copy(&summary->tally, &store->tally, store->run.ended)) {
        summary_free(summary);
        return error_no_memory();
    }
    for (const struct field *field = summary_fields; field->name; field++)
        summary->values[field - summary_fields] =
            max64(UNKNOWN, field->compute ? field->compute(store)
                                          : store_total_of(store, field->scope, field->metric));
    int64_t source = store_total_of(store, SCOPE_TREE, M_MEMORY_NEEDED_SOURCE);
    int64_t peak = summary->values[F_MEMORY_PEAK_BYTES];
    summary->peak_source = peak > max64(0, source) ? "hwm"
                           : source < 0            ? NULL
                                                   : sources[source % 4];
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    if (tree && summary->values[F_MEMORY_PEAK_TIME_S] != UNKNOWN)
        holders_load(&summary->peak_holders, tree);
    summary->gpu_devices = tree ? entity_number(tree, A_GPU_DEVICES) : UNKNOWN;
    summary->has_cuda_context =
        summary->ledger.pages[BOOK_GPUS].count && cuda_context_was_seen(store);
    for (struct page *page = summary->ledger.pages; page < summary->ledger.pages + BOOK_COUNT;
         page++)
        if (page->count)
            qsort(page->rows, page->count, sizeof(struct row *), row_compare);
    if (!wait_rows_make(&summary->wall_time, store, &summary->ledger, BOOK_WALL) ||
        !wait_rows_make(&summary->waits, store, &summary->ledger, BOOK_WAITS) ||
        !explanations_make(&summary->explanations, store, &summary->wall_time,
                           &summary->ledger.pages[BOOK_OPERATORS])) {
        summary_free(summary);
        return error_no_memory();
    }
    make_trends(summary, store);
    sort_tally(&summary->tally);
    mpi_totals_make(&summary->mpi, &store->counters);
    target_limits_make(&summary->targets, store);
    if (findings_make(summary, store) && request_make(summary, store))
        return 0;
    summary_free(summary);
    return error_no_memory();
}

void summary_free(struct summary *summary)
{
    run_free(&summary->run);
    ledger_free(&summary->ledger);
    tally_free(&summary->tally);
    wait_rows_free(&summary->wall_time);
    wait_rows_free(&summary->waits);
    explanations_free(&summary->explanations);
    findings_free(&summary->findings);
}

struct field_path field_path(const struct field *field)
{
    struct field_path path;

    snprintf(path.text, sizeof path.text, "%s%s%s", field->group ? field->group : "",
             field->group ? "." : "", field->name);
    return path;
}

const struct field *summary_find_field(const char *path)
{
    for (const struct field *field = summary_fields; field->name; field++)
        if (strcmp(field_path(field).text, path) == 0)
            return field;
    return NULL;
}

const struct row_field *summary_find_row_field(enum book book, const char *name)
{
    for (const struct row_field *field = summary_row_fields[book]; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

int64_t summary_row_value(const struct row *row, const struct row_field *field)
{
    if (!row || !field)
        return UNKNOWN;
    return max64(UNKNOWN, field->compute ? field->compute(row) : *row_total(row, field->metric));
}

const struct row *summary_find_row(const struct summary *summary, enum book book, const char *name)
{
    const struct page *page = &summary->ledger.pages[book];

    for (size_t i = 0; i < page->count; i++)
        if (strcmp(page->rows[i]->is.name, name) == 0)
            return page->rows[i];
    return NULL;
}

struct number_text field_text(enum field_kind kind, int64_t value)
{
    struct number_text out = {"-"};

    if (value < 0)
        return out;
    switch (kind) {
    case FIELD_BYTES:
        return text_bytes(value);
    case FIELD_SECONDS:
        return text_duration(min64(value, INT64_MAX / NS_PER_US) * NS_PER_US);
    case FIELD_CORES:
        return value % 1000 ? text_fixed(value, 3) : text_fixed(value / 1000, 0);
    case FIELD_PERCENT:
        snprintf(out.text, sizeof out.text, "%d%%", (int)((min64(value, INT32_MAX) + 50) / 100));
        return out;
    case FIELD_WATTS:
        snprintf(out.text, sizeof out.text, "%.0f W", (double)value / 1e3);
        return out;
    case FIELD_JOULES:
        snprintf(out.text, sizeof out.text, "%.20s %s",
                 text_decimal((double)value / (value < 10000000 ? 1e3 : 1e6), 0).text,
                 value < 10000000 ? "J" : "kJ");
        return out;
    case FIELD_FLAG:
        return value ? (struct number_text){"true"} : (struct number_text){"false"};
    default:
        return text_fixed(value, 0);
    }
}

struct number_text summary_text(const struct summary *summary, enum field_id id)
{
    return field_text(summary_fields[id].kind, summary->values[id]);
}

struct number_text summary_row_text(const struct row *row, const struct row_field *field)
{
    return field_text(field->kind, summary_row_value(row, field));
}
