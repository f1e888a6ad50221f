#include "analysis/paired_operators.h"

#include <stdlib.h>

#include "analysis/change.h"

/* NULL if memory ran out. */
static struct paired_operator *find(struct paired_operators *operators, struct intmap *by_name,
                                    const struct side sides[SIDES], const char *name)
{
    size_t runs = sides[BEFORE].count + sides[AFTER].count;
    int64_t key = intmap_text_key(name);
    struct paired_operator *op;

    while ((op = intmap_get(by_name, key)) && strcmp(op->name, name) != 0)
        key = (int64_t)((uint64_t)key + 1);
    if (op ||
        !array_reserve(&operators->items, &operators->capacity, operators->count + 1,
                       sizeof(void *)) ||
        !(op = intmap_add_new(by_name, key, sizeof *op + runs * sizeof(void *))))
        return op;
    *op = (struct paired_operator){name, {sides[BEFORE].count, sides[AFTER].count}};
    return operators->items[operators->count++] = op;
}

/* A run that lacks the operator counts as 0 in a sum of time, and not at all in the rest. */
int64_t paired_operator_mean(const struct paired_operator *op, int side,
                             const struct row_field *field)
{
    const struct row *const *rows = op->rows + (side == AFTER ? op->runs[BEFORE] : 0);
    struct spread spread = {0};
    bool is_there = false;

    for (size_t i = 0; i < op->runs[side]; i++) {
        if (rows[i] || field->kind == FIELD_SECONDS)
            spread_add(&spread, rows[i] ? summary_row_value(rows[i], field) : 0);
        is_there |= rows[i] != NULL;
    }
    return is_there ? spread_mean(spread) : UNKNOWN;
}

static int64_t cpu_of(const struct paired_operator *op, int side)
{
    return max64(0, paired_operator_mean(op, side, &operator_fields[OP_CPU]));
}

static int by_cpu_moved(const void *a, const void *b)
{
    const struct paired_operator *first = *(struct paired_operator *const *)a;
    const struct paired_operator *second = *(struct paired_operator *const *)b;
    int order = compare64(second->cpu_moved_us, first->cpu_moved_us);

    return order ? order : strcmp(first->name, second->name);
}

bool paired_operators_make(struct paired_operators *operators, const struct side sides[SIDES])
{
    struct intmap by_name = {0};
    bool is_whole = true;
    size_t at = 0;

    *operators = (struct paired_operators){0};
    for (const struct side *side = sides; side < sides + SIDES; side++) {
        for (size_t run = 0; run < side->count; run++, at++) {
            const struct page *page = &side->runs[run].ledger.pages[BOOK_OPERATORS];
            for (size_t i = 0; i < page->count; i++) {
                struct paired_operator *op =
                    find(operators, &by_name, sides, page->rows[i]->is.name);
                is_whole &= op != NULL;
                if (op && !op->rows[at])
                    op->rows[at] = page->rows[i];
            }
        }
    }
    intmap_free(&by_name);
    for (size_t i = 0; i < operators->count; i++) {
        struct paired_operator *op = operators->items[i];
        op->cpu_moved_us = llabs(cpu_of(op, AFTER) - cpu_of(op, BEFORE));
    }
    if (operators->count)
        qsort(operators->items, operators->count, sizeof(void *), by_cpu_moved);
    return is_whole;
}

void paired_operators_free(struct paired_operators *operators)
{
    for (size_t i = 0; i < operators->count; i++)
        free(operators->items[i]);
    free(operators->items);
    *operators = (struct paired_operators){0};
}
