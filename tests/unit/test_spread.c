/* Late CPU against a tree's series of four samples, each 10 ms long. */
#include "sampler/spread.h"
#include "tests/unit/harness.h"

enum { SAMPLES = 4 };

static struct store store;
static struct spread wanted, fitted;

static struct entity *tree_that_ran(const int64_t ran_us[SAMPLES])
{
    store_init(&store, 100, 16 * MIB);
    REQUIRE(store_add_sample(&store, NS_PER_S));
    struct entity *tree =
        store_add_entity(&store, &(struct identity){.scope = SCOPE_TREE, .name = "tree"}, 0);
    REQUIRE(tree);
    for (int i = 0; i < SAMPLES; i++) {
        REQUIRE(store_add_sample(&store, NS_PER_S + 10 * NS_PER_MS * (i + 1)));
        store_add(&store, tree, M_CPU_TOTAL, ran_us[i]);
    }
    return tree;
}

static void check_series(const struct entity *tree, const int64_t ran_us[SAMPLES])
{
    const struct column *column = entity_column(tree, M_CPU_TOTAL);

    for (int i = 0; i < SAMPLES; i++)
        CHECK_INT(column_at(column, i + 1) - column_at(column, i), ran_us[i]);
    store_free(&store);
}

TEST(cpu_that_a_sample_has_no_room_for_moves_to_earlier_ones)
{
    struct entity *tree = tree_that_ran((int64_t[]){0, 7000, 10000, 9000});

    spread_plan(&wanted, &store, tree, M_CPU_TOTAL, 6000, 2, 0);
    spread_fit(&fitted, &wanted, &store, tree, 1);
    spread_apply(&fitted, &store, tree, M_CPU_TOTAL);
    check_series(tree, (int64_t[]){2000, 10000, 10000, 10000});
}

TEST(cpu_that_no_sample_has_room_for_is_left_out_or_shared_evenly)
{
    struct entity *tree = tree_that_ran((int64_t[]){10000, 9000, 10000, 10000});

    spread_plan(&wanted, &store, tree, M_CPU_TOTAL, 1401, 2, 0);
    spread_fit(&fitted, &wanted, &store, tree, 1);
    CHECK_INT(fitted.placed, 1000);
    spread_force_evenly(&fitted, &store, 1401);
    spread_apply(&fitted, &store, tree, M_CPU_TOTAL);
    check_series(tree, (int64_t[]){10100, 10100, 10100, 10101});
}
