/* The time in each stack is exact for any window, and outlives full tables and evicted samples. */
#include "store/view.h"
#include "tests/unit/harness.h"

enum { SAMPLES = 40, SPOTS = 3 };

static uint32_t level_in(int64_t sample, uint32_t spot)
{
    return spot == 1 ? LEVEL_OF_ONE : (uint32_t)(sample / spot % 3) * LEVEL_OF_ONE / 2;
}

static void fill(struct store *store, int64_t capacity)
{
    store_init(store, capacity, MIB);
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        REQUIRE(store_add_sample(store, sample * NS_PER_S));
        for (uint32_t spot = 1; spot <= SPOTS; spot++) {
            CHECK_INT(call_tree_intern(&store->calls, sample, CALL_TREE_SPOTS,
                                       (uint32_t[]){spot, 0, 0, 0, 0, 0}),
                      spot);
            REQUIRE(store_set_level(store, sample, spot, level_in(sample, spot)));
        }
        store_finish_samples(store);
    }
}

static int64_t truth_us(uint32_t spot, struct range range)
{
    int64_t us = 0;

    for (int64_t sample = max64(1, range.first); sample <= range.last; sample++)
        us += US_PER_S * level_in(sample, spot) / LEVEL_OF_ONE;
    return us;
}

TEST(a_window_of_stacks_is_exact_also_after_evictions)
{
    struct store store;

    fill(&store, SAMPLES / 2);
    for (int64_t first = store.oldest; first < SAMPLES - 4; first++) {
        struct call_tree window = {0};
        REQUIRE(call_tree_take(&window, &store, first, first + 1));
        REQUIRE(call_tree_take(&window, &store, first + 2, first + 4));
        for (uint32_t spot = 1; spot <= SPOTS; spot++)
            CHECK_INT(call_tree_total_us(&window, spot, window.taken_until_ns),
                      truth_us(spot, (struct range){first, first + 4}));
        call_tree_free(&window);
    }
    for (uint32_t spot = 1; spot <= SPOTS; spot++)
        CHECK_INT(call_tree_total_us(&store.calls, spot, (SAMPLES - 1) * NS_PER_S),
                  truth_us(spot, (struct range){0, SAMPLES - 1}));
    store_free(&store);
}

TEST(a_thread_that_stays_in_its_stack_is_logged_once)
{
    struct store store;
    size_t count, of_first = 0;

    fill(&store, SAMPLES);
    const struct level_change *changes = call_tree_changes(&store.calls, 0, &count);
    for (size_t i = 0; i < count; i++)
        of_first += changes[i].spot == 1;
    CHECK_INT((int64_t)of_first, 1);
    store_free(&store);
}

TEST(a_full_table_still_has_a_spot_for_time_with_no_stack)
{
    struct call_tree calls = {0};
    uint32_t stack = 1;

    while (call_tree_intern(&calls, 0, CALL_TREE_SPOTS, (uint32_t[]){1, 1, 0, stack, 0, 0}))
        stack++;
    CHECK(stack < call_tree_shapes[CALL_TREE_SPOTS].limit);
    CHECK(call_tree_intern(&calls, 0, CALL_TREE_SPOTS, (uint32_t[]){1, 1, 0, 1, 0, 0}) == 1);
    CHECK(call_tree_intern(&calls, 0, CALL_TREE_SPOTS, (uint32_t[]){2, 1, 0, 0, 0, 0}) == stack);
    call_tree_free(&calls);
}

TEST(no_file_can_make_a_stack_its_own_caller)
{
    uint32_t frames[STACK_DEPTH_MAX];
    struct call_tree calls = {0};

    REQUIRE(call_tree_put(&calls, CALL_TREE_STACKS, 1, (uint32_t[]){2, 7}));
    REQUIRE(call_tree_put(&calls, CALL_TREE_STACKS, 2, (uint32_t[]){1, 8}));
    CHECK_INT((int64_t)call_tree_unwind(&calls, 2, frames), 2);
    call_tree_free(&calls);
}
