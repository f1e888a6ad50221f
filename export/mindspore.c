/* MindSpore's minddata_cpu_utilization file. Its readers do sums on every item, so where we don't
 * know a value this has 0, as MindSpore's own files do. */
#include "export/mindspore.h"

#include <stdlib.h>

#include "config/words.h"
#include "export/json_text.h"
#include "export/spool.h"

enum { MEGABYTE_DECIMALS = 3 };

/* One array of the file. It arrives by slab and leaves whole, so its values wait in the spool. */
struct array {
    struct piece {
        int64_t first, count, at;
    } * pieces;
    size_t count, capacity;
};

struct op {
    int id;
    int64_t tasks; /* the most at once */
    char name[ENTITY_NAME_MAX + 1];
    struct array user, system;
};

static const struct field {
    const char *group, *name;
    enum scope scope;
    enum metric_id metric;
} fields[] = {
    {"device_info", "user_utilization", SCOPE_SYSTEM, M_HOST_USER},
    {"device_info", "sys_utilization", SCOPE_SYSTEM, M_HOST_SYSTEM},
    {"device_info", "io_utilization", SCOPE_SYSTEM, M_HOST_IOWAIT},
    {"device_info", "idle_utilization", SCOPE_SYSTEM, M_HOST_IDLE},
    {"device_info", "context_switch_count", SCOPE_SYSTEM, M_SCHED_SWITCHES},
    {"device_info", "runnable_process", SCOPE_SYSTEM, M_SCHED_RUNNING},
    {"process_info", "user_utilization", SCOPE_TREE, M_CPU_USER},
    {"process_info", "sys_utilization", SCOPE_TREE, M_CPU_SYSTEM},
    {"process_memory_info", "vss_mbytes", SCOPE_TREE, M_MEMORY_VSS},
    {"process_memory_info", "rss_mbytes", SCOPE_TREE, M_MEMORY_RSS},
    {"process_memory_info", "pss_mbytes", SCOPE_TREE, M_MEMORY_PSS},
    {"system_memory_info", "total_sys_memory_mbytes", SCOPE_SYSTEM, M_HOST_MEMORY_TOTAL},
    {"system_memory_info", "available_sys_memory_mbytes", SCOPE_SYSTEM, M_HOST_MEMORY_AVAILABLE},
    {"system_memory_info", "used_sys_memory_mbytes", SCOPE_SYSTEM, M_HOST_MEMORY_USED},
};

struct mindspore {
    const struct selection *selection;
    struct stream *stream;
    struct spool spool;
    int64_t first, count; /* of the view's samples */
    int64_t cpus;
    struct array times, arrays[COUNT_OF(fields)];
    struct intmap ops;
    struct mindspore_ops *told; /* may be NULL */
    bool lacks_memory;
};

static void keep(struct mindspore *file, struct array *array, struct range range,
                 const int64_t *values)
{
    int64_t count = range.last - range.first + 1;

    while (count && values[count - 1] == 0)
        count--;
    if (count == 0)
        return;
    struct piece piece = {range.first - file->first, count, spool_size(&file->spool)};
    file->lacks_memory |= !ARRAY_APPEND(array->pieces, array->count, array->capacity, piece);
    spool_add(&file->spool, values, (size_t)count * sizeof *values);
}

static int64_t convert(const struct entity *entity, enum metric_id metric, int64_t sample,
                       int64_t value)
{
    enum unit unit = metrics[metric].unit;

    if (value < 0)
        return 0;
    if (unit == UNIT_PER_SECOND)
        return max64(0, series_growth(entity, metric, (struct range){sample, sample}));
    if (unit == UNIT_BYTES)
        return round64((double)value / MIB * (double)text_powers_of_ten[MEGABYTE_DECIMALS]);
    return round64((double)value / (double)text_powers_of_ten[units[unit].decimals]);
}

