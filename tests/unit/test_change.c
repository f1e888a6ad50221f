#include "analysis/change.h"

#include <math.h>
#include <stdio.h>

#include "analysis/budget.h"
#include "base/error.h"
#include "tests/unit/harness.h"
#include "tests/unit/seeded.h"

enum { RUNS_MAX = 12, TRIALS = 2000, ROWS = 40 };

#define SPREAD(...) spread_of((int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static struct spread spread_of(const int64_t *values, size_t count)
{
    struct spread spread = {0};

    for (size_t i = 0; i < count; i++)
        spread_add(&spread, values[i]);
    return spread;
}

static double normal(uint64_t *seed)
{
    double first = (double)(1 + seeded_below(seed, 1 << 30)) / (1 << 30);
    double second = (double)seeded_below(seed, 1 << 30) / (1 << 30);
    return sqrt(-2 * log(first)) * cos(2 * M_PI * second);
}

/* A busy machine mostly adds time. The mean is 0, and the deviation 1. */
static double skewed(uint64_t *seed)
{
    return -log((double)(1 + seeded_below(seed, 1 << 30)) / (1 << 30)) - 1;
}

struct job {
    size_t runs;
    double seconds, deviation;
    double (*noise)(uint64_t *seed);
};

static struct summary runs[SIDES][RUNS_MAX];

static int64_t draw_us(struct job job, uint64_t *seed)
{
    return round64(fmax(0, 1e6 * job.seconds * (1 + job.deviation * job.noise(seed))));
}

static struct spread draw(struct job job, int side, uint64_t *seed)
{
    struct spread spread = {0};

    for (size_t i = 0; i < job.runs; i++)
        spread_add(&spread, runs[side][i].values[F_CPU_TOTAL_S] = draw_us(job, seed));
    return spread;
}

struct outcomes {
    int held, broken, covered, moved;
};

static struct outcomes try_budget(struct job before, struct job after)
{
    const struct side sides[SIDES] = {{"a", runs[BEFORE], before.runs},
                                      {"b", runs[AFTER], after.runs}};
    double truth = 100 * (after.seconds / before.seconds - 1);
    struct outcomes outcomes = {0};
    struct budget budget;
    uint64_t seed = 20;

    REQUIRE(budget_parse(&budget, "change.cpu.total_s > 10%") == 0);
    for (int trial = 0; trial < TRIALS; trial++) {
        struct spread first = draw(before, BEFORE, &seed), second = draw(after, AFTER, &seed);
        struct change change = change_between(first, second, CHANGE_RISK);
        outcomes.covered += change.low <= truth && truth <= change.high;
        outcomes.moved += change_verdict(change) >= VERDICT_HIGHER;
        /* One that can't be told would cost a search for the runs that it needs. */
        if (change.low <= 10 && change.high > 10)
            continue;
        int status = budget_check_change(&budget, sides);
        outcomes.held += status == 0;
        outcomes.broken += status && strstr(error_message(), "budget broken");
    }
    return outcomes;
}

TEST(five_runs_a_side_catch_a_regression_and_pass_an_unchanged_job)
{
    double (*const noises[])(uint64_t *) = {normal, skewed};

    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        const struct job job = {5, 10, 0.03, noises[i]}, slower = {5, 12, 0.03, noises[i]};
        struct outcomes same = try_budget(job, job), worse = try_budget(job, slower);
        CHECK(same.held >= TRIALS * 95 / 100);
        CHECK(same.moved <= TRIALS * 2 / 100);
        CHECK_INT(same.broken, 0);
        CHECK_INT(worse.held, 0);
        CHECK(worse.broken >= TRIALS * (noises[i] == normal ? 95 : 90) / 100);
    }
}

