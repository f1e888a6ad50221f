/* Finds the stacks in which a process took the memory that it holds.
 *
 * What its RSS gains in a sample goes to the stack that was running then. What it loses is taken to
 * be what it gained last. That is a guess, but it keeps a loop that allocates and frees from
 * outweighing the function that loaded the data. */
#include <inttypes.h>
#include <stdlib.h>

#include "sampler/waits/internal.h"
#include "store/holders.h"

enum { LAYERS_MAX = 16, STORED_FROM_ONE_IN = 50 };

struct layers {
    struct layer {
        uint32_t stack;
        int64_t bytes;
    } items[LAYERS_MAX]; /* the oldest first */
    size_t count;
};

struct growth {
    struct layers now, at_peak;
    int64_t peak_bytes;
};

static size_t find_layer(const struct layers *layers, uint32_t stack)
{
    size_t at = 0;

    while (at < layers->count && layers->items[at].stack != stack)
        at++;
    return at;
}

/* When they run out, the smallest joins the layer of what nobody is known to have taken. */
static void push(struct layers *layers, uint32_t stack, int64_t bytes)
{
    struct layer *items = layers->items;

    while (find_layer(layers, stack) == LAYERS_MAX) {
        size_t least = !items[0].stack, unknown = find_layer(layers, 0);
        for (size_t i = 0; i < LAYERS_MAX; i++)
            least = items[i].stack && items[i].bytes < items[least].bytes ? i : least;
        items[least].stack = 0;
        if (unknown < LAYERS_MAX) {
            items[unknown].bytes += items[least].bytes;
            memmove(&items[least], &items[least + 1], (--layers->count - least) * sizeof *items);
        }
    }
    size_t at = find_layer(layers, stack);
    if (at == layers->count)
        items[layers->count++] = (struct layer){stack};
    items[at].bytes += bytes;
}

/* All that one line of the user's has called is one layer. */
static uint32_t up_to_users(const struct call_tree *calls, uint32_t stack)
{
    for (uint32_t outer = stack; outer;) {
        const uint32_t *item = call_tree_item(calls, CALL_TREE_STACKS, outer);
        if (call_tree_item(calls, CALL_TREE_FRAMES, item[STACK_FRAME])[FRAME_FLAGS] &
            FRAME_IS_USERS)
            return outer;
        outer = item[STACK_CALLER];
    }
    return stack;
}

static void pop(struct layers *layers, int64_t bytes)
{
    while (bytes > 0 && layers->count) {
        struct layer *last = &layers->items[layers->count - 1];
        int64_t taken = min64(bytes, last->bytes);
        last->bytes -= taken;
        bytes -= taken;
        layers->count -= last->bytes == 0;
    }
}

/* The look may have come just before the work began, or just after it ended. */
static uint32_t running_stack(const struct tick *tick, const struct process *process)
{
    const struct process_waits *part = process_waits_of(process);

    if (part->ran_tick == tick->number)
        return part->running_stack;
    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link)
        if (thread_waits_of(thread)->entry && thread_waits_of(thread)->entry->is_awake)
            return thread_waits_of(thread)->stack;
    return part->ran_tick == tick->number - 1 ? part->running_stack : 0;
}

static void follow(struct tick *tick, struct process *process)
{
    struct process_waits *part = process_waits_of(process);
    int64_t bytes = process->entity ? entity_column(process->entity, M_MEMORY_RSS)->last : UNKNOWN;

    if (bytes <= 0 || llabs(bytes - part->rss_bytes) < MIB)
        return;
    if (!part->growth && !(part->growth = calloc(1, sizeof *part->growth)))
        return;
    if (bytes > part->rss_bytes) /* what it had when we found it, it did not take just now */
        push(&part->growth->now,
             process->is_new && process->predates_run
                 ? 0
                 : up_to_users(&tick->store->calls, running_stack(tick, process)),
             bytes - part->rss_bytes);
    else
        pop(&part->growth->now, part->rss_bytes - bytes);
    part->rss_bytes = bytes;
    if (bytes > part->growth->peak_bytes) {
        part->growth->peak_bytes = bytes;
        part->growth->at_peak = part->growth->now;
    }
}

/* An attribute has little room, so the small ones go as one, with no stack. */
static void add_layers(struct buffer *list, size_t place, const struct layers *layers)
{
    int64_t left = 0;

    for (size_t i = 0; i < layers->count; i++)
        left += layers->items[i].bytes;
    int64_t least = left / STORED_FROM_ONE_IN;
    for (size_t i = 0; i <= layers->count; i++) {
        struct layer layer = i < layers->count ? layers->items[i] : (struct layer){0, left};
        if (i < layers->count && (!layer.stack || layer.bytes < least))
            continue;
        buffer_printf(list, "%zu %" PRIu32 " %" PRId64 "%c", place, layer.stack, layer.bytes / KIB,
                      FACT_ITEM_END);
        left -= layer.bytes;
    }
}

static void store_peak(struct tick *tick, bool is_now)
{
    struct holders holders;
    struct buffer list = {0};

    holders_load(&holders, tick->tree->entity);
    for (const struct holder *each = holders.items; each < holders.items + holders.count; each++) {
        const struct process *process = intmap_get(&tick->tree->by_pid, each->pid);
        const struct growth *growth = process ? process_waits_of(process)->growth : NULL;
        const struct layers *layers = !growth ? NULL : is_now ? &growth->now : &growth->at_peak;
        if (layers)
            add_layers(&list, (size_t)(each - holders.items), layers);
    }
    store_set_fact(tick->store, tick->tree->entity, A_PEAK_STACKS, UNKNOWN, buffer_span(&list));
    buffer_free(&list);
}

void growth_finish(struct tick *tick)
{
    struct waits *waits = waits_of(tick);
    const char *holders = facts_text(tick->tree->entity->facts, A_PEAK_HOLDERS);
    int64_t key = holders ? intmap_text_key(holders) : 0;

    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        follow(tick, process);
    /* A high-water mark may tell of a peak only once it has passed. */
    if (key != waits->peak_key)
        store_peak(tick, entity_number(tick->tree->entity, A_PEAK_TIME) >=
                             tick->now_ns - tick->store->run.start_ns);
    waits->peak_key = key;
}
