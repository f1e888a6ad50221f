/* One sample of a running thread's registers and stack, from perf. Each has an event of its own,
 * since even a disabled one slows every switch to its thread. */
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "sampler/native/internal.h"

enum {
    BUFFER_BYTES_MAX = 64 << 10, /* a record can be no larger */
    BUFFER_BYTES_MIN = 8 << 10,
    RECORD_BYTES = 512, /* of a sample, apart from its stack */
    /* The delay varies, so that it can't keep step with a thread that has just woken. */
    PERIOD_NS_MIN = 60000,
    PERIOD_NS_SPREAD = 100003,
};

static const uint8_t sampled_registers[] = PERF_REGISTER_ORDER;

/* The layout is in perf_event_open(2). The stack follows, and then how much of it was filled: the
 * kernel stops at the first page that is not resident. */
struct sample {
    struct perf_event_header header;
    uint64_t run_ns, abi, registers[COUNT_OF(sampled_registers)], stack_bytes;
};

static int open_event(struct perf_event_attr event, int tid)
{
    event.type = PERF_TYPE_SOFTWARE;
    event.size = sizeof event;
    event.disabled = event.exclude_hv = 1;
    int fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? error_from_errno() : fd;
}

/* The kernel patches itself for a machine's first event, which takes milliseconds, and again after
 * its last. An idle one on our own thread prevents that, and tells whether perf is allowed. */
static int open_anchor(struct natives *natives)
{
    struct perf_event_attr idle = {.config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    int fd = open_event(idle, 0);

    if (fd < 0)
        return fd == -EACCES || fd == -EPERM || proc_means_shortage(fd) ? fd : -ENOSYS;
    natives->anchor_fd = fd;
    return 0;
}

/* With the privilege, a thread in a system call gives the stack from which it made that call. */
static int open_clock(struct natives *natives, const struct trap *trap, size_t buffer_bytes)
{
    struct perf_event_attr clock = {.config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = trap->period_ns,
                                    .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER |
                                                   PERF_SAMPLE_STACK_USER,
                                    .exclude_kernel = natives->is_kernel_refused,
                                    .wakeup_events = 1,
                                    .sample_regs_user = PERF_REGISTER_MASK,
                                    .sample_stack_user = (uint32_t)(buffer_bytes - RECORD_BYTES)};
    int fd = open_event(clock, trap->tid);

    if ((fd == -EACCES || fd == -EPERM) && !clock.exclude_kernel) {
        clock.exclude_kernel = 1;
        fd = open_event(clock, trap->tid);
        natives->is_kernel_refused = fd >= 0;
    }
    /* The anchor shows that perf is allowed, so what is refused is this thread alone. */
    return fd == -EACCES || fd == -EPERM ? -EAGAIN : fd == -EINVAL ? -ENOSYS : fd;
}

/* A user may lock only so much, for all of their programs. A smaller buffer cuts deep stacks. */
static int open_with_buffer(struct natives *natives, struct trap *trap)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);

    for (size_t bytes = BUFFER_BYTES_MAX; bytes >= BUFFER_BYTES_MIN && bytes >= page; bytes /= 2) {
        if ((trap->fd = open_clock(natives, trap, bytes)) < 0)
            return trap->fd;
        trap->map_bytes = page + bytes;
        trap->map = mmap(NULL, trap->map_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, trap->fd, 0);
        if (trap->map != MAP_FAILED)
            return 0;
        close(trap->fd);
    }
    return -ENOMEM;
}

/* Some releases of Linux 6.16 and 6.17 hang when a clock's own timer stops it. There it runs until
 * we close it, and the buffer has room only for its first sample. */
static bool can_stop_itself(void)
{
    struct utsname system;

    return uname(&system) == 0 && strncmp(system.release, "6.16.", 5) != 0 &&
           strncmp(system.release, "6.17.", 5) != 0;
}

struct trap *trap_of(struct native *native, int tid)
{
    for (size_t i = 0; i < NATIVE_ARMED_MAX; i++)
        if (native->shared->traps[i].owner == native && native->shared->traps[i].tid == tid)
            return &native->shared->traps[i];
    return NULL;
}

void trap_close(struct trap *trap)
{
    /* A host that has forked meanwhile shares the descriptor, so closing may not end the event. */
    ioctl(trap->fd, PERF_EVENT_IOC_DISABLE, 0);
    munmap(trap->map, trap->map_bytes);
    close(trap->fd);
    *trap = (struct trap){0};
}

int trap_set(struct native *native, int tid, int64_t delay_ns)
{
    struct natives *natives = native->shared;
    struct trap *slot = trap_of(native, tid);
    struct trap trap = {
        .owner = native,
        .tid = tid,
        .period_ns = (uint64_t)(delay_ns + PERIOD_NS_MIN + clock_now_ns() % PERIOD_NS_SPREAD)};

    if (slot)
        trap_close(slot);
    for (size_t i = 0; !slot && i < NATIVE_ARMED_MAX; i++)
        slot = natives->traps[i].owner ? NULL : &natives->traps[i];
    if (!slot)
        return -EBUSY;
    int status = natives->anchor_fd < 0 ? open_anchor(natives) : 0;
    if (status || (status = open_with_buffer(natives, &trap)))
        return status;
    if (can_stop_itself() ? ioctl(trap.fd, PERF_EVENT_IOC_REFRESH, 1)
                          : ioctl(trap.fd, PERF_EVENT_IOC_ENABLE, 0)) {
        trap_close(&trap);
        return -EAGAIN;
    }
    *slot = trap;
    return 0;
}

static int read_sample(const struct trap *trap, uint64_t written, struct start *out)
{
    const struct sample *sample = (const void *)((char *)trap->map + trap->map->data_offset);
    const char *stack = (const char *)(sample + 1);
    uint64_t filled;

    if (written < sizeof *sample + sizeof filled || sample->header.type != PERF_RECORD_SAMPLE ||
        sample->abi != PERF_SAMPLE_REGS_ABI_64 ||
        sample->stack_bytes > written - sizeof *sample - sizeof filled)
        return -EAGAIN;
    /* The timer first fired in the kernel. To take its next sample would charge that time to
     * whatever code follows system calls. */
    if (trap->owner->shared->is_kernel_refused && sample->run_ns >= 2 * trap->period_ns)
        return -ETIMEDOUT;
    memcpy(&filled, stack + sample->stack_bytes, sizeof filled);
    *out = (struct start){
        .copy = span_of(stack, filled < sample->stack_bytes ? filled : sample->stack_bytes)};
    for (size_t i = 0; i < COUNT_OF(sampled_registers); i++)
        registers_set(&out->registers, sampled_registers[i], sample->registers[i]);
    return 0;
}

int trap_wait(struct trap *trap, int64_t deadline_ns, struct start *out)
{
    struct pollfd event = {.fd = trap->fd, .events = POLLIN};

    for (;;) {
        uint64_t written = __atomic_load_n(&trap->map->data_head, __ATOMIC_ACQUIRE);
        if (written)
            return read_sample(trap, written, out);
        if (event.revents & (POLLHUP | POLLERR | POLLNVAL))
            return -ESRCH;
        int64_t left_ns = deadline_ns - clock_now_ns();
        if (left_ns <= 0)
            return -ETIMEDOUT;
        struct timespec left = clock_timespec(left_ns);
        ppoll(&event, 1, &left, NULL);
    }
}
