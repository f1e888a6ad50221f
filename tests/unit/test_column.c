#include "store/column.h"
#include "store/search.h"
#include "tests/unit/faults.h"
#include "tests/unit/harness.h"
#include "tests/unit/seeded.h"

enum { SAMPLES = 4000, READ_MAX = 200 };

/* Small steps, repeats, falls, and jumps that no offset holds. */
static int64_t next_value(uint64_t *seed, int64_t before)
{
    switch (seeded_below(seed, 24)) {
    case 0:
        return UNKNOWN;
    case 1:
        return seeded_below(seed, INT64_C(1) << 40);
    case 2:
        return INT64_MAX - seeded_below(seed, 2);
    default:
        return seeded_below(seed, 2) ? before : add_saturating(before, seeded_below(seed, 100000));
    }
}

static bool agrees(const struct column *column, const int64_t *model, int64_t first, int64_t count)
{
    int64_t values[READ_MAX];

    column_read(column, first, count, values);
    for (int64_t i = 0; i < count; i++)
        if (values[i] != model[first + i] || column_at(column, first + i) != model[first + i])
            return false;
    return true;
}

static void follow_model(uint64_t seed, int64_t kept)
{
    static int64_t model[SAMPLES];
    struct column_pool pool = {0};
    struct column column;

    column_init(&column, 0);
    for (int64_t newest = 0; newest < SAMPLES; newest++) {
        int64_t from = newest;
        if (seeded_below(&seed, 20) == 0 && newest > pool.floor) {
            from = max64(pool.floor + 1, newest - seeded_below(&seed, 100));
            column_truncate(&column, &pool, from);
        }
        for (; from <= newest; from++) {
            if (seeded_below(&seed, 8) == 0) /* set twice in one sample */
                column_set(&column, &pool, from, 7);
            model[from] = next_value(&seed, from ? model[from - 1] : 0);
            column_set(&column, &pool, from, model[from]);
        }
        pool.floor = max64(0, newest - kept);
        if (seeded_below(&seed, 50) == 0)
            column_trim(&column, &pool);
        int64_t first = pool.floor + seeded_below(&seed, newest - pool.floor + 1);
        REQUIRE(agrees(&column, model, first, min64(READ_MAX, newest - first + 1)));
    }
    column_release(&column, &pool);
    column_pool_shrink(&pool, 0);
    CHECK(pool.bytes == 0 && pool.spare_bytes == 0 && pool.failures == 0);
}

TEST(a_column_agrees_with_an_array_through_rewrites_and_trims)
{
    static const int64_t kept[] = {1, 2, 40, 500, SAMPLES};
    int64_t held = faults_held_allocations();

    for (size_t i = 0; i < COUNT_OF(kept); i++)
        follow_model(i + 1, kept[i]);
    CHECK_INT(faults_held_allocations(), held);
}

TEST(changes_far_apart_keep_their_samples)
{
    static const int64_t samples[] = {0, UINT16_MAX, UINT16_MAX + 1, 200000, INT64_C(1) << 40};
    struct column_pool pool = {0};
    struct column column;

    column_init(&column, UNKNOWN);
    for (int64_t i = 0; i < (int64_t)COUNT_OF(samples); i++)
        column_set(&column, &pool, samples[i], i);
    for (int64_t i = 0; i < (int64_t)COUNT_OF(samples); i++) {
        CHECK_INT(column_at(&column, samples[i] - 1), i - 1);
        CHECK_INT(column_at(&column, samples[i]), i);
    }
    column_release(&column, &pool);
    column_pool_shrink(&pool, 0);
}

TEST(a_full_column_recycles_its_blocks)
{
    struct column_pool pool = {0};
    struct column column;
    int64_t allocations = 0;

    column_init(&column, 0);
    for (int64_t sample = 0; sample < 20000; sample++) {
        if (sample == 2000)
            allocations = faults_calls(FAULT_ALLOCATION);
        pool.floor = sample - 1000;
        column_set(&column, &pool, sample, sample * 1000);
    }
    CHECK_INT(faults_calls(FAULT_ALLOCATION), allocations);
    CHECK(pool.bytes < 1000 * 10);
    column_release(&column, &pool);
    column_pool_shrink(&pool, 0);
}

static int64_t item_at(const void *values, int64_t place)
{
    return ((const int64_t *)values)[place];
}

TEST(search_agrees_with_a_scan_however_uneven_the_pace)
{
    int64_t values[60];

    for (int64_t gap_at = 0; gap_at < (int64_t)COUNT_OF(values); gap_at++) {
        for (int64_t i = 0; i < (int64_t)COUNT_OF(values); i++)
            values[i] = 3 * i + (i > gap_at ? 7 * gap_at : 0);
        for (int64_t count = 1; count <= (int64_t)COUNT_OF(values); count += 19)
            for (int64_t wanted = 0, found = 0; wanted < values[count - 1] + 2; wanted++) {
                found += found + 1 < count && values[found + 1] <= wanted;
                CHECK_INT(search_rising(item_at, values, count, wanted), found);
            }
    }
}
