/* Walks a thread's frames while it runs.
 *
 * We follow the chain from the innermost frame, and then read every frame again. From the outermost
 * in, a frame is kept while there is evidence that the one before it is its caller: the caller has
 * not moved between the reads, or the two were side by side in a snapshot of the data stack. Calls
 * too brief for either are left out, and so count as their caller's line. */
#include <errno.h>

#include "sampler/python/internal.h"

enum { TRIES = 8, RECHECKS = 2, LINKS_RECHECKED = 12, SNAPSHOT_SLACK_BYTES = 1024 };

struct chain {
    struct python *python;
    struct link *links;
    size_t count;
    bool is_cut;
    bool has_moved; /* between the reads */
    bool is_collection_on;
    uint64_t collector; /* where its flag is */
    uint64_t pointer;   /* where the innermost frame's address is */
};

static bool is_shim(const struct layout *at, const struct frame *frame)
{
    return at->status_first_shim && frame->status >= at->status_first_shim;
}

static bool is_generator(const struct layout *at, const struct frame *frame)
{
    return at->status_generator && frame->status == at->status_generator;
}

/* No more than each frame has, since what follows may not be mapped. */
static size_t frame_size(const struct layout *at)
{
    return (size_t)min64(at->frame_locals, FRAME_BYTES);
}

static struct frame parse_frame(const struct python *python, const char *bytes)
{
    const struct layout *at = &python->at;
    return (struct frame){word_at(bytes, at->frame_previous),
                          word_at(bytes, at->frame_code) & ~TAG_MASK,
                          at->code_units ? word_at(bytes, at->frame_instruction)
                                         : (uint64_t)int_at(bytes, at->frame_instruction),
                          (uint8_t)bytes[at->frame_status]};
}

static int64_t unit_of(const struct python *python, const struct frame *frame)
{
    if (python->at.code_units)
        return (int64_t)(frame->instruction - frame->code - python->at.code_units) >> 1;
    return (int64_t)frame->instruction >> (python->minor == 9);
}

static bool is_same_call(const struct frame *a, const struct frame *b)
{
    return a->previous == b->previous && a->code == b->code && a->status == b->status;
}

static bool is_same_place(const struct frame *a, const struct frame *b)
{
    return is_same_call(a, b) && a->instruction == b->instruction;
}

static bool holds(const struct remote *window, uint64_t address, size_t size)
{
    return window->size >= size && address - window->address <= window->size - size;
}

/* The top of the data stack, with room for what it may have gained. Empty before 3.11. */
static struct remote plan_snapshot(const struct python *python, const char *state)
{
    const struct layout *at = &python->at;
    struct remote snapshot = {.out = python->shared->scratch->snapshots[0]};

    if (!at->state_chunk)
        return snapshot;
    uint64_t chunk = word_at(state, at->state_chunk), top = word_at(state, at->state_top);
    uint64_t end = word_at(state, at->state_limit);
    if (top < chunk || end < top)
        return snapshot;
    end = end - top > SNAPSHOT_SLACK_BYTES ? top + SNAPSHOT_SLACK_BYTES : end;
    snapshot.size = end - chunk > SNAPSHOT_BYTES ? SNAPSHOT_BYTES : end - chunk;
    snapshot.address = end - snapshot.size;
    return snapshot;
}

