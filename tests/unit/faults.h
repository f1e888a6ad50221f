/* Counts, fails and stalls the project's calls into libc. The linker's --wrap sends them here, so
 * calls made inside other libraries are not seen. Syncs never reach the disk. */
#pragma once

#include "base/base.h"

enum fault {
    FAULT_ALLOCATION, /* malloc, calloc, realloc, strdup, and zstd's compressor */
    FAULT_OPEN,       /* of outputs; the proc root's files go through openat */
    FAULT_WRITE,
    FAULT_TORN_WRITE, /* half of the bytes land, and the write after it fails */
    FAULT_SYNC,
    FAULT_RENAME,
    FAULT_LINK,
    FAULT_THREAD,
    FAULT_COUNT
};

#define FOREVER INT32_MAX

/* Calls so far, by every thread, failed ones included. Tests compare two readings. */
int64_t faults_calls(enum fault kind);
/* Blocks allocated, less blocks freed. */
int64_t faults_held_allocations(void);
int faults_open_descriptors(void);

/* Fails `count` calls in a row, starting with the `nth` from now; the next is the 1st. */
void faults_arm(enum fault kind, int64_t nth, int64_t count);
/* Blocks every write until faults_clear. */
void faults_stall_writes(void);
void faults_wait_for_stalled_write(void);
/* Ends every fault, as the end of a test does. Returns how many calls were made to fail. */
int64_t faults_clear(void);
