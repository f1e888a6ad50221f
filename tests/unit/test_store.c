#include <malloc.h>
#include <stdio.h>

#include "store/view.h"
#include "tests/unit/faults.h"
#include "tests/unit/harness.h"
#include "tests/unit/seeded.h"

#define STEP_NS (100 * NS_PER_MS)

static int64_t time_at(int64_t sample)
{
    return NS_PER_S + sample * STEP_NS;
}

static void begin(struct store *store, int64_t capacity, int64_t memory_limit)
{
    store_init(store, capacity, memory_limit);
    store->run.start_ns = time_at(0);
    REQUIRE(store_add_sample(store, time_at(0)));
}

static void next_sample(struct store *store)
{
    store_finish_samples(store);
    REQUIRE(store_add_sample(store, time_at(store->count)));
}

static struct entity *add(struct store *store, enum scope scope, int id, const char *name)
{
    struct identity identity = {.scope = scope, .id = id, .name = (char *)name};
    struct entity *entity = store_add_entity(store, &identity, store_newest(store));
    REQUIRE(entity);
    return entity;
}

static int64_t page_total(const struct page *page, enum metric_id metric)
{
    int64_t total = page->other ? *row_total(page->other, metric) : 0;
    for (size_t i = 0; i < page->count; i++)
        total += *row_total(page->rows[i], metric);
    return total;
}

TEST(a_window_holds_the_kept_samples_after_its_start_up_to_its_end)
{
    struct store store;

    for (begin(&store, 20, MIB); store.count < 90; next_sample(&store)) {
        for (int64_t start = time_at(-1); start <= time_at(store.count); start += STEP_NS / 2) {
            int64_t end = start + 7 * STEP_NS;
            struct range got = store_window(&store, start, end);
            bool agrees = got.first >= store.oldest && got.last < store.count;
            for (int64_t sample = max64(0, store.count - 20); sample < store.count; sample++)
                agrees &=
                    (sample >= got.first && sample <= got.last) ==
                    ((time_at(sample) > start || start == time_at(0)) && time_at(sample) <= end);
            REQUIRE(agrees);
        }
    }
    store_free(&store);
}

TEST(times_rise_even_if_the_clock_does_not)
{
    struct store store;

    begin(&store, 10, MIB);
    REQUIRE(store_add_sample(&store, time_at(0)) && store_add_sample(&store, time_at(-5)));
    CHECK(store_time(&store, 0) < store_time(&store, 1));
    CHECK(store_time(&store, 1) < store_time(&store, 2));
    store_free(&store);
}

TEST(adjacent_windows_add_up_and_totals_survive_a_wrap)
{
    struct store store;
    int64_t total = 0, kept_total = 0;

    begin(&store, 50, MIB);
    struct entity *tree = add(&store, SCOPE_TREE, 0, "tree");
    store_set(&store, tree, M_MEMORY_RSS, GIB);
    for (int64_t sample = 1; sample < 1000; sample++) {
        next_sample(&store);
        store_add(&store, tree, M_CPU_TOTAL, sample);
        store_set(&store, tree, M_MEMORY_RSS, sample);
        total += sample;
        kept_total += sample >= 950 ? sample : 0;
    }
    CHECK_INT(store.evicted, 950);
    CHECK_INT(entity_total(tree, M_CPU_TOTAL), total);
    CHECK_INT(entity_total(tree, M_MEMORY_RSS), GIB);
    for (int64_t middle = time_at(950); middle < time_at(999); middle += STEP_NS / 3) {
        struct range before = store_window(&store, 0, middle);
        struct range after = store_window(&store, middle, INT64_MAX);
        CHECK_INT(series_growth(tree, M_CPU_TOTAL, before) +
                      series_growth(tree, M_CPU_TOTAL, after),
                  kept_total);
        CHECK_INT(series_covered_ns(&store, before) + series_covered_ns(&store, after),
                  50 * STEP_NS);
    }
    store_free(&store);
}

TEST(the_first_sample_and_an_unknown_counter_have_no_rate)
{
    struct store store;
    int64_t values[3];

    begin(&store, 10, MIB);
    struct entity *thread = add(&store, SCOPE_THREAD, 1, "a");
    store_set(&store, thread, M_CPU_WAIT, UNKNOWN);
    next_sample(&store);
    store_add(&store, thread, M_CPU_TOTAL, 50000);
    store_add(&store, thread, M_CPU_SYSTEM, 20000);
    next_sample(&store);
    series_read(&store, thread, M_CPU_USER, (struct range){0, 2}, values);
    CHECK(values[0] == UNKNOWN && values[1] == 300000 && values[2] == 0);
    series_read(&store, thread, M_CPU_WAIT, (struct range){0, 2}, values);
    CHECK(values[0] == UNKNOWN && values[1] == UNKNOWN && values[2] == UNKNOWN);
    CHECK_INT(entity_total(thread, M_CPU_WAIT), UNKNOWN);
    store_free(&store);
}

