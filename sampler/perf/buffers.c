/* Software task-clock events that children inherit, and the records that they leave at exit. */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/error.h"
#include "sampler/perf/internal.h"

static int open_event(struct perf *perf, struct perf_event_attr *attributes, int tid, int cpu)
{
    if (!array_reserve(&perf->fds, &perf->fd_capacity, perf->fd_count + 1, sizeof(int)))
        return -ENOMEM;
    int fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return error_from_errno();
    perf->fds[perf->fd_count++] = fd;
    return fd;
}

static int send_to_buffer(struct perf_buffer *buffer, int fd, int64_t data_bytes)
{
    size_t bytes = (size_t)(sysconf(_SC_PAGESIZE) + data_bytes);

    if (buffer->map)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) ? error_from_errno() : 0;
    void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return errno == EPERM ? PERF_NO_LOCKED_MEMORY : error_from_errno();
    *buffer = (struct perf_buffer){.fd = fd, .map = map, .bytes = bytes};
    return 0;
}

/* Asking reads a file. */
static size_t cpu_count(struct perf *perf)
{
    if (!perf->cpu_count)
        perf->cpu_count = (size_t)max64(1, sysconf(_SC_NPROCESSORS_CONF));
    return perf->cpu_count;
}

static bool add_buffers(struct perf *perf, size_t count)
{
    if (!array_reserve(&perf->buffers, &perf->buffer_capacity, perf->buffer_count + count,
                       sizeof *perf->buffers))
        return false;
    while (count--)
        perf->buffers[perf->buffer_count++] = (struct perf_buffer){.fd = -1};
    return true;
}

/* A buffer is a power of two pages. */
static int64_t whole_buffer_bytes(int64_t most)
{
    int64_t bytes = sysconf(_SC_PAGESIZE);

    while (2 * bytes <= most)
        bytes *= 2;
    return bytes;
}

/* Opens the event on each CPU, into that CPU's one of `buffers`. */
static int open_inherited(struct perf *perf, struct perf_event_attr event, int tid,
                          struct perf_buffer *buffers, int64_t most_bytes)
{
    int64_t bytes = whole_buffer_bytes(most_bytes);
    size_t cpus = cpu_count(perf);
    int status = 0;

    event.disabled = event.enable_on_exec = tid == 0;
    event.inherit = event.sample_id_all = event.use_clockid = event.watermark = 1;
    event.sample_type = PERF_SAMPLE_TIME;
    event.clockid = CLOCK_MONOTONIC;
    event.wakeup_watermark = (uint32_t)(bytes / 2);
    for (size_t cpu = 0; status == 0 && cpu < cpus; cpu++) {
        int fd = open_event(perf, &event, tid, (int)cpu);
        status = fd == -ENODEV ? 0 : fd < 0 ? fd : send_to_buffer(&buffers[cpu], fd, bytes);
    }
    return status;
}

int64_t perf_descriptors_per_thread(struct perf *perf)
{
    return 1 + 2 * (int64_t)cpu_count(perf);
}

/* Two CPUs that write one buffer at once can stall it for good, with no record of the loss. Forks
 * and names come only from the buffer's own CPU. An exit is written from any CPU, under a lock of
 * the clock that was inherited (since Linux 5.13), so each clock needs a buffer to itself. */
int perf_follow(struct perf *perf, int tid, int64_t thread_count, int64_t buffer_bytes)
{
    struct perf_event_attr marker = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof marker,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .disabled = 1,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1};
    struct perf_event_attr clock = marker, names = marker;
    size_t cpus = cpu_count(perf);

    clock.config = PERF_COUNT_SW_TASK_CLOCK;
    clock.inherit_stat = names.comm = names.task = 1;
    if (!add_buffers(perf, perf->buffer_count ? cpus : 2 * cpus))
        return -ENOMEM;

    /* An event that is not inherited keeps the kernel from swapping this task's events with a
     * child's, which would then exit with no record. */
    int status = open_event(perf, &marker, tid, -1);
    if (status >= 0)
        status = open_inherited(perf, clock, tid, &perf->buffers[perf->buffer_count - cpus],
                                buffer_bytes / thread_count);
    return status ? status : open_inherited(perf, names, tid, perf->buffers, buffer_bytes);
}

/* The layouts are in perf_event_open(2). Each record ends with its time. */
union raw_record {
    char bytes[128];
    struct {
        struct perf_event_header header;
        union {
            struct {
                int32_t pid, ppid, tid, ptid;
            } fork;
            struct {
                int32_t pid, tid;
                char name[16];
            } comm;
            struct {
                int32_t pid, tid;
                int64_t value;
            } read;
            struct {
                int64_t id, count;
            } lost;
        };
    };
};

static bool decode(const union raw_record *raw, struct perf_record *out)
{
    switch (raw->header.type) {
    case PERF_RECORD_FORK:
        *out =
            (struct perf_record){.kind = PERF_FORK, .pid = raw->fork.pid, .ppid = raw->fork.ppid};
        return raw->fork.pid == raw->fork.tid;
    case PERF_RECORD_COMM:
        *out = (struct perf_record){
            .kind = PERF_NAME,
            .pid = raw->comm.pid,
            .is_exec = raw->header.misc & PERF_RECORD_MISC_COMM_EXEC,
            .name = span_of(raw->comm.name, strnlen(raw->comm.name, sizeof raw->comm.name))};
        return raw->comm.pid == raw->comm.tid;
    case PERF_RECORD_READ:
        *out = (struct perf_record){
            .kind = PERF_CPU_TIME, .pid = raw->read.pid, .amount = raw->read.value};
        return raw->read.pid > 0;
    case PERF_RECORD_LOST:
        *out = (struct perf_record){.kind = PERF_LOST, .amount = raw->lost.count};
        return true;
    default:
        return false;
    }
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t at, void *out, size_t len)
{
    const char *data = (const char *)page + page->data_offset;
    size_t start = (size_t)(at % page->data_size);
    size_t first = len < page->data_size - start ? len : (size_t)page->data_size - start;

    memcpy(out, data + start, first);
    memcpy((char *)out + first, data, len - first);
}

void perf_drain(struct perf *perf, void (*take)(void *context, const struct perf_record *),
                void *context)
{
    for (size_t i = 0; i < perf->buffer_count; i++) {
        struct perf_event_mmap_page *page = perf->buffers[i].map;
        if (!page)
            continue;
        uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t at = page->data_tail; at < head;) {
            union raw_record raw = {0};
            struct perf_record record;

            copy_out(page, at, &raw.header, sizeof raw.header);
            size_t size = raw.header.size;
            if (size < sizeof raw.header + sizeof record.time_ns)
                break;
            copy_out(page, at, &raw, size < sizeof raw ? size : sizeof raw);
            if (decode(&raw, &record)) {
                copy_out(page, at + size - sizeof record.time_ns, &record.time_ns,
                         sizeof record.time_ns);
                take(context, &record);
            }
            at += size;
        }
        __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
    }
}

void perf_close(struct perf *perf)
{
    for (size_t i = 0; i < perf->buffer_count; i++)
        if (perf->buffers[i].map)
            munmap(perf->buffers[i].map, perf->buffers[i].bytes);
    for (size_t i = 0; i < perf->fd_count; i++)
        close(perf->fds[i]);
    free(perf->buffers);
    free(perf->fds);
    *perf = (struct perf){0};
}
