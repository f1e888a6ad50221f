#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

int files_write(int fd, struct span bytes, size_t *done, const char *name)
{
    while (*done < bytes.len) {
        ssize_t written = write(fd, bytes.at + *done, bytes.len - *done);
        if (written > 0)
            *done += (size_t)written;
        else if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (written == 0 || errno != EINTR)
            return error_system(written ? error_from_errno() : -EIO, "can't write %s", name);
    }
    return 0;
}

int stream_flush(struct stream *stream)
{
    size_t done = 0;

    if (stream->status == 0)
        stream->status =
            stream->buffer.failed
                ? error_no_memory()
                : files_write(stream->fd, buffer_span(&stream->buffer), &done, stream->name);
    buffer_reset(&stream->buffer);
    return stream->status;
}

int stream_finish(struct stream *stream, int status)
{
    status = status ? status : stream_flush(stream);
    buffer_free(&stream->buffer);
    return status;
}

bool files_is_folder(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

char *files_path(const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return strdup(text);
}

int files_folder_len(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

const char *files_extension(const char *path)
{
    const char *dot = strrchr(path + files_folder_len(path), '.');
    return dot ? dot + 1 : "";
}

int files_make_folders_for(const char *path)
{
    char folder[PATH_MAX];
    struct stat found;

    for (const char *slash = strchr(path + (*path != '\0'), '/'); slash;
         slash = strchr(slash + 1, '/')) {
        span_copy(span_of(path, (size_t)(slash - path)), folder, sizeof folder);
        if (stat(folder, &found) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return error_system(error_from_errno(), "can't create the folder %s", folder);
    }
    return 0;
}

int files_sync(int fd, const char *name)
{
    return fdatasync(fd) && errno != EINVAL
               ? error_system(error_from_errno(), "can't sync %s", name)
               : 0;
}

int files_sync_folder_of(const char *path)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%.*s.", files_folder_len(path), path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) /* a folder may be writable and not readable */
        return 0;
    int status = fsync(fd) && errno != EINVAL
                     ? error_system(error_from_errno(), "can't sync %s", folder)
                     : 0;
    close(fd);
    return status;
}

int files_create(const char *path, int mode)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_from_errno();
    fchmod(fd, (mode_t)mode); /* some file systems have no modes */
    return fd;
}

bool files_is_alias(const char *path)
{
    return strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
           strncmp(path, "/proc/", 6) == 0;
}

static int open_in_place(const char *path, int mode)
{
    int how = files_is_alias(path) ? O_APPEND : O_TRUNC;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | how, mode);
    return fd < 0 ? error_from_errno() : fd;
}

static bool is_special(const char *path)
{
    struct stat found;
    return lstat(path, &found) == 0 && !S_ISREG(found.st_mode);
}

int staged_open(struct staged_file *file, const char *path, int mode)
{
    int status = files_make_folders_for(path);

    *file = (struct staged_file){.stream = {.fd = -1, .name = path}};
    if (status)
        return status;
    if (!is_special(path)) {
        file->temporary = files_path("%.*s.mssample-%d-%llx.tmp", files_folder_len(path), path,
                                     (int)gettid(), (unsigned long long)clock_now_ns());
        if (!file->temporary)
            return error_no_memory();
    }
    file->stream.fd =
        file->temporary ? files_create(file->temporary, mode) : open_in_place(path, mode);
    if (file->stream.fd >= 0)
        return 0;
    free(file->temporary);
    file->temporary = NULL;
    return error_system(file->stream.fd, "can't write %s", path);
}

int staged_close(struct staged_file *file, int status)
{
    const char *path = file->stream.name;

    if (status == 0)
        status = stream_flush(&file->stream);
    if (status == 0 && file->temporary)
        status = files_sync(file->stream.fd, path);
    if (close(file->stream.fd) && status == 0)
        status = error_system(error_from_errno(), "can't write %s", path);
    if (status == 0 && file->temporary && rename(file->temporary, path))
        status = error_system(error_from_errno(), "can't rename a file to %s", path);
    if (status && file->temporary)
        unlink(file->temporary);
    /* The file is whole and in place, so a failure here is no reason to write it again. */
    if (status == 0 && file->temporary)
        files_sync_folder_of(path);
    free(file->temporary);
    buffer_free(&file->stream.buffer);
    return status;
}

int staged_check(const char *path)
{
    struct staged_file file;

    if (files_is_folder(path))
        return error_system(-EISDIR, "can't write %s", path);
    if (is_special(path))
        return access(path, W_OK) && errno != ENOENT
                   ? error_system(error_from_errno(), "can't write %s", path)
                   : 0;
    int status = staged_open(&file, path, 0600);
    if (status == 0)
        staged_close(&file, -ECANCELED);
    return status;
}
