/* The state of the screen. keys.c changes it, and draw.c shows it. */
#pragma once

#include "cli/top/feed.h"
#include "cli/top/outline.h"
#include "config/config.h"

struct top {
    struct feed feed;
    struct moment moment;
    struct outline outline;
    int64_t cursor_ns, step_ns;
    bool follows;  /* the cursor stays on the newest sample */
    bool is_stale; /* the moment must be read again */
    bool is_typing, shows_help, is_done;
    size_t first_shown; /* of the outline's lines */
    int page_lines;
};

/* The shortest of the round steps that is at least this long, or the longest. */
int64_t top_round_step(int64_t least_ns);
void top_press(struct top *top, int key);
void top_draw(struct top *top);

/* Returns once the user has left. It may take the contents of `config`. */
int top_run(const struct arguments *arguments, struct config *config);
