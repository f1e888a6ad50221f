/* Gives a site its functions and lines, from tables that are loaded on demand. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "sampler/native/demangle.h"
#include "sampler/native/internal.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum {
    TABLES_BYTES_MAX = 28 << 20, /* of all binaries */
    LINES_BYTES_MAX = 20 << 20,  /* of one */
    LINES_LOADS_MAX = 32,        /* so that two large ones don't push each other out for ever */
};

static size_t table_bytes(const struct binary *binary)
{
    return binary->symbols.bytes + lines_bytes(binary->lines);
}

/* Drops the tables that were used longest ago. */
static void make_room(struct natives *natives, const struct binary *spared, size_t bytes)
{
    LIST_EACH (struct binary, binary, &natives->binaries, link)
        bytes += table_bytes(binary);
    LIST_EACH (struct binary, binary, &natives->binaries, link)
        if (bytes > TABLES_BYTES_MAX && binary != spared && table_bytes(binary)) {
            bytes -= table_bytes(binary);
            binary_drop_tables(binary);
        }
}

static bool open_if_same_build(struct native *native, const struct layout *ours, const char *path,
                               struct elf_file *out)
{
    char inside[PATH_MAX + 32];
    struct layout theirs;

    snprintf(inside, sizeof inside, "%d/root%s", native->tid, path);
    if (elf_file_open(out, native->files->root, inside) && elf_file_layout(out, &theirs) &&
        memcmp(theirs.mark_bytes, ours->mark_bytes, MARK_BYTES_MAX) == 0)
        return true;
    elf_file_close(out);
    return false;
}

/* By its build id, or else by the name that the binary gives. */
static bool open_debug_file(struct native *native, const struct region *region,
                            struct elf_file *file, struct elf_file *out)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    const struct layout *layout = &region->binary->layout;
    char path[PATH_MAX], id[2 * MARK_BYTES_MAX + 1] = "", name[NAME_MAX + 1];
    Elf64_Shdr link;

    if (!layout->has_build_id || file->memory)
        return false;
    for (size_t i = 0; i < layout->mark.size; i++)
        snprintf(id + 2 * i, 3, "%02x", layout->mark_bytes[i]);
    snprintf(path, sizeof path, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
    if (open_if_same_build(native, layout, path, out))
        return true;
    if (!elf_file_section(file, ".gnu_debuglink", &link, NULL))
        return false;
    elf_file_read_text(file, link.sh_offset, name, sizeof name);
    int folder_len = (int)(strrchr(region->path, '/') + 1 - region->path);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, sizeof path, "%s%.*s%s%s", places[i][0], folder_len, region->path,
                 places[i][1], name);
        if (open_if_same_build(native, layout, path, out))
            return true;
    }
    return false;
}

static void load_lines(struct natives *natives, struct binary *binary, struct elf_file *file,
                       bool is_separate)
{
    Elf64_Shdr info;

    /* A distribution's debug files are packed, and unpacking libc's alone takes 10 MiB. */
    if (file->memory || binary->lines_loads == LINES_LOADS_MAX ||
        !elf_file_section(file, ".debug_info", &info, NULL) ||
        (is_separate && info.sh_flags & SHF_COMPRESSED))
        return;
    struct lines *lines = lines_open(file);
    if (lines && lines_bytes(lines) <= LINES_BYTES_MAX) {
        binary->lines_loads++;
        make_room(natives, binary, lines_bytes(lines));
        binary->lines = lines_load(lines) ? lines : NULL;
    }
    if (!binary->lines)
        lines_close(lines);
}

/* Returns the file that has the names, which is `file` or `debug`, or NULL. */
static struct elf_file *ready_tables(struct native *native, const struct region *region,
                                     struct elf_file *file, struct elf_file *debug)
{
    struct binary *binary = region->binary;
    Elf64_Shdr section;

