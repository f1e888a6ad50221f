#include "analysis/figures.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/code_text.h"
#include "base/error.h"
#include "base/files.h"

const char *const figure_kind_names[] = {"total", "operator", "wait", "function", "region"};

static const struct {
    const char *title;
    enum field_id id;
} totals[] = {
    {"wall time", F_WALL_S},
    {"CPU", F_CPU_TOTAL_S},
    {"queued", F_CPU_WAIT_S},
    {"unattributed CPU", F_CPU_UNATTRIBUTED_S},
    {"peak memory", F_MEMORY_PEAK_BYTES},
    {"storage read", F_IO_READ_BYTES},
    {"pages dirtied", F_IO_WRITE_BYTES},
};

/* A part, while the runs are read. */
struct part_of_runs {
    struct figure figure;
    int64_t longest; /* the row that its `on` or its line is taken from */
    struct amount {
        int64_t value;
        int64_t listed_doubt_us; /* what doubt_of gave for the rows that do list this function */
    } amounts[];
};

struct gathering {
    struct comparison *comparison;
    size_t runs, at; /* `at` is the run being read */
    struct intmap parts;
    bool lacks_memory;
};

static const struct summary *run_at(const struct comparison *comparison, size_t at)
{
    const struct side *before = &comparison->sides[BEFORE];
    return at < before->count ? &before->runs[at]
                              : &comparison->sides[AFTER].runs[at - before->count];
}

/* Takes the figure's field. The part is described as in the last run that has it, by its longest
 * row. NULL if memory ran out. */
static struct amount *add_to_part(struct gathering *gathering, struct figure figure, int64_t value)
{
    int64_t key = figure.field ? intmap_text_key(figure.field) : 0;
    struct part_of_runs *part = NULL;

    while (figure.field && (part = intmap_get(&gathering->parts, key)) &&
           strcmp(part->figure.field, figure.field) != 0)
        key = (int64_t)((uint64_t)key + 1);
    if (figure.field && !part)
        part = intmap_add_new(&gathering->parts, key,
                              sizeof *part + gathering->runs * sizeof *part->amounts);
    if (!part) {
        free(figure.field);
        gathering->lacks_memory = true;
        return NULL;
    }
    struct amount *amount = &part->amounts[gathering->at];
    if (amount->value == 0 || value > part->longest) {
        free(part->figure.field);
        part->figure = figure;
        part->longest = value;
    } else {
        free(figure.field);
    }
    amount->value = value < 0 || amount->value < 0 ? UNKNOWN : add_saturating(amount->value, value);
    if (part->longest < amount->value / 2)
        part->figure.on = NULL;
    return amount;
}

static void gather_operators(struct gathering *gathering, const struct page *page)
{
    static const struct {
        int field;
        enum field_id whole;
    } compared[] = {{OP_CPU, F_CPU_TOTAL_S}, {OP_PEAK, F_MEMORY_PEAK_BYTES}};

    for (size_t i = 0; i < page->count; i++) {
        const char *name = page->rows[i]->is.name;
        for (size_t each = 0; each < COUNT_OF(compared); each++) {
            const struct row_field *field = &operator_fields[compared[each].field];
            add_to_part(gathering,
                        (struct figure){FIGURE_OPERATOR,
                                        files_path("operators.%s.%s", name, field->name),
                                        field->kind, compared[each].whole, name},
                        summary_row_value(page->rows[i], field));
        }
    }
}

static int64_t share_of(const struct wait_row *row, int64_t share)
{
    return round64((double)row->us * (double)share / 1e4);
}

/* That a sleeper is in libc says nothing. */
static bool can_explain(const struct wait_row *row, bool is_users)
{
    return is_users || wait_state_is_awake(row->state);
}

/* A row lists only its few heaviest functions. This is the most that another could have there. */
static int64_t doubt_of(const struct summary *run, size_t at, bool is_users)
{
    const struct functions *functions = &run->explanations.of_wall_time[at];
    const struct wait_row *row = &run->wall_time.items[at];
    int64_t lightest = 0;
    size_t listed = 0;

    for (size_t i = 0; i < functions->count; i++) {
        unsigned flags = code_of(&run->explanations.calls, functions->items[i].frame).flags;
        if (!(flags & FRAME_IS_USERS) == !is_users) {
            lightest = functions->items[i].self_share;
            listed++;
        }
    }
    if (!can_explain(row, is_users))
        return 0;
    return share_of(row, listed < FUNCTIONS_OF_A_KIND ? FUNCTION_SHARE_MIN : lightest);
}

