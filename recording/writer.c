#include "recording/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/files.h"
#include "recording/claim.h"
#include "recording/events.h"

/* Samples can't be read without a state, so the opening one is not left as the only one for long.
 */
#define FIRST_STATE_NS (500 * NS_PER_MS)
#define STATE_EVERY_NS (60 * NS_PER_S)
/* A state repeats every stack so far. So a large one comes less often, or they would fill the file.
 */
#define STATE_NS_PER_BYTE NS_PER_MS
#define STATE_GAP_MAX_NS (10 * STATE_EVERY_NS)

enum {
    COMPRESSION_LEVEL = 1,
    CHUNK_SAMPLES_MAX = 1024,
    CHUNK_EVENTS_MAX = 1 << 15,        /* unless one sample has more */
    CHUNK_ENTITY_SAMPLES_MAX = 100000, /* bounds a chunk's size, and how long it holds the lock */
};

int recorder_open(struct recorder *recorder, const char *path, const struct config *config)
{
    struct stat found;

    *recorder = (struct recorder){.path = strdup(path),
                                  .fd = -1,
                                  .mode = (int)config->file_mode,
                                  .sync_ns = config->sync_ns,
                                  .rotate_size = config->rotate_size,
                                  .rotate_keep = config->rotate_keep};
    if (!recorder->path)
        return error_no_memory();
    recorder->fd = claim_recording(path, recorder->mode, &recorder->lock);
    if (recorder->fd < 0)
        return recorder->fd;
    recorder->is_file = lstat(path, &found) == 0 && S_ISREG(found.st_mode);
    return 0;
}

void recorder_close(struct recorder *recorder)
{
    file_lock_release(&recorder->lock);
    if (recorder->fd >= 0)
        close(recorder->fd);
    for (size_t i = 0; i < COUNT_OF(recorder->queue); i++)
        buffer_free(&recorder->queue[i].payload);
    buffer_free(&recorder->unwritten);
    ZSTD_freeCCtx(recorder->compressor);
    free(recorder->path);
    *recorder = (struct recorder){.fd = -1};
}

static int64_t time_of(const struct store *store, int64_t sample)
{
    return sample < 0 ? UNKNOWN : store_time(store, sample) - store->run.start_ns;
}

/* False if memory ran out. */
static bool enqueue(struct recorder *recorder, const struct batch *batch)
{
    for (const struct record_kind *kind = record_kinds; kind->number; kind++) {
        struct collected *next = &recorder->queue[recorder->queued];
        buffer_reset(&next->payload);
        struct range spanned = kind->encode(batch, &next->payload);
        if (next->payload.failed) {
            recorder->queued = 0;
            return false;
        }
        next->frame = (struct frame){.kind = kind->number,
                                     .after_ns = time_of(batch->store, spanned.first),
                                     .until_ns = time_of(batch->store, spanned.last)};
        recorder->queued += next->payload.len > 0;
    }
    return true;
}

static bool owes_state(const struct recorder *recorder, const struct store *store)
{
    int64_t period_ns =
        recorder->state_ns < FIRST_STATE_NS
            ? FIRST_STATE_NS
            : clamp64(recorder->state_bytes * STATE_NS_PER_BYTE, STATE_EVERY_NS, STATE_GAP_MAX_NS);

    return recorder->has_gap || store->run.note_count != recorder->stated_notes ||
           (recorder->is_opened && (store->run.world_size != recorder->stated_world_size ||
                                    store->run.job != recorder->stated_job)) ||
           time_of(store, store_newest(store)) - recorder->state_ns >= period_ns;
}

/* What a frame had no room for, of the last sample that was collected. */
static struct event_range leftover_events(const struct recorder *recorder,
                                          const struct store *store)
{
    int64_t sample = recorder->next_sample - 1;
    struct event_range events = event_log_find(&store->events, sample, sample);

    events.first = max64(events.first, recorder->next_event);
    return events;
}

