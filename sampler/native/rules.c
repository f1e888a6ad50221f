/* libdw wants a whole .eh_frame in memory, and PyTorch's has megabytes. So we look up one
 * function's entry in the file, and give libdw a tiny ELF image that has only that. */
#include "sampler/native/rules.h"

#include <stdlib.h>

#include "sampler/native/libdw.h"

enum { ENTRY_BYTES_MAX = 1 << 20, SCAN_BYTES_MAX = 1 << 25, OPERANDS_MAX = 8 };

#define SECTION_NAMES "\0.eh_frame"

struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
    char entries[]; /* the common entry (CIE), and then the function's (FDE) */
};

/* Both count from the start of the index. */
struct index_row {
    int32_t function, entry;
};

/* The start of a function's entry. `back` leads to its common one, where it is 0. */
struct entry_head {
    uint32_t len, back;
    int32_t function; /* from this field */
    uint32_t function_bytes;
};

/* A static program has no index. This gives the row that one would have. */
static bool scan_entries(struct elf_file *file, struct segment entries, uint64_t address,
                         struct index_row *out)
{
    char piece[16384];
    struct entry_head head;

    for (uint64_t at = 0, start = 0, end = 0;
         at + sizeof head <= entries.size && at < SCAN_BYTES_MAX;
         at += head.len + sizeof head.len) {
        if (at + sizeof head > end) {
            start = at;
            end = entries.size - at < sizeof piece ? entries.size : at + sizeof piece;
            if (!elf_file_read(file, entries.offset + start, piece, end - start))
                return false;
        }
        memcpy(&head, piece + (at - start), sizeof head);
        uint64_t function = at + offsetof(struct entry_head, function) + (uint64_t)head.function;
        *out = (struct index_row){(int32_t)function, (int32_t)at};
        if (head.len && head.back && address - entries.address - function < head.function_bytes)
            return true;
    }
    return false;
}

/* The last row that starts at or before `address`. */
static bool find_row(struct elf_file *file, struct segment index, uint64_t address,
                     struct index_row *out)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct {
        uint8_t encodings[sizeof usual];
        uint32_t entries, count;
    } header;
    uint64_t low = 0;

    if (index.size < sizeof header || !elf_file_read(file, index.offset, &header, sizeof header) ||
        memcmp(header.encodings, usual, sizeof usual) != 0)
        return false;
    for (uint64_t high = header.count; low < high;) {
        uint64_t middle = (low + high) / 2;
        struct index_row row;
        if (!elf_file_read(file, index.offset + sizeof header + middle * sizeof row, &row,
                           sizeof row))
            return false;
        if (row.function <= (int64_t)(address - index.address)) {
            *out = row;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

static void describe_image(struct image *image, uint64_t address, size_t entry_bytes)
{
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct image, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = COUNT_OF(image->sections),
        .e_shstrndx = 1};
    image->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(struct image, names),
                                      .sh_size = sizeof SECTION_NAMES};
    image->sections[2] = (Elf64_Shdr){.sh_name = 1,
                                      .sh_type = SHT_PROGBITS,
                                      .sh_addr = address,
                                      .sh_offset = offsetof(struct image, entries),
                                      .sh_size = entry_bytes};
    memcpy(image->names, SECTION_NAMES, sizeof SECTION_NAMES);
}

static struct image *read_image(struct elf_file *file, struct segment index, struct index_row row,
                                size_t *size, uint32_t *function_bytes)
{
    uint64_t own_at = index.offset + (uint64_t)row.entry;
    struct entry_head own;
    uint32_t common_len;

    if (!elf_file_read(file, own_at, &own, sizeof own) ||
        !elf_file_read(file, own_at + 4 - own.back, &common_len, sizeof common_len) ||
        own.len < 4 || own.len > ENTRY_BYTES_MAX || common_len > ENTRY_BYTES_MAX)
        return NULL;
    uint32_t common_bytes = common_len + 4, own_bytes = own.len + 4, back = common_bytes + 4;
    *size = sizeof(struct image) + common_bytes + own_bytes;
    *function_bytes = own.function_bytes;
    /* With room to spare, in case libdw reads past a damaged entry. */
    struct image *image = calloc(1, *size + 32);
    file->has_failed |= !image;
    if (!image || !elf_file_read(file, own_at + 4 - own.back, image->entries, common_bytes) ||
        !elf_file_read(file, own_at, image->entries + common_bytes, own_bytes)) {
        free(image);
        return NULL;
    }
    memcpy(image->entries + common_bytes + 4, &back, sizeof back);
    /* The function's entry keeps its address, from which it counts. */
    describe_image(image, index.address + (uint64_t)row.entry - common_bytes,
                   common_bytes + own_bytes);
    return image;
}

static struct formula sum(uint64_t base, uint64_t offset)
{
    bool fits = (int64_t)offset == (int32_t)offset;
    return (struct formula){.base = fits ? (uint8_t)base : BASE_UNKNOWN, .offset = (int32_t)offset};
}

