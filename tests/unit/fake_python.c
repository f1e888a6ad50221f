#include "tests/unit/fake_python.h"

#include <elf.h>
#include <errno.h>

enum { WORD = 8, PTHREAD = 0x123400, UNITS = 4, STACK_WORDS = 2 };

struct fake_python fake_python;
static const struct layout *const at = &fake_python.at;
static uint64_t types[TYPE_COUNT];
static int minor;

static int read_fake(int pid, const struct remote *parts, size_t count)
{
    fake_python.reads++;
    if (fake_python.before_read)
        fake_python.before_read();
    for (const struct remote *part = parts; part < parts + count; part++) {
        uint64_t offset = part->address - FAKE_START;
        if (pid != FAKE_PID || offset > FAKE_BYTES || part->size > FAKE_BYTES - offset)
            return -EFAULT;
        memcpy(part->out, fake_python.bytes + offset, part->size);
    }
    return 0;
}

static uint64_t find_pthread(int tid)
{
    return tid == FAKE_PID ? PTHREAD + 0x2E0 : 0;
}

void fake_python_put(uint64_t address, uint64_t value, size_t size)
{
    memcpy(fake_python.bytes + (address - FAKE_START), &value, size);
}

static void put(uint64_t address, uint64_t word)
{
    fake_python_put(address, word, WORD);
}

static uint64_t take(size_t size)
{
    uint64_t address = FAKE_START + fake_python.used;
    fake_python.used += (size + WORD - 1) / WORD * WORD;
    return address;
}

static uint64_t copy(const void *bytes, size_t size)
{
    memcpy(fake_python.bytes + fake_python.used, bytes, size);
    return take(size);
}

static uint64_t object(uint64_t type, size_t size, uint64_t length)
{
    uint64_t address = take(size);

    put(address, 1);
    put(address + OBJECT_TYPE, type);
    put(address + OBJECT_LENGTH, length);
    return address;
}

static uint64_t str(const char *text)
{
    uint64_t address = object(types[TYPE_STR], at->str_ascii, strlen(text));

    put(address + at->str_state, 0x64); /* compact ASCII */
    copy(text, strlen(text) + 1);
    return address;
}

static uint64_t bytes(const char *text)
{
    uint64_t address = object(types[TYPE_BYTES], at->bytes_data, strlen(text));

    memcpy(fake_python.bytes + (address + at->bytes_data - FAKE_START), text, strlen(text));
    take(strlen(text) + 1);
    return address;
}

static uint64_t number(uint32_t value)
{
    uint64_t address = object(types[TYPE_INT], OBJECT_BYTES, minor >= 12 ? 1 << 3 : 1);
    put(address + at->int_digits, value);
    return address;
}

/* Each entry is a hash, a key and a value. */
static uint64_t dict(size_t count, const uint64_t *entries)
{
    uint64_t address = object(types[TYPE_DICT], OBJECT_BYTES, count);
    uint64_t keys = take(at->keys_indices + WORD);

    put(address + at->dict_keys, keys);
    fake_python_put(keys + at->keys_index_size, minor >= 11 ? 3 : 8, 1);
    put(keys + at->keys_count, count);
    copy(entries, count * 3 * WORD);
    return address;
}

static uint64_t instance(uint64_t attributes)
{
    return object(types[TYPE_MODULE], 3 * WORD, attributes);
}

static void build_types(void)
{
    static const char *const names[] = {"code", "str", "bytes", "int", "dict", "module"};

    for (size_t i = 0; i < TYPE_COUNT; i++) {
        types[i] = take(at->type_dict_offset + WORD);
        put(types[i] + at->type_name, copy(names[i], strlen(names[i]) + 1));
    }
    put(types[TYPE_MODULE] + at->type_dict_offset, OBJECT_LENGTH);
}

