/* Follows a stack outwards. Any word of it may be wrong, so each return address must follow a call,
 * and each frame must lie above the last. */
#include <errno.h>

#include "sampler/native/internal.h"

enum {
    PAGE_BYTES = 4096,
    WINDOW_BYTES = 3 * PAGE_BYTES,
    SAVED_BYTES_MAX = 256, /* a frame's saved registers lie just below its return address */
    SIGNALS_MAX = 8,
    FRAME_BYTES_MAX = 1 << 30,
    /* What a step gives, apart from a negative errno. */
    GOES_ON = 0,
    ENDS_WHOLE,
    ENDS_CUT,
};

struct unwinder {
    struct native *native;
    struct registers registers;
    bool is_return; /* the program counter follows a call, and was not interrupted */
    int signals;
    size_t sure_count; /* the steps up to the first whose frame was searched for, or 0 */
    bool is_copy;
    int failure; /* of a read of the thread's own stack */
    uint64_t window_at;
    struct span window;
    char room[WINDOW_BYTES];
};

static bool has_word(const struct unwinder *u, uint64_t address)
{
    return u->window.len >= 8 && address - u->window_at <= u->window.len - 8;
}

static bool read_word(struct unwinder *u, uint64_t address, uint64_t *out)
{
    if (!has_word(u, address) && !u->is_copy) {
        uint64_t stack = u->registers.values[REGISTER_STACK];
        u->window_at = address - stack > SAVED_BYTES_MAX ? address - SAVED_BYTES_MAX : stack;
        ssize_t len = u->native->shared->read_memory(u->native->tid, u->window_at, u->room,
                                                     WINDOW_BYTES - u->window_at % PAGE_BYTES);
        u->window = span_of(u->room, (size_t)max64(len, 0));
        if (!has_word(u, address))
            u->failure = len < 0 && len != -EFAULT ? (int)len : -EAGAIN;
    }
    if (!u->window.at || !has_word(u, address))
        return false;
    memcpy(out, u->window.at + (address - u->window_at), sizeof *out);
    return true;
}

static bool is_known(const struct unwinder *u, unsigned number)
{
    return number < REGISTER_COUNT && u->registers.known >> number & 1;
}

static bool evaluate(struct unwinder *u, struct formula formula, uint64_t frame, uint64_t *out)
{
    if (formula.base != BASE_FRAME && !is_known(u, formula.base))
        return false;
    *out = (formula.base == BASE_FRAME ? frame : u->registers.values[formula.base]) +
           (uint64_t)formula.offset;
    if (formula.is_loaded && !read_word(u, *out, out))
        return false;
    *out += (uint64_t)formula.addend;
    return true;
}

static bool search_frame(struct unwinder *u, struct step step, uint64_t *frame)
{
    uint32_t least = frame_least_bytes(u->native, step);
    uint64_t top = u->registers.values[REGISTER_STACK] + least, words[SEARCH_WORDS];
    int count = 0;

    while (least && count < SEARCH_WORDS &&
           read_word(u, top - 8 + 8 * (uint64_t)count, &words[count]))
        count++;
    u->failure = 0;
    int found = frame_find_return(u->native, step, words, count);
    *frame = top + 8 * (uint64_t)found;
    return found >= 0;
}

static struct registers restore(struct unwinder *u, const struct rule *rule, uint64_t frame)
{
    struct registers caller = {.known = 0};

    for (size_t i = 0; i < KEPT_COUNT; i++) {
        struct formula formula = rule->kept[i];
        uint64_t value;
        /* An epilogue's rule still names the slots that it has popped. */
        if (!u->is_return && formula.base == BASE_FRAME && formula.is_loaded &&
            frame + (uint64_t)formula.offset < u->registers.values[REGISTER_STACK])
            formula = (struct formula){.base = kept_registers[i]};
        if (evaluate(u, formula, frame, &value))
            registers_set(&caller, kept_registers[i], value);
    }
    registers_set(&caller, REGISTER_STACK, frame);
    return caller;
}

static int leave_frame(struct unwinder *u, struct step step, size_t count)
{
    const struct rule *rule = &step.site->rule;
    uint64_t stack = u->registers.values[REGISTER_STACK], frame, return_address;

    if (rule->return_address.base == BASE_UNDEFINED)
        return ENDS_WHOLE;
    if (rule->frame.base == REGISTER_FRAME && !is_known(u, REGISTER_FRAME)) {
        /* Its caller may be in a library that we don't know yet. */
        if (!search_frame(u, step, &frame))
            return step.site->frame_bytes && regions_are_old(u->native) ? -ESTALE : ENDS_CUT;
        u->sure_count = u->sure_count ? u->sure_count : count;
    } else if (rule->frame.base == BASE_FRAME || !evaluate(u, rule->frame, 0, &frame)) {
        return u->failure ? u->failure : ENDS_CUT;
    }
    /* A handler may have a stack of its own, and a leaf may have no frame. */
    if (rule->is_signal ? ++u->signals > SIGNALS_MAX
                        : frame - stack > FRAME_BYTES_MAX || (frame == stack && u->is_return))
        return -EAGAIN;
    if (!evaluate(u, rule->return_address, frame, &return_address))
        return u->failure ? u->failure : ENDS_CUT;
    u->registers = restore(u, rule, frame);
    registers_set(&u->registers, REGISTER_CODE, return_address & CODE_ADDRESS_MASK);
    u->is_return = !rule->is_signal;
    return u->failure ? u->failure : return_address ? GOES_ON : ENDS_CUT;
}

/* makecontext has a coroutine return to the start of a function. */
static bool starts_function(struct native *native, struct region *region, uint64_t address)
{
    const struct site *site = binary_site(native, region, address, false);
    return site && site->has_rule && site->rule.function == site->address;
}

static int take_step(struct unwinder *u, struct trail *trail)
{
    uint64_t address = u->registers.values[REGISTER_CODE];
    struct step step = {0};
    int status = regions_find(u->native, address - u->is_return, &step.region);

    if (status || trail->count == WALK_FRAMES_MAX)
        return status ? status : ENDS_CUT;
    if (step.region->binary)
        step.site = binary_site(u->native, step.region, address, u->is_return);
    bool has_rule = step.site && step.site->has_rule;
    if (step.site && u->is_return && !step.site->follows_call &&
        !(has_rule && step.site->rule.is_signal))
        return starts_function(u->native, step.region, address) ? ENDS_CUT : -EAGAIN;
    trail->steps[trail->count++] = step;
    return has_rule ? leave_frame(u, step, trail->count) : ENDS_CUT;
}

int unwind(struct native *native, const struct start *start, struct trail *out)
{
    struct unwinder u;
    int status;

    memset(&u, 0, offsetof(struct unwinder, room));
    u.native = native;
    u.registers = start->registers;
    u.is_copy = start->copy.at != NULL;
    u.window = start->copy;
    u.window_at = start->registers.values[REGISTER_STACK];
    out->count = 0;
    while ((status = take_step(&u, out)) == GOES_ON)
        continue;
    /* What lies beyond a search is believed only if nothing there is amiss. */
    if (status == -EAGAIN && u.sure_count) {
        out->count = u.sure_count;
        status = ENDS_CUT;
    }
    out->is_cut = status == ENDS_CUT;
    return status < 0 ? status : 0;
}