static void gather_functions(struct gathering *gathering, const struct summary *run, size_t at)
{
    const struct functions *functions = &run->explanations.of_wall_time[at];
    const struct wait_row *row = &run->wall_time.items[at];
    const struct amount *counted[FUNCTIONS_MAX] = {0};

    for (size_t i = 0; i < functions->count; i++) {
        struct code code = code_of(&run->explanations.calls, functions->items[i].frame);
        const char *file = code_file_name(code.path ? code.path : code.library);
        bool is_users = code.flags & FRAME_IS_USERS, is_first = true;
        bool is_whole_program = code.is_stripped && !strstr(code.name, ".so");
        if (code.flags & FRAME_IS_NOTE || is_whole_program || !can_explain(row, is_users))
            continue;
        struct amount *amount = add_to_part(
            gathering,
            (struct figure){FIGURE_FUNCTION,
                            files_path("functions.%s:%s.wall_s", file ? file : "", code.name),
                            FIELD_SECONDS, F_WALL_S, row->operator_name, .code = code},
            share_of(row, functions->items[i].self_share));
        for (size_t earlier = 0; earlier < i; earlier++)
            is_first &= counted[earlier] != amount;
        counted[i] = amount;
        if (amount && is_first)
            amount->listed_doubt_us =
                add_saturating(amount->listed_doubt_us, doubt_of(run, at, is_users));
    }
}

/* What a wait is on is no part of its name: ports and temporary files differ between runs. */
static void gather_wall_time(struct gathering *gathering, const struct summary *run)
{
    for (size_t i = 0; i < run->wall_time.count; i++) {
        const struct wait_row *row = &run->wall_time.items[i];
        const char *name = row->operator_name, *state = wait_kinds[row->state].name;
        add_to_part(gathering,
                    (struct figure){FIGURE_WAIT,
                                    files_path("wall_time.%s.%s.wall_s", name ? name : "", state),
                                    FIELD_SECONDS, F_WALL_S, name, state, row->on},
                    row->us);
        if (run->explanations.is_known)
            gather_functions(gathering, run, i);
    }
}

static void gather_regions(struct gathering *gathering, const struct tally *tally)
{
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct tally_row *row = tally->rows[i];
        if (row->label && row->kind != EVENT_MARK && row->kind != EVENT_STEP)
            add_to_part(gathering,
                        (struct figure){FIGURE_REGION,
                                        files_path("regions.%s.wall_s", row->label->name),
                                        FIELD_SECONDS, F_WALL_S, row->label->name},
                        row->durations.total_ns / NS_PER_US);
    }
}

/* ---- Judging ---- */

/* Whether a part that the run lacks was 0 there, and not just unseen. */
static bool could_see(const struct summary *run, enum figure_kind kind)
{
    switch (kind) {
    case FIGURE_WAIT:
        return run->wall_time.is_known;
    case FIGURE_FUNCTION:
        return run->explanations.is_known;
    case FIGURE_REGION:
        return run->values[F_EVENTS_DROPPED] == 0;
    default:
        return run->values[F_CPU_TOTAL_S] != UNKNOWN;
    }
}

static int64_t doubt_about(const struct summary *run, const struct figure *figure)
{
    int64_t us = 0;

    for (size_t i = 0; figure->kind == FIGURE_FUNCTION && i < run->wall_time.count; i++)
        us = add_saturating(us, doubt_of(run, i, figure->code.flags & FRAME_IS_USERS));
    return us;
}

static void spread_part(const struct gathering *gathering, const struct part_of_runs *part,
                        bool adds_doubt, struct spread out[SIDES])
{
    for (size_t at = 0; at < gathering->runs; at++) {
        const struct summary *run = run_at(gathering->comparison, at);
        const struct amount *amount = &part->amounts[at];
        int64_t value = could_see(run, part->figure.kind) ? amount->value : UNKNOWN;
        if (adds_doubt && value != UNKNOWN)
            value = add_saturating(
                value, max64(0, doubt_about(run, &part->figure) - amount->listed_doubt_us));
        spread_add(&out[at >= gathering->comparison->sides[BEFORE].count], value);
    }
}

