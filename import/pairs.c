#include "import/pairs.h"

#include <stdlib.h>

enum { OPEN_MAX = 200000 };

/* A begin that waits for its end. */
struct begun {
    struct link link;       /* in its track */
    struct begun *namesake; /* the one before it, of that track and name */
    struct foreign_span span;
    char texts[];
};

void pairs_add(struct pairs *pairs, struct input *input, struct foreign_span span, int64_t track,
               bool is_end)
{
    span.track = track;
    span.is_end = is_end;
    if (!input->status)
        input_note(input, sorter_add(&pairs->edges, &span));
}

static int64_t name_key(const struct foreign_span *span)
{
    char name[LABEL_TEXT_MAX + 1];

    span_copy(span->name, name, sizeof name);
    return (int64_t)((uint64_t)intmap_text_key(name) + (uint64_t)span->track * 31);
}

static int begin(struct pairs *pairs, const struct foreign_span *span)
{
    struct list *track = intmap_get(&pairs->tracks, span->track);
    struct begun *begun = malloc(sizeof *begun + span->domain.len + span->name.len);
    int64_t key = name_key(span);
    struct begun *namesake = intmap_get(&pairs->latest, key);

    if (!begun ||
        (!track && !(track = intmap_add_new(&pairs->tracks, span->track, sizeof *track))) ||
        !intmap_put(&pairs->latest, key, begun)) {
        free(begun);
        return error_no_memory();
    }
    *begun = (struct begun){.namesake = namesake, .span = *span};
    begun->span.domain.at = memcpy(begun->texts, span->domain.at, span->domain.len);
    begun->span.name.at = memcpy(begun->texts + span->domain.len, span->name.at, span->name.len);
    list_append(track, &begun->link);
    pairs->open_count++;
    return 0;
}

static struct begun *find_begin(const struct pairs *pairs, const struct foreign_span *end)
{
    const struct list *track = intmap_get(&pairs->tracks, end->track);
    const struct begun *last = track ? LIST_ITEM(track->last, struct begun, link) : NULL;

    if (!last)
        return NULL;
    /* Going by the name in both cases keeps its chain whole, even if two keys collide. */
    return intmap_get(&pairs->latest,
                      name_key(end->kind == EVENT_RANGE && end->name.len ? end : &last->span));
}

static void end(struct pairs *pairs, struct profile *profile, struct input *input,
                const struct foreign_span *edge)
{
    struct begun *begun = find_begin(pairs, edge);

    if (!begun) {
        profile->unpaired++;
        return;
    }
    struct list *track = intmap_get(&pairs->tracks, begun->span.track);
    begun->span.end_ns = edge->start_ns;
    profile_add(profile, input, input->at, &begun->span);
    if (!begun->namesake)
        intmap_remove(&pairs->latest, name_key(&begun->span));
    else if (!intmap_put(&pairs->latest, name_key(&begun->span), begun->namesake))
        input_note(input, error_no_memory());
    list_remove(track, &begun->link);
    if (track->count == 0) {
        intmap_remove(&pairs->tracks, begun->span.track);
        free(track);
    }
    pairs->open_count--;
    free(begun);
}

void pairs_finish(struct pairs *pairs, struct profile *profile, struct input *input)
{
    struct foreign_span edge;
    int status = input->status ? 0 : sorter_finish(&pairs->edges);

    while (!input_note(input, status) && (status = sorter_next(&pairs->edges, &edge)) > 0) {
        status = 0;
        if (edge.is_end)
            end(pairs, profile, input, &edge);
        else if (pairs->open_count < OPEN_MAX)
            status = begin(pairs, &edge);
        else
            status =
                error_set(-E2BIG, "%s: over %d spans have begun and not ended, which is the limit",
                          input->name, OPEN_MAX);
    }
    input_note(input, status);
    for (size_t i = 0; i < pairs->tracks.capacity; i++) {
        const struct list *track = pairs->tracks.slots[i].value;
        if (!track)
            continue;
        LIST_EACH_SAFE (struct begun, begun, track, link) {
            begun->span.end_ns = NEVER_CLOSED;
            profile_add(profile, input, input->at, &begun->span);
            free(begun);
        }
    }
    intmap_free_all(&pairs->tracks);
    intmap_free(&pairs->latest);
    sorter_free(&pairs->edges);
}
