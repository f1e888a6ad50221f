/* A sleeping thread shows no frame pointer. If no inner frame saved it, a function that needs it is
 * measured from its code, and the word at the top of that frame must return from a call to it.
 *
 * A plain scan for return addresses would find stale ones among the function's locals. */
#include <stdlib.h>

#include "sampler/native/internal.h"

enum { FUNCTION_BYTES_MAX = 1 << 17, TAIL_CALL_REACH = 512 };

enum match { MATCH_NOT, MATCH_MAYBE, MATCH_SURE };

static uint32_t saved_bytes(const struct rule *rule)
{
    int64_t lowest = -FRAME_RECORD_BYTES;

    for (size_t i = 0; i < KEPT_COUNT; i++)
        if (rule->kept[i].base == BASE_FRAME)
            lowest = min64(lowest, rule->kept[i].offset);
    return (uint32_t)-lowest;
}

uint32_t frame_least_bytes(struct native *native, struct step step)
{
    struct site *site = step.site;
    const struct rule *rule = &site->rule;
    uint64_t at = site->address - rule->function;

    if (site->is_measured || rule->frame.base != REGISTER_FRAME || rule->frame.is_loaded ||
        rule->frame.offset != FRAME_RECORD_BYTES || rule->function_bytes > FUNCTION_BYTES_MAX)
        return site->frame_bytes;
    struct elf_file *file = regions_file(native, step.region);
    char *room = file ? malloc(rule->function_bytes + 1) : NULL;
    if (!room)
        return 0;
    struct span code =
        binary_read_code(step.region->binary, file, rule->function, room, rule->function_bytes);
    site->is_measured = !file->has_failed;
    site->is_exact = true;
    if (at < code.len)
        site->frame_bytes =
            machine_frame_bytes(code, at, saved_bytes(rule), site->is_return, &site->is_exact);
    free(room);
    return site->frame_bytes;
}

static bool callee_jumps_to(struct native *native, struct step caller, uint64_t function)
{
    struct site *site = caller.site;
    struct elf_file *file;
    char room[TAIL_CALL_REACH];

    if (site->tail_callee != function && (file = regions_file(native, caller.region)) &&
        machine_jumps_to(
            binary_read_code(caller.region->binary, file, site->callee, room, sizeof room),
            (int64_t)(function - site->callee)))
        site->tail_callee = function;
    return site->tail_callee == function;
}

/* Whether `word` returns from a call to the step's function. */
static enum match match_return(struct native *native, struct step step, uint64_t word,
                               bool is_likeliest)
{
    uint64_t function = step.site->rule.function;
    struct step caller;

    if (regions_find(native, word, &caller.region) || !caller.region->binary ||
        !(caller.site = binary_site(native, caller.region, word, true)))
        return MATCH_NOT;
    bool is_near = caller.region->binary == step.region->binary;
    if (is_near && caller.site->callee == function)
        return MATCH_SURE;
    if (!is_likeliest)
        return MATCH_NOT;
    if (!caller.site->follows_call)
        return caller.site->has_rule && caller.site->rule.is_signal ? MATCH_MAYBE : MATCH_NOT;
    return !caller.site->callee || (is_near && callee_jumps_to(native, caller, function))
               ? MATCH_MAYBE
               : MATCH_NOT;
}

/* Pushed arguments and alignment may have made the frame a little larger. Only a direct call
 * proves that, and if a word below it would do too, we can't tell. */
int frame_find_return(struct native *native, struct step step, const uint64_t *words, int count)
{
    enum match first = count ? match_return(native, step, words[0], true) : MATCH_NOT;

    if (first == MATCH_SURE)
        return 0;
    for (int i = 1; i < count; i++)
        if (match_return(native, step, words[i], false) == MATCH_SURE)
            return first == MATCH_NOT ? i : -1;
    return first == MATCH_MAYBE && step.site->is_exact ? 0 : -1;
}