/* Returns whether it is at least 1% of its whole on either side. */
static bool weigh(const struct comparison *comparison, struct figure *figure)
{
    const struct figure *whole = comparison->figures;
    int64_t before = spread_mean(figure->spreads[BEFORE]);
    int64_t after = spread_mean(figure->spreads[AFTER]);

    while (whole->whole != figure->whole)
        whole++;
    int64_t size = max64(spread_mean(whole->spreads[BEFORE]), spread_mean(whole->spreads[AFTER]));
    figure->weight = (double)llabs(after - before) / (double)max64(1, size);
    return before >= 0 && after >= 0 && max64(before, after) > size / 100;
}

static int by_weight(const void *a, const void *b)
{
    const struct figure *first = a, *second = b;

    if (first->weight != second->weight)
        return first->weight > second->weight ? -1 : 1;
    return strcmp(first->field, second->field);
}

/* The parts share one risk, so that a long list raises a false alarm no oftener than one row. */
static void judge_parts(struct gathering *gathering)
{
    struct comparison *comparison = gathering->comparison;
    const struct intmap *parts = &gathering->parts;
    size_t count = 0;

    for (size_t i = 0; i < parts->capacity; i++) {
        struct part_of_runs *part = parts->slots[i].value;
        if (part) {
            spread_part(gathering, part, false, part->figure.spreads);
            count += weigh(comparison, &part->figure);
        }
    }
    for (size_t i = 0; i < parts->capacity; i++) {
        struct part_of_runs *part = parts->slots[i].value;
        if (!part || !weigh(comparison, &part->figure))
            continue;
        struct figure figure = part->figure;
        struct spread most[SIDES] = {0};
        double risk = CHANGE_RISK / (double)count;
        spread_part(gathering, part, true, most);
        figure.change = change_between(figure.spreads[BEFORE], figure.spreads[AFTER], risk);
        if (!isnan(figure.change.low)) {
            figure.change.low = change_between(most[BEFORE], figure.spreads[AFTER], risk).low;
            figure.change.high = change_between(figure.spreads[BEFORE], most[AFTER], risk).high;
        }
        if (ARRAY_APPEND(comparison->figures, comparison->count, comparison->capacity, figure))
            part->figure.field = NULL;
        else
            gathering->lacks_memory = true;
    }
    qsort(comparison->figures + COUNT_OF(totals), comparison->count - COUNT_OF(totals),
          sizeof *comparison->figures, by_weight);
}

static bool add_total(struct comparison *comparison, const char *title, enum field_id id)
{
    struct figure figure = {FIGURE_TOTAL, strdup(field_path(&summary_fields[id]).text),
                            summary_fields[id].kind, id, title};

    for (int side = 0; side < SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            spread_add(&figure.spreads[side], comparison->sides[side].runs[i].values[id]);
    figure.change = change_between(figure.spreads[BEFORE], figure.spreads[AFTER], CHANGE_RISK);
    if (figure.field &&
        ARRAY_APPEND(comparison->figures, comparison->count, comparison->capacity, figure))
        return true;
    free(figure.field);
    return false;
}

int comparison_make(struct comparison *comparison, const struct side sides[SIDES])
{
    struct gathering gathering = {comparison, sides[BEFORE].count + sides[AFTER].count};

    *comparison = (struct comparison){{sides[BEFORE], sides[AFTER]}};
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        if (!add_total(comparison, totals[i].title, totals[i].id))
            return error_no_memory();
    for (; gathering.at < gathering.runs; gathering.at++) {
        const struct summary *run = run_at(comparison, gathering.at);
        gather_operators(&gathering, &run->ledger.pages[BOOK_OPERATORS]);
        gather_wall_time(&gathering, run);
        gather_regions(&gathering, &run->tally);
    }
    gathering.lacks_memory |= !paired_operators_make(&comparison->operators, sides);
    judge_parts(&gathering);
    for (size_t i = 0; i < gathering.parts.capacity; i++)
        if (gathering.parts.slots[i].value)
            free(((struct part_of_runs *)gathering.parts.slots[i].value)->figure.field);
    intmap_free_all(&gathering.parts);
    return gathering.lacks_memory ? error_no_memory() : 0;
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        free(comparison->figures[i].field);
    free(comparison->figures);
    paired_operators_free(&comparison->operators);
    *comparison = (struct comparison){0};
}
