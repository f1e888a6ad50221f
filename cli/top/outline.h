/* A moment's items as lines: filtered, sorted and folded, with one of them selected. */
#pragma once

#include "cli/top/moment.h"

enum { FILTER_MAX = 64 };

/* The orders beyond the figures. */
enum { ORDER_NAME = FIGURE_COUNT, ORDER_ID };

enum fold { FOLD_NONE, FOLD_OPEN, FOLD_SHUT };

struct line {
    const struct item *item; /* NULL for the title of a section */
    enum scope scope;
    enum fold fold;
    size_t count; /* a title's: the items in its section */
};

struct outline {
    int order; /* a figure, or an ORDER_ */
    bool is_reversed, shows_threads;
    char filter[FILTER_MAX];
    struct intmap flipped; /* the folds that the user has changed */
    int64_t selected_key;
    struct line *lines; /* they point into the moment */
    size_t count, capacity, selected;
};

/* The selection stays on its entity, where that still has a line. */
int outline_arrange(struct outline *outline, const struct moment *moment);
void outline_move(struct outline *outline, int64_t by);
/* These take effect at the next outline_arrange. On a thread, the fold is that of its process. */
void outline_toggle_fold(struct outline *outline);
void outline_toggle_threads(struct outline *outline);
void outline_free(struct outline *outline);
