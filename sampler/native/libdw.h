/* The calls into libdw, and into the libelf that it links. None of them uses the network. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/lazy.h"

/* clang-format off */
#define LIBDW_CALLS(X) \
    X(elf_version) X(elf_memory) X(elf_begin) X(elf_cntl) X(elf_end) X(elf_nextscn) \
    X(elf_getshdrstrndx) X(elf_strptr) X(elf64_getshdr) \
    X(dwarf_getcfi_elf) X(dwarf_cfi_end) X(dwarf_cfi_addrframe) X(dwarf_frame_info) \
    X(dwarf_frame_cfa) X(dwarf_frame_register) \
    X(dwarf_begin_elf) X(dwarf_end) X(dwarf_nextcu) X(dwarf_offdie) X(dwarf_ranges) X(dwarf_tag) \
    X(dwarf_child) X(dwarf_siblingof) X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_formstring) \
    X(dwarf_formudata) X(dwarf_getsrclines) X(dwarf_getsrcfiles) X(dwarf_getsrc_die) \
    X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_filesrc)
/* clang-format on */

extern struct libdw {
    LIBDW_CALLS(LAZY_POINTER)
} libdw;

/* 0, or -ENOSYS with a message. */
int libdw_load(void);