static void take_metric(struct mindspore *file, struct array *array, const struct store *store,
                        const struct entity *entity, enum metric_id metric, struct range range)
{
    int64_t values[SERIES_READ_MAX];

    series_read(store, entity, metric, range, values);
    for (int64_t sample = range.first; sample <= range.last; sample++) {
        int64_t *value = &values[sample - range.first];
        *value = sample == file->first && metric_is_counter(metric)
                     ? 0
                     : convert(entity, metric, sample, *value);
    }
    keep(file, array, range, values);
}

static struct op *op_for(struct mindspore *file, const struct identity *is)
{
    struct op *op = intmap_get(&file->ops, is->id);

    if (!op && !(op = intmap_add_new(&file->ops, is->id, sizeof *op))) {
        file->lacks_memory = true;
        return NULL;
    }
    op->id = is->id;
    span_copy(span_from(is->name), op->name, sizeof op->name);
    return op;
}

static void take_entity(struct mindspore *file, const struct store *store,
                        const struct entity *entity, struct range slab)
{
    struct range range = series_range(entity, slab);
    struct op *op;

    if (range.last < range.first)
        return;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].scope == entity->is.scope)
            take_metric(file, &file->arrays[i], store, entity, fields[i].metric, range);
    if (entity->is.scope == SCOPE_SYSTEM)
        file->cpus = max64(file->cpus, entity_total(entity, M_HOST_CPUS));
    if (entity->is.scope == SCOPE_OPERATOR &&
        selection_has_name(file->selection, entity->is.name) && (op = op_for(file, &entity->is))) {
        op->tasks = max64(op->tasks, entity_total(entity, M_TASKS));
        take_metric(file, &op->user, store, entity, M_CPU_USER, range);
        take_metric(file, &op->system, store, entity, M_CPU_SYSTEM, range);
    }
}

static int take_slab(void *context, const struct store *store, struct range range)
{
    struct mindspore *file = context;
    int64_t times_ms[SERIES_READ_MAX];

    file->first = file->count ? file->first : range.first;
    file->count += range.last - range.first + 1;
    for (int64_t sample = range.first; sample <= range.last; sample++)
        times_ms[sample - range.first] = store_time(store, sample) / NS_PER_MS;
    keep(file, &file->times, range, times_ms);
    LIST_EACH (struct entity, entity, &store->ended, link)
        take_entity(file, store, entity, range);
    LIST_EACH (struct entity, entity, &store->living, link)
        take_entity(file, store, entity, range);
    return file->lacks_memory ? error_no_memory() : file->spool.status;
}

static void write_array(struct mindspore *file, const char *key, const struct array *array,
                        int64_t first, int decimals)
{
    struct buffer *out = &file->stream->buffer;
    struct piece piece = {0};
    int64_t values[SERIES_READ_MAX] = {0};
    size_t next = 0;

    buffer_printf(out, "\"%s\":[", key);
    for (int64_t at = first; at < file->count && !file->stream->status; at++) {
        while (at >= piece.first + piece.count && next < array->count) {
            piece = array->pieces[next++];
            spool_read(&file->spool, piece.at, values, (size_t)piece.count * sizeof *values);
        }
        bool is_kept = at >= piece.first && at < piece.first + piece.count;
        buffer_add_text(out, at > first ? "," : "");
        buffer_add_text(out, text_fixed(is_kept ? values[at - piece.first] : 0, decimals).text);
        stream_flush_if_full(file->stream);
    }
    buffer_add_char(out, ']');
}

static void write_fields(struct mindspore *file)
{
    struct buffer *out = &file->stream->buffer;

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const struct field *field = &fields[i];
        if (i && strcmp(field[-1].group, field->group) == 0)
            buffer_add_char(out, ',');
        else
            buffer_printf(out, "%s,\n\"%s\":{", i ? "}" : "", field->group);
        write_array(file, field->name, &file->arrays[i], strcmp(field->group, "process_info") == 0,
                    metrics[field->metric].unit == UNIT_BYTES ? MEGABYTE_DECIMALS : 0);
    }
    buffer_add_char(out, '}');
}

