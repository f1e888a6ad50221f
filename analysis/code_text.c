#include "analysis/code_text.h"

#include "base/files.h"
#include "base/text.h"

enum { NAME_BYTES = 60, WORTH_SAYING = 1000, ALL_BUT_NOISE = 9700, LIBRARY_WORTH_SAYING = 2500 };

const char *code_file_name(const char *path)
{
    return path ? path + files_folder_len(path) : NULL;
}

void code_add_text(struct buffer *out, struct code code)
{
    /* A library's source is seldom on the reader's machine, and its name says more. */
    bool has_source = code.path && (!code.library || code.flags & FRAME_IS_USERS);
    const char *file = code_file_name(has_source ? code.path : code.library);

    buffer_add_text(out, code.name);
    if (!file || strcmp(file, code.name) == 0)
        return;
    buffer_printf(out, " (%s", file);
    if (has_source && code.line != UNKNOWN)
        buffer_printf(out, ":%s", text_fixed(code.line, 0).text);
    buffer_add_char(out, ')');
}

static int percent_of(int64_t share)
{
    return (int)((share + 50) / 100);
}

void function_add_text(struct buffer *out, const struct function *function,
                       const struct call_tree *calls)
{
    struct code code = code_of(calls, function->frame);
    char name[NAME_BYTES + sizeof "…"];

    text_clean(span_from(code.name), name, NAME_BYTES);
    if (strlen(name) < strlen(code.name))
        memcpy(name + strlen(name), "…", sizeof "…");
    code.name = name;
    code_add_text(out, code);
    if (code.line != UNKNOWN && code.flags & FRAME_IS_USERS && !out->failed &&
        function->line_share < function->self_share * 2 / 3) {
        out->len--;
        buffer_add_text(out, ", …)");
    }
}

/* What lies inside the user's lines: an import, the collector or a library. */
static void add_inside(struct buffer *out, const struct functions *functions,
                       const struct call_tree *calls, bool is_running)
{
    for (int wants_note = 1; wants_note >= !is_running; wants_note--) {
        for (const struct function *each = functions->items;
             each < functions->items + functions->count; each++) {
            struct code code = code_of(calls, each->frame);
            bool is_note = code.flags & FRAME_IS_NOTE && strcmp(code.name, FRAME_CUT) != 0;
            int64_t share = is_note ? each->share : each->library_share;
            if (is_note != wants_note || share < LIBRARY_WORTH_SAYING ||
                code.flags & FRAME_IS_USERS ||
                (!is_note &&
                 (!code.library || *code.library == '[' ||
                  text_compare(code.library, code_of(calls, functions->items[0].frame).library) ==
                      0)))
                continue;
            buffer_printf(out, "; %d%% in %s", percent_of(share),
                          !is_note                               ? code_file_name(code.library)
                          : strcmp(code.name, FRAME_IMPORT) == 0 ? "imports"
                                                                 : "the garbage collector");
            return;
        }
    }
}

size_t functions_find_leading(const struct functions *functions, const struct call_tree *calls,
                              bool is_running, const struct function *out[LEADING_FUNCTIONS_MAX])
{
    size_t count = 0;
    bool has_users = false;

    for (const struct function *each = functions->items;
         each < functions->items + functions->count && count < LEADING_FUNCTIONS_MAX; each++) {
        struct code code = code_of(calls, each->frame);
        bool is_users = code.flags & FRAME_IS_USERS;
        /* That a sleeper is in libc says nothing, and nor does a stripped program's own name. */
        if (each->self_share < WORTH_SAYING || code.flags & FRAME_IS_NOTE ||
            (has_users && !is_users) ||
            (!is_users && code.library &&
             (!is_running || (code.is_stripped && !strstr(code.name, ".so")))))
            continue;
        out[count++] = each;
        has_users |= is_users;
    }
    return count;
}

void functions_add_text(struct buffer *out, const struct functions *functions,
                        const struct call_tree *calls, bool is_running, size_t room)
{
    const struct function *leading[LEADING_FUNCTIONS_MAX];
    size_t count = functions_find_leading(functions, calls, is_running, leading);
    size_t start = out->len;

    for (size_t i = 0; i < count; i++) {
        size_t before = out->len;
        buffer_add_text(out, i ? ", " : "");
        function_add_text(out, leading[i], calls);
        if (leading[i]->self_share < ALL_BUT_NOISE)
            buffer_printf(out, " %d%%", percent_of(leading[i]->self_share));
        if (i && out->len - start > room)
            out->len = before;
    }
    if (count && code_of(calls, leading[0]->frame).flags & FRAME_IS_USERS)
        add_inside(out, functions, calls, is_running);
}
