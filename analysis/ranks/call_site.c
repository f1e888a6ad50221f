#include "analysis/ranks/call_site.h"

#include "analysis/code_text.h"

static bool is_mpi_call(struct code code)
{
    return span_starts_with(span_from(code.name + (*code.name == 'P')), "MPI_");
}

static bool is_torch_call(struct code code)
{
    const char *file = code_file_name(code.path);

    return text_compare(file, "distributed_c10d.py") == 0 ||
           (text_compare(file, "_tensor.py") == 0 && strstr(code.name, "backward"));
}

/* The outermost call that the reader would know, or else the one that their code made. */
static size_t find_call(const struct call_tree *calls, const uint32_t *frames, size_t depth,
                        size_t users)
{
    for (size_t i = users; i-- > 0;)
        if (is_mpi_call(code_of(calls, frames[i])) || is_torch_call(code_of(calls, frames[i])))
            return i;
    return users > 0 && users < depth && !code_of(calls, frames[users - 1]).is_stripped ? users - 1
                                                                                        : depth;
}

/* Our own adapter stands between a program and its MPI. */
static size_t find_caller(const struct call_tree *calls, const uint32_t *frames, size_t depth,
                          size_t call)
{
    while (++call < depth) {
        const char *library = code_file_name(code_of(calls, frames[call]).library);
        if (!library || !span_starts_with(span_from(library), "libmssample"))
            break;
    }
    return call;
}

struct call_site call_site_find(const struct call_tree *calls, uint32_t stack,
                                enum wait_state state)
{
    uint32_t frames[STACK_DEPTH_MAX];
    size_t depth = call_tree_unwind(calls, stack, frames), users = 0;
    struct call_site site = {0};

    while (users < depth && !(code_of(calls, frames[users]).flags & FRAME_IS_USERS))
        users++;
    size_t call = waits_for_peers(state) ? find_call(calls, frames, depth, users) : depth;
    if (call < depth) {
        struct code code = code_of(calls, frames[call]);
        const char *dot = code.library ? NULL : strrchr(code.name, '.'); /* after its class */
        text_clean(span_from(dot ? dot + 1 : code.name + (is_mpi_call(code) && *code.name == 'P')),
                   site.call, sizeof site.call);
    }
    /* That a sleeper is in libc says nothing. */
    size_t place = users < depth                ? users
                   : call < depth               ? find_caller(calls, frames, depth, call)
                   : wait_state_is_awake(state) ? 0
                                                : depth;
    site.frame =
        place < depth && !(code_of(calls, frames[place]).flags & FRAME_IS_NOTE) ? frames[place] : 0;
    return site;
}

struct phrase call_site_phrase(const struct call_tree *calls, const struct call_site *site)
{
    struct code code = code_of(calls, site->frame);
    struct buffer text = {0};
    struct phrase out;

    if (*site->call || site->frame)
        buffer_printf(&text, " in %s", site->call);
    if (*site->call && site->frame && code.path && code.line != UNKNOWN &&
        code.flags & FRAME_IS_USERS) {
        buffer_printf(&text, " (%s:%d)", code_file_name(code.path), (int)code.line);
    } else if (site->frame) {
        buffer_add_text(&text, *site->call ? ", under " : "");
        function_add_text(&text, &(struct function){site->frame}, calls);
    }
    text_clean(buffer_span(&text), out.text, sizeof out.text);
    buffer_free(&text);
    return out;
}
