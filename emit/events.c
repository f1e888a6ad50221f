/* The calls that produce events. None changes errno, and outside MPI, none waits or allocates. */
#include <errno.h>
#include <unistd.h>

#include "api/mssample.h"
#include "base/clock.h"
#include "base/sized.h"
#include "emit/listeners.h"
#include "emit/message.h"
#include "emit/mpi.h"

/* Reading a thread's CPU clock is a system call. For this long after one, the thread is taken to
 * have kept running, which bounds both the cost and the error. */
#define CPU_CLOCK_EVERY_NS (50 * NS_PER_US)

static _Thread_local struct producer {
    int pid, tid;
    unsigned depth;
    int64_t cpu_ns, cpu_at_ns;
    uint8_t begun_in[QUEUE_DEPTH_MAX]; /* a bit for each queue that took the open region's begin */
} producer;

static void announce_exit(void *unused);

static pthread_key_t exit_key;
static bool has_exit_key;

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, announce_exit) == 0;
}

static struct producer *this_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct producer *self = &producer;

    __asm__("" : "+r"(self)); /* or the compiler would call __tls_get_addr at each use */
    if (self->pid != listeners->pid) {
        *self = (struct producer){.pid = listeners->pid, .tid = gettid()};
        pthread_once(&once, make_exit_key);
        if (has_exit_key)
            pthread_setspecific(exit_key, self);
    }
    return self;
}

static struct record record_now(struct producer *self, enum record_type type)
{
    int64_t now_ns = clock_now_ns();

    if (now_ns - self->cpu_at_ns > CPU_CLOCK_EVERY_NS) {
        self->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        self->cpu_at_ns = now_ns;
    }
    return (struct record){
        .type = (uint8_t)type,
        .depth = (uint8_t)(self->depth < QUEUE_DEPTH_MAX ? self->depth : QUEUE_DEPTH_MAX),
        .tid = self->tid,
        .time_ns = now_ns,
        .cpu_ns = self->cpu_ns + now_ns - self->cpu_at_ns,
        .bytes = UNKNOWN,
        .device = ON_HOST_CPU};
}

static unsigned send_short(unsigned queues, enum record_type type)
{
    return queues
               ? send_message(queues, &(struct message){.record = record_now(this_thread(), type)})
               : 0;
}

static void announce_exit(void *unused)
{
    (void)unused;
    for (unsigned depth = producer.depth; mpi_has_begun() && depth-- > 0;)
        mpi_end_region(depth, false);
    if (listeners->pid == producer.pid)
        send_short(listeners_open(), RECORD_THREAD_EXIT);
}

/* Returns the queues that took it. */
static unsigned send_named(unsigned queues, enum record_type type, const char *domain,
                           const char *name, int64_t id)
{
    struct message message = {record_now(this_thread(), type), domain, name ? name : "",
                              type != RECORD_RANGE_END && type != RECORD_JOIN};

    message.record.id = id;
    if (type == RECORD_SPAN) {
        message.record.kind = EVENT_MARK;
        message.record.cpu_ns = message.record.time_ns;
    }
    return send_message(queues, &message);
}

static inline int tell(enum record_type type, const char *domain, const char *name, int64_t id)
{
    unsigned queues = listeners_open();

    if (queues)
        send_named(queues, type, domain, name, id);
    return 0;
}

static int end_step(enum record_type type)
{
    unsigned queues = listeners_open();

    if (queues)
        send_short(queues & atomic_exchange(&listeners->step_begun_in, 0), type);
    return 0;
}

static void count_dropped(unsigned queues)
{
    for (; queues; queues &= queues - 1)
        listeners->queues[__builtin_ctz(queues)]->dropped++;
}

/* These two are kept out of line, so that their callers need no frame when nobody listens. */
__attribute__((noinline)) static int send_begin(enum event_kind kind, const char *domain,
                                                const char *name, int64_t id, int64_t bytes)
{
    unsigned queues = listeners_open();

    /* A region that nobody hears of still nests, if the one around it was heard. */
    if (!queues && !producer.depth)
        return 0;
    struct producer *self = this_thread();
    struct message message = {record_now(self, RECORD_BEGIN), domain, name ? name : "", true};
    unsigned depth = self->depth++;

    if (mpi_has_begun() && kind == EVENT_REGION)
        mpi_begin_region(depth, message.name);
    message.record.kind = (uint8_t)kind;
    message.record.id = id;
    message.record.bytes = bytes;
    if (depth < QUEUE_DEPTH_MAX)
        self->begun_in[depth] = (uint8_t)send_message(queues, &message);
    else
        count_dropped(queues);
    return 0;
}

__attribute__((noinline)) static int send_end(enum record_type type)
{
    if (!producer.depth)
        return 0;
    unsigned queues = listeners_open();
    struct producer *self = this_thread();

    if (mpi_has_begun() && self->depth)
        mpi_end_region(self->depth - 1, type == RECORD_CANCEL);
    if (self->depth && --self->depth < QUEUE_DEPTH_MAX && (queues &= self->begun_in[self->depth]))
        send_message(queues, &(struct message){.record = record_now(self, type),
                                               .is_event = type == RECORD_END});
    return 0;
}

static inline int begin(enum event_kind kind, const char *domain, const char *name, int64_t id,
                        int64_t bytes)
{
    return listeners_are_none() ? 0 : send_begin(kind, domain, name, id, bytes);
}

static inline int end(enum record_type type)
{
    return listeners_are_none() ? 0 : send_end(type);
}

int mss_is_listening(void)
{
    return listeners_open() != 0;
}