static bool follow(struct chain *chain, uint64_t address, const struct remote snapshot[2])
{
    struct python *python = chain->python;
    struct remote page = {.out = python->shared->scratch->page};
    size_t size = frame_size(&python->at), shown = 0;

    for (; address && chain->count < LINKS_MAX && shown < WALK_FRAMES_MAX + 4; chain->count++) {
        const struct remote *window = holds(snapshot, address, size) ? snapshot : &page;
        if (address % sizeof address)
            return false;
        if (!holds(window, address, size)) { /* its callers are often just below it */
            page.address = address - address % PAGE_BYTES;
            page.size = address % PAGE_BYTES + size;
            if (!memory_gather(python, &page, 1))
                return false;
        }
        struct frame frame = parse_frame(python, (char *)window->out + (address - window->address));
        struct link *link = &chain->links[chain->count];
        *link = (struct link){address, frame};
        if (window == snapshot) {
            if (is_shim(&python->at, &frame)) /* those are on the C stack */
                return false;
            struct frame copy =
                parse_frame(python, (char *)snapshot[1].out + (address - window->address));
            link->is_in_snapshot = is_same_call(&frame, &copy);
            link->was_steady = is_same_place(&frame, &copy);
        }
        shown += !is_shim(&python->at, &frame);
        address = frame.previous;
    }
    chain->is_cut = address != 0;
    for (size_t i = 0; chain->is_cut && i < chain->count; i++)
        if (chain->links[i].address == address)
            return false;
    return true;
}

static void ask_for_links(struct chain *chain, struct batch *batch, size_t count, bool is_inward)
{
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct link *link = &chain->links[is_inward ? count - 1 - i : i];
        link->ticket = batch_add(batch, link->address, frame_size(&chain->python->at));
    }
}

static void compare_links(struct chain *chain, const struct batch *batch, size_t count)
{
    for (struct link *link = chain->links; link < chain->links + count; link++) {
        struct frame again = parse_frame(chain->python, batch_bytes(batch, link->ticket));
        link->has_left |= !is_same_call(&link->frame, &again);
        link->has_stepped |= !is_same_place(&link->frame, &again);
        chain->has_moved |= link->has_stepped && !is_shim(&chain->python->at, &link->frame);
    }
}

/* In a tight loop, a frame is often back where it was. The loop may also keep step with us, so we
 * read in both orders. */
static bool recheck_innermost(struct chain *chain)
{
    struct batch *batch = &chain->python->shared->scratch->recheck;
    size_t count = (size_t)min64((int64_t)chain->count, LINKS_RECHECKED);

    for (int i = 0; i < RECHECKS; i++) {
        ask_for_links(chain, batch, count, i % 2 == 0);
        if (!batch_read(chain->python, batch))
            return false;
        compare_links(chain, batch, count);
    }
    return true;
}

/* Reads each frame a second time, and with them whatever will confirm their code. */
static bool read_again(struct chain *chain)
{
    struct python *python = chain->python;
    struct batch *batch = &python->shared->scratch->batch;
    struct link *end = chain->links + chain->count;

    python->batches++;
    ask_for_links(chain, batch, chain->count, false);
    struct ticket pointer = batch_add(batch, chain->pointer, sizeof(uint64_t));
    struct ticket flag = batch_add(batch, chain->collector, sizeof(int32_t));
    for (struct link *link = chain->links; link < end; link++)
        if (!is_shim(&python->at, &link->frame))
            link->code_ticket = code_ask(python, batch, link->frame.code);
    if (!batch_read(python, batch))
        return false;
    chain->has_moved = word_at(batch_bytes(batch, pointer), 0) != chain->links[0].address;
    chain->is_collection_on = int_at(batch_bytes(batch, flag), 0);
    compare_links(chain, batch, chain->count);
    return !chain->has_moved || recheck_innermost(chain);
}

/* A frame that has returned stays in memory as it was, and one that is just starting may still have
 * parts of it. In a stack that is at rest, a frame that seems to have returned is running a trace
 * function, or is at an inline cache that looks like a return. */
static bool is_running(const struct chain *chain, const struct link *link, const struct code *code)
{
    const struct python *python = chain->python;
    int64_t unit = unit_of(python, &link->frame);

    if (!python->at.code_units)
        return link->frame.status == python->at.status_executing;
    bool is_starting = link == chain->links && unit == code->head.first_traced;
    /* From 3.13, one that has made a generator is left a step further on. */
    bool has_returned = code_returns_at(code, unit) ||
                        (unit < code->head.first_traced && code_returns_at(code, unit - 1));
    return !chain->has_moved || !(is_starting || has_returned);
}