    list_remove(&native->shared->binaries, &binary->link);
    list_append(&native->shared->binaries, &binary->link);
    if (binary->has_tables && !binary->debug_key)
        return file;
    if (binary->has_tables || !elf_file_section(file, ".debug_info", &section, NULL))
        open_debug_file(native, region, file, debug);
    if (binary->has_tables && binary->debug_key == debug->key)
        return debug;
    if (debug->key && !elf_file_section(debug, ".symtab", &section, NULL))
        elf_file_close(debug);
    struct elf_file *source = debug->key ? debug : file;
    binary_drop_tables(binary);
    binary->debug_key = debug->key;
    symbols_load(&binary->symbols, source, binary->layout.code[0].address);
    if (!native->shared->wants_lines || native->shared->wants_lines(region->path))
        load_lines(native->shared, binary, source, source == debug);
    binary->has_tables = !source->has_failed;
    return binary->has_tables ? source : NULL;
}

/* Each text is ended by NUL, and is empty if it is not known. */
static void add_texts(struct buffer *texts, const struct level *level)
{
    char raw[PATH_MAX] = "", clean[PATH_MAX];

    if (level->symbol)
        demangle(level->symbol, raw, NAME_BYTES_MAX);
    text_clean(span_from(raw), clean, NAME_BYTES_MAX);
    buffer_add(texts, clean, strlen(clean) + 1);
    bool is_relative =
        level->file && level->file[0] != '/' && level->folder && level->folder[0] == '/';
    snprintf(raw, sizeof raw, "%s%s%s", is_relative ? level->folder : "", is_relative ? "/" : "",
             level->file ? level->file : "");
    text_clean(span_from(raw), clean, sizeof clean);
    buffer_add(texts, clean, strlen(clean) + 1);
}

static const char *take_text(const char **texts)
{
    const char *text = *texts;
    *texts += strlen(text) + 1;
    return *text ? text : NULL;
}

/* The frames and their texts share one block. */
static void keep_frames(struct natives *natives, struct site *site, const struct level *levels,
                        size_t count)
{
    struct buffer texts = {0};

    for (size_t i = 0; i < count; i++)
        add_texts(&texts, &levels[i]);
    size_t bytes = count * sizeof *site->frames + texts.len;
    if (!texts.failed && (site->frames = malloc(bytes))) {
        const char *next = memcpy(site->frames + count, texts.data, texts.len);
        for (size_t i = 0; i < count; i++) {
            struct walk_frame *frame = &site->frames[count - 1 - i];
            *frame = (struct walk_frame){.name = take_text(&next)};
            frame->file = take_text(&next);
            frame->line = frame->file && levels[i].line > 0 ? levels[i].line : 0;
        }
        site->frame_count = count;
        natives->site_bytes += bytes;
    }
    buffer_free(&texts);
}

/* In a program that was optimised as a whole, one search can take a tenth of a second. So the
 * searches get a second, and then a hundredth of a core. A site that misses out has only its name.
 */
static size_t find_levels(struct natives *natives, struct binary *binary, uint64_t address,
                          struct level levels[LEVELS_MAX])
{
    enum { PART_OF_CORE = 100 };
    int64_t now_ns = clock_now_ns();

    if (!binary->lines || natives->lines_paid_off_ns - now_ns > PART_OF_CORE * NS_PER_S)
        return 0;
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t count = lines_find(binary->lines, address, levels);
    natives->lines_paid_off_ns =
        max64(natives->lines_paid_off_ns, now_ns) +
        PART_OF_CORE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    return count;
}

void name_site(struct native *native, struct step step)
{
    struct binary *binary = step.region->binary;
    struct elf_file debug = {0}, *file = regions_file(native, step.region);
    struct elf_file *source = file ? ready_tables(native, step.region, file, &debug) : NULL;

    if (source) {
        struct level levels[LEVELS_MAX] = {0};
        char symbol[SYMBOL_BYTES_MAX];
        size_t count = find_levels(native->shared, binary, step.site->address, levels);
        if (symbols_find(&binary->symbols, source, step.site->address, symbol))
            levels[0].symbol = symbol;
        if (!source->has_failed)
            keep_frames(native->shared, step.site, levels, count ? count : 1);
    }
    elf_file_close(&debug);
    make_room(native->shared, NULL, 0);
}
