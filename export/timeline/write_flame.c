/* A flame's stacks, less the smallest, numbered afresh. */
#include <stdlib.h>

#include "export/code.h"
#include "export/timeline/flame.h"

struct writer {
    const struct call_tree *calls;
    struct encoder *json;
    struct flame_spot **spots;
    size_t spot_count;
    uint32_t stack_count, frame_count; /* in the call tree */
    int64_t *us;                       /* of each stack, with what it called */
    uint32_t *stack_numbers;           /* from 1; for one that is cut, its nearest caller's */
    uint32_t *frame_numbers;           /* from 1; 0 if it is not written */
};

static void describe(struct flame_spot *spot, const struct call_tree *calls, uint32_t id)
{
    const uint32_t *item = call_tree_item(calls, CALL_TREE_SPOTS, id);
    bool is_wall = !spot_counts_threads(item);

    spot->operator_name = call_tree_text(calls, item[SPOT_OPERATOR]);
    spot->on = is_wall ? call_tree_text(calls, item[SPOT_ON]) : NULL;
    spot->state = wait_state_named(call_tree_text(calls, item[SPOT_STATE]));
    spot->rank = (int64_t)item[SPOT_KIND] - SPOT_OF_RANK;
    spot->kind = !is_wall ? FLAME_THREADS : spot->rank < 0 ? FLAME_WALL : FLAME_RANK;
    spot->rank = max64(UNKNOWN, spot->rank);
    spot->stack = item[SPOT_STACK];
}

static void gather(struct writer *writer, const struct intmap *spots, bool have_ids)
{
    for (size_t i = 0; i < spots->capacity; i++) {
        struct flame_spot *spot = spots->slots[i].value;
        if (!spot)
            continue;
        if (have_ids)
            describe(spot, writer->calls, (uint32_t)spots->slots[i].key);
        if (spot->stack >= writer->stack_count)
            spot->stack = 0;
        writer->us[spot->stack] = add_saturating(writer->us[spot->stack], spot->total_us);
        writer->spots[writer->spot_count++] = spot;
    }
}

static uint32_t caller_of(const struct writer *writer, uint32_t stack)
{
    return call_tree_item(writer->calls, CALL_TREE_STACKS, stack)[STACK_CALLER];
}

/* The time that a stack needs to be kept. A caller has at least the time of what it calls. */
static int64_t least_kept_us(const struct writer *writer, size_t limit)
{
    for (int64_t least_us = 1;; least_us = add_saturating(least_us, least_us / 4 + 1)) {
        size_t count = 0;
        for (uint32_t stack = 1; stack < writer->stack_count; stack++)
            count += writer->us[stack] >= least_us;
        if (count <= limit || least_us == INT64_MAX)
            return least_us;
    }
}

static void write_stacks(struct writer *writer, size_t limit)
{
    struct encoder *json = writer->json;
    uint32_t stacks = 0, frames = 0;
    int64_t cut = 0;

    for (uint32_t stack = writer->stack_count; stack-- > 1;) {
        int64_t *caller_us = &writer->us[caller_of(writer, stack)];
        *caller_us = add_saturating(*caller_us, writer->us[stack]);
    }
    int64_t least_us = least_kept_us(writer, limit);
    encode_begin(json, "stacks", false, 0);
    for (uint32_t stack = 1; stack < writer->stack_count; stack++) {
        uint32_t frame = call_tree_item(writer->calls, CALL_TREE_STACKS, stack)[STACK_FRAME];
        uint32_t caller = writer->stack_numbers[caller_of(writer, stack)];
        uint32_t *number = &writer->frame_numbers[frame < writer->frame_count ? frame : 0];
        bool is_kept = writer->us[stack] >= least_us;
        cut += !is_kept && writer->us[stack];
        writer->stack_numbers[stack] = is_kept ? ++stacks : caller;
        if (is_kept && !*number)
            *number = ++frames;
        if (is_kept)
            encode_numbers(json, NULL, (const int64_t[]){(int64_t)caller - 1, *number - 1}, 2, 0);
    }
    json->as->end(json, false);
    encode_number(json, "stacks_cut", cut, 0);
}

