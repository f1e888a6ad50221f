#include "recording/scan.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"

enum { SEARCH_BYTES = 16384 };

const struct part *parts_at(const struct parts *parts, int64_t at)
{
    size_t low = 0;
    for (size_t left = parts->count; left > 1; left -= left / 2)
        low += parts->items[low + left / 2].base <= at ? left / 2 : 0;
    return &parts->items[low];
}

void scan_free(struct scan *scan)
{
    if (scan->spare.part)
        close(scan->spare.fd);
    scan->spare.part = NULL;
    buffer_free(&scan->packed);
}

/* How many bytes it read, which is fewer than `len` at the part's end. */
static int64_t read_at(struct scan *scan, const struct part *part, int64_t at, char *out,
                       int64_t len)
{
    if (part->fd < 0 && scan->spare.part != part) {
        int fd = open(part->path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return error_system(error_from_errno(), "can't open %s", part->path);
        if (scan->spare.part)
            close(scan->spare.fd);
        scan->spare.part = part;
        scan->spare.fd = fd;
    }
    ssize_t got = pread(part->fd < 0 ? scan->spare.fd : part->fd, out,
                        (size_t)clamp64(part->base + part->size - at, 0, len), at - part->base);
    return got < 0 ? error_system(error_from_errno(), "can't read %s", part->path) : got;
}

/* A frame that ends where the next begins has lost no bytes, so it hides no other. */
static bool can_pass_over(struct scan *scan, const struct part *part)
{
    char header[FRAME_HEADER_BYTES];
    int64_t next = scan->at + FRAME_HEADER_BYTES + scan->frame.packed_bytes;

    return scan->only_kind && scan->frame.kind != scan->only_kind &&
           read_at(scan, part, next, header, sizeof header) == sizeof header &&
           frame_decode(header, &(struct frame){0});
}

/* 1 if an intact frame starts at scan->at. */
static int try_frame(struct scan *scan, const struct part *part)
{
    char header[FRAME_HEADER_BYTES];
    struct frame *frame = &scan->frame;
    int64_t got = read_at(scan, part, scan->at, header, sizeof header);

    if (got < (int64_t)sizeof header || !frame_decode(header, frame))
        return (int)min64(got, 0);
    if (frame->packed_bytes > FRAME_BYTES_MAX || frame->raw_bytes > FRAME_BYTES_MAX)
        return error_set(-EFBIG, "%s declares a chunk of %s, and the limit is %s", part->path,
                         text_bytes(max64(frame->packed_bytes, frame->raw_bytes)).text,
                         text_bytes(FRAME_BYTES_MAX).text);
    if (frame->after_ns < UNKNOWN || frame->until_ns < frame->after_ns ||
        frame->until_ns > RECORDED_TIME_MAX)
        return error_set(-EBADMSG, "%s declares an impossible time range", part->path);
    if (scan->at + FRAME_HEADER_BYTES + frame->packed_bytes > part->base + part->size)
        return 0;
    buffer_reset(&scan->packed);
    if (can_pass_over(scan, part))
        return 1;
    char *room = buffer_reserve(&scan->packed, frame->packed_bytes);
    if (!room)
        return error_no_memory();
    got = read_at(scan, part, scan->at + FRAME_HEADER_BYTES, room, frame->packed_bytes);
    if (got < 0)
        return (int)got;
    scan->packed.len = (size_t)got;
    if (got == frame->packed_bytes && frame_checksum(buffer_span(&scan->packed)) == frame->checksum)
        return 1;
    scan->wasted_bytes += got;
    return scan->wasted_bytes > 4 * scan->parts->size
               ? error_set(-EBADMSG, "%s is made of chunks that overlap", part->path)
               : 0;
}

/* The next sync marker after scan->at, or `end`. */
static int64_t find_sync(struct scan *scan, const struct part *part, int64_t end)
{
    char block[SEARCH_BYTES];

    for (int64_t at = scan->at + 1; at < end; at += SEARCH_BYTES - SYNC_BYTES) {
        int64_t got = read_at(scan, part, at, block, sizeof block);
        if (got < 0)
            return got;
        const char *found = memmem(block, (size_t)got, FRAME_SYNC, SYNC_BYTES);
        if (found)
            return min64(end, at + (found - block));
    }
    return end;
}

int scan_next(struct scan *scan, int64_t limit)
{
    limit = min64(limit, scan->parts->size);
    while (scan->at < limit) {
        const struct part *part = parts_at(scan->parts, scan->at);
        if (scan->at < part->base + PREAMBLE_BYTES) {
            scan->at = part->base + PREAMBLE_BYTES;
            continue;
        }
        int found = try_frame(scan, part);
        if (found) {
            scan->frame_at = scan->at;
            scan->at += FRAME_HEADER_BYTES + (found > 0 ? scan->frame.packed_bytes : 0);
            return found;
        }
        int64_t next = find_sync(scan, part, min64(limit, part->base + part->size));
        if (next < 0)
            return (int)next;
        scan->skipped_runs++; /* from one marker to the next, so it was at least one frame */
        scan->skipped_bytes += next - scan->at;
        scan->at = next;
    }
    return 0;
}

/* The last frame before `limit` that ends by `time_ns`, by bisection: times never fall. */
static int find_last(struct scan *scan, int64_t time_ns, int64_t limit, struct frame *frame,
                     int64_t *frame_at)
{
    int found = 0;

    for (int64_t low = 0, high = limit; low < high;) {
        int64_t middle = low + (high - low) / 2;
        scan->at = middle;
        int status = scan_next(scan, high);
        if (status < 0)
            return status;
        if (status && scan->frame.until_ns <= time_ns) {
            *frame = scan->frame;
            *frame_at = scan->frame_at;
            low = scan->at;
            found = 1;
        } else {
            high = middle;
        }
    }
    return found;
}

int scan_seek_state(struct scan *scan, int64_t time_ns)
{
    int64_t limit = scan->parts->size;
    int64_t state_at = 0;
    int64_t frame_at = 0;
    struct frame frame = {0};
    int status;

    while ((status = find_last(scan, time_ns, limit, &frame, &frame_at)) > 0) {
        scan->at = limit = max64(0, frame_at - frame.state_back);
        status = scan_next(scan, limit + 1);
        if (status < 0)
            break;
        if (status && scan->frame.kind == FRAME_STATE && scan->frame.until_ns <= time_ns) {
            state_at = scan->frame_at;
            break;
        }
    }
    scan->at = state_at;
    scan->skipped_bytes = scan->skipped_runs = scan->wasted_bytes = 0;
    return status < 0 ? status : 0;
}
