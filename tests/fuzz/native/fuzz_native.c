/* Any stack gives a walk or is dropped. The process is our own, and the input is its stack: each
 * four bytes make a word that points into our code, into that stack, or nowhere. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/native/internal.h"

enum { WORDS_MAX = 1024, STACK_AT = 0x10000, RETURNS_MAX = 4096, SCANNED_BYTES = 1 << 18 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct native *native;
static memory_reader *read_real;
static uint64_t stack[WORDS_MAX], returns[RETURNS_MAX];
static size_t word_count, return_count;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static ssize_t read_made_up(int tid, uint64_t address, void *out, size_t size)
{
    uint64_t at = address - STACK_AT, bytes = word_count * sizeof *stack;

    if (at >= bytes)
        return read_real(tid, address, out, size);
    size = size < bytes - at ? size : bytes - at;
    memcpy(out, (char *)stack + at, size);
    return (ssize_t)size;
}

/* Few random addresses follow a call, so these are gathered first. */
static void gather_returns(const struct region *region)
{
    static uint8_t code[SCANNED_BYTES];
    uint64_t from = region->start + (region->end - region->start) / 2;
    size_t most = return_count + (RETURNS_MAX - 1) / native->region_count;
    ssize_t len = read_real(getpid(), from, code, sizeof code);

    for (ssize_t at = 0; at + CALL_BYTES_MAX < len && return_count < most; at++) {
        struct call_site call = machine_call_before(code + at);
        if (call.is_direct || call.is_indirect)
            returns[return_count++] = from + (uint64_t)at + CALL_BYTES_MAX;
    }
}

static void open_ourselves(void)
{
    static struct proc_files files;
    struct natives *natives;
    struct sigaction action;

    require(proc_files_open(&files, "/proc", false, NULL) == 0);
    require(natives_open(&natives) == 0);
    require((native = native_open(natives, &files, getpid())) && regions_read(native) == 0);
    read_real = natives->read_memory;
    natives->read_memory = read_made_up;
    /* libFuzzer handles this signal, so it has the code that a handler returns to. */
    sigaction(SIGINT, NULL, &action);
    returns[return_count++] = (uintptr_t)action.sa_restorer;
    for (size_t i = 0; i < native->region_count; i++)
        gather_returns(&native->regions[i]);
}

static uint64_t word_from(const uint8_t *bytes)
{
    uint32_t number = (uint32_t)(bytes[1] | bytes[2] << 8 | bytes[3] << 16);
    const struct region *region = &native->regions[bytes[0] / 8 % native->region_count];

    switch (bytes[0] % 8) {
    case 0:
        return region->start + number % (region->end - region->start);
    case 1:
        return STACK_AT + number % sizeof stack;
    case 2:
        return (uint64_t)number * UINT64_C(0xFFFFFF0000000001);
    case 3:
        return returns[0];
    default:
        return returns[number % return_count];
    }
}

static void check_asleep(void)
{
    static struct walk walk;
    int status = native_walk_asleep(native, getpid(), STACK_AT, stack[0], &walk);

    require(status == -EAGAIN || (status == 0 && walk.count && walk.count <= WALK_FRAMES_MAX));
    for (size_t i = 0; status == 0 && i < walk.count; i++) {
        const struct walk_frame *frame = &walk.frames[i];
        require(!frame->name || (*frame->name && strlen(frame->library)));
        require(frame->file ? strlen(frame->file) && frame->line >= 0 : frame->line == 0);
    }
}

static void check_running(void)
{
    struct start start = {.copy = span_of((const char *)stack, word_count * sizeof *stack)};
    struct trail trail;

    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers_set(&start.registers, i, stack[(REGISTER_CODE - i) % word_count]);
    registers_set(&start.registers, REGISTER_STACK, STACK_AT);
    native->shared->attempt++;
    int status = unwind(native, &start, &trail);
    require(status == -EAGAIN || status == -ESTALE || (status == 0 && trail.count));
    regions_close_files(native->shared);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!native)
        open_ourselves();
    for (word_count = 0; word_count < size / 4 && word_count < WORDS_MAX; word_count++)
        stack[word_count] = word_from(data + 4 * word_count);
    if (word_count) {
        check_asleep();
        check_running();
    }
    return 0;
}
