/* The container of a recording: a preamble, then checksummed frames. See docs/recording.md. */
#pragma once

#include "base/span.h"

#define RECORDING_MAGIC "\x89MSSAMPLE\r\n\x1a"
#define FRAME_SYNC "\xf5MSSFRM\x9a"
#define FRAME_BYTES_MAX (64 * MIB) /* packed or not */
#define RECORDED_TIME_MAX (INT64_MAX / 4)
#define PART_INFIX ".part"

enum {
    RECORDING_VERSION = 1,
    MAGIC_BYTES = sizeof RECORDING_MAGIC - 1,
    PREAMBLE_BYTES = MAGIC_BYTES + 4,
    SYNC_BYTES = sizeof FRAME_SYNC - 1,
    FRAME_HEADER_BYTES = 48,
};

enum frame_kind { FRAME_STATE = 1, FRAME_SAMPLES = 2, FRAME_EVENTS = 3 };

struct frame {
    uint32_t kind;
    uint32_t packed_bytes, raw_bytes;
    uint32_t state_back; /* how far back the latest state starts; 0 if none or itself */
    /* From the run's start. It holds the samples with after < time <= until; -1 is before any. */
    int64_t after_ns, until_ns;
    uint32_t checksum; /* of the packed bytes */
};

uint32_t frame_checksum(struct span bytes);
void frame_encode(const struct frame *frame, char out[FRAME_HEADER_BYTES]);
/* False if it is not an intact header. */
bool frame_decode(const char bytes[FRAME_HEADER_BYTES], struct frame *frame);
void preamble_encode(char out[PREAMBLE_BYTES]);
uint32_t preamble_version(const char bytes[PREAMBLE_BYTES]);

/* Calls `found` with the number of each rotated part that stands beside `path`. */
int parts_each(const char *path, int (*found)(void *context, const char *part, int64_t number),
               void *context);
/* Whether a writer holds the file open. */
bool recording_is_locked(int fd);
