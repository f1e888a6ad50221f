/* The extents of a file's functions. Their names stay in the file until one is wanted. */
#pragma once

#include "sampler/native/elf_file.h"

enum { SYMBOL_BYTES_MAX = 8192 };

struct symbols {
    struct symbol *sorted;
    size_t count, bytes;
    uint64_t base, names_offset;
};

/* From .symtab, or else .dynsym. It covers the 4 GiB from `base`. */
void symbols_load(struct symbols *symbols, struct elf_file *file, uint64_t base);
void symbols_free(struct symbols *symbols);
/* False if `address` is inside no function. */
bool symbols_find(const struct symbols *symbols, struct elf_file *file, uint64_t address,
                  char name[SYMBOL_BYTES_MAX]);
