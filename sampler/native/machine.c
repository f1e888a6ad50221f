#include "sampler/native/machine.h"

static int32_t int32_at(const void *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

#if defined(__x86_64__)

enum { PROBE_BYTES = 4096, ARGUMENT_BYTES_MAX = 64, FRAME_BYTES_MAX = 1 << 28 };

/* The length of FF /2, from its first three bytes. 0 if it is something else. */
static size_t indirect_call_bytes(uint8_t opcode, uint8_t operand, uint8_t index)
{
    unsigned mode = operand >> 6, base = operand & 7;

    if (opcode != 0xFF || (operand >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool is_absolute = mode == 0 && (base == 4 ? index & 7U : base) == 5;
    return 2U + (base == 4) + (mode == 2 || is_absolute ? 4 : mode);
}

struct call_site machine_call_before(const uint8_t code[CALL_BYTES_MAX])
{
    const uint8_t *end = code + CALL_BYTES_MAX;
    struct call_site call = {.is_direct = end[-5] == 0xE8, .distance = int32_at(end - 4)};

    for (const uint8_t *at = code; at + 2 <= end; at++)
        call.is_indirect |=
            indirect_call_bytes(at[0], at[1], at + 2 < end ? at[2] : 0) == (size_t)(end - at);
    return call;
}

bool machine_is_stub(struct span code)
{
    span_skip_prefix(&code, "\xF3\x0F\x1E\xFA"); /* endbr64 */
    span_skip_prefix(&code, "\xF2");             /* bnd */
    return span_starts_with(code, "\xFF\x25");
}

bool machine_jumps_to(struct span code, int64_t distance)
{
    for (size_t at = 0; at + 5 <= code.len; at++)
        if ((code.at[at] == '\xE9' && (int64_t)at + 5 + int32_at(code.at + at + 1) == distance) ||
            (code.at[at] == '\xEB' && (int64_t)at + 2 + (int8_t)code.at[at + 1] == distance))
            return true;
    return false;
}

/* What an instruction subtracts from %rsp, if that is a constant. */
static int64_t constant_taken(struct span code)
{
    if (span_starts_with(code, "\x48\x83\xC4\x80")) /* add $-128 */
        return 128;
    if (span_skip_prefix(&code, "\x48\x83\xEC"))
        return code.len ? (int8_t)code.at[0] : 0;
    return span_skip_prefix(&code, "\x48\x81\xEC") && code.len >= 4 ? int32_at(code.at) : 0;
}

/* A sub, mov or cmp of %rsp with a register other than %rbp, or an `and` with a large mask. */
static bool takes_any_amount(const uint8_t code[3])
{
    bool is_on_stack_pointer = (code[0] & 0xFB) == 0x48 && (code[2] & 0xC7) == 0xC4;
    bool is_from_frame_pointer = code[0] == 0x48 && code[2] == 0xEC;

    return is_on_stack_pointer && !is_from_frame_pointer &&
           (code[1] == 0x29 || code[1] == 0x89 || code[1] == 0x39 ||
            (code[1] == 0x81 && code[2] == 0xE4));
}

/* There the frame may be only half built, or half gone. */
static bool is_push_or_pop(struct span code)
{
    span_skip_prefix(&code, "\x41");
    return code.len && (code.at[0] & 0xF0) == 0x50;
}

/* This matches bytes at every offset, with no decoder. A false match mostly gives up. */
uint32_t machine_frame_bytes(struct span function, size_t at, uint32_t saved_bytes, bool is_call,
                             bool *is_exact)
{
    const char *prologue = memmem(function.at, at, "\x48\x89\xE5", 3); /* mov %rsp,%rbp */
    int64_t locals = 0, last = PROBE_BYTES;

    if (!prologue || (!is_call && is_push_or_pop(span_of(function.at + at, function.len - at))))
        return 0;
    const char *here = function.at + at;
    span_take(&function, (size_t)(prologue - function.at));
    for (; function.len >= 3; span_take(&function, 1)) {
        int64_t taken = constant_taken(function);
        if (takes_any_amount((const uint8_t *)function.at))
            return 0;
        if (span_starts_with(function, "\x48\x83\xE4")) /* and */
            *is_exact = false;
        /* A large frame may be taken a page at a time. */
        if (taken > 0 && last == PROBE_BYTES && function.at < here)
            locals += last = taken;
        else if (taken > ARGUMENT_BYTES_MAX)
            return 0;
    }
    if (locals > FRAME_BYTES_MAX)
        return 0;
    uint32_t bytes = saved_bytes + (uint32_t)locals;
    /* At a call the stack is aligned, by a spare push if there are no locals. */
    return is_call ? (bytes + (locals ? 0 : 8)) & ~15U : bytes;
}

#elif defined(__aarch64__)

struct call_site machine_call_before(const uint8_t code[CALL_BYTES_MAX])
{
    uint32_t word = (uint32_t)int32_at(code + CALL_BYTES_MAX - 4);

    return (struct call_site){.is_direct = word >> 26 == 0x25,                  /* bl */
                              .is_indirect = (word & 0xFEFFF000) == 0xD63F0000, /* blr, blraa */
                              .distance = (int32_t)(word << 6) / 16 - 4};
}

/* The rest serves only to recover a frame pointer, which is not tried here. */
bool machine_is_stub(struct span code)
{
    (void)code;
    return false;
}

bool machine_jumps_to(struct span code, int64_t distance)
{
    (void)code, (void)distance;
    return false;
}

uint32_t machine_frame_bytes(struct span function, size_t at, uint32_t saved_bytes, bool is_call,
                             bool *is_exact)
{
    (void)function, (void)at, (void)saved_bytes, (void)is_call, (void)is_exact;
    return 0;
}

#endif