static bool is_called_by(const struct chain *chain, const struct link *link,
                         const struct link *caller, const struct code *callers_code)
{
    const struct layout *at = &chain->python->at;

    if (link->is_in_snapshot && caller->was_steady &&
        link->address - caller->address ==
            at->frame_locals + (uint64_t)callers_code->head.frame_words * sizeof(uint64_t))
        return true;
    return !caller->has_stepped && !link->has_left;
}

/* A chain also ends at a generator that has just yielded, or a frame that is being made. */
static bool is_outermost(const struct chain *chain, const struct link *link)
{
    const struct layout *at = &chain->python->at;

    if (!chain->is_cut && at->status_first_shim &&
        !is_shim(at, &chain->links[chain->count - 1].frame))
        return false;
    return !link->has_left &&
           (chain->is_cut || at->status_first_shim || !is_generator(at, &link->frame));
}

/* A loop may come round to the same innermost address, and make frames that are dead seem at rest.
 */
static bool ends_in_return(const struct chain *chain)
{
    struct python *python = chain->python;
    const struct link *link = chain->links;

    if (is_shim(&python->at, &link->frame))
        return false;
    const struct code *code =
        code_confirm(python, &python->shared->scratch->batch, link->code_ticket);
    return code && code_returns_at(code, unit_of(python, &link->frame));
}

/* Adds the frames that we can vouch for. */
static int judge(const struct chain *chain, struct walk *out)
{
    struct python *python = chain->python;
    struct python_scratch *scratch = python->shared->scratch;
    struct walk_frame kept[LINKS_MAX];
    const struct link *caller = NULL;
    const struct code *callers_code = NULL;
    size_t count = 0;

    for (size_t i = chain->count; i-- > 0;) {
        const struct link *link = &chain->links[i];
        if (is_shim(&python->at, &link->frame))
            continue;
        struct code *code = code_confirm(python, &scratch->batch, link->code_ticket);
        int64_t unit = unit_of(python, &link->frame);
        bool is_sound = code && unit >= -1 && (!python->at.code_units || unit < code->head.units);
        if (!is_sound && !chain->has_moved)
            return -EAGAIN;
        if (!is_sound || !is_running(chain, link, code) ||
            !(caller ? is_called_by(chain, link, caller, callers_code) : is_outermost(chain, link)))
            break;
        caller = link;
        callers_code = code;
        /* Python too hides a frame that has not reached its first line. */
        if (python->at.code_units && unit < code->head.first_traced &&
            !is_generator(&python->at, &link->frame))
            continue;
        kept[count++] =
            (struct walk_frame){code->name, code->file, .line = code_line_at(python, code, unit),
                                .first_line = (int)code->head.first_line};
        if (!out->count)
            scratch->innermost = link->address;
        if (scratch->is_sought && scratch->is_sought(&kept[count - 1]))
            scratch->sought = link->address;
    }
    if (!count)
        return chain->has_moved || (!caller && !is_shim(&python->at, &chain->links[0].frame))
                   ? -EAGAIN
                   : -ENOENT;
    while (count && out->count < WALK_FRAMES_MAX)
        out->frames[out->count++] = kept[--count];
    out->is_cut |= chain->is_cut || count;
    return 0;
}

/* Only the GIL's holder can be collecting, but a finalizer may let the GIL go in mid-collection.
 * The collector itself runs no bytecode, so its stack is at rest. */
static bool runs_collector(const struct chain *chain, const struct state *state)
{
    struct python *python = chain->python;
    const struct layout *at = &python->at;
    const struct interpreter *interpreter = &python->interpreters[state->interpreter];
    char gil[GIL_BYTES];

    return chain->is_collection_on && !chain->has_moved &&
           memory_read(python, interpreter->gil, gil, sizeof gil) &&
           int_at(gil, at->gil_locked) > 0 && word_at(gil, at->gil_holder) == state->address;
}

