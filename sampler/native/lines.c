#include "sampler/native/lines.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/intmap.h"
#include "sampler/native/libdw.h"

enum {
    ROW_BYTES = 64, /* about what libdw keeps for a row of a line table */
    NESTING_MAX = 96,
};

struct lines {
    Elf *elf;
    Dwarf *dwarf;
    size_t bytes;
    struct intmap counted_units;
};

struct search {
    uint64_t address;
    bool is_thorough; /* looks for functions inside others, where gcc puts OpenMP's */
    Dwarf_Die functions[LEVELS_MAX];
    size_t count;
};

static bool is_needed(const char *section)
{
    static const char *const names[] = {"info",     "abbrev", "str",      "str_offsets", "line",
                                        "line_str", "ranges", "rnglists", "addr"};

    if (!section || strncmp(section, ".debug_", strlen(".debug_")) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(section + strlen(".debug_"), names[i]) == 0)
            return true;
    return false;
}

static uint64_t loaded_bytes(struct elf_file *file, const Elf64_Shdr *section)
{
    Elf64_Chdr packed;

    if (!(section->sh_flags & SHF_COMPRESSED))
        return section->sh_size;
    return elf_file_read(file, section->sh_offset, &packed, sizeof packed) ? packed.ch_size : 0;
}

/* libdw reads every section that it knows, and maps the other files that one names. So the
 * sections that we don't need are made to look empty. */
struct lines *lines_open(struct elf_file *file)
{
    struct lines *lines = calloc(1, sizeof *lines);
    size_t names;

    if (!lines || !(lines->elf = libdw.elf_begin(file->fd, ELF_C_READ, NULL)) ||
        libdw.elf_getshdrstrndx(lines->elf, &names)) {
        lines_close(lines);
        return NULL;
    }
    for (Elf_Scn *each = NULL; (each = libdw.elf_nextscn(lines->elf, each));) {
        Elf64_Shdr *section = libdw.elf64_getshdr(each);
        if (!section)
            continue;
        const char *name = libdw.elf_strptr(lines->elf, names, section->sh_name);
        if (is_needed(name))
            lines->bytes += (size_t)min64((int64_t)(loaded_bytes(file, section) & INT64_MAX), GIB);
        else if (!name || strcmp(name, ".shstrtab") != 0)
            section->sh_type = SHT_NOBITS;
    }
    return lines;
}

bool lines_load(struct lines *lines)
{
    lines->dwarf = libdw.dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
    libdw.elf_cntl(lines->elf, ELF_C_FDDONE);
    return lines->dwarf != NULL;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    libdw.dwarf_end(lines->dwarf);
    libdw.elf_end(lines->elf);
    intmap_free(&lines->counted_units);
    free(lines);
}

size_t lines_bytes(const struct lines *lines)
{
    return lines ? lines->bytes : 0;
}

static bool covers(Dwarf_Die *entry, uint64_t address)
{
    Dwarf_Addr base, start, end;

    /* A linker moves the code that it discards to 0 or 1. */
    for (ptrdiff_t at = 0; (at = libdw.dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        if (start > 1 && start <= address && address < end)
            return true;
    return false;
}

/* Not dwarf_addrdie, which needs a table that clang doesn't write. */
static bool find_unit(struct lines *lines, uint64_t address, Dwarf_Die *unit)
{
    size_t header;

    for (Dwarf_Off at = 0, next;
         libdw.dwarf_nextcu(lines->dwarf, at, &next, &header, NULL, NULL, NULL) == 0; at = next)
        if (libdw.dwarf_offdie(lines->dwarf, at + header, unit) && covers(unit, address))
            return true;
    return false;
}

static bool find_functions(struct search *search, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;

    if (depth == NESTING_MAX || libdw.dwarf_child(parent, &child))
        return false;
    do {
        int tag = libdw.dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && covers(&child, search->address)) {
            if (search->count < LEVELS_MAX)
                search->functions[search->count++] = child;
            search->is_thorough = false;
            find_functions(search, &child, depth + 1);
            return true;
        }
        if ((search->is_thorough || tag == DW_TAG_namespace || tag == DW_TAG_module ||
             tag == DW_TAG_lexical_block) &&
            find_functions(search, &child, depth + 1))
            return true;
    } while (libdw.dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *symbol_of(Dwarf_Die *function)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute found;

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (libdw.dwarf_attr_integrate(function, kinds[i], &found))
            return libdw.dwarf_formstring(&found);
    return NULL;
}

static void place_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct level *caller)
{
    Dwarf_Attribute found;
    Dwarf_Files *files;
    Dwarf_Word file, line;

    if (libdw.dwarf_getsrcfiles(unit, &files, NULL) ||
        libdw.dwarf_formudata(libdw.dwarf_attr(inlined, DW_AT_call_file, &found), &file) ||
        libdw.dwarf_formudata(libdw.dwarf_attr(inlined, DW_AT_call_line, &found), &line))
        return;
    caller->file = libdw.dwarf_filesrc(files, file, NULL, NULL);
    caller->line = line <= INT_MAX ? (int)line : 0;
}

static void count_rows(struct lines *lines, Dwarf_Die *unit)
{
    int64_t key = (int64_t)(intptr_t)unit->addr;
    Dwarf_Lines *rows;
    size_t count;

    if (!intmap_get(&lines->counted_units, key) &&
        libdw.dwarf_getsrclines(unit, &rows, &count) == 0 &&
        intmap_put(&lines->counted_units, key, lines))
        lines->bytes += count * ROW_BYTES;
}

size_t lines_find(struct lines *lines, uint64_t address, struct level out[LEVELS_MAX])
{
    struct search search = {.address = address};
    Dwarf_Attribute found;
    Dwarf_Die unit;

    if (!find_unit(lines, address, &unit))
        return 0;
    count_rows(lines, &unit);
    if (!find_functions(&search, &unit, 0)) {
        search.is_thorough = true;
        find_functions(&search, &unit, 0);
    }
    const char *folder = libdw.dwarf_formstring(libdw.dwarf_attr(&unit, DW_AT_comp_dir, &found));
    out[0] = (struct level){search.count ? symbol_of(search.functions) : NULL, folder};
    size_t count = 1;
    for (; count < search.count; count++) {
        place_call(&unit, &search.functions[count], &out[count - 1]);
        out[count] = (struct level){symbol_of(&search.functions[count]), folder};
        if (!out[count].symbol || count == LEVELS_MAX - 1)
            return count;
    }
    Dwarf_Line *row = libdw.dwarf_getsrc_die(&unit, address);
    if (row && libdw.dwarf_lineno(row, &out[count - 1].line) == 0)
        out[count - 1].file = libdw.dwarf_linesrc(row, NULL, NULL);
    return count;
}
