/* A write lock on a file that ends with this process, whatever children it has forked.
 *
 * A lock belongs to an open file, which a child shares through every descriptor. So this one is on
 * an open file that only a mapping holds, and forks leave that mapping out. Closing a descriptor in
 * a fork handler would do too, but could make the child wait for a stalled disk. */
#pragma once

#include "base/base.h"

/* Zeroed memory holds nothing. */
struct file_lock {
    void *mapping;
    bool is_on_descriptor; /* where the file can't be mapped */
    int fd;
};

/* `fd` is open for writing on `path`. False if another holds the lock, or `path` is now another
 * file. A file system with no locks is no reason to refuse. */
bool file_lock_take(struct file_lock *lock, int fd, const char *path);
/* Call it before closing that descriptor. */
void file_lock_release(struct file_lock *lock);
/* True only if it is sure that nobody holds the file, and that `path` still names it. */
bool file_lock_is_free(int fd, const char *path);
