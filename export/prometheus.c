/* Prometheus's text format: the values at the window's last sample, in base units. Counters count
 * from the start of the run, so a source need hand over no other sample. */
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "config/config.h"
#include "export/formats.h"
#include "export/wait_totals.h"

/* Each task, CPU, path or peer would be one more value of a label. */
#define UNBOUNDED_SCOPES (ON_PROCESS | ON_THREAD | 1U << SCOPE_CPU | DESCRIBED_SCOPES)
#define SINGLE_SCOPES (ON_SYSTEM | ON_TREE | ON_SAMPLER)
/* Of generated operators with no tasks, only so many are shown. It is not 0, since a brief program
 * is seldom running at a scrape, and the CPU of unseen threads goes to such an operator. */
enum { IDLE_SHOWN_MAX = 16 };
#define LATELY_US (300 * US_PER_S)

/* A stored value, times `factor` and over 10^decimals, is in this unit. */
struct base_unit {
    const char *suffix; /* "" for a plain number */
    int decimals;
    int64_t factor;
};

struct exposition {
    const struct store *store;
    const struct selection *selection;
    struct stream *stream;
    struct intmap holders; /* the entity that is shown for each scope and id */
    struct wait_totals waits;
    struct buffer name;
};

static struct base_unit base_unit_of(enum metric_id id)
{
    static const struct {
        const char *stored;
        struct base_unit base;
    } converted[] = {
        {"microseconds", {"seconds", 6, 1}},
        {"millijoules", {"joules", 3, 1}},
        {"count", {"", 0, 1}},
    };
    const struct unit_info *unit = &units[metrics[id].unit];

    for (size_t i = 0; i < COUNT_OF(converted); i++)
        if (strcmp(unit->stored, converted[i].stored) == 0)
            return converted[i].base;
    if (strcmp(unit->stored, "ticks") == 0)
        return (struct base_unit){"seconds", 6, US_PER_S / sysconf(_SC_CLK_TCK)};
    if (unit->is_counter)
        return (struct base_unit){unit->stored, 0, 1};
    if (strcmp(unit->shown, "percent") == 0)
        return (struct base_unit){"ratio", unit->decimals + 2, 1};
    return (struct base_unit){unit->shown, unit->decimals, 1};
}

/* The tree's cpu.total is mssample_tree_cpu_seconds_total. */
static void spell_name(struct buffer *name, enum scope scope, enum metric_id id)
{
    const char *suffix = base_unit_of(id).suffix;
    bool is_counter = metric_is_counter(id);
    struct span rest = span_from(metrics[id].name), word;

    buffer_reset(name);
    buffer_printf(name, "mssample_%s", scope_names[scope]);
    while (span_next_field(&rest, '.', &word)) {
        bool repeats_scope = word.at == metrics[id].name && span_equals(word, scope_names[scope]);
        if (!repeats_scope && !(is_counter && span_equals(word, "total")))
            buffer_printf(name, "_%.*s", (int)word.len, word.at);
    }
    buffer_printf(name, "%s%s%s", *suffix ? "_" : "", suffix, is_counter ? "_total" : "");
}

static void add_label(struct buffer *out, size_t start, const char *name, const char *value)
{
    struct buffer shown = {0};

    /* The format has no escape for what a terminal would obey. */
    text_add_printable(&shown, value);
    buffer_printf(out, "%c%s=\"", out->len == start ? '{' : ',', name);
    for (const char *at = buffer_text(&shown); *at; at++) {
        if (*at == '\\' || *at == '"')
            buffer_add_char(out, '\\');
        buffer_add_char(out, *at);
    }
    buffer_add_char(out, '"');
    out->failed |= shown.failed;
    buffer_free(&shown);
}

static bool is_generated(const struct identity *is)
{
    return is->scope == SCOPE_OPERATOR && is->id >= GENERATED_ID_FIRST;
}

/* Generated ids go by who came first, so a restart would start new series. This one follows from
 * the name, by FNV-1a, and must never change. */
static int64_t lasting_id(const struct identity *is)
{
    uint32_t hash = 2166136261U;

    if (!is_generated(is))
        return is->id;
    for (const char *at = is->name; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;
    return GENERATED_ID_FIRST + hash % (INT32_MAX - GENERATED_ID_FIRST);
}

/* `is` and `state` may be NULL. */
static void add_labels(struct buffer *out, const struct run *run, const struct identity *is,
                       const char *state)
{
    size_t start = out->len;

    if (run->rank >= 0)
        add_label(out, start, "rank", text_fixed(run->rank, 0).text);
    if (is && !(1U << is->scope & SINGLE_SCOPES)) {
        add_label(out, start, scope_names[is->scope], is->name);
        add_label(out, start, "id", text_fixed(lasting_id(is), 0).text);
    }
    if (is && is->scope == SCOPE_THREAD)
        add_label(out, start, "pid", text_fixed(is->parent, 0).text);
    if (state)
        add_label(out, start, "state", state);
    if (out->len > start)
        buffer_add_char(out, '}');
}

static void add_heading(struct buffer *out, const char *name, const char *help, bool is_counter)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  is_counter ? "counter" : "gauge");
}