/* Its first unit is on its first line, and the others on the next. */
static uint64_t build_code(uint64_t name, int first_line)
{
    const char *table = minor == 9 ? "\2\1\0\0" : minor == 10 ? "\2\0\6\1" : "\xE8\0\xEA\2";
    uint64_t code = object(types[TYPE_CODE], CODE_BYTES, at->code_units ? UNITS : 0);

    put(code + at->code_name, name);
    put(code + at->code_file, str("/lib/threading.py"));
    put(code + at->code_lines, object(types[TYPE_BYTES], at->bytes_data, 4));
    copy(table, 4);
    fake_python_put(code + at->code_first_line, (uint64_t)first_line, 4);
    if (at->code_units)
        fake_python_put(code + at->code_stack, STACK_WORDS, 4);
    return code;
}

static void build_stack(uint64_t self)
{
    static const char *const names[FAKE_DEPTH] = {"outer", "middle", "Thread.join"};
    uint64_t previous = at->status_first_shim ? take(at->frame_locals) : 0,
             state = fake_python.state;

    if (previous)
        fake_python_put(previous + at->frame_status, at->status_first_shim, 1);
    for (int i = 0; i < FAKE_DEPTH; i++) {
        fake_python.names[i] = str(names[i]);
        fake_python.codes[i] = build_code(fake_python.names[i], 10 * (i + 1));
    }
    for (int i = 0; i < FAKE_DEPTH; previous = fake_python.frames[i++]) {
        uint64_t frame = fake_python.frames[i] = take(at->frame_locals + STACK_WORDS * WORD);
        put(frame + at->frame_previous, previous);
        put(frame + at->frame_code, fake_python.codes[i]);
        put(frame + at->frame_instruction,
            at->code_units ? fake_python.codes[i] + at->code_units + 2 : 2);
        fake_python_put(frame + at->frame_status, at->status_executing, 1);
        put(frame + at->frame_locals, self);
    }
    if (at->state_chunk) {
        put(state + at->state_chunk, fake_python.frames[0]);
        put(state + at->state_top, take(0));
        put(state + at->state_limit, take(0));
    }
    if (minor == 11 || minor == 12)
        previous = copy((uint64_t[]){previous, previous}, 2 * WORD);
    put(state + at->state_frame, previous);
}

static uint64_t build_os(void)
{
    uint64_t data = dict(3, (uint64_t[]){0, bytes("RANK"), bytes("0"), 0, bytes("WORLD_SIZE"),
                                         bytes("4"), 0, bytes("MASTER_PORT"), bytes("29500")});
    uint64_t variables = instance(dict(1, (uint64_t[]){0, str("_data"), data}));

    return instance(dict(1, (uint64_t[]){0, str("environ"), variables}));
}

static uint64_t build_c10d(void)
{
    /* A table of functions, two counts of references, and then the rank and the size. */
    fake_python.group = copy((uint64_t[]){FAKE_START, 1, 1, 1 | UINT64_C(2) << 32, 0, 0}, 6 * WORD);
    uint64_t ranks = dict(2, (uint64_t[]){0, number(0), number(0), 1, number(1), number(1)});
    uint64_t groups = dict(1, (uint64_t[]){0, instance(fake_python.group), ranks});

    return instance(
        dict(2, (uint64_t[]){0, str("_pg_group_ranks"), groups, 0, str("_default_pg_init_method"),
                             str("tcp://n1:1234?rank=1")}));
}

static uint64_t build_runtime(const struct known_layout *known)
{
    uint64_t runtime = take(1024), interpreter = take(1024);

    /* In its own table, a later version gives the offsets of 3.12. */
    if (at->own_is_free_threaded)
        put(runtime, word_at("xdebugpy", 0));
#define X(name, within)  \
    if (known->own.name) \
        put(runtime + known->own.name, at->name);
    LAYOUT_FIELDS(X)
#undef X
    put(runtime + at->runtime_interpreters, interpreter);
    fake_python.gil = at->runtime_gil ? runtime + at->runtime_gil : take(at->gil_size);
    if (at->interpreter_gil)
        put(interpreter + at->interpreter_gil, fake_python.gil);
    fake_python.collector = interpreter + at->interpreter_gc + at->gc_collecting;

    uint64_t state = fake_python.state = take(STATE_BYTES);
    put(interpreter + at->interpreter_states, state);
    put(state + at->state_interpreter, interpreter);
    put(state + at->state_pthread, PTHREAD);
    put(fake_python.gil + at->gil_holder, state);
    put(fake_python.gil + at->gil_locked, 1);

    uint64_t thread = instance(
        dict(2, (uint64_t[]){0, str("_name"), str("worker"), 0, str("_ident"), number(PTHREAD)}));
    uint64_t active = dict(1, (uint64_t[]){PTHREAD, number(PTHREAD), thread});
    uint64_t module = instance(dict(1, (uint64_t[]){0, str("_active"), active}));
    put(interpreter + at->interpreter_modules,
        dict(3, (uint64_t[]){0, str("threading"), module, 0, str("os"), build_os(), 0,
                             str("torch.distributed.distributed_c10d"), build_c10d()}));
    build_stack(thread);
    return runtime;
}

