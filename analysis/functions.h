/* The few functions that best explain a row: the innermost in the user's own code, and then the
 * hottest leaves. */
#pragma once

#include "store/store.h"

/* So many of the user's are listed, and as many of the rest. Each has at least that self_share. */
enum { FUNCTIONS_OF_A_KIND = 5, FUNCTIONS_MAX = 2 * FUNCTIONS_OF_A_KIND, FUNCTION_SHARE_MIN = 200 };

#define GENERATED_CODE "(generated code)"

/* A frame, with its texts. Each may be NULL, but for the name. */
struct code {
    const char *name, *path, *library;
    int64_t line; /* or UNKNOWN */
    unsigned flags;
    bool is_stripped;
};

/* Borrows from the call tree. Stripped code has its library's name. */
struct code code_of(const struct call_tree *calls, uint32_t frame);

struct function {
    uint32_t frame;        /* at its hottest line */
    int64_t share;         /* in hundredths of a percent of the row: with it on the stack */
    int64_t self_share;    /* with it as the user's innermost, or as the leaf */
    int64_t line_share;    /* the part of that which is at that line */
    int64_t library_share; /* of a leaf: all the leaves in its library */
};

struct functions {
    struct function items[FUNCTIONS_MAX];
    size_t count;
};

struct weighted_stack {
    uint32_t stack; /* 0 if it is not known, which still counts in the whole */
    int64_t weight;
};

/* False if memory ran out. */
bool functions_choose(struct functions *out, const struct call_tree *calls,
                      const struct weighted_stack *stacks, size_t count);
