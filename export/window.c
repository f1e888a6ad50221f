/* The window format, in JSON and msgpack. It lists series one after another, but samples arrive in
 * time order, so each series is chained through a spool until the last has come. */
#include <stdlib.h>

#include "base/text.h"
#include "export/encoder.h"
#include "export/formats.h"
#include "export/spool.h"
#include "export/wall_time.h"
#include "export/window_wall_time.h"

/* A repeated value, then others. */
struct piece {
    int64_t next; /* 0: none */
    int64_t repeated, repeat;
    int64_t count;
    int64_t values[SERIES_READ_MAX];
};

/* Pieces in the spool, then a repeated value, which is all that an idle task ever needs. */
struct chain {
    int64_t first, last; /* places in the spool, plus 1 */
    int64_t repeated, repeat;
    int64_t most;
};

/* What tells the entities of DESCRIBED_SCOPES apart. */
struct description {
    enum wait_state state;
    char on[ATTRIBUTE_TEXT_MAX + 1];
};

/* One entity's series. */
struct track {
    struct identity is;
    char name[ENTITY_NAME_MAX + 1];
    int64_t first, count;
    int64_t description; /* its place among the pieces, plus 1; or 0 */
    struct chain chains[];
};

struct window {
    const struct selection *selection;
    enum metric_id metrics[SCOPE_COUNT][METRIC_COUNT];
    size_t metric_counts[SCOPE_COUNT];
    struct spool pieces, ended_tracks;
    struct intmap tracks;
    size_t ended_series;
    struct chain times;
    int64_t samples, previous_ns;
};

static void chain_add(struct spool *spool, struct chain *chain, const int64_t *values,
                      int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        chain->most = max64(chain->most, values[i]);
    for (; count && (chain->repeat == 0 || *values == chain->repeated); count--, chain->repeat++)
        chain->repeated = *values++;
    if (count == 0)
        return;
    struct piece piece;
    piece.next = 0;
    piece.repeated = chain->repeated;
    piece.repeat = chain->repeat;
    chain->repeated = values[count - 1];
    for (chain->repeat = 0; count && values[count - 1] == chain->repeated; count--)
        chain->repeat++;
    piece.count = count;
    memcpy(piece.values, values, (size_t)count * sizeof *values);

    int64_t place = spool_size(spool) + 1;
    spool_add(spool, &piece, offsetof(struct piece, values) + (size_t)count * sizeof *values);
    if (chain->last)
        spool_overwrite(spool, chain->last - 1, &place, sizeof place);
    else
        chain->first = place;
    chain->last = place;
}

static void chain_write(struct encoder *encoder, const char *key, struct spool *spool,
                        const struct chain *chain, int64_t count, int decimals)
{
    struct piece piece;

    encode_begin(encoder, key, false, (size_t)count);
    for (int64_t place = chain->first; place && spool_read(spool, place - 1, &piece, sizeof piece);
         place = piece.next) {
        encoder->as->numbers(encoder, &piece.repeated, 1, piece.repeat, decimals);
        encoder->as->numbers(encoder, piece.values, (size_t)piece.count, 1, decimals);
    }
    encoder->as->numbers(encoder, &chain->repeated, 1, chain->repeat, decimals);
    encoder->as->end(encoder, false);
}

static size_t track_size(const struct window *window, enum scope scope)
{
    return sizeof(struct track) + window->metric_counts[scope] * sizeof(struct chain);
}

static bool is_shown(const struct window *window, const struct track *track, size_t at)
{
    enum scope scope = track->is.scope;
    return !selection_hides(window->selection, scope, window->metrics[scope][at],
                            track->chains[at].most);
}

static size_t count_series(const struct window *window, const struct track *track)
{
    size_t count = 0;

    for (size_t i = 0; track && i < window->metric_counts[track->is.scope]; i++)
        count += is_shown(window, track, i);
    return count;
}

static int64_t add_description(struct spool *spool, const struct fact *facts)
{
    struct description description = {wait_state_of(facts)};
    int64_t place = spool_size(spool) + 1;

    span_copy(span_or_empty(wait_on(facts)), description.on, sizeof description.on);
    spool_add(spool, &description, offsetof(struct description, on) + strlen(description.on) + 1);
    return place;
}

static int take_entity(struct window *window, const struct store *store,
                       const struct entity *entity, struct range slab)
{
    enum scope scope = entity->is.scope;
    struct range range = series_range(entity, slab);
    struct track *track = intmap_get(&window->tracks, entity->is.uid);
    int64_t values[SERIES_READ_MAX];

    if (window->metric_counts[scope] == 0 || (!track && range.last < range.first))
        return 0;
    if (!track) {
        if (!(track = intmap_add_new(&window->tracks, entity->is.uid, track_size(window, scope))))
            return error_no_memory();
        track->is = entity->is;
        track->first = window->samples + range.first - slab.first;
        if (1U << scope & DESCRIBED_SCOPES)
            track->description = add_description(&window->pieces, entity->facts);
        for (size_t i = 0; i < window->metric_counts[scope]; i++)
            track->chains[i].most = UNKNOWN;
    }
    span_copy(span_from(entity->is.name), track->name, sizeof track->name);
    for (size_t i = 0; i < window->metric_counts[scope] && range.first <= range.last; i++) {
        series_read(store, entity, window->metrics[scope][i], range, values);
        chain_add(&window->pieces, &track->chains[i], values, range.last - range.first + 1);
    }
    track->count += max64(0, range.last - range.first + 1);
    if (entity->last > slab.last)
        return 0;
    if (selection_has_name(window->selection, track->name)) {
        spool_add(&window->ended_tracks, track, track_size(window, scope));
        window->ended_series += count_series(window, track);
    }
    intmap_remove(&window->tracks, entity->is.uid);
    free(track);
    return 0;
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    struct window *window = context;
    int64_t times[SERIES_READ_MAX] = {0};
    int status = 0;

    if (window->samples == 0 && slab.first > 0)
        window->previous_ns = store_time(store, slab.first - 1) - store->run.start_ns;
    for (int64_t sample = slab.first; sample <= slab.last; sample++)
        times[sample - slab.first] = store_time(store, sample) - store->run.start_ns;
    chain_add(&window->pieces, &window->times, times, slab.last - slab.first + 1);
    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));)
        status = status ? status : take_entity(window, store, entity, slab);
    window->samples += slab.last - slab.first + 1;
    return status                  ? status
           : window->pieces.status ? window->pieces.status
                                   : window->ended_tracks.status;
}

