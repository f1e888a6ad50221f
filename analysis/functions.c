#include "analysis/functions.h"

#include <stdlib.h>

#include "base/files.h"

enum { LEAST_NOTE_SHARE = 1000 };

struct code code_of(const struct call_tree *calls, uint32_t frame)
{
    const uint32_t *item = call_tree_item(calls, CALL_TREE_FRAMES, frame);
    struct code code = {call_tree_text(calls, item[FRAME_NAME]),
                        call_tree_text(calls, item[FRAME_FILE]),
                        call_tree_text(calls, item[FRAME_LIBRARY]),
                        item[FRAME_LINE] ? item[FRAME_LINE] : UNKNOWN, item[FRAME_FLAGS]};

    code.is_stripped = !code.name;
    if (!code.name)
        code.name = code.library ? code.library + files_folder_len(code.library) : GENERATED_CODE;
    return code;
}

/* Of a function, of a line of it, or of a library. */
struct tally_of {
    double self, on_stack;
    size_t counted_in; /* the last stack, plus 1, so that recursion counts once */
    uint32_t frame;
    double frame_self;
    bool is_function;
};

struct choosing {
    const struct call_tree *calls;
    struct intmap tallies;
    struct tally_of none; /* stands in where memory ran out */
    bool lacks_memory;
};

enum grain { BY_FUNCTION, BY_LINE, BY_LIBRARY };

static struct tally_of *find_tally(struct choosing *choosing, uint32_t frame, enum grain grain)
{
    const uint32_t *item = call_tree_item(choosing->calls, CALL_TREE_FRAMES, frame);
    const char *name = call_tree_text(choosing->calls, item[FRAME_NAME]);
    /* A script's top level is no function, so each of its lines stands alone. */
    bool is_line = grain == BY_LINE || (name && strcmp(name, "<module>") == 0);
    const uint32_t parts[] = {item[FRAME_LIBRARY], item[FRAME_NAME], item[FRAME_FIRST_LINE],
                              item[FRAME_LIBRARY] ? 0 : item[FRAME_FILE], is_line ? frame : 0};
    uint64_t hash = grain;

    for (size_t i = 0; i < (grain == BY_LIBRARY ? 1 : COUNT_OF(parts)); i++)
        hash = (hash ^ hash >> 29 ^ (uint64_t)parts[i] << 2) * UINT64_C(0x9E3779B97F4A7C15);
    int64_t key = (int64_t)hash;
    struct tally_of *tally = intmap_get(&choosing->tallies, key);

    if (!tally && !(tally = intmap_add_new(&choosing->tallies, key, sizeof *tally)))
        choosing->lacks_memory = true;
    return tally ? tally : &choosing->none;
}

static void add_self(struct choosing *choosing, uint32_t frame, double weight)
{
    struct tally_of *function = find_tally(choosing, frame, BY_FUNCTION);
    struct tally_of *line = find_tally(choosing, frame, BY_LINE);

    function->is_function = true;
    function->self += weight;
    line->self += weight;
    if (line->self > function->frame_self) {
        function->frame = frame;
        function->frame_self = line->self;
    }
}

static void add_stack(struct choosing *choosing, struct weighted_stack stack, size_t place)
{
    uint32_t frames[STACK_DEPTH_MAX];
    size_t depth = call_tree_unwind(choosing->calls, stack.stack, frames);
    bool has_users = false, has_note = false;

    for (size_t i = 0; i < depth; i++) {
        uint32_t flags = call_tree_item(choosing->calls, CALL_TREE_FRAMES, frames[i])[FRAME_FLAGS];
        struct tally_of *tally = find_tally(choosing, frames[i], BY_FUNCTION);
        /* The outermost is a note only where the callers are unknown, which explains nothing. */
        bool is_note = flags & FRAME_IS_NOTE && i + 1 < depth && !has_note && !has_users;
        if (i == 0 || is_note || (flags & FRAME_IS_USERS && !has_users))
            add_self(choosing, frames[i], (double)stack.weight);
        has_users |= flags & FRAME_IS_USERS;
        has_note |= is_note;
        tally->on_stack += tally->counted_in == place + 1 ? 0 : (double)stack.weight;
        tally->counted_in = place + 1;
    }
    if (depth)
        find_tally(choosing, frames[0], BY_LIBRARY)->self += (double)stack.weight;
}

/* The heaviest that is left, among the user's or among the rest. */
static struct tally_of *take_heaviest(struct choosing *choosing, bool wants_users, double whole)
{
    struct tally_of *best = NULL;

    for (size_t i = 0; i < choosing->tallies.capacity; i++) {
        struct tally_of *each = choosing->tallies.slots[i].value;
        if (!each || !each->is_function)
            continue;
        uint32_t flags =
            call_tree_item(choosing->calls, CALL_TREE_FRAMES, each->frame)[FRAME_FLAGS];
        if (!(flags & FRAME_IS_USERS) == !wants_users &&
            each->self * 1e4 >=
                whole * (flags & FRAME_IS_NOTE ? LEAST_NOTE_SHARE : FUNCTION_SHARE_MIN) &&
            (!best || each->self > best->self ||
             (each->self == best->self && each->frame < best->frame)))
            best = each;
    }
    if (best)
        best->is_function = false;
    return best;
}

bool functions_choose(struct functions *out, const struct call_tree *calls,
                      const struct weighted_stack *stacks, size_t count)
{
    struct choosing choosing = {calls};
    const struct tally_of *best;
    double whole = 0;

    for (size_t i = 0; i < count && !choosing.lacks_memory; i++) {
        whole += (double)stacks[i].weight;
        if (stacks[i].weight > 0)
            add_stack(&choosing, stacks[i], i);
    }
    out->count = 0;
    for (int wants_users = 1; wants_users >= 0 && !choosing.lacks_memory; wants_users--)
        for (size_t end = out->count + FUNCTIONS_OF_A_KIND;
             out->count < end && (best = take_heaviest(&choosing, wants_users, whole));)
            out->items[out->count++] = (struct function){
                best->frame, round64(1e4 * best->on_stack / whole),
                round64(1e4 * best->self / whole), round64(1e4 * best->frame_self / whole),
                round64(1e4 * find_tally(&choosing, best->frame, BY_LIBRARY)->self / whole)};
    intmap_free_all(&choosing.tallies);
    return !choosing.lacks_memory;
}
