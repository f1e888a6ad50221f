/* How to get from a frame to its caller's, from a file's .eh_frame. */
#pragma once

#include "sampler/native/elf_file.h"
#include "sampler/native/machine.h"

/* What a value may start from, apart from a register. */
enum { BASE_FRAME = REGISTER_COUNT, BASE_ZERO, BASE_UNKNOWN, BASE_UNDEFINED };

/* base + offset or, if it is loaded, the word at that address + addend. */
struct formula {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    bool is_loaded;
};

struct rule {
    struct formula frame; /* the caller's stack pointer, which DWARF calls the CFA */
    struct formula return_address;
    struct formula kept[KEPT_COUNT];
    uint64_t function; /* where it starts */
    uint32_t function_bytes;
    bool is_signal; /* the caller was interrupted, and made no call */
};

/* False if no rule covers `address`. */
bool rules_find(struct elf_file *file, const struct layout *layout, uint64_t address,
                struct rule *out);
