#include "export/code.h"

void code_encode(struct code code, struct encoder *encoder)
{
    encode_text(encoder, "name", code.name);
    encode_text(encoder, "file", code_file_name(code.path ? code.path : code.library));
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