TEST(the_interval_holds_the_true_change_in_95_percent_of_trials)
{
    static const struct job pairs[][SIDES] = {
        {{5, 10, 0.03, normal}, {5, 12, 0.03, normal}},
        {{2, 10, 0.03, normal}, {2, 10, 0.03, normal}},
        {{3, 10, 0.01, normal}, {10, 5, 0.2, normal}},
        {{4, 10, 0.3, normal}, {12, 30, 0.01, normal}},
        {{5, 10, 0.05, normal}, {1, 20, 0.05, normal}},
        {{1, 10, 0.05, normal}, {5, 8, 0.05, normal}},
        {{5, 10, 0.1, skewed}, {5, 12, 0.1, skewed}},
    };

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        int covered = try_budget(pairs[i][BEFORE], pairs[i][AFTER]).covered;
        /* The count's own deviation is half a percent. */
        CHECK(covered >= TRIALS * 94 / 100);
        CHECK(covered <= TRIALS * 995 / 1000);
    }
}

/* With no noise before, it is Student's interval of one mean, whose t is in any table. */
TEST(the_interval_follows_students_table)
{
    static const struct {
        int64_t runs;
        double risk, t;
    } rows[] = {{2, 0.05, 12.706},  {3, 0.05, 4.303},   {5, 0.05, 2.776}, {31, 0.05, 2.042},
                {121, 0.05, 1.980}, {3, 0.001, 31.599}, {9, 0.001, 5.041}};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct spread after = {rows[i].runs, 100, (double)rows[i].runs};
        struct change change = change_between(SPREAD(100, 100), after, rows[i].risk);
        CHECK_NEAR(change.high, rows[i].t, 0.006 + rows[i].t / 1000);
        CHECK_NEAR(change.low, -rows[i].t, 0.006 + rows[i].t / 1000);
    }
}

static const char *verdict(struct spread before, struct spread after)
{
    return verdict_names[change_verdict(change_between(before, after, CHANGE_RISK))];
}

TEST(zeros_nulls_and_lone_runs_get_no_made_up_verdict)
{
    CHECK_TEXT(verdict(SPREAD(100), SPREAD(900)), "unknown");
    CHECK_TEXT(verdict(SPREAD(100, UNKNOWN, 100), SPREAD(900, 900)), "unknown");
    CHECK_TEXT(verdict(SPREAD(0, 0), SPREAD(0, 0)), "same");
    CHECK_TEXT(verdict(SPREAD(0, 0, 0), SPREAD(90, 100, 110)), "higher");
    CHECK_TEXT(verdict(SPREAD(90, 100, 110), SPREAD(0, 0, 0)), "lower");
    CHECK_TEXT(verdict(SPREAD(0, 0, 0), SPREAD(0, 0, 900)), "unknown");
    CHECK_TEXT(verdict(SPREAD(0, 900, 0), SPREAD(0, 0, 0)), "unknown");
    CHECK_TEXT(verdict(SPREAD(0, 0, 0), SPREAD(900)), "unknown");
    CHECK_TEXT(verdict(SPREAD(1000, 1000), SPREAD(1001, 1001)), "same");
    CHECK_TEXT(verdict(SPREAD(1000, 1000), SPREAD(1020, 1020)), "higher");
    CHECK_TEXT(verdict(SPREAD(INT64_MAX, INT64_MAX - 9999), SPREAD(1, 2)), "lower");
}

TEST(the_runs_that_it_asks_for_are_the_fewest_that_would_tell)
{
    struct spread before = SPREAD(95, 100, 105), after = SPREAD(99, 104, 109);
    int64_t needed = change_runs_needed(before, after, 10);

    before.runs = after.runs = needed;
    CHECK(change_between(before, after, CHANGE_RISK).high < 10);
    before.runs = after.runs = needed - 1;
    CHECK(change_between(before, after, CHANGE_RISK).high > 10);
    CHECK_INT(change_runs_needed(before, after, 4), UNKNOWN);
}