int recorder_collect(struct recorder *recorder, struct store *store, bool wants_state)
{
    int64_t most = clamp64(CHUNK_ENTITY_SAMPLES_MAX / (int64_t)(store->living.count + 1), 1,
                           CHUNK_SAMPLES_MAX);
    struct range range = {.first = max64(recorder->next_sample, store->oldest)};
    int64_t newest_ns = time_of(store, store_newest(store));

    if (store->count == 0)
        return 0;
    struct event_range events = leftover_events(recorder, store);
    range.last = range.first - 1;
    if (events.first >= events.end) {
        range.last =
            event_log_fit(&store->events, range.first,
                          min64(store_newest(store), range.first + most - 1), CHUNK_EVENTS_MAX);
        events = event_log_find(&store->events, range.first, range.last);
    }
    bool is_caught_up =
        range.last == store_newest(store) && events.end - events.first <= FRAME_EVENTS_MAX;
    events.end = min64(events.end, events.first + FRAME_EVENTS_MAX);
    /* Parts are put in order by the time they start at, so no two may share one. */
    bool is_full = recorder->is_file && recorder->rotate_size &&
                   recorder->size >= recorder->rotate_size && newest_ns > recorder->part_ns;
    /* A reader mends a gap from the state that follows it. */
    recorder->has_gap |= range.first > recorder->next_sample;
    bool has_state = is_caught_up && (wants_state || is_full || owes_state(recorder, store));

    if (!enqueue(recorder, &(struct batch){store, range, events, !recorder->is_opened, has_state,
                                           !recorder->is_snapshot}))
        return error_no_memory();

    if (has_state || !recorder->is_opened) {
        recorder->stated_world_size = store->run.world_size;
        recorder->stated_job = store->run.job;
    }
    recorder->is_opened = true;
    recorder->lost_samples += range.first - recorder->next_sample;
    recorder->lost_events += max64(0, events.first - recorder->next_event);
    recorder->next_event = events.end;
    recorder->next_sample = max64(range.first, range.last + 1);
    recorder->must_rotate = has_state && is_full && !store->run.ended;
    if (has_state) {
        recorder->state_ns = newest_ns;
        recorder->stated_notes = store->run.note_count;
        recorder->has_gap = false;
    }
    if ((has_state && wants_state) || recorder->must_rotate ||
        (recorder->sync_ns && newest_ns - recorder->synced_ns >= recorder->sync_ns)) {
        recorder->must_sync = recorder->is_file;
        recorder->synced_ns = newest_ns;
    }
    return !is_caught_up;
}

static int add_frame(struct recorder *recorder, struct collected *collected)
{
    struct buffer *out = &recorder->unwritten;
    struct frame *frame = &collected->frame;
    size_t bound = ZSTD_compressBound(collected->payload.len);
    size_t preamble = recorder->size ? 0 : PREAMBLE_BYTES;
    char *room = buffer_reserve(out, preamble + FRAME_HEADER_BYTES + bound);

    if (!recorder->compressor)
        recorder->compressor = ZSTD_createCCtx();
    if (!room || !recorder->compressor)
        return error_no_memory();
    char *packed = room + preamble + FRAME_HEADER_BYTES;
    size_t len = ZSTD_compressCCtx(recorder->compressor, packed, bound, collected->payload.data,
                                   collected->payload.len, COMPRESSION_LEVEL);
    if (ZSTD_isError(len))
        return error_set(-ENOMEM, "can't compress for %s: %s", recorder->path,
                         ZSTD_getErrorName(len));

    if (preamble)
        preamble_encode(room);
    recorder->size += (int64_t)preamble;
    if (frame->kind == FRAME_STATE) {
        recorder->state_at = recorder->size;
        recorder->state_bytes = (int64_t)len;
    }
    frame->packed_bytes = (uint32_t)len;
    frame->raw_bytes = (uint32_t)collected->payload.len;
    frame->state_back = recorder->size - recorder->state_at > UINT32_MAX
                            ? 0
                            : (uint32_t)(recorder->size - recorder->state_at);
    frame->checksum = frame_checksum(span_of(packed, len));
    frame_encode(frame, room + preamble);
    recorder->last_frame_at = out->len + preamble;
    recorder->size += FRAME_HEADER_BYTES + (int64_t)len;
    out->len += preamble + FRAME_HEADER_BYTES + len;
    return 0;
}