static void write_description(struct encoder *encoder, struct spool *spool,
                              const struct track *track)
{
    struct description description = {0};

    spool_read(spool, track->description - 1, &description, sizeof description);
    encode_text(encoder, "state",
                track->is.scope == SCOPE_PEER ? NULL : wait_kinds[description.state].name);
    encode_text(encoder, "on", *description.on ? description.on : NULL);
}

static void write_track(struct encoder *encoder, struct window *window, const struct track *track)
{
    enum scope scope = track->is.scope;
    const char *parent_key = scope == SCOPE_THREAD ? "pid" : scope == SCOPE_PROCESS ? "ppid" : NULL;

    for (size_t i = 0; i < window->metric_counts[scope]; i++) {
        const struct metric *metric = &metrics[window->metrics[scope][i]];
        if (!is_shown(window, track, i))
            continue;
        encode_begin(encoder, NULL, true, track->description ? 10 : parent_key ? 9 : 8);
        encode_text(encoder, "scope", scope_names[scope]);
        encode_number(encoder, "id", track->is.id, 0);
        encode_number(encoder, "uid", track->is.uid, 0);
        if (parent_key)
            encode_number(encoder, parent_key, identity_parent(&track->is), 0);
        encode_text(encoder, "name", track->name);
        if (track->description)
            write_description(encoder, &window->pieces, track);
        encode_text(encoder, "metric", metric->name);
        encode_text(encoder, "unit", units[metric->unit].shown);
        encode_number(encoder, "first", track->first, 0);
        chain_write(encoder, "values", &window->pieces, &track->chains[i], track->count,
                    units[metric->unit].decimals);
        encoder->as->end(encoder, true);
    }
}

static const struct track *open_track(const struct window *window, const struct entity *entity)
{
    const struct track *track = intmap_get(&window->tracks, entity->is.uid);
    return track && selection_has_name(window->selection, track->name) ? track : NULL;
}

static void write_series(struct encoder *encoder, struct window *window, const struct store *store)
{
    union {
        struct track track;
        char room[sizeof(struct track) + METRIC_COUNT * sizeof(struct chain)];
    } ended;
    size_t count = window->ended_series;

    LIST_EACH (struct entity, entity, &store->living, link)
        count += count_series(window, open_track(window, entity));
    encode_begin(encoder, "series", false, count);
    LIST_EACH (struct entity, entity, &store->living, link)
        if (open_track(window, entity))
            write_track(encoder, window, open_track(window, entity));
    for (int64_t at = 0; at < spool_size(&window->ended_tracks) &&
                         spool_read(&window->ended_tracks, at, &ended, sizeof ended);
         at += (int64_t)track_size(window, ended.track.is.scope))
        write_track(encoder, window, &ended.track);
    encoder->as->end(encoder, false);
}

static int write_window(struct view_source source, const struct selection *selection,
                        struct encoder *encoder)
{
    struct window window = {.selection = selection, .previous_ns = UNKNOWN};
    struct window_wall_time wall = {0};
    struct view view;

    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        window.metric_counts[scope] = selection_metrics(selection, scope, window.metrics[scope]);
    view_init(&view, &selection->query, take_slab, &window);
    view.query.scopes |= view.query.scopes ? ON_WALL : 0;
    int status = view_fill(&view, source);
    if (status == 0 && (status = window_wall_time_make(&wall, &view)) == 0) {
        const struct run *run = &view.store.run;
        encode_begin(encoder, NULL, true, 9);
        encode_text(encoder, "format", "mssample.window");
        encode_number(encoder, "version", 1, 0);
        encode_text(encoder, "host", *run->host ? run->host : NULL);
        encode_number(encoder, "rank", run->rank, 0);
        encode_text(encoder, "start_unix_ns", text_fixed(run->start_unix_ns, 0).text);
        encode_number(encoder, "previous_time_s", window.previous_ns, 9);
        chain_write(encoder, "time_s", &window.pieces, &window.times, window.samples, 9);
        wall_time_encode(&wall.rows, NULL, encoder);
        write_series(encoder, &window, &view.store);
        encoder->as->end(encoder, true);
        status = window.pieces.status ? window.pieces.status : window.ended_tracks.status;
    }
    window_wall_time_free(&wall);
    view_free(&view);
    intmap_free_all(&window.tracks);
    spool_free(&window.pieces);
    spool_free(&window.ended_tracks);
    return status;
}

int window_write_json(struct view_source source, const struct selection *selection,
                      struct stream *stream)
{
    return write_window(source, selection,
                        &(struct encoder){.as = &json_encoding, .stream = stream, .line_depth = 2});
}

int window_write_msgpack(struct view_source source, const struct selection *selection,
                         struct stream *stream)
{
    return write_window(source, selection,
                        &(struct encoder){.as = &msgpack_encoding, .stream = stream});
}
