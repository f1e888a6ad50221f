/* The folders of a cgroup hierarchy, and the files in them. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "sampler/cgroup/internal.h"

enum { WALK_DEPTH_MAX = 12, WALK_FOLDERS_MAX = 4096 };

size_t level_above(const struct controller *controller, size_t level)
{
    const char *path = controller->folder.path;
    const char *slash = memrchr(path, '/', level);

    return slash && (size_t)(slash - path) >= controller->folder.mount_len ? (size_t)(slash - path)
                                                                           : 0;
}

bool folder_holds(struct span outer, struct span inner)
{
    return outer.len && outer.len <= inner.len && memcmp(outer.at, inner.at, outer.len) == 0 &&
           (outer.len == inner.len || inner.at[outer.len] == '/');
}

bool folder_equals(struct span a, struct span b)
{
    return a.len == b.len && memcmp(a.at, b.at, a.len) == 0;
}

bool folder_read(struct tick *tick, struct span folder, const char *name, struct held *held,
                 struct span *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%.*s/%s", (int)folder.len, folder.at, name);
    return folder.len &&
           proc_read(&tick->files, (struct proc_path){.name = path}, held, HOLD_IF_ANY, text) == 0;
}

int64_t folder_inode(struct tick *tick, struct span folder)
{
    char path[PATH_MAX];
    struct stat found;

    span_copy(folder, path, sizeof path);
    return folder.len && tick->files.kernel->stat(tick->files.root, path, &found, 0) == 0
               ? (int64_t)found.st_ino
               : 0;
}

/* Never through a held descriptor: in version 1, that goes on giving its first list. */
int folder_list_pids(struct tick *tick, struct span folder, struct buffer *pids)
{
    char path[PATH_MAX];
    struct span text;

    snprintf(path, sizeof path, "%.*s/cgroup.procs", (int)folder.len, folder.at);
    int status = proc_read(&tick->files, (struct proc_path){.name = path, .is_paged = true}, NULL,
                           HOLD_NEVER, &text);
    for (int64_t pid; !status && pids && span_to_int(span_next_word(&text), &pid);)
        if (pid <= INT_MAX)
            buffer_add(pids, &(int){(int)pid}, sizeof(int));
    return status;
}

bool pids_hold(const struct buffer *pids, int pid)
{
    for (size_t i = 0; i < pids->len / sizeof(int); i++)
        if (((const int *)(void *)pids->data)[i] == pid)
            return true;
    return false;
}

int64_t cgroup_next_number(struct span *text)
{
    int64_t value;
    return span_to_int(span_next_word(text), &value) && value < NO_LIMIT_FROM ? value : UNKNOWN;
}

int64_t folder_read_number(struct tick *tick, struct span folder, const char *name,
                           struct held *held)
{
    struct span text;
    return folder_read(tick, folder, name, held, &text) ? cgroup_next_number(&text) : UNKNOWN;
}

struct walker {
    struct proc_files *files;
    enum walk (*visit)(void *context, struct span folder, int64_t inode, int depth);
    void *context;
    int folders_left;
    bool is_too_deep;
    char path[2 * MOUNT_PATH_MAX];
};

static bool is_subfolder(const struct dirent64 *entry)
{
    return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
           strcmp(entry->d_name, "..") != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most WALK_DEPTH_MAX deep */
static void walk_below(struct walker *walker, size_t len, int depth)
{
    const struct kernel *kernel = walker->files->kernel;
    _Alignas(struct dirent64) char entries[1024];
    int fd = kernel->open(walker->files->root, walker->path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    ssize_t size;

    if (fd < 0)
        return;
    while (walker->folders_left > 0 && (size = kernel->list(fd, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size && walker->folders_left > 0;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            size_t inner_len = len + 1 + strlen(entry->d_name);

            at += entry->d_reclen;
            if (!is_subfolder(entry) || inner_len >= sizeof walker->path)
                continue;
            snprintf(walker->path + len, sizeof walker->path - len, "/%s", entry->d_name);
            enum walk next = walker->visit(walker->context, span_of(walker->path, inner_len),
                                           (int64_t)entry->d_ino, depth);
            walker->folders_left = next == WALK_STOP ? 0 : walker->folders_left - 1;
            walker->is_too_deep |= next == WALK_INTO && depth == WALK_DEPTH_MAX;
            if (next == WALK_INTO && depth < WALK_DEPTH_MAX)
                walk_below(walker, inner_len, depth + 1);
        }
    }
    kernel->close(fd);
}

bool folder_walk(struct tick *tick, struct span top,
                 enum walk (*visit)(void *context, struct span folder, int64_t inode, int depth),
                 void *context)
{
    struct walker walker = {.files = &tick->files,
                            .visit = visit,
                            .context = context,
                            .folders_left = WALK_FOLDERS_MAX};

    span_copy(top, walker.path, sizeof walker.path);
    walk_below(&walker, strlen(walker.path), 1);
    return walker.folders_left > 0 && !walker.is_too_deep;
}
