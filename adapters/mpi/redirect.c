/* Sends the calls that came with MPI 4.0 to their wrappers.
 *
 * The preloaded library can't export those names: a program may test for one, as mpi4py does, and
 * would then call it on an MPI that has none. So once the MPI is known, their entries are rewritten
 * in the import tables of what is loaded. */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"

#if defined(__x86_64__)
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#elif defined(__aarch64__)
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_IMPORT(type) false
#endif

struct object {
    const struct dl_phdr_info *info;
    any_function (*replacement_for)(const char *name);
    const Elf64_Dyn *dynamic;
    uintptr_t sealed_from, sealed_to; /* the pages that the loader made read-only */
};

static void *at_address(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF has them as integers */
}

static uintptr_t page_of(uintptr_t address)
{
    return address & ~((uintptr_t)getpagesize() - 1);
}

static uintptr_t value_of(const struct object *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the base to most of these, but not to all. */
static const void *table_of(const struct object *object, Elf64_Sxword tag)
{
    uintptr_t address = value_of(object, tag), base = object->info->dlpi_addr;

    return address ? at_address(address < base ? base + address : address) : NULL;
}

static bool is_in_data(const struct object *object, uintptr_t offset)
{
    for (int i = 0; i < object->info->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &object->info->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && offset - part->p_vaddr < part->p_memsz)
            return part->p_flags & PF_W;
    }
    return false;
}

static void rewrite(const struct object *object, uintptr_t offset, any_function replacement)
{
    uintptr_t address = object->info->dlpi_addr + offset;
    bool is_sealed = address >= object->sealed_from && address < object->sealed_to;
    void *page = at_address(page_of(address));

    if (!is_in_data(object, offset) ||
        (is_sealed && mprotect(page, (size_t)getpagesize(), PROT_READ | PROT_WRITE)))
        return;
    *(any_function *)at_address(address) = replacement;
    if (is_sealed)
        mprotect(page, (size_t)getpagesize(), PROT_READ);
}

static void redirect_table(const struct object *object, Elf64_Sxword tag, Elf64_Sxword size_tag)
{
    const Elf64_Rela *entries = table_of(object, tag);
    const Elf64_Sym *symbols = table_of(object, DT_SYMTAB);
    const char *names = table_of(object, DT_STRTAB);
    size_t count = entries && symbols && names ? value_of(object, size_tag) / sizeof *entries : 0;

    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
        if (!IS_IMPORT(ELF64_R_TYPE(entries[i].r_info)) || symbol->st_shndx != SHN_UNDEF)
            continue;
        any_function replacement = object->replacement_for(names + symbol->st_name);
        if (replacement)
            rewrite(object, entries[i].r_offset, replacement);
    }
}

static int redirect_object(struct dl_phdr_info *info, size_t size, void *context)
{
    struct object object = *(struct object *)context;

    (void)size;
    object.info = info;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_DYNAMIC)
            object.dynamic = at_address(start);
        if (part->p_type == PT_GNU_RELRO) {
            object.sealed_from = page_of(start);
            object.sealed_to = page_of(start + part->p_memsz);
        }
    }
    if (object.dynamic) {
        redirect_table(&object, DT_JMPREL, DT_PLTRELSZ);
        redirect_table(&object, DT_RELA, DT_RELASZ);
    }
    return 0;
}

void redirect_imports(any_function (*replacement_for)(const char *name))
{
    dl_iterate_phdr(redirect_object, &(struct object){.replacement_for = replacement_for});
}
