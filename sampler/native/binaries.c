/* What is kept of each binary, so that a walk through known code reads no file. */
#include <stdlib.h>

#include "sampler/native/internal.h"

struct binary *binaries_get(struct natives *natives, struct elf_file *file)
{
    struct binary *binary = intmap_get(&natives->binaries_by_key, file->key);
    struct layout layout;

    if (binary || !elf_file_layout(file, &layout) ||
        !(binary = intmap_add_new(&natives->binaries_by_key, file->key, sizeof *binary)))
        return binary;
    binary->key = file->key;
    binary->layout = layout;
    list_append(&natives->binaries, &binary->link);
    natives->site_bytes += sizeof *binary;
    return binary;
}

void binary_drop_tables(struct binary *binary)
{
    symbols_free(&binary->symbols);
    lines_close(binary->lines);
    binary->lines = NULL;
    binary->has_tables = false;
}

void binaries_clear(struct natives *natives)
{
    LIST_EACH (struct binary, binary, &natives->binaries, link) {
        binary_drop_tables(binary);
        for (size_t i = 0; i < binary->sites.capacity; i++)
            if (binary->sites.slots[i].value)
                free(((struct site *)binary->sites.slots[i].value)->frames);
        intmap_free_all(&binary->sites);
    }
    intmap_free_all(&natives->binaries_by_key);
    natives->binaries = (struct list){0};
    natives->site_bytes = 0;
}

struct span binary_read_code(const struct binary *binary, struct elf_file *file, uint64_t address,
                             void *room, size_t size)
{
    for (size_t i = 0; i < CODE_SEGMENTS_MAX; i++) {
        struct segment code = binary->layout.code[i];
        uint64_t at = address - code.address;
        if (at >= code.size)
            continue;
        size_t len = size < code.size - at ? size : code.size - at;
        return span_of(room, elf_file_read(file, code.offset + at, room, len) ? len : 0);
    }
    return span_of(room, 0);
}

static void read_call(const struct binary *binary, struct elf_file *file, struct site *site)
{
    uint64_t end = site->address + 1;
    uint8_t code[CALL_BYTES_MAX];

    if (binary_read_code(binary, file, end - sizeof code, code, sizeof code).len < sizeof code)
        return;
    struct call_site call = machine_call_before(code);
    uint64_t callee = end + (uint64_t)call.distance;
    struct span entry = binary_read_code(binary, file, callee, code, call.is_direct * sizeof code);
    site->follows_call = entry.len || call.is_indirect;
    site->callee = entry.len && !machine_is_stub(entry) ? callee : 0;
}

struct site *binary_site(struct native *native, struct region *region, uint64_t address,
                         bool is_return)
{
    struct binary *binary = region->binary;
    uint64_t own_address = address - region->bias - is_return;
    int64_t key = (int64_t)(own_address << 1 | is_return);
    struct site *site = intmap_get(&binary->sites, key);

    if (site)
        return site;
    struct elf_file *file = regions_file(native, region);
    if (!file)
        return NULL;
    struct site found = {.address = own_address, .is_return = is_return};
    found.has_rule = rules_find(file, &binary->layout, own_address, &found.rule);
    if (is_return)
        read_call(binary, file, &found);
    if (file->has_failed || !(site = intmap_add_new(&binary->sites, key, sizeof *site)))
        return NULL;
    *site = found;
    native->shared->site_bytes += sizeof *site + 4 * sizeof(struct intmap_slot);
    return site;
}
