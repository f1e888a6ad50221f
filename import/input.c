#include "import/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BYTES = 1 << 16 };

int input_open(struct input *input, const char *path, progress_sink *on_progress)
{
    bool is_standard = strcmp(path, "-") == 0;
    int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat found;

    *input = (struct input){.name = is_standard ? "standard input" : path,
                            .on_progress = on_progress,
                            .at = {.line = 1, .column = 1}};
    if (fd < 0)
        return input->status = error_system(error_from_errno(), "can't read %s", input->name);
    if (fstat(fd, &found) == 0 && S_ISREG(found.st_mode))
        input->size = found.st_size;
    if ((input->file = gzdopen(fd, "rb")))
        return 0;
    close(fd);
    return input->status = error_no_memory();
}

void input_close(struct input *input)
{
    if (input->file)
        gzclose(input->file);
    input->file = NULL;
    buffer_free(&input->window);
}

static void refuse_gzip(struct input *input, int code)
{
    input->status =
        error_set(-EINVAL, "%s: byte %" PRId64 ": its gzip data is %s", input->name,
                  (int64_t)gzoffset(input->file), code == Z_BUF_ERROR ? "cut short" : "damaged");
    input->is_damaged = true;
}

static void explain_end(struct input *input)
{
    int failure = error_from_errno();
    int code;

    gzerror(input->file, &code);
    if (code == Z_ERRNO)
        input->status = error_system(failure, "can't read %s", input->name);
    else if (code == Z_MEM_ERROR)
        input->status = error_no_memory();
    else if (input->damage)
        input->gzip_failure = code;
    else if (code != Z_OK)
        refuse_gzip(input, code);
}

static void read_more(struct input *input)
{
    struct buffer *window = &input->window;

    if (input->used) {
        memmove(window->data, window->data + input->used, window->len -= input->used);
        input->used = 0;
    }
    char *room = buffer_reserve(window, READ_BYTES);
    if (!room) {
        input->status = error_no_memory();
        return;
    }
    int count = gzread(input->file, room, READ_BYTES);
    if (count > 0)
        window->len += (size_t)count;
    else
        explain_end(input);
    input->has_ended = count <= 0;
    if (input->on_progress && input->size)
        input->on_progress((double)gzoffset(input->file) / (double)input->size);
}

struct span input_peek(struct input *input, size_t wanted)
{
    while (input->window.len - input->used < wanted && !input->has_ended && !input->status)
        read_more(input);
    if (input->status || !input->window.data)
        return span_from("");
    return span_of(input->window.data + input->used, input->window.len - input->used);
}

struct position_in position_after(struct position_in from, struct span text)
{
    from.offset += (int64_t)text.len;
    for (struct span line; span_next_line(&text, &line); from.column = 1)
        from.line++;
    from.column += (int64_t)text.len;
    return from;
}

void input_skip(struct input *input, size_t count)
{
    if (input->status || count == 0)
        return;
    input->at = position_after(input->at, span_of(input->window.data + input->used, count));
    input->used += count;
}

int input_refuse(struct input *input, struct position_in at, const char *format, ...)
{
    char cause[ERROR_MAX];
    va_list arguments;

    if (input->status)
        return input->status;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (input->is_binary)
        error_set(-EINVAL, "%s: byte %" PRId64 ": %s", input->name, at.offset, cause);
    else
        error_set(-EINVAL, "%s:%" PRId64 ":%" PRId64 ": %s", input->name, at.line, at.column,
                  cause);
    input->is_damaged = true;
    return input->status = -EINVAL;
}

int input_note(struct input *input, int status)
{
    return input->status = input->status ? input->status : status;
}

bool input_forgive(struct input *input)
{
    if (!input->status || !input->is_damaged || !input->damage)
        return false;
    if (!*input->damage->first)
        span_copy(span_from(error_message()), input->damage->first, sizeof input->damage->first);
    input->status = 0;
    input->is_damaged = false;
    return true;
}

int input_salvage(struct input *input)
{
    if (input->gzip_failure && (!input->status || input->is_damaged)) {
        refuse_gzip(input, input->gzip_failure);
        *input->damage->first = '\0'; /* a record that this broke is not the cause */
    }
    input->gzip_failure = 0;
    if (input_forgive(input))
        input->damage->files++;
    return input->status;
}