TEST(late_amounts_land_in_their_own_samples)
{
    enum { SAMPLES = 600, BORN = 10 };
    int64_t model[SAMPLES] = {0};
    struct entity *thread = NULL;
    struct store store;
    uint64_t seed = 1;

    for (begin(&store, 100, MIB); store.count < SAMPLES; next_sample(&store)) {
        int64_t newest = store_newest(&store);
        int64_t first = max64(store_late_floor(&store), newest - seeded_below(&seed, 150));
        int64_t amounts[150];
        if (newest < BORN)
            continue;
        thread = thread ? thread : add(&store, SCOPE_THREAD, 1, "a");
        for (int64_t sample = first; sample <= newest; sample++) {
            amounts[sample - first] = seeded_below(&seed, 2) * seeded_below(&seed, 1000);
            model[max64(sample, BORN)] += amounts[sample - first];
        }
        store_add_late(&store, thread, M_CPU_WAIT, first, amounts);
        bool agrees = true;
        for (int64_t at = max64(store.oldest, BORN); at <= newest; at++)
            agrees &= series_growth(thread, M_CPU_WAIT, (struct range){at, at}) == model[at];
        REQUIRE(agrees);
    }
    store_free(&store);
}

/* Returns the CPU that it booked. */
static int64_t churn_once(struct store *store, struct entity **threads, size_t count,
                          uint64_t *seed)
{
    int64_t total = 0;

    next_sample(store);
    for (size_t i = 0; i < count; i++) {
        if (seeded_below(seed, 10) == 0) {
            store_end_entity(store, threads[i], store_newest(store) - 1);
            threads[i] = NULL;
        }
        threads[i] = threads[i] ? threads[i] : add(store, SCOPE_THREAD, (int)i, "worker");
        int64_t used = seeded_below(seed, 100000);
        store_add(store, threads[i], M_CPU_TOTAL, used);
        total += used;
    }
    store_finish_samples(store);
    return total;
}

TEST(capacity_and_memory_limit_hold_under_churn_and_no_cpu_is_lost)
{
    static const int64_t limits[][2] = {{30, 64 * MIB}, {36000, 256 * KIB}, {36000, 48 * KIB}};

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct entity *threads[20] = {0};
        struct ledger ledger = {0};
        struct store store;
        int64_t total = 0, heap = 0;
        uint64_t seed = i;

        for (begin(&store, limits[i][0], limits[i][1]); store.count < 3000;) {
            total += churn_once(&store, threads, COUNT_OF(threads), &seed);
            REQUIRE(store.count - store.oldest <= store.capacity);
            REQUIRE(store_bytes(&store) + store.pool.spare_bytes <= store.memory_limit);
            if (store.count == 1500)
                heap = faults_held_allocations();
        }
        CHECK(faults_held_allocations() < heap + heap / 10);
        CHECK(store.count - store.oldest >= 10);
        CHECK(store.evicted > 0 && store.evicted == store.oldest);
        REQUIRE(store_make_ledger(&store, &ledger));
        CHECK_INT(page_total(&ledger.pages[BOOK_THREADS], M_CPU_TOTAL), total);
        ledger_free(&ledger);
        store_free(&store);
    }
}

TEST(the_heap_holds_no_more_than_the_store_says)
{
    struct entity *threads[20] = {0};
    struct store store;
    uint64_t seed = 1;
    int64_t before = (int64_t)mallinfo2().uordblks;

    if (before == 0)
        SKIP("a sanitizer has replaced malloc");
    for (begin(&store, 36000, 4 * MIB); store.count < 6000;)
        churn_once(&store, threads, COUNT_OF(threads), &seed);
    CHECK(store.evicted > 0);
    CHECK((int64_t)mallinfo2().uordblks - before < store.memory_limit + 256 * KIB); /* the ledger */
    store_free(&store);
}

TEST(an_idle_thread_costs_no_memory_per_sample)
{
    struct entity *threads[100];
    struct store store;

    begin(&store, 1000, MIB);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = add(&store, SCOPE_THREAD, (int)i, "idle");
    CHECK(malloc_usable_size(threads[0]) < 640);
    while (store.count < 2000) {
        next_sample(&store);
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            store_set(&store, threads[i], M_CPU_TOTAL, 5000);
    }
    CHECK_INT(store.pool.bytes, 0);
    store_free(&store);
}

