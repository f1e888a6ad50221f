/* All that depends on the processor. Registers have DWARF's numbers. */
#pragma once

#include <elf.h>

#include "base/span.h"

#if defined(__x86_64__)
enum { REGISTER_FRAME = 6, REGISTER_STACK = 7, REGISTER_CODE = 16, MACHINE = EM_X86_64 };
/* Those that a call keeps, and from which a frame may be found. */
#define KEPT_REGISTERS       \
    {                        \
        3, 6, 12, 13, 14, 15 \
    }
#define PERF_REGISTER_MASK UINT64_C(0xFF01FF)
#define PERF_REGISTER_ORDER                                      \
    {                                                            \
        0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 \
    }
#define CODE_ADDRESS_MASK UINT64_MAX
#elif defined(__aarch64__)
enum { REGISTER_FRAME = 29, REGISTER_STACK = 31, REGISTER_CODE = 32, MACHINE = EM_AARCH64 };
#define KEPT_REGISTERS \
    {                  \
        19, 29         \
    }
#define PERF_REGISTER_MASK (UINT64_C(1) << 19 | UINT64_C(0xF) << 29)
#define PERF_REGISTER_ORDER \
    {                       \
        19, 29, 30, 31, 32  \
    }
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* a signature may lie above */
#endif

static const uint8_t kept_registers[] = KEPT_REGISTERS;

enum {
    REGISTER_COUNT = REGISTER_CODE + 1,
    KEPT_COUNT = sizeof kept_registers,
    CALL_BYTES_MAX = 8,
    FRAME_RECORD_BYTES = 16, /* the caller's frame pointer, and the return address */
};

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* Bytes can be read backwards in more than one way, so both may hold. */
struct call_site {
    bool is_direct, is_indirect;
    int64_t distance; /* of a direct call's target, from the return address */
};

/* Reads the instruction that ends where `code` does. */
struct call_site machine_call_before(const uint8_t code[CALL_BYTES_MAX]);
/* Whether it begins with a jump through a pointer, as an entry of the PLT does. */
bool machine_is_stub(struct span code);
/* Whether it has a jump to `distance` bytes from its start. */
bool machine_jumps_to(struct span code, int64_t distance);
/* The least size of the frame at offset `at` of a function that has a frame pointer, and has saved
 * `saved_bytes` with the return address. 0 if it takes stack as it runs, or if we can't tell.
 * Clears *is_exact if alignment may have added to that. */
uint32_t machine_frame_bytes(struct span function, size_t at, uint32_t saved_bytes, bool is_call,
                             bool *is_exact);
