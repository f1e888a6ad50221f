/* JSON of any size. The outer lists and objects are walked here, and jansson decodes the small
 * values within them one at a time. A failure sticks in the input, and ends every loop. */
#pragma once

#include <jansson.h>

#include "export/spool.h"
#include "import/input.h"

enum { WALK_END = -1, WALK_VALUE_MAX = 4 << 20, WALK_KEY_MAX = 63 };

/* A decoded value, and where it starts. */
struct item {
    struct input *input;
    struct position_in at;
    struct span text; /* valid until the input is next read */
    json_t *value;
};

/* A list or an object that is being walked. */
struct walk {
    struct input *input;
    char closer;
    bool may_stay_open; /* the file may end between its items */
    bool was_left_open;
    bool is_at_item; /* the comma before it has been passed */
    int64_t count;
    char key[WALK_KEY_MAX + 1]; /* of the current member, cut */
    struct position_in at;
};

/* Skips white space, and gives the next character or WALK_END. */
int walk_peek(struct input *input);
/* `opener` is '[' or '{'. `what` names the value, in case it is something else. */
struct walk walk_enter(struct input *input, char opener, const char *what);
/* Whether a value follows. If so, the caller takes, skips or enters it. */
bool walk_next(struct walk *walk);
/* False on failure, with the input still at the value; otherwise, call item_free. */
bool walk_take(struct input *input, struct item *item);
/* Passes a value of any size, and checks only that it closes. `copy` may be NULL. */
void walk_skip(struct input *input, struct spool *copy);
/* Refuses whatever is left. Returns the input's status. */
int walk_finish(struct input *input);

static inline bool walk_key_is(const struct walk *walk, const char *key)
{
    return strcmp(walk->key, key) == 0;
}

static inline void item_free(struct item *item)
{
    json_decref(item->value);
    item->value = NULL;
}