static int walk_state(struct python *python, const struct state *state, struct walk *out,
                      bool *is_collecting)
{
    const struct layout *at = &python->at;
    struct chain chain = {python, python->shared->scratch->links};
    char bytes[STATE_BYTES];
    uint64_t innermost;

    if (!memory_read(python, state->address, bytes, sizeof bytes) ||
        word_at(bytes, at->state_id) != state->id ||
        word_at(bytes, at->state_pthread) != state->pthread) {
        python->is_list_settled = false;
        return -EAGAIN;
    }
    bool has_cframe = python->minor == 11 || python->minor == 12;
    chain.pointer = has_cframe ? word_at(bytes, at->state_frame) + at->cframe_frame
                               : state->address + at->state_frame;
    chain.collector =
        python->interpreters[state->interpreter].address + at->interpreter_gc + at->gc_collecting;
    /* A copy is not made in an instant, so we take two. */
    struct remote snapshot = plan_snapshot(python, bytes);
    struct remote parts[] = {
        {chain.pointer, &innermost, sizeof innermost},
        snapshot,
        {snapshot.address, python->shared->scratch->snapshots[1], snapshot.size}};
    if (!memory_gather(python, parts, snapshot.size ? 3 : 1))
        return -EAGAIN;
    if (!innermost)
        return -ENOENT;
    if (!follow(&chain, innermost, &parts[1]) || !read_again(&chain))
        return -EAGAIN;
    chain.has_moved |= ends_in_return(&chain);
    int status = judge(&chain, out);
    *is_collecting |= status == 0 && runs_collector(&chain, state);
    return status;
}

/* A thread that has entered a subinterpreter has frames in two states. The main interpreter's are
 * the outer ones. With more, or where states are lent, only those are sure to be in their place. */
static int walk_thread(struct python *python, int tid, struct walk *out, bool *is_collecting)
{
    const struct state *owned[INTERPRETERS_MAX];
    uint64_t pthread = threads_pthread_of(python, tid);
    size_t count = 0;
    int status = -ENOENT;

    for (size_t i = 0; i < python->state_count && count < COUNT_OF(owned); i++)
        if (threads_owns(python, tid, pthread, &python->states[i]))
            owned[count++] = &python->states[i];
    if (count == 2 && python->minor >= 13 && owned[0]->interpreter != owned[1]->interpreter &&
        owned[1]->interpreter + 1 == python->interpreter_count &&
        walk_state(python, owned[0], out, is_collecting) == -EAGAIN)
        return -EAGAIN;
    if (out->count) {
        status = out->is_cut ? 0 : walk_state(python, owned[1], out, is_collecting);
        return status == -ENOENT ? 0 : status;
    }
    while (count && status == -ENOENT)
        status = walk_state(python, owned[--count], out, is_collecting);
    return status;
}

int python_walk(struct python *python, int tid, struct walk *out, bool *is_collecting)
{
    int status = -EAGAIN;

    code_trim_cache(python, CODE_CACHE_BYTES);
    /* A thread that has frames in a state that we know needs no look at the lists. */
    for (int try = !threads_are_recent(python); try <= TRIES; try++) {
        out->count = 0;
        out->is_cut = *is_collecting = false;
        python->shared->scratch->sought = 0;
        status = try == 0 || threads_refresh(python) ? walk_thread(python, tid, out, is_collecting)
                                                     : -EAGAIN;
        if (status && python->refusal)
            status = python->refusal;
        if (status != -EAGAIN && (status != -ENOENT || try))
            break;
    }
    memory_rest(python);
    if (status)
        out->count = 0;
    return status;
}

uint64_t frames_find(struct python *python, int tid, bool (*is_sought)(const struct walk_frame *))
{
    struct python_scratch *scratch = python->shared->scratch;
    bool is_collecting;

    scratch->is_sought = is_sought;
    int status = python_walk(python, tid, &scratch->walk, &is_collecting);
    scratch->is_sought = NULL;
    return status ? 0 : scratch->sought;
}