TEST(the_ledger_keeps_the_top_rows_and_sums_the_rest)
{
    enum { PROCESSES = 2503, REST = PROCESSES - LEDGER_ROWS };
    struct store store;

    begin(&store, 10, 64 * MIB);
    for (int i = 0; i < PROCESSES; i++) {
        int cpu = i * 1201 % PROCESSES + 1; /* each of 1 to PROCESSES, shuffled */
        char name[32];
        snprintf(name, sizeof name, "program %d", i % 1500);
        struct entity *process = add(&store, SCOPE_PROCESS, cpu, name);
        store_add(&store, process, M_CPU_TOTAL, cpu);
        store_set(&store, process, M_MEMORY_RSS, cpu);
        store_end_entity(&store, process, 0);
    }
    const struct page *page = &store.ledger.pages[BOOK_PROCESSES];
    REQUIRE(page->count == LEDGER_ROWS && page->other);
    for (size_t i = 0; i < page->count; i++)
        REQUIRE(page->rows[i]->is.id > REST);
    CHECK_INT(page->other->count, REST);
    CHECK_INT(*row_total(page->other, M_CPU_TOTAL), REST * (REST + 1) / 2);
    CHECK_INT(*row_total(page->other, M_MEMORY_RSS), REST);

    page = &store.ledger.pages[BOOK_PROGRAMS];
    CHECK_INT(page->count, LEDGER_ROWS);
    CHECK_INT(page_total(page, M_CPU_TOTAL), PROCESSES * (PROCESSES + 1) / 2);
    store_free(&store);
}

TEST(a_stepped_view_keeps_totals_and_peaks_across_slabs)
{
    struct query query = {.start_ns = INT64_MIN, .end_ns = INT64_MAX, .step_ns = 10 * STEP_NS};
    struct store store;
    struct view view;

    begin(&store, 1000, MIB);
    struct entity *tree = add(&store, SCOPE_TREE, 0, "tree");
    for (int64_t sample = 1; sample <= 100; sample++) {
        next_sample(&store);
        store_add(&store, tree, M_CPU_TOTAL, 1000);
        store_set(&store, tree, M_MEMORY_RSS, sample % 10 == 3 ? 1000 - sample : 1);
    }
    view_init(&view, &query, NULL, NULL);
    for (int64_t first = 0; first <= 100; first += 7)
        REQUIRE(view_take(&view, &store, (struct range){first, min64(100, first + 6)}) == 0);
    const struct entity *seen = store_find(&view.store, SCOPE_TREE, 0);
    REQUIRE(seen && view.store.count == 11);
    for (int64_t step = 1; step <= 10; step++) {
        CHECK_INT(store_time(&view.store, step), time_at(10 * step));
        CHECK_INT(series_growth(seen, M_CPU_TOTAL, (struct range){step, step}), 10000);
        CHECK_INT(column_at(entity_column(seen, M_MEMORY_RSS), step), 1007 - 10 * step);
    }
    view_free(&view);
    store_free(&store);
}

TEST(a_trend_is_the_same_whether_time_was_booked_late_or_at_once)
{
    enum { LATE = 3 }; /* so that marks fall between the bookings */
    const int64_t amounts[LATE] = {100, 300, 400};
    struct store store;

    begin(&store, 1000, MIB);
    struct entity *prompt = add(&store, SCOPE_OPERATOR, 1, "prompt");
    struct entity *late = add(&store, SCOPE_OPERATOR, 2, "late");
    store_set(&store, prompt, M_CPU_WAIT, 0);
    store_set(&store, late, M_CPU_WAIT, 0);
    for (int i = 0; i < 25 * LATE; i++) {
        next_sample(&store);
        store_add(&store, prompt, M_CPU_WAIT, amounts[i % LATE]);
        if (i % LATE == LATE - 1)
            store_add_late(&store, late, M_CPU_WAIT, store.count - LATE, amounts);
    }
    store_finish_samples(&store);

    REQUIRE(store.trend_count >= TREND_MARKS / 2);
    CHECK(entity_trend(prompt, M_CPU_WAIT)[store.trend_count - 1] > 0);
    for (int mark = 0; mark < store.trend_count; mark++)
        CHECK_INT(entity_trend(late, M_CPU_WAIT)[mark], entity_trend(prompt, M_CPU_WAIT)[mark]);
    store_free(&store);
}
