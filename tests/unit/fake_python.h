/* The memory of an interpreter that isn't there, for the reader's tests and its fuzzer.
 *
 * Its one thread, "worker", holds the GIL. It is in Thread.join, called by middle, called by outer.
 * Frame N, from the outermost, is at line 10 * (N + 1) + 1.
 * PyTorch has it as rank 1 of 2, and os.environ as rank 0 of 4. */
#pragma once

#include "sampler/python/internal.h"

enum { FAKE_PID = 77, FAKE_DEPTH = 3, FAKE_BYTES = 1 << 14 };
#define FAKE_START UINT64_C(0x7F0000000000)

extern struct fake_python {
    char bytes[FAKE_BYTES];
    size_t used;
    struct layout at;
    uint64_t state, gil, collector, frames[FAKE_DEPTH], codes[FAKE_DEPTH], names[FAKE_DEPTH];
    uint64_t group; /* PyTorch's object in C++ */
    int reads;
    void (*before_read)(void); /* or NULL */
} fake_python;

void fake_python_build(int minor_version, bool has_gnu_hash);
void fake_python_put(uint64_t address, uint64_t value, size_t size);
/* Returns as python_open does. Close *out whatever it returns. */
int fake_python_open(struct pythons *pythons, struct python **out,
                     char version[PYTHON_VERSION_MAX]);
