/* The interpreters' thread states, whose they are, and who holds the GIL. */
#include "base/clock.h"
#include "sampler/python/internal.h"

enum { PTHREAD_BYTES = 2048 /* no more than glibc's struct */, LIST_TRIES = 3 };
#define LIST_LIFE_NS (5 * NS_PER_S)

static bool list_states(struct python *python, size_t index)
{
    const struct layout *at = &python->at;
    struct interpreter *interpreter = &python->interpreters[index];
    size_t first = python->state_count;
    char bytes[STATE_BYTES];

    for (uint64_t address = interpreter->newest_state; address;
         address = word_at(bytes, at->state_next)) {
        if (python->state_count == STATES_MAX ||
            !memory_read(python, address, bytes, sizeof bytes) ||
            word_at(bytes, at->state_interpreter) != interpreter->address)
            return false;
        struct state state = {address, word_at(bytes, at->state_id),
                              word_at(bytes, at->state_pthread),
                              at->state_tid ? word_at(bytes, at->state_tid) : 0, index};
        /* A new thread's state has no owner at first or, before 3.12, that of its maker. */
        python->is_list_settled &= state.pthread != 0;
        for (size_t i = first; i < python->state_count; i++) {
            if (python->states[i].address == address)
                return false;
            python->is_list_settled &= python->states[i].pthread != state.pthread;
        }
        if (python->state_count == first)
            interpreter->newest_id = state.id;
        if (!ARRAY_APPEND(python->states, python->state_count, python->state_capacity, state))
            return false;
    }
    return true;
}

static bool list_interpreters(struct python *python)
{
    const struct layout *at = &python->at;
    uint64_t address;

    python->interpreter_count = python->state_count = 0;
    python->is_list_settled = true;
    if (!memory_read(python, python->runtime + at->runtime_interpreters, &address, sizeof address))
        return false;
    while (address) {
        if (python->interpreter_count == INTERPRETERS_MAX)
            return false;
        struct interpreter *next = &python->interpreters[python->interpreter_count++];
        *next = (struct interpreter){address, python->runtime + at->runtime_gil};
        struct remote parts[] = {
            {address + at->interpreter_states, &next->newest_state, sizeof(uint64_t)},
            {address + at->interpreter_next, &address, sizeof address},
            {address + at->interpreter_gil, &next->gil, sizeof next->gil},
        };
        if (!memory_gather(python, parts, at->interpreter_gil ? 3 : 2) ||
            !list_states(python, python->interpreter_count - 1))
            return false;
        python->is_list_settled &= next->gil != 0;
    }
    return true;
}

/* What is new goes to the front of its list. A state that has gone from elsewhere has no frames. */
static bool has_same_fronts(struct python *python)
{
    const struct layout *at = &python->at;
    uint64_t found[1 + 2 * INTERPRETERS_MAX], expected[COUNT_OF(found)];
    struct remote parts[COUNT_OF(found)];
    size_t count = 0;

    parts[count].address = python->runtime + at->runtime_interpreters;
    expected[count++] = python->interpreters[0].address;
    for (size_t i = 0; i < python->interpreter_count; i++) {
        const struct interpreter *interpreter = &python->interpreters[i];
        parts[count].address = interpreter->address + at->interpreter_states;
        expected[count++] = interpreter->newest_state;
        if (interpreter->newest_state) {
            parts[count].address = interpreter->newest_state + at->state_id;
            expected[count++] = interpreter->newest_id;
        }
    }
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct remote){parts[i].address, &found[i], sizeof *found};
    return memory_gather(python, parts, count) &&
           memcmp(found, expected, count * sizeof *found) == 0;
}

bool threads_are_recent(const struct python *python)
{
    return python->state_count && python->is_list_settled &&
           clock_now_ns() - python->listed_ns < LIST_LIFE_NS;
}

bool threads_refresh(struct python *python)
{
    if (threads_are_recent(python) && has_same_fronts(python))
        return true;
    python->listed_ns = clock_now_ns();
    for (int try = 0; try < LIST_TRIES; try++)
        if (list_interpreters(python))
            return true;
    python->interpreter_count = python->state_count = 0;
    return false;
}

uint64_t threads_pthread_of(struct python *python, int tid)
{
    uint64_t inside = tid > 0 ? python->shared->access->find_pthread(tid) : 0;

    for (size_t i = 0; tid > 0 && i < python->state_count; i++) {
        const struct state *state = &python->states[i];
        if (inside ? inside - state->pthread < PTHREAD_BYTES
                   : !python->is_nested && state->claimed_tid == (uint64_t)tid)
            return state->pthread;
    }
    return 0;
}

/* A state may outlive its thread, whose pthread_t is then reused. */
bool threads_owns(const struct python *python, int tid, uint64_t pthread, const struct state *state)
{
    return pthread && state->pthread == pthread &&
           (!state->claimed_tid || state->claimed_tid == (uint64_t)tid || tid == python->pid ||
            python->is_nested);
}

static int search_tids(struct python *python, const struct state *state)
{
    int guesses[] = {state->tid, python->pid, python->is_nested ? 0 : (int)state->claimed_tid};
    struct buffer tids = {0};
    int found = 0;

    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        if (threads_pthread_of(python, guesses[i]) == state->pthread)
            return guesses[i];
    proc_list(python->files, (struct proc_path){.pid = python->pid, .name = "task"}, &tids);
    for (size_t at = 0; at < tids.len && !found; at += sizeof(int))
        if (threads_pthread_of(python, int_at(tids.data, at)) == state->pthread)
            found = int_at(tids.data, at);
    buffer_free(&tids);
    return found;
}

int threads_tid_of(struct python *python, uint64_t pthread)
{
    for (size_t i = 0; pthread && i < python->state_count; i++)
        if (python->states[i].pthread == pthread)
            return python->states[i].tid = search_tids(python, &python->states[i]);
    return 0;
}

static int holder_of(struct python *python, uint64_t gil)
{
    char bytes[GIL_BYTES];

    if (!threads_refresh(python) || !memory_read(python, gil, bytes, sizeof bytes))
        return -1;
    if (int_at(bytes, python->at.gil_locked) == 0)
        return 0;
    for (size_t i = 0; i < python->state_count; i++) {
        const struct state *state = &python->states[i];
        /* Before 3.13, any thread may borrow a subinterpreter's state from its maker. */
        bool may_be_lent = python->minor < 13 && state->interpreter + 1 < python->interpreter_count;
        if (state->address == word_at(bytes, python->at.gil_holder) && !may_be_lent) {
            int tid = threads_tid_of(python, state->pthread);
            return tid ? tid : -1;
        }
    }
    return -1;
}

bool python_gil(struct python *python, uint64_t futex_address, int *holder)
{
    /* A subinterpreter may have come with a GIL of its own. */
    if (!threads_are_recent(python))
        threads_refresh(python);
    for (size_t i = 0; i < python->interpreter_count; i++) {
        uint64_t gil = python->interpreters[i].gil;
        if (gil && futex_address - gil < python->at.gil_size) {
            *holder = holder_of(python, gil);
            return true;
        }
    }
    return false;
}
