/* Tells from a binary's exported symbols whether it is an interpreter, and which. We read them
 * where they are mapped, so the file may be deleted, or out of our reach. */
#include <elf.h>
#include <stdio.h>

#include "sampler/python/internal.h"

enum { SEGMENTS_MAX = 32, DYNAMIC_MAX = 256, CHAIN_MAX = 256, SYMBOL_NAME_MAX = 32 };
enum { RELEASE_CANDIDATE = 0xC };

struct image {
    struct python *python;
    uint64_t bias, symbols, names, gnu_hash, old_hash;
    bool has_failed;
};

static void read_image(struct image *image, uint64_t address, void *out, size_t size)
{
    if (image->has_failed || !memory_read(image->python, address, out, size)) {
        image->has_failed = true;
        memset(out, 0, size);
    }
}

static uint32_t read_item(struct image *image, uint64_t array, uint64_t index)
{
    uint32_t item;
    read_image(image, array + index * sizeof item, &item, sizeof item);
    return item;
}

static uint64_t address_if_named(struct image *image, uint32_t index, const char *name)
{
    char found[SYMBOL_NAME_MAX];
    Elf64_Sym symbol;

    read_image(image, image->symbols + index * sizeof symbol, &symbol, sizeof symbol);
    read_image(image, image->names + symbol.st_name, found, strlen(name) + 1);
    bool is_it = symbol.st_shndx != SHN_UNDEF && memcmp(found, name, strlen(name) + 1) == 0;
    return is_it ? image->bias + symbol.st_value : 0;
}

static uint64_t find_by_gnu_hash(struct image *image, const char *name)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } table;
    uint32_t hash = 5381;

    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    read_image(image, image->gnu_hash, &table, sizeof table);
    if (!table.buckets)
        return 0;
    uint64_t buckets = image->gnu_hash + sizeof table + table.filter_words * sizeof(uint64_t);
    uint32_t index = read_item(image, buckets, hash % table.buckets);
    for (int step = 0; index && index >= table.first_symbol && step < CHAIN_MAX; step++, index++) {
        uint32_t mark = read_item(image, buckets, table.buckets + index - table.first_symbol);
        uint64_t address = (mark | 1) == (hash | 1) ? address_if_named(image, index, name) : 0;
        if (address || mark & 1)
            return address;
    }
    return 0;
}

static uint64_t find_by_old_hash(struct image *image, const char *name)
{
    uint64_t buckets = read_item(image, image->old_hash, 0), address = 0;
    uint32_t hash = 0;

    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
    }
    uint32_t index = buckets ? read_item(image, image->old_hash, 2 + hash % buckets) : 0;
    for (int step = 0; index && !address && step < CHAIN_MAX; step++) {
        address = address_if_named(image, index, name);
        index = read_item(image, image->old_hash, 2 + buckets + index);
    }
    return address;
}

static uint64_t find(struct image *image, const char *name)
{
    return image->gnu_hash ? find_by_gnu_hash(image, name) : find_by_old_hash(image, name);
}

/* False if it exports nothing. */
static bool find_tables(struct image *image, uint64_t start, const Elf64_Ehdr *header)
{
    Elf64_Phdr segments[SEGMENTS_MAX], dynamic = {0};
    Elf64_Dyn entries[DYNAMIC_MAX];
    size_t count = (size_t)min64(header->e_phnum, SEGMENTS_MAX);

    read_image(image, start + header->e_phoff, segments, count * sizeof *segments);
    for (size_t i = count; i-- > 0;) {
        if (segments[i].p_type == PT_LOAD)
            image->bias = start - (segments[i].p_vaddr - segments[i].p_offset);
        else if (segments[i].p_type == PT_DYNAMIC)
            dynamic = segments[i];
    }
    if (!(count = (size_t)min64((int64_t)(dynamic.p_memsz / sizeof *entries), DYNAMIC_MAX)))
        return false;
    read_image(image, image->bias + dynamic.p_vaddr, entries, count * sizeof *entries);
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        /* glibc adds the bias in place, once it has loaded the binary. musl never does. */
        uint64_t address = entries[i].d_un.d_ptr;
        address += address < start ? image->bias : 0;
        if (entries[i].d_tag == DT_SYMTAB)
            image->symbols = address;
        else if (entries[i].d_tag == DT_STRTAB)
            image->names = address;
        else if (entries[i].d_tag == DT_GNU_HASH)
            image->gnu_hash = address;
        else if (entries[i].d_tag == DT_HASH)
            image->old_hash = address;
    }
    /* The loader may be half way through mapping it. */
    image->has_failed |= !image->symbols || !image->names || !(image->gnu_hash || image->old_hash);
    return !image->has_failed;
}

static void read_version(struct image *image, struct binary_facts *out)
{
    /* Py_Version came in 3.11. Older versions show in the functions that each one added. */
    static const struct {
        const char *symbol;
        int minor;
    } firsts[] = {{"Py_NewRef", 10}, {"PyCMethod_New", 9}, {"PyConfig_Read", 8}};
    uint64_t address = find(image, "Py_Version");

    if (address) {
        uint32_t version = read_item(image, address, 0);
        uint8_t major = (uint8_t)(version >> 24), minor = (uint8_t)(version >> 16);
        bool is_early = (version >> 4 & 0xF) < RELEASE_CANDIDATE; /* its layout may yet change */
        snprintf(out->version, sizeof out->version, "%d.%d.%d%s", major, minor,
                 (uint8_t)(version >> 8), is_early ? " dev" : "");
        out->minor = major == 3 && !is_early ? minor : 0;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(firsts) && !out->minor; i++)
        out->minor = find(image, firsts[i].symbol) ? firsts[i].minor : 0;
    snprintf(out->version, sizeof out->version, out->minor ? "3.%d" : "before 3.8", out->minor);
}

static void inspect_symbols(struct image *image, uint64_t start, struct binary_facts *out)
{
    if (!(out->is_python = find(image, "Py_GetVersion"))) {
        if ((out->is_python = find(image, "PyPy_GetVersion")))
            snprintf(out->version, sizeof out->version, "PyPy");
        return;
    }
    read_version(image, out);
    uint64_t runtime = find(image, "_PyRuntime");
    bool is_debug = find(image, "_Py_RefTotal") || find(image, "_Py_PrintReferences");
    size_t len = strlen(out->version);
    if (is_debug)
        snprintf(out->version + len, sizeof out->version - len, " debug");
    out->runtime = runtime - start;
    out->is_readable = runtime && !is_debug;
}

bool binary_inspect(struct python *python, uint64_t start, bool has_pythons_name,
                    struct binary_facts *out)
{
    struct image image = {.python = python};
    Elf64_Ehdr header;

    *out = (struct binary_facts){0};
    read_image(&image, start, &header, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return !image.has_failed;
    if (header.e_ident[EI_CLASS] != ELFCLASS64) {
        *out = (struct binary_facts){.is_python = has_pythons_name, .version = "32-bit"};
        return true;
    }
    if (find_tables(&image, start, &header))
        inspect_symbols(&image, start, out);
    out->is_readable &= header.e_machine == LAYOUT_MACHINE;
    return !image.has_failed;
}