static int64_t holder_key(const struct identity *is)
{
    if (is_generated(is))
        return intmap_text_key(is->name);
    return (int64_t)is->scope << 32 | (uint32_t)is->id;
}

static bool is_listed(const struct exposition *page, const struct entity *entity, enum scope scope)
{
    const struct identity *is = &entity->is;

    return is->scope == scope && intmap_get(&page->holders, holder_key(is)) == entity &&
           selection_has_name(page->selection, is->name);
}

/* `*help` is NULL once the family has its heading. */
static void write_state(struct exposition *page, const char *name, const char **help,
                        const struct identity *is, enum wait_state state, int64_t us)
{
    struct buffer *out = &page->stream->buffer;

    if (*help)
        add_heading(out, name, *help, true);
    *help = NULL;
    buffer_add_text(out, name);
    add_labels(out, &page->store->run, is, wait_kinds[state].name);
    buffer_printf(out, " %s\n", text_fixed(us, 6).text);
    stream_flush_if_full(page->stream);
}

/* WAIT_STATE_COUNT if it is not the wall time of a state. */
static enum wait_state state_of(enum metric_id id)
{
    enum wait_state state = 0;

    while (state < WAIT_STATE_COUNT && wait_kinds[state].wall != id)
        state++;
    return state;
}

static void write_wall_time(struct exposition *page, const struct entity *tree)
{
    const char *help = "Wall time, by the state in which its chain of waits ended";
    enum metric_id ids[METRIC_COUNT];
    size_t count = selection_metrics(page->selection, SCOPE_TREE, ids);

    for (size_t i = 0; i < count; i++)
        if (state_of(ids[i]) < WAIT_STATE_COUNT && entity_column(tree, ids[i])->last >= 0)
            write_state(page, "mssample_tree_wall_seconds_total", &help, NULL, state_of(ids[i]),
                        entity_column(tree, ids[i])->last);
}

static void write_stalled(struct exposition *page, const struct entity *tree)
{
    struct buffer *out = &page->stream->buffer;
    const char *name = "mssample_tree_stalled";

    add_heading(out, name, "1 while the job makes no progress", false);
    buffer_add_text(out, name);
    add_labels(out, &page->store->run, NULL, NULL);
    buffer_printf(out, " %d\n", entity_column(tree, M_STALLED_SINCE)->last >= 0);
}

static void write_waits(struct exposition *page)
{
    const char *help = "Time that its tasks were seen asleep, by what they waited for";

    LIST_EACH (struct entity, op, &page->store->living, link) {
        int64_t *by_state =
            is_listed(page, op, SCOPE_OPERATOR) ? wait_totals_of(&page->waits, op->is.name) : NULL;
        for (enum wait_state state = 0; by_state && state < WAIT_STATE_COUNT; state++) {
            if (by_state[state] > 0)
                write_state(page, "mssample_operator_waits_seconds_total", &help, &op->is, state,
                            by_state[state]);
            by_state[state] = 0; /* operators that share a name share their waits */
        }
    }
}

static void write_family(struct exposition *page, enum scope scope, enum metric_id id)
{
    struct base_unit unit = base_unit_of(id);
    struct buffer *out = &page->stream->buffer;
    bool has_heading = false;

    spell_name(&page->name, scope, id);
    out->failed |= page->name.failed;
    LIST_EACH (struct entity, entity, &page->store->living, link) {
        if (!is_listed(page, entity, scope))
            continue;
        int64_t value = entity_column(entity, id)->last;
        if (value < 0)
            continue;
        if (!has_heading)
            add_heading(out, buffer_text(&page->name), metrics[id].help, metric_is_counter(id));
        has_heading = true;
        buffer_add(out, page->name.data, page->name.len);
        add_labels(out, &page->store->run, &entity->is, NULL);
        value = min64(value, INT64_MAX / unit.factor) * unit.factor;
        buffer_printf(out, " %s\n", text_fixed(value, unit.decimals).text);
        stream_flush_if_full(page->stream);
    }
}

