#include "export/code.h"

#include "base/text.h"

enum { NAME_BYTES = 60, WORTH_SAYING = 1000, ALL_BUT_NOISE = 9700, LIBRARY_WORTH_SAYING = 2500 };

static const char *file_name(const char *path)
{
    return path ? path + files_folder_len(path) : NULL;
}

void code_encode(struct code code, struct encoder *encoder)
{
    encode_text(encoder, "name", code.name);
    encode_text(encoder, "file", file_name(code.path ? code.path : code.library));
    encode_number(encoder, "line", code.line, 0);
    encode_text(encoder, "path", code.path);
    encode_text(encoder, "library", code.library);
}

void functions_encode(const struct functions *functions, const struct call_tree *calls,
                      struct encoder *encoder)
{
    if (!functions) {
        encode_text(encoder, "functions", NULL);
        return;
    }
    encode_begin(encoder, "functions", false, functions->count);
    for (const struct function *each = functions->items; each < functions->items + functions->count;
         each++) {
        struct code code = code_of(calls, each->frame);
        encode_begin(encoder, NULL, true, CODE_KEYS + 3);
        code_encode(code, encoder);
        encode_number(encoder, "percent", each->share, 2);
        encode_number(encoder, "self_percent", each->self_share, 2);
        encode_flag(encoder, "own", code.flags & FRAME_IS_USERS);
        encoder->as->end(encoder, true);
    }
    encoder->as->end(encoder, false);
}

void code_add_text(struct buffer *out, struct code code)
{
    /* A library's source is seldom on the reader's machine, and its name says more. */
    bool has_source = code.path && (!code.library || code.flags & FRAME_IS_USERS);
    const char *file = file_name(has_source ? code.path : code.library);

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

static void add_function(struct buffer *out, const struct function *function, struct code code)
{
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
    if (function->self_share < ALL_BUT_NOISE)
        buffer_printf(out, " %d%%", percent_of(function->self_share));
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
                          !is_note                               ? file_name(code.library)
                          : strcmp(code.name, FRAME_IMPORT) == 0 ? "imports"
                                                                 : "the garbage collector");
            return;
        }
    }
}

void functions_add_text(struct buffer *out, const struct functions *functions,
                        const struct call_tree *calls, bool is_running, size_t room)
{
    size_t start = out->len, said = 0;
    bool has_users = false;

    for (const struct function *each = functions->items;
         each < functions->items + functions->count && said < 2; each++) {
        struct code code = code_of(calls, each->frame);
        bool is_users = code.flags & FRAME_IS_USERS;
        size_t before = out->len;
        /* That a sleeper is in libc says nothing, and nor does a stripped program's own name. */
        if (each->self_share < WORTH_SAYING || code.flags & FRAME_IS_NOTE ||
            (has_users && !is_users) ||
            (!is_users && code.library &&
             (!is_running || (code.is_stripped && !strstr(code.name, ".so")))))
            continue;
        buffer_add_text(out, said ? ", " : "");
        add_function(out, each, code);
        if (said++ && out->len - start > room)
            out->len = before;
        has_users |= is_users;
    }
    if (has_users)
        add_inside(out, functions, calls, is_running);
}
