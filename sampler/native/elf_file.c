#include "sampler/native/elf_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sampler/native/machine.h"

enum { SEGMENTS_MAX = 64, SECTIONS_MAX = 1024, NOTES_MAX = 16, VDSO_KEY = 2 };

static int64_t key_of(const struct stat *file)
{
    const uint64_t parts[] = {file->st_dev, file->st_ino, (uint64_t)file->st_size,
                              (uint64_t)file->st_mtim.tv_sec, (uint64_t)file->st_mtim.tv_nsec};
    uint64_t hash = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        hash = (hash ^ parts[i]) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    return (int64_t)(hash >> 1 | 1);
}

bool elf_file_open(struct elf_file *file, int folder, const char *path)
{
    struct stat found;

    /* Merely opening a device can do harm. */
    if (fstatat(folder, path, &found, 0) || !S_ISREG(found.st_mode))
        return false;
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    if (fstat(fd, &found) || !S_ISREG(found.st_mode)) {
        close(fd);
        return false;
    }
    *file = (struct elf_file){
        .key = key_of(&found), .inode = found.st_ino, .size = (uint64_t)found.st_size, .fd = fd};
    return true;
}

bool elf_file_open_vdso(struct elf_file *file)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (header)
        *file = (struct elf_file){.key = VDSO_KEY,
                                  .size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
                                  .memory = (const char *)header};
    return header != NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (file->key && !file->memory)
        close(file->fd);
    *file = (struct elf_file){0};
}

bool elf_file_read(struct elf_file *file, uint64_t offset, void *out, size_t size)
{
    if (offset >= file->size || size > file->size - offset)
        return false;
    if (file->memory)
        memcpy(out, file->memory + offset, size);
    else if (pread(file->fd, out, size, (off_t)offset) != (ssize_t)size)
        file->has_failed = true;
    return !file->has_failed;
}

void elf_file_read_text(struct elf_file *file, uint64_t offset, char *out, size_t size)
{
    size_t len = file->size - offset < size ? file->size - offset : size - 1;
    out[elf_file_read(file, offset, out, len) ? len : 0] = '\0';
}

static bool read_header(struct elf_file *file, Elf64_Ehdr *header)
{
    return elf_file_read(file, 0, header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == MACHINE;
}

static uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

static void find_build_id(struct elf_file *file, const Elf64_Phdr *notes, struct layout *out)
{
    uint64_t at = 0, step = notes->p_align == 8 ? 8 : 4;
    struct {
        Elf64_Nhdr header;
        char owner[4];
    } note;

    for (int i = 0; i < NOTES_MAX && at < notes->p_filesz; i++) {
        if (!elf_file_read(file, notes->p_offset + at, &note, sizeof note))
            return;
        uint64_t size = note.header.n_descsz;
        at = round_up(at + sizeof note.header + note.header.n_namesz, step);
        if (note.header.n_type == NT_GNU_BUILD_ID && memcmp(note.owner, "GNU", 4) == 0 &&
            size >= 8 && size <= MARK_BYTES_MAX) {
            out->mark = (struct segment){notes->p_vaddr + at, notes->p_offset + at, size};
            out->has_build_id = true;
        }
        at = round_up(at + size, step);
    }
}

bool elf_file_layout(struct elf_file *file, struct layout *out)
{
    Elf64_Phdr all[SEGMENTS_MAX];
    Elf64_Ehdr header;
    Elf64_Shdr section;
    size_t code_count = 0;

    *out = (struct layout){0};
    if (!read_header(file, &header) || header.e_phnum > SEGMENTS_MAX ||
        !elf_file_read(file, header.e_phoff, all, header.e_phnum * sizeof *all))
        return false;
    for (const Elf64_Phdr *each = all; each < all + header.e_phnum; each++) {
        struct segment segment = {each->p_vaddr, each->p_offset, each->p_filesz};
        if (each->p_type == PT_LOAD && each->p_flags & PF_X && code_count < CODE_SEGMENTS_MAX)
            out->code[code_count++] = segment;
        if (each->p_type == PT_LOAD && each->p_offset == 0 && !out->mark.size)
            out->mark = (struct segment){each->p_vaddr, 0, sizeof header};
        if (each->p_type == PT_GNU_EH_FRAME) {
            out->frames = segment;
            out->has_frame_index = true;
        }
        if (each->p_type == PT_NOTE)
            find_build_id(file, each, out);
    }
    if (!out->has_frame_index && elf_file_section(file, ".eh_frame", &section, NULL))
        out->frames = (struct segment){section.sh_addr, section.sh_offset, section.sh_size};
    return out->mark.size && elf_file_read(file, out->mark.offset, out->mark_bytes, out->mark.size);
}

bool elf_file_section(struct elf_file *file, const char *name, Elf64_Shdr *out, Elf64_Shdr *linked)
{
    Elf64_Ehdr header;
    bool is_found = false;

    if (!read_header(file, &header) || header.e_shnum > SECTIONS_MAX ||
        header.e_shstrndx >= header.e_shnum)
        return false;
    Elf64_Shdr *all = malloc(header.e_shnum * sizeof *all);
    file->has_failed |= !all;
    if (all && elf_file_read(file, header.e_shoff, all, header.e_shnum * sizeof *all))
        for (size_t i = header.e_shnum; !is_found && i-- > 0;) {
            char found[32];
            elf_file_read_text(file, all[header.e_shstrndx].sh_offset + all[i].sh_name, found,
                               sizeof found);
            *out = all[i];
            is_found = strcmp(found, name) == 0 && out->sh_type != SHT_NOBITS &&
                       out->sh_link < header.e_shnum;
        }
    if (is_found && linked)
        *linked = all[out->sh_link];
    free(all);
    return is_found;
}
