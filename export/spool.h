/* Scratch bytes that stay in memory while they are few, and then move to a nameless file. */
#pragma once

#include "base/buffer.h"

struct spool {
    struct buffer tail;
    int64_t on_disk; /* the bytes before `tail` */
    int fd;          /* open once on_disk is not 0 */
    int status;      /* the first failure */
};

static inline int64_t spool_size(const struct spool *spool)
{
    return spool->on_disk + (int64_t)spool->tail.len;
}

/* Reads and overwrites stay within what one call of this added. */
void spool_add(struct spool *spool, const void *bytes, size_t len);
void spool_overwrite(struct spool *spool, int64_t at, const void *bytes, size_t len);
/* Reads at most `len`. False on failure. */
bool spool_read(struct spool *spool, int64_t at, void *out, size_t len);
void spool_free(struct spool *spool);