static int compare_ops(const void *a, const void *b)
{
    return compare64((*(struct op *const *)a)->id, (*(struct op *const *)b)->id);
}

static void tell_of_op(struct mindspore_ops *told, const struct op *op, size_t id)
{
    enum { NAMED_MAX = 4 };

    buffer_printf(&told->pipeline, "%s\n{\"op_id\":%zu", id ? "," : "", id);
    json_add_text(&told->pipeline, "op_type", op->name);
    json_add_number(&told->pipeline, "num_workers", max64(1, op->tasks), 0);
    buffer_add_text(&told->pipeline, ",\"metrics\":null}");
    if ((size_t)op->id == id)
        return;
    if (told->renumbered_count < NAMED_MAX)
        buffer_printf(&told->renumbered, "%s%s is %zu", told->renumbered_count ? ", " : "",
                      word_quote(span_from(op->name)).text, id);
    else if (told->renumbered_count == NAMED_MAX)
        buffer_add_text(&told->renumbered, ", and so on");
    told->renumbered_count++;
}

/* Readers need ids from 0 to n - 1, and nothing else under "metrics". */
static int write_ops(struct mindspore *file)
{
    struct buffer *out = &file->stream->buffer;
    struct op **ops = calloc(file->ops.count + 1, sizeof(struct op *));
    size_t count = 0;

    if (!ops)
        return error_no_memory();
    for (size_t i = 0; i < file->ops.capacity; i++)
        if (file->ops.slots[i].value)
            ops[count++] = file->ops.slots[i].value;
    qsort(ops, count, sizeof(struct op *), compare_ops);
    buffer_add_text(out, ",\n\"op_info\":[");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%s\n{\"op_id\":%zu", i ? "," : "", i);
        json_add_text(out, "name", ops[i]->name);
        json_add_number(out, "mssample_id", ops[i]->id, 0);
        if (file->told)
            tell_of_op(file->told, ops[i], i);
        buffer_add_text(out, ",\"metrics\":{");
        write_array(file, "user_utilization", &ops[i]->user, 0, 0);
        buffer_add_char(out, ',');
        write_array(file, "sys_utilization", &ops[i]->system, 0, 0);
        buffer_add_text(out, "}}");
    }
    buffer_add_text(out, "]}\n");
    free(ops);
    return file->spool.status;
}

static void free_arrays(struct mindspore *file)
{
    for (size_t i = 0; i < file->ops.capacity; i++) {
        struct op *op = file->ops.slots[i].value;
        free(op ? op->user.pieces : NULL);
        free(op ? op->system.pieces : NULL);
    }
    intmap_free_all(&file->ops);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        free(file->arrays[i].pieces);
    free(file->times.pieces);
    spool_free(&file->spool);
}

int mindspore_write_telling(struct view_source source, const struct selection *selection,
                            struct stream *stream, struct mindspore_ops *told)
{
    struct mindspore file = {.selection = selection, .stream = stream, .told = told};
    struct query query = selection->query;
    struct view view;

    query.scopes = ON_SYSTEM | ON_TREE | ON_OPERATOR;
    view_init(&view, &query, take_slab, &file);
    int status = view_fill(&view, source);
    if (status == 0) {
        int64_t interval_ns = max64(query.step_ns, view.store.run.interval_ns);
        buffer_printf(&stream->buffer, "{\"cpu_processor_num\":%s", text_fixed(file.cpus, 0).text);
        json_add_number(&stream->buffer, "sampling_interval",
                        round64((double)interval_ns / NS_PER_MS), 0);
        buffer_add_text(&stream->buffer, ",\n");
        write_array(&file, "time_stamp", &file.times, 0, 0);
        write_fields(&file);
        status = write_ops(&file);
        if (told)
            told->interval_ms = round64((double)interval_ns / NS_PER_MS);
    }
    view_free(&view);
    free_arrays(&file);
    return status;
}

int mindspore_write(struct view_source source, const struct selection *selection,
                    struct stream *stream)
{
    return mindspore_write_telling(source, selection, stream, NULL);
}
