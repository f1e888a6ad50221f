#include "recording/frame.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "base/files.h"

/* CRC-32 as zlib computes it, which is all of zlib that a recording would need. */
enum { CRC_STRIDE = 16 };
static uint32_t crc_table[CRC_STRIDE][256];

static void fill_crc_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 1; bit <= 8 * CRC_STRIDE; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320U : 0);
            if (bit % 8 == 0)
                crc_table[bit / 8 - 1][byte] = crc;
        }
    }
}

static uint64_t get_little(const char *bytes, int count)
{
    uint64_t value = 0;
    while (count--)
        value = value << 8 | (unsigned char)bytes[count];
    return value;
}

static void put_little(char *bytes, int count, uint64_t value)
{
    for (int i = 0; i < count; i++)
        bytes[i] = (char)(value >> 8 * i);
}

uint32_t frame_checksum(struct span bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t crc = UINT32_MAX;
    size_t at = 0;

    pthread_once(&once, fill_crc_table);
    for (; at + CRC_STRIDE <= bytes.len; at += CRC_STRIDE) {
        const unsigned char *next = (const unsigned char *)bytes.at + at;
        uint32_t before = crc;
        crc = 0;
#pragma GCC unroll 16
        for (int i = CRC_STRIDE - 1; i >= 0; i--)
            crc ^= crc_table[CRC_STRIDE - 1 - i][next[i] ^ (i < 4 ? before >> 8 * i & 255 : 0)];
    }
    for (; at < bytes.len; at++)
        crc = crc >> 8 ^ crc_table[0][(crc ^ (unsigned char)bytes.at[at]) & 255];
    return ~crc;
}

enum {
    AT_KIND = 8,
    AT_PACKED = 12,
    AT_RAW = 16,
    AT_BACK = 20,
    AT_AFTER = 24,
    AT_UNTIL = 32,
    AT_CHECKSUM = 40,
    AT_OWN_CHECKSUM = 44
};

void frame_encode(const struct frame *frame, char out[FRAME_HEADER_BYTES])
{
    memcpy(out, FRAME_SYNC, SYNC_BYTES);
    put_little(out + AT_KIND, 4, frame->kind);
    put_little(out + AT_PACKED, 4, frame->packed_bytes);
    put_little(out + AT_RAW, 4, frame->raw_bytes);
    put_little(out + AT_BACK, 4, frame->state_back);
    put_little(out + AT_AFTER, 8, (uint64_t)frame->after_ns);
    put_little(out + AT_UNTIL, 8, (uint64_t)frame->until_ns);
    put_little(out + AT_CHECKSUM, 4, frame->checksum);
    put_little(out + AT_OWN_CHECKSUM, 4, frame_checksum(span_of(out, AT_OWN_CHECKSUM)));
}

bool frame_decode(const char bytes[FRAME_HEADER_BYTES], struct frame *frame)
{
    if (memcmp(bytes, FRAME_SYNC, SYNC_BYTES) != 0 ||
        get_little(bytes + AT_OWN_CHECKSUM, 4) != frame_checksum(span_of(bytes, AT_OWN_CHECKSUM)))
        return false;
    *frame = (struct frame){
        .kind = (uint32_t)get_little(bytes + AT_KIND, 4),
        .packed_bytes = (uint32_t)get_little(bytes + AT_PACKED, 4),
        .raw_bytes = (uint32_t)get_little(bytes + AT_RAW, 4),
        .state_back = (uint32_t)get_little(bytes + AT_BACK, 4),
        .after_ns = (int64_t)get_little(bytes + AT_AFTER, 8),
        .until_ns = (int64_t)get_little(bytes + AT_UNTIL, 8),
        .checksum = (uint32_t)get_little(bytes + AT_CHECKSUM, 4),
    };
    return true;
}

void preamble_encode(char out[PREAMBLE_BYTES])
{
    memcpy(out, RECORDING_MAGIC, MAGIC_BYTES);
    put_little(out + MAGIC_BYTES, 4, RECORDING_VERSION);
}

uint32_t preamble_version(const char bytes[PREAMBLE_BYTES])
{
    return (uint32_t)get_little(bytes + MAGIC_BYTES, 4);
}

int parts_each(const char *path, int (*found)(void *context, const char *part, int64_t number),
               void *context)
{
    int folder_len = files_folder_len(path);
    char name[PATH_MAX];
    int status = 0;

    snprintf(name, sizeof name, "%.*s.", folder_len, path);
    DIR *folder = opendir(name);
    for (const struct dirent *entry; folder && !status && (entry = readdir(folder));) {
        struct span rest = span_from(entry->d_name);
        int64_t number;
        if (span_skip_prefix(&rest, path + folder_len) && span_skip_prefix(&rest, PART_INFIX) &&
            span_to_int(rest, &number)) {
            snprintf(name, sizeof name, "%.*s%s", folder_len, path, entry->d_name);
            status = found(context, name, number);
        }
    }
    if (folder)
        closedir(folder);
    return status;
}

bool recording_is_locked(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