/* Stacks first name them in the order of their numbers. */
static void write_frames(const struct writer *writer)
{
    struct encoder *json = writer->json;
    uint32_t next = 1;

    encode_begin(json, "frames", false, 0);
    for (uint32_t stack = 1; stack < writer->stack_count; stack++) {
        uint32_t frame = call_tree_item(writer->calls, CALL_TREE_STACKS, stack)[STACK_FRAME];
        if (writer->frame_numbers[frame < writer->frame_count ? frame : 0] != next)
            continue;
        struct code code = code_of(writer->calls, frame);
        next++;
        encode_begin(json, NULL, true, 0);
        code_encode(code, json);
        encode_flag(json, "own", code.flags & FRAME_IS_USERS);
        encode_flag(json, "python", code.flags & FRAME_IS_PYTHON);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

static int compare_spots(const void *a, const void *b)
{
    const struct flame_spot *x = *(struct flame_spot *const *)a,
                            *y = *(struct flame_spot *const *)b;
    int order = compare64(x->kind, y->kind);

    order = order ? order : compare64(x->rank, y->rank);
    order = order ? order : text_compare(x->operator_name, y->operator_name);
    order = order ? order : compare64(x->state, y->state);
    order = order ? order : text_compare(x->on, y->on);
    return order ? order : compare64(x->stack, y->stack);
}

static void write_spot(const struct flame_spot *spot, const double *us, struct encoder *json)
{
    static const char *const kinds[] = {"threads", "wall", "picked", "rank"};

    encode_begin(json, NULL, true, 0);
    encode_text(json, "kind", kinds[spot->kind]);
    encode_number(json, "rank", spot->rank, 0);
    encode_text(json, "operator", spot->operator_name);
    encode_text(json, "state", wait_kinds[spot->state].name);
    encode_text(json, "on", spot->on);
    encode_number(json, "stack", (int64_t)spot->stack - 1, 0);
    encode_begin(json, "times", false, 0);
    for (int64_t slice = 0; slice < FLAME_SLICES_MAX; slice++)
        if (us[slice] >= 1)
            json->as->numbers(json, (const int64_t[]){slice, round64(us[slice])}, 2, 1, 0);
    json->as->end(json, false);
    json->as->end(json, true);
}

/* Those that have become alike are one. */
static void write_spots(const struct writer *writer)
{
    double us[FLAME_SLICES_MAX] = {0};
    struct flame_spot **end = writer->spots + writer->spot_count;

    for (struct flame_spot **spot = writer->spots; spot < end; spot++)
        (*spot)->stack = writer->stack_numbers[(*spot)->stack];
    qsort(writer->spots, writer->spot_count, sizeof(struct flame_spot *), compare_spots);
    encode_begin(writer->json, "spots", false, 0);
    for (struct flame_spot **spot = writer->spots; spot < end; spot++) {
        for (size_t slice = 0; slice < FLAME_SLICES_MAX; slice++)
            us[slice] += (*spot)->us[slice];
        if (spot + 1 < end && compare_spots(spot, spot + 1) == 0)
            continue;
        write_spot(*spot, us, writer->json);
        memset(us, 0, sizeof us);
    }
    writer->json->as->end(writer->json, false);
}

int flame_write(struct flame *flame, size_t stack_limit, struct encoder *json)
{
    struct writer writer = {&flame->calls, json,
                            .stack_count = call_tree_count(&flame->calls, CALL_TREE_STACKS),
                            .frame_count = call_tree_count(&flame->calls, CALL_TREE_FRAMES)};
    bool is_whole = flame_close_slice(flame);

    writer.spots =
        calloc(flame->spots.count + flame->picked.count + 1, sizeof(struct flame_spot *));
    writer.us = calloc(writer.stack_count, sizeof *writer.us);
    writer.stack_numbers = calloc(writer.stack_count, sizeof *writer.stack_numbers);
    writer.frame_numbers = calloc(writer.frame_count, sizeof *writer.frame_numbers);
    is_whole =
        is_whole && writer.spots && writer.us && writer.stack_numbers && writer.frame_numbers;
    if (is_whole) {
        gather(&writer, &flame->spots, true);
        gather(&writer, &flame->picked, false);
        encode_begin(json, "flame", true, 0);
        encode_numbers(json, "edges_s", flame->edges, flame->slices ? flame->slices + 1 : 0, 9);
        write_stacks(&writer, stack_limit);
        write_frames(&writer);
        write_spots(&writer);
        json->as->end(json, true);
    }
    free(writer.spots);
    free(writer.us);
    free(writer.stack_numbers);
    free(writer.frame_numbers);
    return is_whole ? 0 : error_no_memory();
}
