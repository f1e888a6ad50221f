/* Applies the payloads of a recording's frames to a store. */
#pragma once

#include "recording/payload.h"
#include "store/store.h"

enum { RECORDED_METRICS_MAX = 1024 };

/* Places in the arrays that docs/recording.md describes. */
enum { AT_UID, AT_SCOPE, AT_ID, AT_PARENT, AT_NAME, AT_FIRST, AT_LAST, AT_VALUES, AT_TREND };
enum { AT_ROW_COUNT = AT_NAME + 1, AT_ROW_IS_OTHER, AT_ROW_TOTALS };
enum { AT_NEWS_FACTS = AT_LAST + 1, AT_ROW_FACTS = AT_ROW_TOTALS + 1, AT_FACTS = AT_TREND + 1 };
enum { AT_METRIC = AT_UID + 1, AT_OFFSET, AT_BEFORE, AT_DELTAS };

struct replay {
    struct store store;
    struct labels labels;
    bool is_described;
    int64_t next_sample; /* as the file numbers them, which the store does only until a gap */
    int64_t shift;       /* the file's number less the store's */
    int64_t floor;       /* revisions reach back no further than this sample of the store */
    size_t metric_count;
    bool is_recorded[METRIC_COUNT];
    uint8_t metric_ids[RECORDED_METRICS_MAX][SCOPE_COUNT];
};

int decode_run(const msgpack_object *state, struct run *run);
/* Takes a state's run and metric table. */
int decode_description(struct replay *replay, const msgpack_object *state);
/* Starts an empty store from a state: its entities, their values, and the totals so far. */
int decode_state(struct replay *replay, const msgpack_object *state, const struct frame *frame);
int decode_samples(struct replay *replay, const msgpack_object *chunk);
/* Those of the samples up to the newest. */
int decode_events(struct replay *replay, const msgpack_object *chunk);

/* Adds the sample that the file numbers `number`, without its values. The store's first is a base.
 */
int decode_add_bare_sample(struct replay *replay, int64_t number, int64_t time_ns);
/* The entity that an item of "entities" describes, made if need be. NULL if its scope is unknown.
 */
struct entity *decode_entity(struct replay *replay, const msgpack_object *item);
/* Takes a map of attributes, which may be NULL, as `entity` may. */
void decode_facts(struct replay *replay, struct entity *entity, const msgpack_object *map);
/* M_NONE if this version has no such column. */
enum metric_id decode_metric(const struct replay *replay, const struct entity *entity,
                             const msgpack_object *number);

static inline int64_t decode_value(int64_t value)
{
    return clamp64(value, UNKNOWN, RECORDED_TIME_MAX);
}

/* Adds one sample that stands for all those lost before the frame at `at`, with the number and time
 * of the last of them. Its values come from the frames that follow, up to the next state, so its
 * rates are true means over the gap, and the totals are kept. */
int mend_gap(struct replay *replay, const struct parts *parts, int64_t at, int64_t number,
             int64_t time_ns);
