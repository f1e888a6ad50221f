/* What exports make of more waits than a quick job has. */
#include <stdio.h>

#include "export/formats.h"
#include "export/wait_totals.h"
#include "store/task_time.h"
#include "tests/unit/harness.h"

#define STEP_US INT64_C(1000)

static void next_sample(struct store *store)
{
    REQUIRE(store_add_sample(store, NS_PER_S + store->count * STEP_US * NS_PER_US));
}

static void begin(struct store *store, int64_t capacity)
{
    store_init(store, capacity, GIB);
    store->run.mode = RUN_LAUNCHED;
    store->run.start_ns = NS_PER_S;
    store->run.is_inspected = true;
    next_sample(store);
}

static struct entity *add(struct store *store, enum scope scope, int id, const char *state)
{
    struct entity *entity =
        store_add_entity(store, &(struct identity){0, scope, id, 1, "op"}, store_newest(store));

    REQUIRE(entity);
    if (state)
        store_set_fact(store, entity, A_STATE, UNKNOWN, span_from(state));
    return entity;
}

/* One task is in it for `samples`, and then it ends. */
static void wait_for(struct store *store, const char *state, enum attribute_id id, const char *on,
                     int samples)
{
    struct entity *wait = add(store, SCOPE_WAIT, (int)store->count, state);

    store_set_fact(store, wait, id, UNKNOWN, span_from(on));
    task_time_settle(store, wait, 1, 0);
    while (samples--)
        next_sample(store);
    task_time_settle(store, wait, 0, 0);
    store_end_entity(store, wait, store_newest(store));
}

static int64_t waited_us(const struct store *store, int64_t sample, enum wait_state state)
{
    struct wait_totals totals = {0};

    REQUIRE(wait_totals_take(&totals, store, (struct range){sample, sample}) == 0);
    int64_t us = wait_totals_of(&totals, "op") ? wait_totals_of(&totals, "op")[state] : 0;
    wait_totals_free(&totals);
    return us;
}

TEST(a_brief_wait_keeps_its_time_through_more_files_than_the_ledger_holds)
{
    enum { FILES = 2 * LEDGER_ROWS };
    struct store store;
    char path[32];

    begin(&store, 4);
    wait_for(&store, "child", A_ON_OPERATOR, "other", 1);
    for (int i = 0; i < FILES; i++) {
        snprintf(path, sizeof path, "/data/%d/file", i);
        wait_for(&store, "storage", A_ON, path, 2);
    }
    CHECK_INT(waited_us(&store, store_newest(&store), WAIT_CHILD), STEP_US);
    CHECK_INT(waited_us(&store, store_newest(&store), WAIT_STORAGE), STEP_US * 2 * FILES);
    store_free(&store);
}

TEST(totals_stand_at_their_sample_though_the_store_has_gone_on)
{
    struct store store;

    begin(&store, 100);
    for (int i = 0; i < 4; i++)
        wait_for(&store, "pipe", A_ON_OPERATOR, "other", 5);
    for (int64_t sample = 0; sample < store.count; sample++)
        CHECK_INT(waited_us(&store, sample, WAIT_PIPE), sample * STEP_US);
    store_free(&store);
}

static int scan_store(void *self, struct view *view)
{
    const struct store *store = self;
    struct range left = {0, store_newest(store)};
    int status = 0;

    while (!status && left.first <= left.last) {
        struct range slab = view_slab(view, store, left);
        status = view_take(view, store, slab);
        status = status ? status : view_deliver(view);
        left.first = slab.last + 1;
    }
    return status;
}

TEST(a_step_keeps_the_last_wait_and_not_the_highest_id)
{
    struct store store;
    struct view view;

    begin(&store, 100);
    struct entity *thread = add(&store, SCOPE_THREAD, 1, NULL);
    for (int id = 9; id >= 3; id--) {
        next_sample(&store);
        store_set(&store, thread, M_WAIT_ID, id);
    }
    view_init(&view, &(struct query){INT64_MIN, INT64_MAX, .step_ns = NS_PER_S}, NULL, NULL);
    CHECK_INT(view_fill(&view, (struct view_source){scan_store, &store}), 0);
    CHECK_INT(entity_column(store_find(&view.store, SCOPE_THREAD, 1), M_WAIT_ID)->last, 3);
    view_free(&view);
    store_free(&store);
}

static int64_t count_lines_with(const struct buffer *text, const char *part)
{
    struct span rest = buffer_span(text), line;
    int64_t count = 0;

    while (span_next_field(&rest, '\n', &line))
        count += memmem(line.at, line.len, part, strlen(part)) != NULL;
    return count;
}

TEST(a_trace_stops_at_its_limit_of_waits_and_says_so)
{
    struct selection all = {.query = {INT64_MIN, INT64_MAX}};
    struct stream stream = {.fd = STREAM_IN_MEMORY};
    struct store store;

    begin(&store, 300000);
    add(&store, SCOPE_WAIT, 0, "pipe");
    add(&store, SCOPE_WAIT, 1, "lock");
    struct entity *thread = add(&store, SCOPE_THREAD, 1, NULL);
    for (; store.count < 201000; next_sample(&store))
        store_set(&store, thread, M_WAIT_ID, store.count % 2);
    CHECK_INT(perfetto_write((struct view_source){scan_store, &store}, &all, &stream), 0);
    CHECK_INT(count_lines_with(&stream.buffer, "\"cat\":\"wait\""), 200000);
    CHECK_INT(count_lines_with(&stream.buffer, "too many waits"), 1);
    buffer_free(&stream.buffer);
    store_free(&store);
}
