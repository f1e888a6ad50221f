#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "sampler/python/internal.h"

enum { PARTS_PER_CALL = 128, NEIGHBOURS_TRIED = 32 };

static int read_parts(int pid, const struct remote *parts, size_t count)
{
    struct iovec ours[PARTS_PER_CALL], theirs[PARTS_PER_CALL];

    while (count) {
        size_t taken = 0, size = 0;
        for (; taken < PARTS_PER_CALL && count; taken++, count--, parts++) {
            ours[taken] = (struct iovec){parts->out, parts->size};
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
            theirs[taken] = (struct iovec){(void *)(uintptr_t)parts->address, parts->size};
            size += parts->size;
        }
        ssize_t got = process_vm_readv(pid, ours, taken, theirs, taken, 0);
        if (got != (ssize_t)size)
            return got < 0 ? -errno : -EFAULT;
    }
    return 0;
}

/* glibc tells the kernel of each thread's list of robust mutexes, which is in its `struct pthread`.
 * Unlike the ids that Python keeps, that is true after a fork and across pid namespaces. */
static uint64_t find_pthread(int tid)
{
    void *list;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &list, &size) == 0 ? (uintptr_t)list : 0;
}

const struct python_access memory_of_linux = {read_parts, find_pthread};

static bool has_file(struct python *python)
{
    if (!python->memory_fd_plus_one) {
        int fd = proc_open(python->files, (struct proc_path){.pid = python->pid, .name = "mem"}, 0);
        python->memory_fd_plus_one = fd < 0 ? -1 : fd + 1;
    }
    return python->memory_fd_plus_one > 0;
}

static int read_file(struct python *python, const struct remote *parts, size_t count)
{
    for (const struct remote *part = parts; part < parts + count; part++)
        if (python->files->kernel->read(python->memory_fd_plus_one - 1, part->out, part->size,
                                        (off_t)part->address) != (ssize_t)part->size)
            return -EFAULT;
    return 0;
}

void memory_rest(struct python *python)
{
    if (python->memory_fd_plus_one > 0)
        python->files->kernel->close(python->memory_fd_plus_one - 1);
    python->memory_fd_plus_one = 0;
    python->is_gentle = false;
}

bool memory_gather(struct python *python, const struct remote *parts, size_t count)
{
    int status = python->is_gentle && has_file(python)
                     ? read_file(python, parts, count)
                     : python->shared->access->read(python->pid, parts, count);

    if (status == -EPERM || status == -EACCES || status == -ENOSYS)
        python->refusal = -EPERM;
    else
        python->refusal = status == -ESRCH ? status : 0;
    return status == 0;
}

bool memory_read(struct python *python, uint64_t address, void *out, size_t size)
{
    return memory_gather(python, &(struct remote){address, out, size}, 1);
}

uint64_t memory_word(struct python *python, uint64_t address)
{
    uint64_t word;
    return memory_read(python, address, &word, sizeof word) ? word : 0;
}

struct ticket batch_add(struct batch *batch, uint64_t address, size_t size)
{
    for (size_t i = batch->count; i-- > 0 && batch->count - i <= NEIGHBOURS_TRIED;) {
        struct remote *part = &batch->parts[i];
        if (part->address / PAGE_BYTES != address / PAGE_BYTES)
            continue;
        if (address < part->address) {
            part->size += part->address - address;
            part->address = address;
        }
        if (address - part->address + size > part->size)
            part->size = address - part->address + size;
        return (struct ticket){address, i};
    }
    batch->parts[batch->count] = (struct remote){address, NULL, size};
    return (struct ticket){address, batch->count++};
}

bool batch_read(struct python *python, struct batch *batch)
{
    size_t size = 0;

    for (size_t i = 0; i < batch->count; i++)
        size += batch->parts[i].size;
    buffer_reset(&batch->bytes);
    char *room = buffer_reserve(&batch->bytes, size);
    if (!room)
        return false;
    for (size_t i = 0; i < batch->count; room += batch->parts[i++].size)
        batch->parts[i].out = room;
    return memory_gather(python, batch->parts, batch->count);
}