struct fake_binary {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Dyn dynamic[4];
    Elf64_Sym symbols[4];
    uint32_t hash[8], version;
    char names[4][16];
};

/* Either kind of hash table has one bucket. */
static void build_binary(uint64_t runtime, bool has_gnu_hash)
{
    const char *marker = minor == 9 ? "PyCMethod_New" : minor == 10 ? "Py_NewRef" : "Py_Version";
    struct fake_binary binary = {
        {ELFMAG "\2", .e_machine = LAYOUT_MACHINE, .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2},
        {{PT_LOAD},
         {PT_DYNAMIC, .p_vaddr = offsetof(struct fake_binary, dynamic),
          .p_memsz = sizeof binary.dynamic}},
        {{DT_SYMTAB, {offsetof(struct fake_binary, symbols)}},
         {DT_STRTAB, {offsetof(struct fake_binary, names)}},
         {has_gnu_hash ? DT_GNU_HASH : DT_HASH, {offsetof(struct fake_binary, hash)}}},
        .hash = {1, 4, 1, 0, 2, 3, 0},
        .version = 0x030001F0 | (uint32_t)minor << 16,
        .names = {"", "Py_GetVersion", "_PyRuntime"}};

    span_copy(span_from(marker), binary.names[3], sizeof binary.names[3]);
    if (has_gnu_hash)
        memcpy(binary.hash, (uint32_t[]){1, 1, 0, 0, 1}, 5 * sizeof(uint32_t));
    for (uint32_t i = 1; i < COUNT_OF(binary.symbols); i++) {
        uint32_t hash = 5381;
        for (const char *letter = binary.names[i]; *letter; letter++)
            hash = hash * 33 + (uint8_t)*letter;
        if (has_gnu_hash)
            binary.hash[4 + i] = (hash & ~1u) | (i == 3);
        binary.symbols[i] = (Elf64_Sym){i * (uint32_t)sizeof *binary.names, .st_shndx = 1,
                                        .st_value = i == 2 ? runtime - FAKE_START
                                                           : offsetof(struct fake_binary, version)};
    }
    memcpy(fake_python.bytes, &binary, sizeof binary);
}

void fake_python_build(int minor_version, bool has_gnu_hash)
{
    const struct known_layout *known = layout_find(minor = minor_version), *older = layout_find(12);

    fake_python = (struct fake_python){.at = known->fixed};
#define X(name, within) \
    fake_python.at.name = known->own.name ? older->fixed.name : known->fixed.name;
    LAYOUT_FIELDS(X)
#undef X
    if (known->own.runtime_interpreters) /* past its own table */
        fake_python.at.runtime_interpreters = 1000;
    take(sizeof(struct fake_binary));
    build_types();
    build_binary(build_runtime(known), has_gnu_hash);
}

static int open_nothing(int root, const char *path, int flags)
{
    (void)root, (void)path, (void)flags;
    errno = ENOENT;
    return -1;
}

int fake_python_open(struct pythons *pythons, struct python **out, char version[PYTHON_VERSION_MAX])
{
    static const struct python_access access = {read_fake, find_pthread};
    static const struct kernel kernel = {open_nothing};
    static struct proc_files files = {&kernel};
    struct binary_facts facts;

    pythons->access = &access;
    if (!(*out = python_new(pythons, &files, FAKE_PID)))
        return -ENOMEM;
    if (!binary_inspect(*out, FAKE_START, true, &facts) || !facts.is_python)
        return -ENOENT;
    return python_attach(*out, FAKE_START, &facts, version);
}
