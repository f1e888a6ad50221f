/* Where each version of CPython keeps what we read. scripts/python-offsets says what each field
 * is in C. One that a version lacks is 0. */
#pragma once

#include <elf.h>

#include "base/base.h"

/* The table is for this processor's programs alone. */
#ifdef __aarch64__
enum { LAYOUT_MACHINE = EM_AARCH64 };
#else
enum { LAYOUT_MACHINE = EM_X86_64 };
#endif

/* We read this much of each struct. A word at the offset of any of its fields is within that. */
enum {
    STATE_BYTES = 320,
    FRAME_BYTES = 128,
    CODE_BYTES = 224,
    OBJECT_BYTES = 48,
    GIL_BYTES = 24,
    ANY_BYTES = 1 << 20,
};

/* clang-format off */
#define LAYOUT_FIELDS(X) \
    X(own_is_free_threaded, ANY) X(runtime_interpreters, ANY) X(runtime_gil, ANY) \
    X(interpreter_next, ANY) X(interpreter_states, ANY) X(interpreter_modules, ANY) \
    X(interpreter_gil, ANY) X(interpreter_gc, ANY) X(gc_collecting, ANY) \
    X(gil_holder, GIL) X(gil_locked, GIL) X(gil_size, ANY) \
    X(state_next, STATE) X(state_interpreter, STATE) X(state_frame, STATE) \
    X(state_pthread, STATE) X(state_tid, STATE) X(state_id, STATE) X(state_chunk, STATE) \
    X(state_top, STATE) X(state_limit, STATE) X(cframe_frame, ANY) \
    X(frame_previous, FRAME) X(frame_code, FRAME) X(frame_instruction, FRAME) \
    X(frame_status, FRAME) X(frame_locals, ANY) \
    X(status_executing, ANY) X(status_generator, ANY) X(status_first_shim, ANY) \
    X(code_name, CODE) X(code_file, CODE) X(code_lines, CODE) X(code_first_line, CODE) \
    X(code_constants, CODE) X(code_serial, CODE) X(code_locals, CODE) X(code_stack, CODE) \
    X(code_first_traced, CODE) X(code_units, CODE) \
    X(opcode_return, ANY) X(opcode_return_constant, ANY) X(opcode_return_generator, ANY) \
    X(type_name, ANY) X(type_flags, ANY) X(type_size, ANY) X(type_dict_offset, ANY) \
    X(type_keys, ANY) X(flag_heap_type, ANY) X(flag_managed_dict, ANY) X(flag_inline_values, ANY) \
    X(bytes_data, ANY) X(int_digits, ANY) X(str_state, OBJECT) X(str_ascii, ANY) X(str_wide, ANY) \
    X(dict_keys, OBJECT) X(dict_values, OBJECT) \
    X(keys_index_size, OBJECT) X(keys_kind, OBJECT) X(keys_count, OBJECT) X(keys_indices, ANY) \
    X(values_items, ANY) X(values_are_valid, ANY)
/* clang-format on */

struct layout {
#define X(name, within) uint32_t name;
    LAYOUT_FIELDS(X)
#undef X
};

/* The same in every build that we read. */
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16 };
#define TAG_MASK UINT64_C(3) /* from 3.14, in the low bits of what a frame refers to */

struct known_layout {
    int minor;
    struct layout fixed;
    struct layout own; /* where the interpreter's own table has the offset */
};

/* NULL for a version that we don't know. */
const struct known_layout *layout_find(int minor);
