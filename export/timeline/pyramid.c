#include "export/timeline/pyramid.h"

#include <stdlib.h>

int64_t digest_mean(struct digest digest)
{
    if (digest.min == digest.max || digest.weight == 0)
        return digest.max;
    return clamp64(round64(digest.sum / (double)digest.weight), digest.min, digest.max);
}

/* A NULL level is the leaves. */
static void add_run(struct digest *digest, const struct digest *level, struct leaves leaves,
                    size_t first, size_t end)
{
    if (!level)
        digest_add(digest, leaves.read(leaves.owner, first, end));
    for (size_t at = first; level && at < end; at++)
        digest_add(digest, level[at]);
}

bool pyramid_build(struct pyramid *pyramid, struct leaves leaves, size_t count, int fan_bits)
{
    size_t fan = (size_t)1 << fan_bits;

    *pyramid = (struct pyramid){count, fan_bits};
    if (count < fan)
        return true;
    struct digest *level = pyramid->nodes = calloc(count / (fan - 1), sizeof *level);
    const struct digest *below = NULL;

    for (size_t size = count / fan; level && size; below = level, level += size, size /= fan) {
        for (size_t at = 0; at < size; at++) {
            level[at] = DIGEST_EMPTY;
            add_run(&level[at], below, leaves, at * fan, (at + 1) * fan);
        }
    }
    return pyramid->nodes != NULL;
}

struct digest pyramid_read(const struct pyramid *pyramid, struct leaves leaves, size_t first,
                           size_t end)
{
    struct digest digest = DIGEST_EMPTY;
    const struct digest *level = NULL;
    int bits = pyramid->fan_bits;

    for (size_t size = pyramid->count; blocks_up_to(first, bits) < end >> bits; size >>= bits) {
        size_t whole_first = blocks_up_to(first, bits), whole_end = end >> bits;
        add_run(&digest, level, leaves, first, whole_first << bits);
        add_run(&digest, level, leaves, whole_end << bits, end);
        level = level ? level + size : pyramid->nodes;
        first = whole_first;
        end = whole_end;
    }
    add_run(&digest, level, leaves, first, end);
    return digest;
}
