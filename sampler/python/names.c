/* What the threading module knows of a thread. */
#include "base/clock.h"
#include "base/text.h"
#include "sampler/python/internal.h"

#define NAME_LIFE_NS NS_PER_S /* at first. It doubles while the name stays. */
#define LONGEST_NAME_LIFE_NS (8 * NS_PER_S)
#define NO_NAME_LIFE_NS (200 * NS_PER_MS)

struct name {
    int64_t until_ns, life_ns;
    char text[PYTHON_NAME_MAX];
};

/* The main interpreter's Thread with that ident, or 0. */
static uint64_t find_thread(struct python *python, uint64_t pthread)
{
    if (!pthread)
        return 0;
    if (!python->active_threads) {
        uint64_t module = dict_find_module(python, "threading", &python->modules_searched);
        python->active_threads = dict_find_attribute(python, module, "_active");
    }
    return dict_find_int(python, python->active_threads, pthread);
}

static uint64_t ident_of(struct python *python, uint64_t thread)
{
    return object_read_int(python, dict_find_attribute(python, thread, "_ident"));
}

static bool read_name(struct python *python, int tid, char out[PYTHON_NAME_MAX])
{
    char text[STR_TEXT_MAX];
    struct witness first, second;

    uint64_t pthread = threads_refresh(python) ? threads_pthread_of(python, tid) : 0;
    python->is_gentle = true;
    uint64_t thread = find_thread(python, pthread);
    uint64_t name = dict_find_attribute(python, thread, "_name");
    /* Twice, since a name that is replaced as we read is freed, and its memory reused. */
    if (!object_read_str(python, name, text, &first) || ident_of(python, thread) != pthread ||
        dict_find_attribute(python, thread, "_name") != name ||
        !object_read_str(python, name, text, &second) || first.hash != second.hash)
        return false;
    text_clean(span_from(text), out, PYTHON_NAME_MAX);
    return true;
}

void python_doubt_name(struct python *python, int tid)
{
    struct name *name = intmap_get(&python->names, tid);

    if (name && name->life_ns > NAME_LIFE_NS) {
        name->until_ns -= name->life_ns - NAME_LIFE_NS;
        name->life_ns = NAME_LIFE_NS;
    }
}

void python_thread_name(struct python *python, int tid, char out[PYTHON_NAME_MAX])
{
    struct name *name = intmap_get(&python->names, tid);
    int64_t now_ns = clock_now_ns();

    out[0] = '\0';
    if (!name && python->names.count > 2 * python->state_count + 256)
        intmap_free_all(&python->names);
    if (!name && !(name = intmap_add_new(&python->names, tid, sizeof *name)))
        return;
    if (now_ns >= name->until_ns) {
        int64_t least_ns = read_name(python, tid, out) ? NAME_LIFE_NS : NO_NAME_LIFE_NS;
        name->life_ns = strcmp(out, name->text)
                            ? least_ns
                            : clamp64(2 * name->life_ns, least_ns, LONGEST_NAME_LIFE_NS);
        name->until_ns = now_ns + name->life_ns;
        span_copy(span_from(out), name->text, sizeof name->text);
        memory_rest(python);
    }
    memcpy(out, name->text, PYTHON_NAME_MAX);
}

static bool is_join(const struct walk_frame *frame)
{
    const char *file = frame->file ? strrchr(frame->file, '/') : NULL;
    struct span name = span_from(frame->name);

    span_skip_prefix(&name, "Thread.");
    return file && strcmp(file, "/threading.py") == 0 &&
           (span_equals(name, "join") || span_equals(name, "_wait_for_tstate_lock"));
}

int python_joined_tid(struct python *python, int tid)
{
    struct python_scratch *scratch = python->shared->scratch;
    bool is_collecting;

    if (python_walk(python, tid, &scratch->walk, &is_collecting) || !is_join(scratch->walk.frames))
        return 0;
    uint64_t self = memory_word(python, scratch->innermost + python->at.frame_locals) & ~TAG_MASK;
    python->is_gentle = true;
    uint64_t pthread = ident_of(python, self);
    /* One that has ended may have left its ident to another. */
    bool is_active = pthread && find_thread(python, pthread) == self;
    memory_rest(python);
    return is_active ? threads_tid_of(python, pthread) : 0;
}
