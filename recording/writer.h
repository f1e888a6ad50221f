/* Appends a store's samples to a recording.
 *
 * recorder_collect copies from the store, under the caller's lock, and recorder_flush does the I/O.
 * What a flush could not write is kept and tried again, so a failure never leaves a torn frame in
 * the middle of the file. */
#pragma once

#include "base/buffer.h"
#include "base/file_lock.h"
#include "config/config.h"
#include "recording/kinds.h"

struct recorder {
    char *path;
    int fd, mode;
    struct file_lock lock;
    bool is_file;
    bool is_snapshot; /* leaves the store's revisions for the recorder that follows it live */
    int64_t sync_ns, rotate_size, rotate_keep;
    struct ZSTD_CCtx_s *compressor;

    struct collected {
        struct frame frame;
        struct buffer payload;
    } queue[RECORD_KINDS_MAX];
    size_t queued, framed;
    struct buffer unwritten;
    size_t written;         /* of `unwritten` */
    size_t last_frame_at;   /* in `unwritten` */
    int64_t size, state_at; /* of the current part, once `unwritten` is in it */

    int64_t next_sample, next_event;
    int64_t lost_samples, lost_events; /* evicted before they were collected */
    bool is_opened, has_gap, must_rotate, must_sync, is_folder_synced;
    int64_t stated_world_size, stated_job; /* found late, and needed of a run that is killed */
    int64_t state_ns, synced_ns, part_ns;  /* of the last state, sync and rotation */
    int64_t state_bytes;                   /* of the last one, as it is stored */
    size_t stated_notes;
    int64_t parts;
};

int recorder_open(struct recorder *recorder, const char *path, const struct config *config);
/* Takes the next samples, and a state if one is due or `wants_state`. Call it only after a flush
 * that succeeded. Returns 1 if more samples are waiting. */
int recorder_collect(struct recorder *recorder, struct store *store, bool wants_state);
int recorder_flush(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
