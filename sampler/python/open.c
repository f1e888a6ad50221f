/* Finds a process's interpreter. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "sampler/procfs/maps.h"
#include "sampler/python/internal.h"

enum { BINARIES_MAX = 509 };

/* A slot of the cache. Inodes are reused, so the path and the size must agree too. */
struct python_binary {
    uint64_t device, inode, size, path_hash;
    struct binary_facts facts;
};

void pythons_free(struct pythons *pythons)
{
    if (pythons->scratch) {
        buffer_free(&pythons->scratch->batch.bytes);
        buffer_free(&pythons->scratch->recheck.bytes);
    }
    free(pythons->scratch);
    free(pythons->binaries);
    *pythons = (struct pythons){0};
}

struct python *python_new(struct pythons *pythons, struct proc_files *files, int pid)
{
    struct python *python = malloc(sizeof *python);

    if (!pythons->access)
        pythons->access = &memory_of_linux;
    if (python)
        *python = (struct python){.shared = pythons, .files = files, .pid = pid};
    return python;
}

int python_open_fork(const struct python *parent, int pid, struct python **out)
{
    struct python *python = *out = python_new(parent->shared, parent->files, pid);

    if (!python)
        return -ENOMEM;
    python->minor = parent->minor;
    python->is_nested = parent->is_nested;
    python->runtime = parent->runtime;
    python->at = parent->at;
    /* What its parent has imported since the fork is not in it. */
    python->rank_places.searched_for_c10d =
        parent->rank_places.groups ? 0 : parent->rank_places.searched_for_c10d;
    return 0;
}

void python_close(struct python *python)
{
    if (!python)
        return;
    code_trim_cache(python, 0);
    intmap_free(&python->codes);
    intmap_free_all(&python->names);
    free(python->states);
    free(python);
}

int python_attach(struct python *python, uint64_t start, const struct binary_facts *facts,
                  char version[PYTHON_VERSION_MAX])
{
    struct pythons *shared = python->shared;
    bool is_free_threaded = false;

    python->minor = facts->minor;
    python->runtime = start + facts->runtime;
    int status = facts->is_readable ? layout_load(python, &is_free_threaded) : -ENOTSUP;
    snprintf(version, PYTHON_VERSION_MAX, "%.14s%s", facts->version, is_free_threaded ? "t" : "");
    if (status)
        return status;
    if (!shared->scratch && !(shared->scratch = calloc(1, sizeof *shared->scratch)))
        return -ENOMEM;
    return threads_refresh(python) && python->state_count ? 0 : -EAGAIN;
}

static bool has_pythons_name(struct span path)
{
    struct span name = path;

    while (span_next_field(&path, '/', &name))
        continue;
    span_skip_prefix(&name, "lib");
    return span_starts_with(name, "python") || span_starts_with(name, "pypy");
}

/* NULL if we can't tell yet. */
static const struct binary_facts *facts_of(struct python *python, const struct mapping *mapping)
{
    struct python_binary found = {mapping->device, mapping->inode, mapping->end - mapping->start,
                                  witness_of(0, mapping->path.at, mapping->path.len).hash};
    struct python_binary *slot =
        &python->shared->binaries[(found.inode ^ found.path_hash) % BINARIES_MAX];

    if (memcmp(slot, &found, offsetof(struct python_binary, facts)) != 0) {
        if (!binary_inspect(python, mapping->start, has_pythons_name(mapping->path), &found.facts))
            return NULL;
        *slot = found;
    }
    return &slot->facts;
}

bool python_is_program(const struct proc_files *files, int pid)
{
    char path[PATH_MAX];
    return has_pythons_name(proc_read_program(files, pid, path));
}

/* The program itself may have any name. A process can hold an interpreter that it never starts
 * beside one that it does. */
static int search_maps(struct python *python, struct span maps, char version[PYTHON_VERSION_MAX])
{
    char program[PATH_MAX];
    int status = -ENOENT;

    proc_read_program(python->files, python->pid, program);
    for (struct mapping mapping; procfs_next_mapping(&maps, &mapping);) {
        if (mapping.offset || !mapping.inode || mapping.is_shared || !mapping.is_accessible ||
            !(span_equals(mapping.path, program) || has_pythons_name(mapping.path)))
            continue;
        const struct binary_facts *facts = facts_of(python, &mapping);
        if (facts && facts->is_python)
            status = python_attach(python, mapping.start, facts, version);
        if (python->refusal)
            return python->refusal;
        if (status != -ENOENT && status != -EAGAIN)
            break;
    }
    return status;
}

static int read_file(struct python *python, const char *name, struct span *text)
{
    int status = proc_read(python->files, (struct proc_path){python->pid, 0, name, true}, NULL,
                           HOLD_NEVER, text);
    return status == -EACCES ? -EPERM : proc_means_gone(status) ? -ESRCH : status;
}

/* Or may be, for all that we can tell. */
static bool is_nested(struct python *python)
{
    struct span text, line;

    if (read_file(python, "status", &text))
        return true;
    while (span_next_line(&text, &line))
        if (span_skip_prefix(&line, "NSpid:"))
            return span_next_word(&line).len == 0 || span_next_word(&line).len > 0;
    return true;
}

int python_open(struct pythons *pythons, struct proc_files *files, int pid, struct python **out,
                char version[PYTHON_VERSION_MAX])
{
    struct span maps;

    *out = NULL;
    version[0] = '\0';
    if (!pythons->binaries &&
        !(pythons->binaries = calloc(BINARIES_MAX, sizeof *pythons->binaries)))
        return -ENOMEM;
    struct python *python = python_new(pythons, files, pid);
    int status = python ? read_file(python, "maps", &maps) : -ENOMEM;
    if (status || (status = search_maps(python, maps, version))) {
        python_close(python);
        return status;
    }
    python->is_nested = is_nested(python);
    *out = python;
    return 0;
}
