#include "sampler/native/symbols.h"

#include <stdlib.h>

#include "base/buffer.h"

enum { FUNCTIONS_MAX = 1 << 20, ENTRIES_MAX = 1 << 24, ENTRIES_PER_READ = 1024, ALIASES_MAX = 16 };

struct symbol {
    uint32_t start, name;
    uint32_t size : 31, is_local : 1;
};

static int compare_starts(const void *a, const void *b)
{
    return compare64(((const struct symbol *)a)->start, ((const struct symbol *)b)->start);
}

static bool add_function(struct symbols *symbols, size_t *capacity, const Elf64_Sym *entry)
{
    uint64_t start = entry->st_value - symbols->base;
    struct symbol symbol = {(uint32_t)start, entry->st_name, entry->st_size & INT32_MAX,
                            ELF64_ST_BIND(entry->st_info) == STB_LOCAL};

    if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || entry->st_shndx == SHN_UNDEF || !symbol.size ||
        start > UINT32_MAX || symbols->count == FUNCTIONS_MAX)
        return true;
    return ARRAY_APPEND(symbols->sorted, symbols->count, *capacity, symbol);
}

void symbols_load(struct symbols *symbols, struct elf_file *file, uint64_t base)
{
    Elf64_Sym entries[ENTRIES_PER_READ];
    Elf64_Shdr table, names;
    size_t capacity = 0;

    *symbols = (struct symbols){.base = base};
    if (!elf_file_section(file, ".symtab", &table, &names) &&
        !elf_file_section(file, ".dynsym", &table, &names))
        return;
    symbols->names_offset = names.sh_offset;
    int64_t total = min64((int64_t)(table.sh_size / sizeof *entries), ENTRIES_MAX);
    for (int64_t done = 0; done < total; done += ENTRIES_PER_READ) {
        size_t count = (size_t)min64(total - done, ENTRIES_PER_READ);
        if (!elf_file_read(file, table.sh_offset + (uint64_t)done * sizeof *entries, entries,
                           count * sizeof *entries))
            break;
        for (size_t i = 0; i < count; i++)
            file->has_failed |= !add_function(symbols, &capacity, &entries[i]);
    }
    if (symbols->count)
        qsort(symbols->sorted, symbols->count, sizeof *symbols->sorted, compare_starts);
    symbols->bytes = symbols->count * sizeof *symbols->sorted;
}

void symbols_free(struct symbols *symbols)
{
    free(symbols->sorted);
    *symbols = (struct symbols){0};
}

/* Of several names for one function, the lowest is the one that a program would call. */
static size_t obscurity(const struct symbol *symbol, const char *name)
{
    return ((size_t)symbol->is_local << 30) + (strspn(name, "_") << 15) + strcspn(name, "@");
}

bool symbols_find(const struct symbols *symbols, struct elf_file *file, uint64_t address,
                  char name[SYMBOL_BYTES_MAX])
{
    size_t after = 0, least = SIZE_MAX;

    address -= symbols->base;
    for (size_t high = symbols->count; after < high;) {
        size_t middle = (after + high) / 2;
        if (symbols->sorted[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (size_t i = after; i-- > 0 && after - i <= ALIASES_MAX;) {
        const struct symbol *symbol = &symbols->sorted[i];
        char alias[SYMBOL_BYTES_MAX];
        if (symbol->start != symbols->sorted[after - 1].start)
            break;
        if (address - symbol->start >= symbol->size)
            continue;
        elf_file_read_text(file, symbols->names_offset + symbol->name, alias, sizeof alias);
        if (alias[0] && obscurity(symbol, alias) < least) {
            least = obscurity(symbol, alias);
            memcpy(name, alias, strlen(alias) + 1);
        }
    }
    return least != SIZE_MAX;
}