static int sync_file(struct recorder *recorder)
{
    int status = files_sync(recorder->fd, recorder->path);

    if (status || recorder->is_folder_synced)
        return status;
    status = files_sync_folder_of(recorder->path);
    recorder->is_folder_synced = status == 0;
    return status;
}

static void spell_part(const struct recorder *recorder, int64_t number, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s" PART_INFIX "%06" PRId64, recorder->path, number);
}

static int swap_in(struct recorder *recorder, const char *next)
{
    char part[PATH_MAX];

    spell_part(recorder, recorder->parts + 1, part);
    /* A link keeps the path valid throughout, for a reader. Not every file system has them. */
    bool is_linked = link(recorder->path, part) == 0;
    if (!is_linked && errno != ENOENT && rename(recorder->path, part))
        return error_system(error_from_errno(), "can't rotate %s", recorder->path);
    if (rename(next, recorder->path) == 0)
        return 0;
    int status = error_system(error_from_errno(), "can't rotate %s", recorder->path);
    is_linked ? unlink(part) : rename(part, recorder->path);
    return status;
}

/* Synced before it takes the recording's name, so that a power cut leaves no blank file there. */
static int start_part(int fd, struct span state, const char *path)
{
    char preamble[PREAMBLE_BYTES];

    preamble_encode(preamble);
    int status = files_write(fd, span_of(preamble, sizeof preamble), &(size_t){0}, path);
    if (status || (status = files_write(fd, state, &(size_t){0}, path)))
        return status;
    return files_sync(fd, path);
}

/* The state that ends one part also opens the next. If this fails, the current part goes on. */
static int rotate(struct recorder *recorder)
{
    struct span state = span_of(recorder->unwritten.data + recorder->last_frame_at,
                                recorder->unwritten.len - recorder->last_frame_at);
    char next[PATH_MAX];
    int folder_len = files_folder_len(recorder->path);

    snprintf(next, sizeof next, "%.*s.%s.next", folder_len, recorder->path,
             recorder->path + folder_len);
    unlink(next);
    int fd = files_create(next, recorder->mode);
    if (fd < 0)
        return error_system(fd, "can't rotate %s", recorder->path);
    struct file_lock lock;
    file_lock_take(&lock, fd, next);
    int status = start_part(fd, state, recorder->path);
    if (status || (status = swap_in(recorder, next))) {
        file_lock_release(&lock);
        close(fd);
        unlink(next);
        return status;
    }
    file_lock_release(&recorder->lock);
    close(recorder->fd);
    recorder->lock = lock;
    recorder->fd = fd;
    recorder->state_at = PREAMBLE_BYTES;
    recorder->part_ns = recorder->state_ns;
    recorder->size = PREAMBLE_BYTES + (int64_t)state.len;
    recorder->is_folder_synced = false;
    if (++recorder->parts >= recorder->rotate_keep && recorder->rotate_keep) {
        spell_part(recorder, recorder->parts + 1 - recorder->rotate_keep, next);
        unlink(next);
    }
    return 0;
}

int recorder_flush(struct recorder *recorder)
{
    int status = 0;

    for (; recorder->framed < recorder->queued; recorder->framed++)
        if ((status = add_frame(recorder, &recorder->queue[recorder->framed])))
            return status;
    status = files_write(recorder->fd, buffer_span(&recorder->unwritten), &recorder->written,
                         recorder->path);
    if (status)
        return status;

    /* Neither failure may hold back the samples that follow, so each waits for its next turn. */
    if (recorder->must_sync)
        status = sync_file(recorder);
    if (status == 0 && recorder->must_rotate)
        status = rotate(recorder);
    recorder->must_sync = recorder->must_rotate = false;
    recorder->queued = recorder->framed = recorder->written = 0;
    buffer_reset(&recorder->unwritten);
    return status;
}
