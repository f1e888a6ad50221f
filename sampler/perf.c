#include "sampler/perf.h"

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

#define RING_BYTES (256 * KIB) /* half of what perf_event_mlock_kb allows a user by default */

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

static int send_to_ring(struct perf *perf, struct perf_ring *ring, int fd)
{
    if (ring->map)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? error_from_errno() : 0;
    void *map = mmap(NULL, perf->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return error_from_errno();
    *ring = (struct perf_ring){fd, map};
    return 0;
}

static bool make_rings(struct perf *perf)
{
    size_t count = (size_t)max64(1, sysconf(_SC_NPROCESSORS_CONF));
    int64_t page = sysconf(_SC_PAGESIZE);

    perf->rings = calloc(count, sizeof *perf->rings);
    perf->ring_count = perf->rings ? count : 0;
    perf->ring_bytes = (size_t)(page + max64(page, RING_BYTES));
    for (size_t cpu = 0; cpu < perf->ring_count; cpu++)
        perf->rings[cpu].fd = -1;
    return perf->rings != NULL;
}

int perf_follow(struct perf *perf, int tid)
{
    struct perf_event_attr marker = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof marker,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .disabled = 1,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1};
    struct perf_event_attr clock = marker;

    clock.config = PERF_COUNT_SW_TASK_CLOCK;
    clock.disabled = clock.enable_on_exec = tid == 0;
    clock.inherit = clock.inherit_stat = clock.comm = clock.task = 1;
    clock.sample_id_all = clock.use_clockid = clock.watermark = 1;
    clock.sample_type = PERF_SAMPLE_TIME;
    clock.clockid = CLOCK_MONOTONIC;
    clock.wakeup_watermark = RING_BYTES / 2;
    if (!perf->rings && !make_rings(perf))
        return -ENOMEM;

    /* An event that is not inherited keeps the kernel from swapping this task's events with a
     * child's, which would then exit with no record. */
    int status = open_event(perf, &marker, tid, -1);
    for (size_t cpu = 0; status >= 0 && cpu < perf->ring_count; cpu++) {
        status = open_event(perf, &clock, tid, (int)cpu);
        status = status == -ENODEV ? 0
                 : status < 0      ? status
                                   : send_to_ring(perf, &perf->rings[cpu], status);
    }
    return status < 0 ? status : 0;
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
    for (size_t cpu = 0; cpu < perf->ring_count; cpu++) {
        struct perf_event_mmap_page *page = perf->rings[cpu].map;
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
    for (size_t cpu = 0; cpu < perf->ring_count; cpu++)
        if (perf->rings[cpu].map)
            munmap(perf->rings[cpu].map, perf->ring_bytes);
    for (size_t i = 0; i < perf->fd_count; i++)
        close(perf->fds[i]);
    free(perf->rings);
    free(perf->fds);
    *perf = (struct perf){0};
}
