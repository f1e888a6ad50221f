/* Prometheus's text format: the values at the window's last sample, in base units. Counters count
 * from the start of the run. */
#include <unistd.h>

#include "base/text.h"
#include "export/formats.h"

/* Tasks and CPUs would give a label value each. */
#define UNBOUNDED_SCOPES (ON_PROCESS | 1U << SCOPE_THREAD | 1U << SCOPE_CPU)

struct base_unit {
    const char *suffix; /* "" for a plain number */
    int decimals;
    int64_t factor;
};

static struct base_unit base_unit_of(enum metric_id id)
{
    const struct unit_info *unit = &units[metrics[id].unit];

    if (strcmp(unit->stored, "microseconds") == 0)
        return (struct base_unit){"seconds", 6, 1};
    if (strcmp(unit->stored, "ticks") == 0)
        return (struct base_unit){"seconds", 6, US_PER_S / sysconf(_SC_CLK_TCK)};
    if (strcmp(unit->stored, "millijoules") == 0)
        return (struct base_unit){"joules", 3, 1};
    if (strcmp(unit->stored, "count") == 0)
        return (struct base_unit){"", 0, 1};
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
    struct span rest = span_from(metrics[id].name), word;

    buffer_reset(name);
    buffer_printf(name, "mssample_%s", scope_names[scope]);
    while (span_next_field(&rest, '.', &word))
        if (!span_equals(word, scope_names[scope]) &&
            !(metric_is_counter(id) && span_equals(word, "total")))
            buffer_printf(name, "_%.*s", (int)word.len, word.at);
    buffer_printf(name, "%s%s%s", *suffix ? "_" : "", suffix, metric_is_counter(id) ? "_total" : "");
}

static void add_label(struct buffer *out, size_t start, const char *name, const char *value)
{
    buffer_printf(out, "%c%s=\"", out->len == start ? '{' : ',', name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            buffer_add_char(out, '\\');
        /* The format has no escape for what a terminal would obey. */
        if (*value != '\n' && ((unsigned char)*value < ' ' || *value == 0x7F))
            buffer_add_text(out, "\xEF\xBF\xBD");
        else
            buffer_add(out, *value == '\n' ? "n" : value, 1);
    }
    buffer_add_char(out, '"');
}

static void add_labels(struct buffer *out, const struct run *run, const struct identity *is)
{
    size_t start = out->len;

    if (run->rank >= 0)
        add_label(out, start, "rank", text_fixed(run->rank, 0).text);
    if (is && !(1U << is->scope & (ON_SYSTEM | ON_TREE | ON_SAMPLER))) {
        add_label(out, start, scope_names[is->scope], is->name);
        add_label(out, start, "id", text_fixed(is->id, 0).text);
    }
    if (is && is->scope == SCOPE_THREAD)
        add_label(out, start, "pid", text_fixed(is->parent, 0).text);
    if (out->len > start)
        buffer_add_char(out, '}');
}

static void write_family(const struct store *store, const struct selection *selection,
                         enum scope scope, enum metric_id id, struct stream *stream)
{
    struct base_unit unit = base_unit_of(id);
    struct buffer *out = &stream->buffer, name = {0};

    LIST_EACH (struct entity, entity, &store->living, link) {
        if (entity->is.scope != scope || !selection_has_name(selection, entity->is.name))
            continue;
        int64_t value = entity_column(entity, id)->last;
        if (value < 0)
            continue;
        if (name.len == 0) {
            spell_name(&name, scope, id);
            buffer_printf(out, "# HELP %s %s\n", buffer_text(&name), metrics[id].help);
            buffer_printf(out, "# TYPE %s %s\n", buffer_text(&name),
                          metric_is_counter(id) ? "counter" : "gauge");
        }
        buffer_add(out, name.data, name.len);
        add_labels(out, &store->run, &entity->is);
        value = min64(value, INT64_MAX / unit.factor) * unit.factor;
        buffer_printf(out, " %s\n", text_fixed(value, unit.decimals).text);
        stream_flush_if_full(stream);
    }
    out->failed |= name.failed;
    buffer_free(&name);
}

/* A textfile outlives its run, and these tell whether it is fresh. */
static void write_time(struct buffer *out, const struct run *run, const char *name,
                       const char *help, int64_t unix_ns)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s gauge\n%s", name, help, name, name);
    add_labels(out, run, NULL);
    buffer_printf(out, " %s\n", text_fixed(max64(0, unix_ns) / NS_PER_MS, 3).text);
}

static void write_store(const struct store *store, const struct selection *selection,
                        struct stream *stream)
{
    const struct run *run = &store->run;
    enum metric_id ids[METRIC_COUNT];

    write_time(&stream->buffer, run, "mssample_start_time_seconds", "When the run started",
               run->start_unix_ns);
    write_time(&stream->buffer, run, "mssample_sample_time_seconds", "When these values were read",
               add_saturating(run->start_unix_ns,
                              store_time(store, store_newest(store)) - run->start_ns));
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        size_t count = selection_metrics(selection, scope, ids);
        /* A difference of counters can fall when one is booked late, and rate() would take that
         * for a restart. */
        for (size_t i = 0; i < count; i++)
            if (!metrics[ids[i]].of)
                write_family(store, selection, scope, ids[i], stream);
    }
}

int prometheus_write(struct source source, const struct selection *selection, struct stream *stream)
{
    struct selection wanted = *selection;
    struct view view;

    if (!wanted.query.scopes)
        wanted.query.scopes = ((1U << SCOPE_COUNT) - 1) & ~UNBOUNDED_SCOPES;
    wanted.query.step_ns = 0;
    view_init(&view, &wanted.query, NULL, NULL);
    int status = view_fill(&view, source);
    if (status == 0 && view.samples)
        write_store(&view.store, &wanted, stream);
    view_free(&view);
    return status;
}
