#include "store/ledger.h"

#include <stdlib.h>

#include "base/heap.h"
#include "store/task_time.h"
#include "store/wait.h"

const char *const book_names[BOOK_COUNT] = {"operators", "programs", "processes", "threads",
                                            "gpus",      "waits",    "wall",      "peers"};
const enum scope book_scopes[BOOK_COUNT] = {SCOPE_OPERATOR, SCOPE_PROCESS, SCOPE_PROCESS,
                                            SCOPE_THREAD,   SCOPE_GPU,     SCOPE_WAIT,
                                            SCOPE_WALL,     SCOPE_PEER};

struct row *row_new(const struct identity *identity)
{
    size_t columns = (size_t)layouts[identity->scope].count;
    size_t name_size = strlen(identity->name) + 1;
    struct row *row = malloc(sizeof *row + columns * sizeof(int64_t) + name_size);

    if (!row)
        return NULL;
    *row = (struct row){.is = *identity, .count = 1};
    row->is.name = memcpy(&row->totals[columns], identity->name, name_size);
    for (size_t i = 0; i < columns; i++)
        row->totals[i] = UNKNOWN;
    return row;
}

void row_free(struct row *row)
{
    facts_free(row ? row->facts : NULL);
    free(row);
}

static struct row *with_facts(struct row *row, const struct fact *facts)
{
    if (!row || facts_copy(&row->facts, facts, false))
        return row;
    row_free(row);
    return NULL;
}

static struct row *row_copy(const struct row *from)
{
    struct row *row = from ? row_new(&from->is) : NULL;
    if (row) {
        row->count = from->count;
        memcpy(row->totals, from->totals, (size_t)layouts[from->is.scope].count * sizeof(int64_t));
    }
    return row ? with_facts(row, from->facts) : NULL;
}

static int64_t total_or_0(const struct row *row, enum metric_id metric)
{
    return metric_applies(metric, row->is.scope) ? max64(0, *row_total(row, metric)) : 0;
}

int64_t row_weight(const struct row *row)
{
    static const enum metric_id weights[] = {M_CPU_TOTAL, M_WALL_TIME, M_NETWORK_SENT,
                                             M_NETWORK_RECEIVED};
    int64_t weight = row->is.scope == SCOPE_WAIT ? total_or_0(row, M_TASKS_TIME) : 0;

    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weight = add_saturating(weight, total_or_0(row, weights[i]));
    return weight;
}

static bool ranks_below(const struct row *a, const struct row *b)
{
    int order = compare64(row_weight(a), row_weight(b));
    return order ? order < 0 : a->is.uid > b->is.uid;
}

int row_compare(const void *a, const void *b)
{
    const struct row *first = *(struct row *const *)a;
    const struct row *second = *(struct row *const *)b;
    int order = compare64(total_or_0(second, M_CPU_TOTAL), total_or_0(first, M_CPU_TOTAL));

    return order ? order : (int)ranks_below(first, second) - (int)ranks_below(second, first);
}

/* Frees `row`. Counters add up; peaks don't, since they were not all at once. */
static void merge(struct row *into, struct row *row)
{
    const struct layout *layout = &layouts[into->is.scope];
    for (int i = 0; i < layout->count; i++)
        into->totals[i] = metric_is_counter(layout->metric[i])
                              ? add_known(into->totals[i], row->totals[i])
                              : max64(into->totals[i], row->totals[i]);
    into->count = add_saturating(into->count, row->count);
    into->is.uid = min64(into->is.uid, row->is.uid);
    row_free(row);
}

static void drop_facts(struct row *row)
{
    facts_free(row->facts);
    row->facts = NULL;
}

static void fold_into_other(struct page *page, struct row *row)
{
    if (!page->other) {
        page->other = row;
        return;
    }
    merge(page->other, row);
    drop_facts(page->other);
}

static bool append(struct page *page, struct row *row)
{
    if (!array_reserve(&page->rows, &page->capacity, page->count + 1, sizeof(struct row *)))
        return false;
    page->rows[page->count++] = row;
    return true;
}

static bool is_lighter(const void *a, const void *b)
{
    return ranks_below(*(struct row *const *)a, *(struct row *const *)b);
}

static bool add_to_heap(struct page *page, struct row *row)
{
    if (page->count < LEDGER_ROWS) {
        if (!append(page, row))
            return false;
        heap_add(page->rows, page->count - 1, &row, sizeof(struct row *), is_lighter);
    } else if (ranks_below(row, page->rows[0])) {
        fold_into_other(page, row);
    } else {
        fold_into_other(page, page->rows[0]);
        heap_replace_top(page->rows, page->count, &row, sizeof(struct row *), is_lighter);
    }
    return true;
}

