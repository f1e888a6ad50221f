/* One thread's stack, as the readers of Python and of native code give it. */
#pragma once

#include "base/base.h"

enum { WALK_FRAMES_MAX = 256 };

/* Texts are valid UTF-8, and last until the next call of the reader that gave them. */
struct walk_frame {
    const char *name; /* of the function; NULL in stripped code */
    const char *file; /* the path of its source, or NULL */
    const char
        *library;   /* the path of the program or library; NULL for Python, or if it has none */
    int line;       /* or 0 */
    int first_line; /* of a Python function, which tells methods of one name apart */
};

struct walk {
    struct walk_frame frames[WALK_FRAMES_MAX]; /* the innermost first */
    size_t count;
    bool is_cut; /* it has outer frames that are not here */
};
