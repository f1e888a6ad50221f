#include "export/timeline/track.h"

#include <stdlib.h>

enum { CHANGES_A_BLOCK = 12 }; /* at least, on average: that bounds the blocks' memory */
enum { START, VALUE, FIELDS };

static size_t start_of(const struct track *track, size_t change)
{
    return (size_t)packed_at(&track->changes, FIELDS, change, START);
}

static int64_t value_of(const struct track *track, size_t change)
{
    return packed_at(&track->changes, FIELDS, change, VALUE);
}

bool track_add_all(struct track *track, size_t first, const int64_t *values, size_t count)
{
    int64_t last = track->changes.count ? track->last_value : UNKNOWN;

    for (size_t i = 0; i < count; i++) {
        if (max64(UNKNOWN, values[i]) == last)
            continue;
        last = max64(UNKNOWN, values[i]);
        if (!packed_add(&track->changes, FIELDS, (const int64_t[]){(int64_t)(first + i), last}))
            return false;
    }
    track->last_value = last;
    return true;
}

bool track_add(struct track *track, size_t sample, int64_t value)
{
    return track_add_all(track, sample, &value, 1);
}

/* How many values start at or before the sample. */
static size_t count_through(const struct track *track, size_t sample)
{
    int64_t count = (int64_t)track->changes.count;

    if (count == 0)
        return 0;
    /* A busy track changes in nearly every sample, which leaves little to search. */
    int64_t after = (int64_t)start_of(track, (size_t)count - 1) - (int64_t)sample;
    size_t high = (size_t)clamp64((int64_t)sample - (int64_t)start_of(track, 0) + 2, 0, count);
    size_t low = (size_t)clamp64(count - after - 1, 0, (int64_t)high);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (start_of(track, middle) <= sample)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t track_at(const struct track *track, size_t sample)
{
    size_t count = count_through(track, sample);
    return count ? value_of(track, count - 1) : UNKNOWN;
}

/* `*next` is count_through(first), and afterwards count_through(end). */
static struct digest read_on(const struct track *track, size_t first, size_t end, size_t *next)
{
    struct digest digest = DIGEST_EMPTY;
    uint64_t least = UINT64_MAX; /* which is UNKNOWN */
    size_t at = *next;

    for (int64_t value = at ? value_of(track, at - 1) : UNKNOWN;
         first < end && at < track->changes.count;) {
        size_t start = start_of(track, at), until = start < end ? start : end;
        int64_t ns = value < 0 ? 0 : track->edges[until] - track->edges[first];
        least = (uint64_t)value < least ? (uint64_t)value : least;
        digest.max = max64(digest.max, value);
        digest.weight += ns;
        digest.sum += (double)value * (double)ns;
        first = until;
        if (start <= end)
            value = value_of(track, at++);
    }
    digest.min = (int64_t)least;
    *next = at;
    return digest;
}

static struct digest read_changes(const struct track *track, size_t first, size_t end)
{
    return first < end ? read_on(track, first, end, &(size_t){count_through(track, first)})
                       : DIGEST_EMPTY;
}

static int64_t held_ns(const struct track *track, size_t change)
{
    return track->edges[start_of(track, change + 1)] - track->edges[start_of(track, change)];
}

/* Of changes `first` to `end - 1`, which are not the last. */
static struct digest digest_changes(const struct track *track, size_t first, size_t end)
{
    struct digest digest = DIGEST_EMPTY;

    for (size_t at = first; at < end; at++)
        digest_add(&digest, digest_of(value_of(track, at), held_ns(track, at), at));
    return digest;
}

/* Adds changes `first` to `end - 1`, as at most five. */
static bool thin_values(const struct track *track, size_t first, size_t end, struct track *out)
{
    struct digest whole = digest_changes(track, first, end);
    size_t min_at = first;

    while (value_of(track, min_at) != whole.min)
        min_at++;
    for (size_t at = first, until; at < end; at = until) {
        for (until = at + 1; until < end && at != min_at && at != whole.max_at && until != min_at &&
                             until != whole.max_at;)
            until++;
        if (!track_add(out, start_of(track, at), digest_mean(digest_changes(track, at, until))))
            return false;
    }
    return true;
}

static bool thin_ids(const struct track *track, size_t first, size_t end, struct track *out)
{
    size_t longest = first;

    for (size_t at = first + 1; at < end; at++)
        longest = held_ns(track, at) > held_ns(track, longest) ? at : longest;
    return track_add(out, start_of(track, first), value_of(track, longest));
}

bool track_thin(struct track *track, const int64_t *edges, int bits, bool is_of_ids)
{
    struct track thinner = {track->metric, .edges = edges};
    size_t count = track->changes.count;
    bool is_whole = true;

    track->edges = edges;
    for (size_t first = 0, end; is_whole && first < count; first = end) {
        size_t block_end = ((start_of(track, first) >> bits) + 1) << bits;
        for (end = first; end + 1 < count && (is_of_ids || value_of(track, end) >= 0) &&
                          start_of(track, end + 1) <= block_end;)
            end++;
        if (end > first) {
            is_whole = (is_of_ids ? thin_ids : thin_values)(track, first, end, &thinner);
        } else { /* it is unknown, or reaches into another block */
            is_whole = track_add(&thinner, start_of(track, end), value_of(track, end));
            end++;
        }
    }
    track_free(track);
    *track = thinner;
    return is_whole;
}

static struct digest read_blocks(const void *owner, size_t first, size_t end)
{
    struct digest digest = DIGEST_EMPTY;

    for (size_t at = first; at < end; at++)
        digest_add(&digest, ((const struct track *)owner)->blocks[at]);
    return digest;
}

bool track_finish(struct track *track, const int64_t *edges, size_t end)
{
    track->edges = edges;
    if (!track_add(track, end, UNKNOWN))
        return false;
    if (track->changes.count < CHANGES_A_BLOCK)
        return true;
    int bits = 0;
    while ((end - start_of(track, 0)) >> bits > track->changes.count / CHANGES_A_BLOCK)
        bits++;
    track->block_bits = bits;
    track->first_block = start_of(track, 0) >> bits;
    size_t count = blocks_up_to(end, bits) - track->first_block;
    if (!(track->blocks = calloc(count, sizeof *track->blocks)))
        return false;
    size_t next = count_through(track, track->first_block << bits);
    for (size_t i = 0, block = track->first_block; i < count; i++, block++)
        track->blocks[i] = read_on(track, block << bits, (block + 1) << bits, &next);
    return pyramid_build(&track->pyramid, (struct leaves){read_blocks, track}, count, 3);
}

void track_free(struct track *track)
{
    packed_free(&track->changes);
    free(track->blocks);
    free(track->pyramid.nodes);
}

struct digest track_read(const struct track *track, size_t first, size_t end)
{
    int bits = track->block_bits;
    size_t base = track->first_block;
    size_t low = (size_t)max64((int64_t)blocks_up_to(first, bits), (int64_t)base);
    size_t high = (size_t)min64((int64_t)(end >> bits), (int64_t)(base + track->pyramid.count));

    if (low >= high)
        return read_changes(track, first, end);
    struct digest digest =
        pyramid_read(&track->pyramid, (struct leaves){read_blocks, track}, low - base, high - base);
    digest_add(&digest, read_changes(track, first, low << bits));
    digest_add(&digest, read_changes(track, high << bits, end));
    return digest;
}