static int64_t key_of(const struct row *row)
{
    uint64_t key = (uint64_t)intmap_text_key(row->is.name);

    for (enum attribute_id id = 0; row->facts && id < ATTRIBUTE_COUNT; id++)
        key = key * 1000003 + (uint64_t)(row->facts[id].text ? intmap_text_key(row->facts[id].text)
                                                             : row->facts[id].number);
    return (int64_t)key;
}

static bool merge_by_key(struct page *page, struct row *row)
{
    struct row *known = intmap_get(&page->by_key, key_of(row));

    if (known)
        merge(known, row);
    return known;
}

static bool append_by_key(struct page *page, struct row *row)
{
    if (append(page, row) && intmap_put(&page->by_key, key_of(row), row))
        return true;
    page->count -= page->count && page->rows[page->count - 1] == row;
    fold_into_other(page, row);
    return false;
}

static bool is_bare_wait(const struct row *row)
{
    return row->is.scope == SCOPE_WAIT && !wait_on(row->facts);
}

/* An operator's time in a state is a counter for Prometheus, so while such rows are few they stay.
 */
static size_t find_lightest(const struct page *page)
{
    size_t bare = 0, least = SIZE_MAX;

    for (size_t i = 0; i < page->count; i++)
        bare += is_bare_wait(page->rows[i]);
    for (size_t i = 0; i < page->count; i++)
        if ((bare > LEDGER_ROWS * 3 / 4 || !is_bare_wait(page->rows[i])) &&
            (least == SIZE_MAX || ranks_below(page->rows[i], page->rows[least])))
            least = i;
    return least;
}

/* A million files become their folders, so that their time keeps its operator and its state. */
static void make_room(struct page *page)
{
    while (page->count >= LEDGER_ROWS) {
        size_t least = find_lightest(page);
        struct row *row = page->rows[least];
        intmap_remove(&page->by_key, key_of(row));
        page->rows[least] = page->rows[--page->count];
        if (!row->facts ||
            !(wait_widen(&row->facts[A_ON].text) || wait_widen(&row->facts[A_ON_OPERATOR].text)))
            fold_into_other(page, row);
        else if (!merge_by_key(page, row))
            append_by_key(page, row);
    }
}

/* Such a row keeps growing, so a newcomer always gets one, at the cost of the lightest. */
static bool add_by_key(struct page *page, struct row *row)
{
    if (merge_by_key(page, row))
        return true;
    make_room(page);
    return merge_by_key(page, row) || append_by_key(page, row);
}

bool ledger_add_row(struct ledger *ledger, enum book book, struct row *row, bool is_other)
{
    struct page *page = &ledger->pages[book];

    if (!row)
        return false;
    if (book == BOOK_PROGRAMS)
        drop_facts(row);
    if (!is_other && (book == BOOK_PROGRAMS || book >= BOOK_WAITS))
        return add_by_key(page, row);
    if (!is_other && add_to_heap(page, row))
        return true;
    fold_into_other(page, row);
    return is_other;
}

bool ledger_add_entity(struct ledger *ledger, const struct entity *entity, int64_t from_us,
                       int64_t to_us)
{
    const struct layout *layout = &layouts[entity->is.scope];
    bool whole = true;

    for (enum book book = 0; book < BOOK_COUNT; book++) {
        if (book_scopes[book] != entity->is.scope)
            continue;
        struct row *row = with_facts(row_new(&entity->is), entity->facts);
        for (int i = 0; row && i < layout->count; i++)
            row->totals[i] = entity_total(entity, layout->metric[i]);
        if (row && metric_applies(M_TASKS_TIME, entity->is.scope))
            *row_total(row, M_TASKS_TIME) = task_time_total_us(entity, from_us, to_us);
        whole &= ledger_add_row(ledger, book, row, false);
    }
    return whole;
}

bool ledger_copy(struct ledger *ledger, const struct ledger *from)
{
    bool whole = true;
    for (enum book book = 0; book < BOOK_COUNT; book++) {
        const struct page *page = &from->pages[book];
        for (size_t i = 0; i < page->count; i++)
            whole &= ledger_add_row(ledger, book, row_copy(page->rows[i]), false);
        if (page->other)
            whole &= ledger_add_row(ledger, book, row_copy(page->other), true);
    }
    return whole;
}

void ledger_free(struct ledger *ledger)
{
    for (struct page *page = ledger->pages; page < ledger->pages + BOOK_COUNT; page++) {
        for (size_t i = 0; i < page->count; i++)
            row_free(page->rows[i]);
        free(page->rows);
        row_free(page->other);
        intmap_free(&page->by_key);
    }
    *ledger = (struct ledger){0};
}