int mss_region_begin(const char *name)
{
    return begin(EVENT_REGION, NULL, name, UNKNOWN, UNKNOWN);
}

int mss_region_begin_in(const char *domain, const char *name, int64_t id)
{
    return begin(EVENT_REGION, domain, name, id, UNKNOWN);
}

int mss_comm_begin(const char *name, const char *group, int64_t bytes)
{
    return begin(EVENT_COMM, group, name, UNKNOWN, bytes);
}

int mss_region_end(void)
{
    return end(RECORD_END);
}

int mss_comm_end(void)
{
    return end(RECORD_END);
}

int mss_region_cancel(void)
{
    return end(RECORD_CANCEL);
}

int mss_mark(const char *name)
{
    return tell(RECORD_SPAN, NULL, name, UNKNOWN);
}

int mss_mark_in(const char *domain, const char *name, int64_t id)
{
    return tell(RECORD_SPAN, domain, name, id);
}

void events_send_step_comm(int64_t ns)
{
    unsigned queues = ns == UNKNOWN ? 0 : listeners_open();

    if (queues)
        send_message(queues & listeners->step_begun_in,
                     &(struct message){.record = {.type = RECORD_STEP_COMM, .cpu_ns = ns}});
}

int mss_step(int64_t number)
{
    unsigned queues = listeners_open();

    if (!queues)
        return 0;
    if (mpi_has_begun())
        events_send_step_comm(mpi_turn_step());
    unsigned taken = send_named(queues, RECORD_STEP, NULL, "step", number);
    /* Where it was dropped, the step before must not seem to have gone on. */
    send_short(queues & ~taken & atomic_exchange(&listeners->step_begun_in, taken),
               RECORD_STEP_END);
    return 0;
}

int mss_step_end(void)
{
    if (mpi_has_begun())
        events_send_step_comm(mpi_turn_step());
    return end_step(RECORD_STEP_END);
}

int mss_step_cancel(void)
{
    return end_step(RECORD_STEP_CANCEL);
}

int mss_range_begin(const char *domain, const char *name, int64_t id)
{
    return tell(RECORD_RANGE_BEGIN, domain, name, id);
}

int mss_range_end(const char *domain, int64_t id)
{
    return tell(RECORD_RANGE_END, domain, NULL, id);
}

int mss_thread_join_op(const char *name)
{
    return tell(RECORD_JOIN, NULL, name, UNKNOWN);
}

int mss_span_record(const mss_span *span)
{
    static const enum event_kind kinds[] = {[MSS_SPAN_RANGE] = EVENT_RANGE,
                                            [MSS_SPAN_COMMUNICATION] = EVENT_COMM,
                                            [MSS_SPAN_API] = EVENT_API,
                                            [MSS_SPAN_KERNEL] = EVENT_KERNEL,
                                            [MSS_SPAN_COPY] = EVENT_COPY};
    int status = sized_check(span, SIZE_THROUGH(mss_span, bytes));

    if (status)
        return status;
    if (span->kind < 0 || span->kind >= (int)COUNT_OF(kinds) || span->start_ns > span->end_ns ||
        span->device < 0 || span->device > INT16_MAX)
        return error_set(-EINVAL,
                         "the span's kind or device is out of range, or it ends before it starts");
    unsigned queues = listeners_open();
    if (!queues)
        return 0;
    struct producer *self = this_thread();
    struct record record = {
        .type = RECORD_SPAN,
        .depth =
            (uint8_t)(span->is_on_device || span->thread ? 0 : min64(self->depth, QUEUE_DEPTH_MAX)),
        .tid = span->is_on_device || span->thread ? span->thread : self->tid,
        .time_ns = span->start_ns,
        .cpu_ns = span->end_ns,
        .id = span->id,
        .bytes = span->bytes,
        .device = (int16_t)(span->is_on_device ? span->device : ON_HOST_CPU),
        .kind = (uint8_t)kinds[span->kind]};
    send_message(queues,
                 &(struct message){record, span->domain, span->name ? span->name : "", true});
    return 0;
}

__attribute__((flatten)) void events_send_mpi_call(const char *name, const char *group,
                                                   int64_t sequence, int64_t bytes,
                                                   int64_t start_ns, int64_t end_ns)
{
    unsigned queues = listeners_open();
    struct producer *self = this_thread();
    struct record record = {.type = RECORD_SPAN,
                            .depth = (uint8_t)min64(self->depth, QUEUE_DEPTH_MAX),
                            .tid = self->tid,
                            .time_ns = start_ns,
                            .cpu_ns = end_ns,
                            .id = sequence,
                            .bytes = bytes,
                            .device = ON_HOST_CPU,
                            .kind = EVENT_COMM,
                            .is_mpi = true};

    send_message(queues,
                 &(struct message){record, group, name, .is_event = true, .gives_way = true});
}

int mss_events_count_dropped(int64_t count)
{
    for (unsigned queues = count > 0 ? listeners_open() : 0; queues; queues &= queues - 1)
        listeners->queues[__builtin_ctz(queues)]->dropped += (uint64_t)count;
    return 0;
}

int mss_events_have_room(void)
{
    for (unsigned queues = listeners_open(); queues; queues &= queues - 1) {
        unsigned index = (unsigned)__builtin_ctz(queues);
        struct queue *queue = listeners->queues[index];
        uint64_t tail = queue->tail; /* first, so that it is never past the head */
        if (queue->is_closed)
            listeners_mute(index);
        else if (queue->head - tail > queue->capacity / 2)
            return 0;
    }
    return 1;
}
