/* An ELF file, read in small pieces. It is never mapped: its pages would count as our memory, and
 * its truncation would kill us. */
#pragma once

#include <elf.h>

#include "base/base.h"

enum { MARK_BYTES_MAX = 64, CODE_SEGMENTS_MAX = 4 };

/* Zeroed memory is a closed one. */
struct elf_file {
    int64_t key; /* of its device, inode, size and time; 0 if it is closed */
    uint64_t inode, size;
    int fd;
    const char *memory; /* in place of `fd` */
    bool has_failed;    /* a read did, so what is missing may only seem so */
};

struct segment {
    uint64_t address, offset, size;
};

/* Addresses are the file's own, before it is loaded. */
struct layout {
    struct segment code[CODE_SEGMENTS_MAX];
    struct segment frames; /* .eh_frame_hdr, or .eh_frame if it has no such index */
    bool has_frame_index;
    /* Bytes that tell it from other files once it is loaded: its build id, or else its header. */
    struct segment mark;
    uint8_t mark_bytes[MARK_BYTES_MAX];
    bool has_build_id;
};

/* Opens only a regular file. `path` may be relative to `folder`. */
bool elf_file_open(struct elf_file *file, int folder, const char *path);
/* Ours, which is the same as that of every 64-bit process. */
bool elf_file_open_vdso(struct elf_file *file);
void elf_file_close(struct elf_file *file);
/* All or nothing. */
bool elf_file_read(struct elf_file *file, uint64_t offset, void *out, size_t size);
/* Reads what fits of the text at `offset`, and ends it with NUL. */
void elf_file_read_text(struct elf_file *file, uint64_t offset, char *out, size_t size);
/* False unless it is a program or library for this machine. */
bool elf_file_layout(struct elf_file *file, struct layout *out);
/* A section that has contents. `linked` may be NULL. */
bool elf_file_section(struct elf_file *file, const char *name, Elf64_Shdr *out, Elf64_Shdr *linked);
