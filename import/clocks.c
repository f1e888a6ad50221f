/* Which clock a trace has, and so where a recording lies on it. */
#include <stdio.h>

#include "base/text.h"
#include "config/words.h"
#include "import/merge.h"

#define WALL_CLOCK_LEAST_NS                                              \
    (30LL * 365 * 86400 * NS_PER_S) /* no machine has been up for longer \
                                     */

enum { NAMES_MAX = 20000, NAME_BYTES = 128 };
enum side { THEIRS, OURS, SIDES };

struct sightings {
    int64_t count[SIDES], first_ns[SIDES];
    char name[NAME_BYTES];
};

static int64_t key_of(struct span name, char cut[NAME_BYTES])
{
    text_clean(name, cut, NAME_BYTES);
    return intmap_text_key(cut);
}

static void sight(struct sightings *seen, enum side side, int64_t start_ns)
{
    seen->first_ns[side] = seen->count[side]++ ? min64(seen->first_ns[side], start_ns) : start_ns;
}

bool clues_add_span(struct clues *clues, struct span name, int64_t start_ns, int64_t end_ns)
{
    char cut[NAME_BYTES];
    int64_t key = key_of(name, cut);
    struct sightings *seen = intmap_get(&clues->names, key);

    clues->earliest_ns = min64(clues->earliest_ns, start_ns);
    clues->latest_ns = max64(clues->latest_ns, end_ns);
    if (!seen && (name.len == 0 || clues->names.count >= NAMES_MAX))
        return true;
    if (!seen && !(seen = intmap_add_new(&clues->names, key, sizeof *seen)))
        return false;
    memcpy(seen->name, cut, strlen(cut) + 1);
    sight(seen, THEIRS, start_ns);
    return true;
}

/* Steps are no guide: a profiler's schedule skips some, and releases number them differently. */
static int sight_slab(void *names, const struct store *store, struct range slab)
{
    char cut[NAME_BYTES];

    for (struct event_range range = event_log_find(&store->events, slab.first, slab.last);
         range.first < range.end; range.first++) {
        const struct event *event = event_log_at(&store->events, range.first);
        struct sightings *seen = intmap_get(names, key_of(span_from(event->label->name), cut));
        if (seen && event->kind != EVENT_STEP && event->kind != EVENT_STEP_PART)
            sight(seen, OURS, event->start_ns - store->run.start_ns);
    }
    return 0;
}

/* Where both have a name equally often, its first occurrences are the same moment. */
static const struct sightings *rarest_shared(const struct intmap *names)
{
    const struct sightings *best = NULL;

    for (size_t i = 0; i < names->capacity; i++) {
        const struct sightings *seen = names->slots[i].value;
        if (seen && seen->count[OURS] == seen->count[THEIRS] &&
            (!best || seen->count[OURS] < best->count[OURS]))
            best = seen;
    }
    return best;
}

static int align_by_name(const struct merge *merge, struct clues *clues,
                         const struct recording *recording, int64_t *start_ns)
{
    struct query query = {INT64_MIN, INT64_MAX, .scopes = ON_SAMPLER, .wants_events = true};
    struct reading reading = {.recording = recording};
    struct view view;
    char text[ERROR_MAX];

    view_init(&view, &query, sight_slab, &clues->names);
    int status = view_fill(&view, reading_source(&reading));
    view_free(&view);
    if (status)
        return status;
    const struct sightings *shared = rarest_shared(&clues->names);
    if (!shared)
        return error_set(-EINVAL,
                         "%s has no wall clock, and no span that the recording has equally often; "
                         "say how far into the run its time 0 was, as --trace-start 2.5s",
                         merge->path);
    *start_ns = shared->first_ns[THEIRS] - shared->first_ns[OURS];
    snprintf(text, sizeof text, "%s has no wall clock, so it is lined up by the start of %s",
             merge->path, word_quote(span_from(shared->name)).text);
    merge->on_notice(text);
    return 0;
}

static void warn_if_apart(const struct merge *merge, const struct clues *clues, int64_t start_ns,
                          int64_t length_ns)
{
    int64_t before_ns = add_saturating(start_ns, -clues->latest_ns);
    int64_t after_ns = add_saturating(clues->earliest_ns, -add_saturating(start_ns, length_ns));
    char text[ERROR_MAX];

    if (before_ns <= 0 && after_ns <= 0)
        return;
    snprintf(text, sizeof text, "%s lies %s %s the recording; are they of the same run?",
             merge->path, text_duration(max64(before_ns, after_ns)).text,
             before_ns > 0 ? "before" : "after");
    merge->on_notice(text);
}

int clocks_align(const struct merge *merge, struct clues *clues, const struct recording *recording,
                 int64_t *start_ns)
{
    const struct run *run = &recording->run;
    bool has_wall_clock = clues->base_ns >= 0 || clues->earliest_ns > WALL_CLOCK_LEAST_NS;
    bool is_monotonic = run->start_ns > 0 && clues->earliest_ns >= run->start_ns &&
                        clues->earliest_ns <= run->start_ns + recording->last_ns;
    int status = 0;

    if (merge->zero_ns >= 0)
        *start_ns = -merge->zero_ns;
    else if (!has_wall_clock && !is_monotonic)
        status = align_by_name(merge, clues, recording, start_ns);
    else
        *start_ns = has_wall_clock ? run->start_unix_ns - max64(0, clues->base_ns) : run->start_ns;
    if (status == 0)
        warn_if_apart(merge, clues, *start_ns, recording->last_ns);
    return status;
}
