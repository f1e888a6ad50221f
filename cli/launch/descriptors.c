#include "cli/launch/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"

struct file_id {
    dev_t device;
    ino_t inode;
};

static void keep(struct buffer *kept, const struct stat *file)
{
    buffer_add(kept, &(struct file_id){file->st_dev, file->st_ino}, sizeof(struct file_id));
}

static bool is_kept(const struct buffer *kept, int fd)
{
    const struct file_id *ids = (const void *)kept->data;
    struct stat file;

    if (kept->len == 0 || fstat(fd, &file))
        return false;
    for (size_t i = 0; i < kept->len / sizeof *ids; i++)
        if (ids[i].device == file.st_dev && ids[i].inode == file.st_ino)
            return true;
    return false;
}

/* A path reaches a descriptor only through a link, as /dev/fd/3/summary.json does. */
static void keep_links_of(struct buffer *kept, const char *path)
{
    char part[PATH_MAX];
    struct stat file;

    for (size_t len = 1; path && len < sizeof part && path[len - 1]; len++) {
        if (path[len] && path[len] != '/')
            continue;
        snprintf(part, sizeof part, "%.*s", (int)len, path);
        if (lstat(part, &file) == 0 && S_ISLNK(file.st_mode) && stat(part, &file) == 0)
            keep(kept, &file);
    }
}

/* A lock of fcntl's passes through exec but not fork, so mssample holds it for the command. Closing
 * any descriptor of the file would release it. */
static void keep_if_locked(struct buffer *kept, int fd)
{
    char text[1024];
    struct stat file;

    snprintf(text, sizeof text, "/proc/self/fdinfo/%d", fd);
    int info = open(text, O_RDONLY | O_CLOEXEC);
    if (info < 0)
        return;
    text[max64(0, read(info, text, sizeof text - 1))] = '\0';
    close(info);
    if (strstr(text, " POSIX ") && fstat(fd, &file) == 0)
        keep(kept, &file);
}

/* All of mssample's own close on exec. */
static void list_inherited(struct buffer *fds)
{
    DIR *folder = opendir("/proc/self/fd");
    int64_t fd;

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (span_to_int(span_from(entry->d_name), &fd) && fcntl((int)fd, F_GETFD) == 0)
            buffer_add(fds, &(int){(int)fd}, sizeof(int));
    closedir(folder);
}

static void let_go(int fd)
{
    /* A file of ours must not become standard output. */
    int null = fd < STDERR_FILENO ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;

    if (null >= 0) {
        dup2(null, fd);
        close(null);
    } else if (fd > STDERR_FILENO) {
        close(fd);
    }
}

void descriptors_let_go(const struct config *config)
{
    struct buffer inherited = {0}, kept = {0};

    list_inherited(&inherited);
    const int *fds = (const void *)inherited.data;
    size_t count = inherited.len / sizeof *fds;
    keep_links_of(&kept, config->summary);
    keep_links_of(&kept, config->output);
    for (size_t i = 0; i < config->dump_count; i++)
        keep_links_of(&kept, config->dumps[i].dir);
    for (size_t i = 0; i < count; i++)
        keep_if_locked(&kept, fds[i]);
    for (size_t i = 0; i < count && !kept.failed; i++)
        if (!is_kept(&kept, fds[i]))
            let_go(fds[i]);
    buffer_free(&inherited);
    buffer_free(&kept);
}
