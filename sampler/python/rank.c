/* The rank that a program has told PyTorch, or has put in os.environ. */
#include <errno.h>
#include <limits.h>

#include "sampler/python/internal.h"

/* The first arguments of init_process_group. */
enum { BACKEND, INIT_METHOD, TIMEOUT, WORLD_SIZE, RANK, ARGUMENT_COUNT };

static bool take_rank(struct python_rank *out, int64_t rank, int64_t size)
{
    /* A world of one tells nothing, and each worker of a pool may make its own. */
    if (rank < 0 || rank >= size || size < 2 || size > INT_MAX)
        return false;
    out->rank = (int)rank;
    out->world_size = (int)size;
    return true;
}

static void find_modules(struct python *python)
{
    struct rank_places *places = &python->rank_places;

    if (!places->variables) {
        uint64_t os = dict_find_module(python, "os", &places->searched_for_os);
        places->variables =
            dict_find_attribute(python, dict_find_attribute(python, os, "environ"), "_data");
    }
    if (!places->groups) {
        places->c10d = dict_find_module(python, "torch.distributed.distributed_c10d",
                                        &places->searched_for_c10d);
        places->groups = dict_find_attribute(python, places->c10d, "_pg_group_ranks");
    }
}

/* The default group is the first in `_pg_group_ranks`, beside a dict with an entry for each rank.
 * Its own rank is only in C++: two ints, the rank and the size, follow the counts of references
 * and, in some versions, a pointer. Neither of those can end in that size. */
static bool read_group(struct python *python, struct python_rank *out)
{
    enum { PYBIND_VALUE = 16, FIRST_FIELD = 16 };
    struct {
        int32_t rank, size;
    } pairs[4];
    char head[OBJECT_BYTES];
    uint64_t group, ranks;

    if (!dict_first_entry(python, python->rank_places.groups, &group, &ranks) ||
        !object_read_head(python, ranks, TYPE_DICT, head) ||
        !memory_read(python, memory_word(python, group + PYBIND_VALUE) + FIRST_FIELD, pairs,
                     sizeof pairs))
        return false;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if ((uint64_t)pairs[i].size == word_at(head, OBJECT_LENGTH))
            return take_rank(out, pairs[i].rank, pairs[i].size);
    return false;
}

static bool is_joining(const struct walk_frame *frame)
{
    const char *file = frame->file ? strrchr(frame->file, '/') : NULL;

    return file && strcmp(file, "/distributed_c10d.py") == 0 &&
           strcmp(frame->name, "init_process_group") == 0;
}

/* A rank that waits for the others to come has no group yet. */
static bool read_call(struct python *python, struct python_rank *out, uint64_t *init_method)
{
    uint64_t frame = frames_find(python, python->pid, is_joining), arguments[ARGUMENT_COUNT];

    if (!frame ||
        !memory_read(python, frame + python->at.frame_locals, arguments, sizeof arguments))
        return false;
    int64_t rank = object_read_natural(python, arguments[RANK] & ~TAG_MASK);
    int64_t size = object_read_natural(python, arguments[WORLD_SIZE] & ~TAG_MASK);
    /* If it has returned, those were another call's. */
    if (frames_find(python, python->pid, is_joining) != frame || !take_rank(out, rank, size))
        return false;
    *init_method = arguments[INIT_METHOD] & ~TAG_MASK;
    return true;
}

static bool read_variable(struct python *python, const char *name, char out[PYTHON_NAME_MAX])
{
    return object_read_bytes(python, dict_find_bytes(python, python->rank_places.variables, name),
                             out, PYTHON_NAME_MAX);
}

static int64_t read_number(struct python *python, const char *name)
{
    char text[PYTHON_NAME_MAX];
    int64_t number;

    return read_variable(python, name, text) && span_to_int(span_from(text), &number) ? number
                                                                                      : UNKNOWN;
}

static bool read_variables(struct python *python, struct python_rank *out)
{
    int64_t rank = read_number(python, "RANK");
    return rank != UNKNOWN && take_rank(out, rank, read_number(python, "WORLD_SIZE"));
}

/* Only the port of an address, since each host may have its own name for the first. */
static void read_meeting(struct python *python, uint64_t init_method, char out[PYTHON_NAME_MAX])
{
    char text[STR_TEXT_MAX];
    struct witness unused;

    if (!object_read_str(python, init_method, text, &unused) || !strchr(text, ':') ||
        span_starts_with(span_from(text), "env:")) {
        if (!read_variable(python, "MASTER_PORT", out))
            out[0] = '\0';
        return;
    }
    text[strcspn(text, "?")] = '\0'; /* a query may hold the rank */
    const char *colon = strrchr(text, ':');
    const char *name = colon ? colon + 1 : text;
    span_copy(span_from(name + max64(0, (int64_t)strlen(name) - (PYTHON_NAME_MAX - 1))), out,
              PYTHON_NAME_MAX);
}

int python_find_rank(struct python *python, struct python_rank *out)
{
    const struct rank_places *places = &python->rank_places;
    uint64_t init_method = 0;

    *out = (struct python_rank){0};
    python->is_gentle = true;
    find_modules(python);
    if (places->groups && read_group(python, out)) {
        init_method = dict_find_attribute(python, places->c10d, "_default_pg_init_method");
    } else if (places->groups) {
        memory_rest(python);
        read_call(python, out, &init_method);
        code_trim_cache(python, 0);
        python->is_gentle = true;
    }
    out->is_in_group = out->world_size > 0;
    bool is_found = out->is_in_group || read_variables(python, out);
    if (is_found)
        read_meeting(python, init_method, out->meeting);
    memory_rest(python);
    return is_found ? 0 : python->refusal ? python->refusal : -ENOENT;
}