static int count_moved_parts(const struct comparison *comparison)
{
    int moved = 0;

    for (size_t i = 0; i < comparison->count; i++)
        moved += comparison->figures[i].kind != FIGURE_TOTAL &&
                 change_verdict(comparison->figures[i].change) >= VERDICT_HIGHER;
    return moved;
}

TEST(many_noisy_parts_raise_a_false_alarm_no_oftener_than_one)
{
    enum { COMPARISONS = 200 };
    static struct wait_row rows[SIDES][5][ROWS];
    static struct summary waiting[SIDES][5];
    const struct side sides[SIDES] = {{"a", waiting[BEFORE], 5}, {"b", waiting[AFTER], 5}};
    char names[ROWS][8];
    uint64_t seed = 20;
    int alarms = 0;

    for (int trial = 0; trial < COMPARISONS; trial++) {
        struct comparison comparison;
        for (int i = 0; i < SIDES * 5; i++) {
            struct wait_row *items = rows[i / 5][i % 5];
            for (int row = 0; row < ROWS; row++) {
                snprintf(names[row], sizeof names[row], "op%d", row);
                items[row] = (struct wait_row){
                    names[row], WAIT_TIMER, .us = draw_us((struct job){1, 1, 0.2, normal}, &seed)};
            }
            waiting[i / 5][i % 5].wall_time = (struct wait_rows){items, ROWS, .is_known = true};
            waiting[i / 5][i % 5].values[F_WALL_S] = ROWS * US_PER_S;
        }
        REQUIRE(comparison_make(&comparison, sides) == 0);
        CHECK(comparison.count > ROWS);
        alarms += count_moved_parts(&comparison) > 0;
        comparison_free(&comparison);
    }
    CHECK(alarms <= COMPARISONS * 5 / 100);
}

/* Of a run of one row, which lists these functions, by their number and percent. */
static int moved_among_listed(const int listed[SIDES][5][2])
{
    static struct wait_row row = {"main", WAIT_RUNNING, .us = US_PER_S};
    static struct summary alike[SIDES][2];
    const struct side sides[SIDES] = {{"a", alike[BEFORE], 2}, {"b", alike[AFTER], 2}};
    struct functions functions[SIDES] = {0};
    struct call_tree calls = {0};
    struct comparison comparison;

    for (int i = 0; i < SIDES * 5; i++) {
        const int *each = listed[i / 5][i % 5];
        const uint32_t frame[CALL_TREE_FIELDS_MAX] = {
            [FRAME_NAME] = call_tree_intern_text(&calls, 0, text_fixed(each[0], 0).text),
            [FRAME_FLAGS] = FRAME_IS_USERS};
        if (each[1])
            functions[i / 5].items[functions[i / 5].count++] =
                (struct function){call_tree_intern(&calls, 0, CALL_TREE_FRAMES, frame),
                                  .self_share = INT64_C(100) * each[1]};
    }
    for (int i = 0; i < SIDES * 2; i++) {
        struct summary *run = &alike[i / 2][i % 2];
        run->values[F_WALL_S] = US_PER_S;
        run->wall_time = (struct wait_rows){&row, 1, .is_known = true};
        run->explanations = (struct explanations){true, calls, &functions[i / 2]};
    }
    REQUIRE(comparison_make(&comparison, sides) == 0);
    int moved = count_moved_parts(&comparison);
    comparison_free(&comparison);
    call_tree_free(&calls);
    return moved;
}

TEST(a_function_that_only_changed_places_with_an_unlisted_one_has_not_moved)
{
    static const int swapped[SIDES][5][2] = {{{1, 20}, {2, 20}, {3, 15}, {4, 15}, {5, 14}},
                                             {{1, 20}, {2, 20}, {3, 15}, {4, 15}, {6, 14}}};
    static const int replaced[SIDES][5][2] = {{{1, 86}, {5, 14}}, {{1, 86}, {6, 14}}};

    CHECK_INT(moved_among_listed(swapped), 0);
    CHECK_INT(moved_among_listed(replaced), 2);
}
