#include "store/events/launches.h"

#include <stdlib.h>

#include "base/buffer.h"

enum { SLOTS_MIN = 256, SLOTS_MAX = 1 << 15 };

static struct launch_call *slot_of(const struct launches *launches, uint64_t id_plus_1)
{
    return &launches->calls[id_plus_1 & (launches->slots - 1)];
}

static bool grow(struct launches *launches)
{
    struct launches grown = {.slots = launches->slots ? 2 * launches->slots : SLOTS_MIN};

    if (!(grown.calls = calloc(grown.slots, sizeof *grown.calls)))
        return false;
    for (size_t i = 0; i < launches->slots; i++)
        if (launches->calls[i].id_plus_1)
            *slot_of(&grown, launches->calls[i].id_plus_1) = launches->calls[i];
    free(launches->calls);
    launches->calls = grown.calls;
    launches->slots = grown.slots;
    return true;
}

static bool has_room_for(const struct launches *launches, uint64_t id_plus_1)
{
    uint64_t held = launches->slots ? slot_of(launches, id_plus_1)->id_plus_1 : 0;

    return launches->slots && (!held || held == id_plus_1 || launches->slots == SLOTS_MAX);
}

bool launches_add_call(struct launches *launches, int64_t id, int64_t end_ns)
{
    struct launch_call call = {(uint64_t)id + 1, end_ns};

    launches->least_id = launches->slots ? min64(launches->least_id, id) : id;
    while (!has_room_for(launches, call.id_plus_1))
        if (!grow(launches))
            return false;
    *slot_of(launches, call.id_plus_1) = call;
    return true;
}

int64_t launches_find(const struct launches *launches, int64_t id)
{
    if (id < 0 || !launches->slots)
        return UNKNOWN;
    const struct launch_call *call = slot_of(launches, (uint64_t)id + 1);
    return call->id_plus_1 == (uint64_t)id + 1 ? call->end_ns : UNKNOWN;
}

static int64_t sum_if_known(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? UNKNOWN : add_saturating(a, b);
}

/* Adds to each step that holds a moment of `launch`. */
static void credit(struct launches *launches, struct launching_step launch)
{
    struct launching_step *steps = launches->steps, *ahead = &launches->ahead;
    size_t at = 0, count = launches->step_count;

    for (size_t high = count; at < high;) {
        size_t middle = at + (high - at) / 2;
        if (steps[middle].end_ns < launch.start_ns)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < count && steps[at].start_ns <= launch.end_ns; at++) {
        steps[at].launched_ns = sum_if_known(steps[at].launched_ns, launch.launched_ns);
        if (steps[at].end_ns >= launch.end_ns)
            break;
    }
    if (at < count)
        return;
    if (launches->has_ahead)
        launch = (struct launching_step){min64(ahead->start_ns, launch.start_ns),
                                         max64(ahead->end_ns, launch.end_ns),
                                         sum_if_known(ahead->launched_ns, launch.launched_ns)};
    *ahead = launch;
    launches->has_ahead = true;
}

void launches_add_kernel(struct launches *launches, int64_t id, int64_t start_ns, int64_t end_ns)
{
    int64_t launch_ns = launches_find(launches, id);
    bool predates_calls = !launches->slots || (id >= 0 && id < launches->least_id);

    if (launch_ns != UNKNOWN) {
        credit(launches, (struct launching_step){launch_ns, launch_ns, end_ns - start_ns});
        launches->reached_ns = max64(launches->reached_ns, launch_ns);
    } else if (!predates_calls) { /* any step since the last known launch may have made it */
        int64_t since_ns = min64(start_ns, max64(launches->reached_ns, launches->doubted_ns));
        credit(launches, (struct launching_step){since_ns, start_ns, UNKNOWN});
        launches->doubted_ns = start_ns;
    }
}

bool launches_add_step(struct launches *launches, struct launching_step step)
{
    const struct launching_step *ahead = &launches->ahead;

    if (launches->has_ahead && ahead->start_ns <= step.end_ns && ahead->end_ns >= step.start_ns) {
        bool is_within = ahead->start_ns >= step.start_ns && ahead->end_ns <= step.end_ns;
        step.launched_ns = sum_if_known(step.launched_ns, is_within ? ahead->launched_ns : UNKNOWN);
    }
    launches->has_ahead &= ahead->end_ns > step.end_ns;
    return ARRAY_APPEND(launches->steps, launches->step_count, launches->step_capacity, step);
}

int64_t launches_of_step(const struct launches *launches, size_t at, bool is_over)
{
    const struct launching_step *step = &launches->steps[at];

    /* Calls with no kernel at all mean that kernels were not recorded, or have other ids. */
    return launches->reached_ns > (is_over ? 0 : step->end_ns) ? step->launched_ns : UNKNOWN;
}

void launches_drop_steps(struct launches *launches, size_t count)
{
    if (count)
        memmove(launches->steps, launches->steps + count,
                (launches->step_count -= count) * sizeof *launches->steps);
}

bool launches_copy(struct launches *launches, const struct launches *from)
{
    *launches = *from;
    launches->step_capacity = from->step_count;
    launches->calls = array_copy(from->calls, from->slots, sizeof *from->calls);
    launches->steps = array_copy(from->steps, from->step_count, sizeof *from->steps);
    return launches->calls && launches->steps;
}

void launches_free(struct launches *launches)
{
    free(launches->calls);
    free(launches->steps);
}