/* A page's offset is all of the program counter that is known here, and all that a PLT needs. */
static struct formula from_register(uint64_t number, uint64_t offset, uint64_t address)
{
    if (number == REGISTER_CODE)
        return sum(BASE_ZERO, address % 4096 + offset);
    return sum(number < REGISTER_COUNT ? number : BASE_UNKNOWN, offset);
}

static struct formula add(struct formula to, uint64_t amount)
{
    if (!to.is_loaded)
        return sum(to.base, (uint64_t)to.offset + amount);
    amount += (uint64_t)to.addend;
    to.addend = (int16_t)amount;
    return (int64_t)amount == to.addend ? to : sum(BASE_UNKNOWN, 0);
}

static struct formula load(struct formula from)
{
    from.base = from.is_loaded ? BASE_UNKNOWN : from.base;
    from.is_loaded = true;
    return from;
}

static struct formula combine(unsigned operation, struct formula left, struct formula right)
{
    if (right.base != BASE_ZERO || right.is_loaded)
        return sum(BASE_UNKNOWN, 0);
    if (operation == DW_OP_plus)
        return add(left, (uint64_t)right.offset);
    if (left.base != BASE_ZERO || left.is_loaded)
        return sum(BASE_UNKNOWN, 0);
    if (operation == DW_OP_and)
        return sum(BASE_ZERO, (uint64_t)(left.offset & right.offset));
    if (operation == DW_OP_ge)
        return sum(BASE_ZERO, left.offset >= right.offset);
    if (operation == DW_OP_shl)
        return sum(BASE_ZERO, (uint64_t)left.offset << (right.offset & 63));
    return sum(BASE_UNKNOWN, 0);
}

/* Folds an expression into a formula. `is_place`: it says where the value is kept. */
static struct formula compile(const Dwarf_Op *ops, size_t count, uint64_t address, bool is_place)
{
    struct formula stack[OPERANDS_MAX + 1] = {sum(BASE_UNKNOWN, 0)}, *top = stack;

    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        unsigned atom = op->atom;
        if (top == stack + OPERANDS_MAX)
            return sum(BASE_UNKNOWN, 0);
        if (atom == DW_OP_regx)
            return from_register(op->number, 0, address);
        if (atom == DW_OP_stack_value)
            return *top;
        if (atom == DW_OP_call_frame_cfa)
            *++top = sum(BASE_FRAME, 0);
        else if (atom == DW_OP_bregx)
            *++top = from_register(op->number, op->number2, address);
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            *++top = from_register(atom - DW_OP_breg0, op->number, address);
        else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            *++top = sum(BASE_ZERO, atom - DW_OP_lit0);
        else if (atom == DW_OP_plus_uconst)
            *top = add(*top, op->number);
        else if (atom == DW_OP_deref)
            *top = load(*top);
        else if (top-- > stack)
            *top = combine(atom, top[0], top[1]);
        else
            return sum(BASE_UNKNOWN, 0);
        if (top->base == BASE_UNKNOWN)
            break;
    }
    return is_place ? load(*top) : *top;
}

static struct formula compile_register(Dwarf_Frame *frame, int number, uint64_t address)
{
    Dwarf_Op room[3], *ops;
    size_t count;

    if (number >= REGISTER_COUNT || libdw.dwarf_frame_register(frame, number, room, &ops, &count))
        return sum(BASE_UNKNOWN, 0);
    if (count == 0)
        return sum(ops ? BASE_UNDEFINED : (uint64_t)number, 0);
    return compile(ops, count, address, true);
}

static bool compile_rule(Dwarf_Frame *frame, uint64_t address, struct rule *out)
{
    int return_register = libdw.dwarf_frame_info(frame, NULL, NULL, &out->is_signal);
    Dwarf_Op *ops;
    size_t count;

    if (return_register < 0 || libdw.dwarf_frame_cfa(frame, &ops, &count) || count == 0)
        return false;
    out->frame = compile(ops, count, address, false);
    out->return_address = compile_register(frame, return_register, address);
    for (size_t i = 0; i < KEPT_COUNT; i++) {
        out->kept[i] = compile_register(frame, kept_registers[i], address);
        /* libdw says so of some that the function never touches. */
        if (out->kept[i].base == BASE_UNDEFINED)
            out->kept[i] = sum(kept_registers[i], 0);
    }
    return true;
}

bool rules_find(struct elf_file *file, const struct layout *layout, uint64_t address,
                struct rule *out)
{
    struct segment index = layout->frames;
    struct index_row row = {0};
    Dwarf_Frame *frame = NULL;
    size_t size;

    if (!(layout->has_frame_index ? find_row : scan_entries)(file, index, address, &row))
        return false;
    out->function = index.address + (uint64_t)row.function;
    struct image *image = read_image(file, index, row, &size, &out->function_bytes);
    if (!image)
        return false;
    Elf *elf = libdw.elf_memory((char *)image, size);
    Dwarf_CFI *entries = elf ? libdw.dwarf_getcfi_elf(elf) : NULL;
    bool is_found = entries && libdw.dwarf_cfi_addrframe(entries, address, &frame) == 0 &&
                    compile_rule(frame, address, out);
    free(frame);
    libdw.dwarf_cfi_end(entries);
    libdw.elf_end(elf);
    free(image);
    return is_found;
}
