#include "store/events/device_split.h"

#include <string.h>

/* A host that launches nothing for longer than this is at some other work. */
#define LAUNCH_GAP_NS_MAX NS_PER_MS
/* An idle device starts a kernel within this. */
#define LAUNCH_LATENCY_NS (50 * NS_PER_US)

enum { NO_WAIT = HOST_WAIT_COUNT };

const char *const idle_cause_names[IDLE_CAUSE_COUNT] = {[IDLE_DATA] = "data",
                                                        [IDLE_COMMUNICATION] = "communication",
                                                        [IDLE_SYNCHRONIZING] = "synchronizing",
                                                        [IDLE_LAUNCHING] = "launching",
                                                        [IDLE_QUEUED] = "queued",
                                                        [IDLE_HOST] = "other_host_work",
                                                        [IDLE_UNKNOWN] = "unknown"};

static void add(int64_t *total, int64_t ns)
{
    *total = add_saturating(*total, ns);
}

/* The first that lasts beyond now, or `count`. Lowers `next_ns` to where that may change. */
static int first_open(const int64_t *until_ns, int count, int64_t now_ns, int64_t *next_ns)
{
    int first = count;

    while (count-- > 0) {
        if (until_ns[count] <= now_ns)
            continue;
        first = count;
        *next_ns = min64(*next_ns, until_ns[count]);
    }
    return first;
}

void device_split_advance(struct device_split *split, int64_t to_ns,
                          const int64_t waits_until_ns[HOST_WAIT_COUNT])
{
    while (split->has_begun && split->now_ns < to_ns) {
        int64_t now_ns = split->now_ns, next_ns = to_ns;
        int work = first_open(split->until_ns, DEVICE_WORK_COUNT, now_ns, &next_ns);
        int wait = first_open(waits_until_ns, HOST_WAIT_COUNT, now_ns, &next_ns);
        bool communicates = split->until_ns[WORK_COMMUNICATION] > now_ns;
        int64_t ns = next_ns - now_ns;

        add(&split->computing_ns, work == WORK_COMPUTING ? ns : 0);
        add(&split->communication_ns, communicates ? ns : 0);
        add(&split->overlapped_ns, work == WORK_COMPUTING && communicates ? ns : 0);
        add(&split->copying_ns, work == WORK_COPYING ? ns : 0);
        add(&split->gap_ns[wait], work == DEVICE_WORK_COUNT ? ns : 0);
        split->now_ns = next_ns;
    }
}

/* Takes the end of the gap, in which the host no longer held the device up. By then it is most
 * likely to be waiting for the device. */
static void take_queued(struct device_split *split, int64_t queued_ns)
{
    static const int order[] = {IDLE_SYNCHRONIZING, NO_WAIT, IDLE_COMMUNICATION, IDLE_DATA};

    for (size_t i = 0; i < COUNT_OF(order); i++) {
        int64_t ns = clamp64(queued_ns, 0, split->gap_ns[order[i]]);
        split->gap_ns[order[i]] -= ns;
        add(&split->idle_ns[IDLE_QUEUED], ns);
        queued_ns -= ns;
    }
}

static void end_gap(struct device_split *split, int64_t launch_ns)
{
    int64_t length_ns = 0;
    int brief_cause = launch_ns == UNKNOWN ? IDLE_UNKNOWN : IDLE_LAUNCHING;

    /* The brief rest of a gap that holds a wait is that wait's doing: it emptied the queue. */
    for (int wait = NO_WAIT; wait >= 0; wait--) {
        add(&length_ns, split->gap_ns[wait]);
        brief_cause = wait != NO_WAIT && split->gap_ns[wait] ? wait : brief_cause;
    }
    if (length_ns == 0)
        return;
    int64_t since_launch_ns = launch_ns == UNKNOWN ? 0 : split->now_ns - launch_ns;
    take_queued(split,
                since_launch_ns >= length_ns ? length_ns : since_launch_ns - LAUNCH_LATENCY_NS);
    for (int wait = 0; wait < HOST_WAIT_COUNT; wait++)
        add(&split->idle_ns[wait], split->gap_ns[wait]);
    int64_t rest_ns = split->gap_ns[NO_WAIT];
    int cause = rest_ns <= LAUNCH_GAP_NS_MAX ? brief_cause
                : launch_ns == UNKNOWN       ? IDLE_UNKNOWN
                                             : IDLE_HOST;
    if (rest_ns && cause != IDLE_UNKNOWN) {
        add(&split->idle_ns[cause], rest_ns);
        add(&split->launch_gaps, cause == IDLE_LAUNCHING);
    }
    memset(split->gap_ns, 0, sizeof split->gap_ns);
}

void device_split_add(struct device_split *split, enum device_work work, int64_t start_ns,
                      int64_t end_ns, int64_t launch_ns)
{
    if (!split->has_begun)
        split->now_ns = start_ns;
    split->has_begun = true;
    add(&split->unplaced_ns, max64(0, min64(end_ns, split->now_ns) - start_ns));
    if (end_ns < split->now_ns)
        return;
    end_gap(split, launch_ns);
    split->until_ns[work] = max64(split->until_ns[work], end_ns);
}

int64_t device_split_idle(const struct device_split *split)
{
    int64_t idle_ns = max64(0, device_split_wall(split) - split->computing_ns);

    idle_ns = max64(0, idle_ns - max64(0, split->communication_ns - split->overlapped_ns));
    return max64(0, idle_ns - split->copying_ns);
}

int64_t device_split_idle_for(const struct device_split *split, enum idle_cause cause)
{
    int64_t left_ns = device_split_idle(split);

    for (enum idle_cause each = 0; each < cause; each++)
        left_ns = max64(0, left_ns - split->idle_ns[each]);
    return cause == IDLE_UNKNOWN ? left_ns : min64(left_ns, split->idle_ns[cause]);
}