/* A textfile outlives its run, and these tell whether it is fresh. */
static void write_time(struct exposition *page, const char *name, const char *help, int64_t time_ns)
{
    struct buffer *out = &page->stream->buffer;
    int64_t unix_ns = max64(0, run_unix_ns(&page->store->run, time_ns));

    add_heading(out, name, help, false);
    buffer_add_text(out, name);
    add_labels(out, &page->store->run, NULL, NULL);
    buffer_printf(out, " %s\n", text_fixed(unix_ns / NS_PER_MS, 3).text);
}

/* An id can pass to another entity within one sample, and a series may appear only once. */
static bool hold(struct exposition *page, struct entity *entity)
{
    const struct entity *other = intmap_get(&page->holders, holder_key(&entity->is));

    return (other && other->is.uid > entity->is.uid) ||
           intmap_put(&page->holders, holder_key(&entity->is), entity);
}

/* Once the run has ended they all are, and their totals are its result. */
static bool is_idle(const struct store *store, const struct entity *entity)
{
    return is_generated(&entity->is) && !store->run.ended &&
           entity_column(entity, M_TASKS)->last == 0;
}

static bool had_task_lately(const struct store *store, const struct entity *entity)
{
    int64_t now_us = (store_time(store, store_newest(store)) - store->run.start_ns) / NS_PER_US;
    return now_us - entity_column(entity, M_TASKS_TIME_AT)->last < LATELY_US;
}

static bool outranks(const struct store *store, const struct entity *one,
                     const struct entity *other)
{
    if (had_task_lately(store, one) != had_task_lately(store, other))
        return had_task_lately(store, one);
    return entity_column(one, M_CPU_TOTAL)->last > entity_column(other, M_CPU_TOTAL)->last;
}

/* `shown` is in order, and the last may fall off its end. */
static void rank_idle(const struct store *store, struct entity *shown[IDLE_SHOWN_MAX],
                      struct entity *entity)
{
    for (size_t i = 0; entity && i < IDLE_SHOWN_MAX; i++) {
        struct entity *there = shown[i];
        if (there && !outranks(store, entity, there))
            continue;
        shown[i] = entity;
        entity = there;
    }
}

static int find_holders(struct exposition *page)
{
    struct entity *idle[IDLE_SHOWN_MAX] = {0};
    bool is_whole = true;

    LIST_EACH (struct entity, entity, &page->store->living, link) {
        if (!is_idle(page->store, entity))
            is_whole &= hold(page, entity);
        else if (selection_has_name(page->selection, entity->is.name))
            rank_idle(page->store, idle, entity);
    }
    for (size_t i = 0; i < IDLE_SHOWN_MAX && idle[i]; i++)
        is_whole &= hold(page, idle[i]);
    return is_whole ? 0 : error_no_memory();
}

static void write_page(struct exposition *page)
{
    const struct store *store = page->store;
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    enum metric_id ids[METRIC_COUNT];

    write_time(page, "mssample_start_time_seconds", "When the run started", store->run.start_ns);
    write_time(page, "mssample_sample_time_seconds", "When these values were read",
               store_time(store, store_newest(store)));
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        size_t count = selection_metrics(page->selection, scope, ids);
        /* A difference of counters can fall when one is booked late, and rate() would take that
         * for a restart. */
        for (size_t i = 0; i < count; i++)
            if (!metrics[ids[i]].of && state_of(ids[i]) == WAIT_STATE_COUNT)
                write_family(page, scope, ids[i]);
    }
    if (store->run.is_inspected && tree && is_listed(page, tree, SCOPE_TREE)) {
        write_wall_time(page, tree);
        if (selection_has_waits(page->selection, ON_TREE))
            write_stalled(page, tree);
    }
    write_waits(page);
}

int prometheus_write(struct view_source source, const struct selection *selection,
                     struct stream *stream)
{
    struct selection wanted = *selection;
    struct view view;
    struct exposition page = {.store = &view.store, .selection = &wanted, .stream = stream};

    if (!wanted.query.scopes)
        wanted.query.scopes = ((1U << SCOPE_COUNT) - 1) & ~UNBOUNDED_SCOPES;
    wanted.query.step_ns = 0;
    view_init(&view, &wanted.query, NULL, NULL);
    view.peek = selection_has_waits(&wanted, ON_OPERATOR) ? wait_totals_take : NULL;
    view.peek_context = &page.waits;
    int status = view_fill(&view, source);
    if (status == 0 && view.samples && (status = find_holders(&page)) == 0)
        write_page(&page);
    view_free(&view);
    intmap_free(&page.holders);
    wait_totals_free(&page.waits);
    buffer_free(&page.name);
    return status;
}
