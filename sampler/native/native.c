#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "sampler/native/internal.h"
#include "sampler/native/libdw.h"

enum { SITE_BYTES_MAX = 8 << 20 };

static ssize_t read_process(int tid, uint64_t address, void *out, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    ssize_t len = process_vm_readv(tid, &(struct iovec){out, size}, 1, &theirs, 1, 0);

    return len < 0 ? error_from_errno() : len;
}

int natives_open(struct natives **out)
{
    int status = libdw_load();

    if (!(*out = status ? NULL : calloc(1, sizeof **out)))
        return status ? status : error_no_memory();
    (*out)->read_memory = read_process;
    (*out)->anchor_fd = -1;
    return 0;
}

void natives_choose_lines(struct natives *natives, bool (*is_wanted)(const char *path))
{
    natives->wants_lines = is_wanted;
}

void natives_close(struct natives *natives)
{
    if (!natives)
        return;
    if (natives->anchor_fd >= 0)
        close(natives->anchor_fd);
    binaries_clear(natives);
    free(natives);
}

struct native *native_open(struct natives *natives, struct proc_files *files, int pid)
{
    struct native *native = malloc(sizeof *native);

    if (native)
        *native = (struct native){.shared = natives, .files = files, .pid = pid};
    return native;
}

void native_close(struct native *native)
{
    if (!native)
        return;
    for (size_t i = 0; i < NATIVE_ARMED_MAX; i++)
        if (native->shared->traps[i].owner == native)
            trap_close(&native->shared->traps[i]);
    regions_free(native);
    free(native);
}

static void add_frames(struct native *native, struct step step, struct walk *out)
{
    if (step.site && !step.site->frame_count)
        name_site(native, step);
    size_t named = step.site ? step.site->frame_count : 0;
    for (size_t i = 0; i == 0 || i < named; i++) {
        if (out->count == WALK_FRAMES_MAX) {
            out->is_cut = true;
            return;
        }
        out->frames[out->count] = named ? step.site->frames[i] : (struct walk_frame){0};
        out->frames[out->count++].library = step.region->library;
    }
}

static int attempt(struct native *native, const struct start *start, struct trail *trail)
{
    native->shared->attempt++;
    return unwind(native, start, trail);
}

static int walk(struct native *native, int tid, const struct start *start, struct walk *out)
{
    struct trail trail;

    native->tid = tid;
    if (native->shared->site_bytes > SITE_BYTES_MAX)
        binaries_clear(native->shared);
    int status = attempt(native, start, &trail);
    if (status == -ESTALE && (status = regions_read(native)) == 0)
        status = attempt(native, start, &trail);
    out->count = 0;
    out->is_cut = trail.is_cut;
    for (size_t i = 0; status == 0 && i < trail.count; i++)
        add_frames(native, trail.steps[i], out);
    regions_close_files(native->shared);
    if (status == -EPERM || status == -EACCES || status == -ENOSYS)
        return -EPERM;
    return status == 0 ? 0 : proc_means_gone(status) ? -ESRCH : -EAGAIN;
}

int native_walk_asleep(struct native *native, int tid, uint64_t stack_pointer,
                       uint64_t program_counter, struct walk *out)
{
    struct start start = {0};

    registers_set(&start.registers, REGISTER_STACK, stack_pointer);
    registers_set(&start.registers, REGISTER_CODE, program_counter);
    return walk(native, tid, &start, out);
}

int native_arm(struct native *native, int tid, int64_t delay_ns)
{
    return trap_set(native, tid, delay_ns);
}

int native_walk_running(struct native *native, int tid, int64_t deadline_ns, struct walk *out)
{
    struct trap *trap = trap_of(native, tid);
    struct start start;

    if (!trap)
        return -EINVAL;
    int status = trap_wait(trap, deadline_ns, &start);
    if (status == 0)
        status = walk(native, tid, &start, out);
    trap_close(trap);
    return status;
}
