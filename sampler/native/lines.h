/* Source lines and inlined functions, from a file's DWARF. */
#pragma once

#include "sampler/native/elf_file.h"

enum { LEVELS_MAX = 32 };

/* A function that is at an address. Its texts may be NULL, and last as long as the `lines`. */
struct level {
    const char *symbol, *folder, *file; /* `file` may be relative to `folder` */
    int line;
};

struct lines;

/* Finds out what it would take, and loads little. NULL if the file can't be read. */
struct lines *lines_open(struct elf_file *file);
/* While that file is still open. Afterwards it needs no file. */
bool lines_load(struct lines *lines);
void lines_close(struct lines *lines);
/* Its memory, which grows as it is used. Both this and lines_close take NULL. */
size_t lines_bytes(const struct lines *lines);
/* The function that holds `address`, and then each that is inlined there. Returns how many. */
size_t lines_find(struct lines *lines, uint64_t address, struct level out[LEVELS_MAX]);
