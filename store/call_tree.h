/* Stacks, and the time that was spent in each.
 *
 * Texts, frames and stacks are each stored once, in a table that only grows, up to a limit. An id
 * is a place in its table, and 0 is none. A stack is its innermost frame and the stack that called
 * it.
 *
 * A *spot* is a stack with whose it is and in what state. Its *level* is how many threads are
 * there, or for wall time, what part of it ends there. Only changes of level are logged, so a
 * thread that stays where it is costs nothing. */
#pragma once

#include "base/intmap.h"
#include "store/wait.h"

enum { LEVEL_OF_ONE = 1024, FRAME_TEXT_MAX = 255, STACK_DEPTH_MAX = 512 };
enum { FRAME_IS_PYTHON = 1, FRAME_IS_USERS = 2, FRAME_IS_NOTE = 4 };

/* The notes, which are frames that name no function. */
#define FRAME_IMPORT "(import)"
#define FRAME_COLLECTOR "(garbage collector)"
#define FRAME_CUT "(callers unknown)"

enum call_tree_table {
    CALL_TREE_TEXTS,
    CALL_TREE_FRAMES,
    CALL_TREE_STACKS,
    CALL_TREE_SPOTS,
    CALL_TREE_TABLES
};

/* The fields of each table's items, which are all numbers. Texts have none. */
enum { FRAME_NAME, FRAME_FILE, FRAME_LIBRARY, FRAME_LINE, FRAME_FLAGS, FRAME_FIRST_LINE };
enum { STACK_CALLER, STACK_FRAME };
/* A spot's first three are texts. Only wall time has a manner. */
enum { SPOT_OPERATOR, SPOT_STATE, SPOT_ON, SPOT_STACK, SPOT_KIND, SPOT_MANNER };
/* A thread that stands for a task of its operator is the third kind, and any other the first.
 * SPOT_OF_RANK + N is the wall time of rank N alone. */
enum { SPOT_OF_THREAD, SPOT_OF_WALL, SPOT_OF_TASK, SPOT_OF_RANK };
enum { CALL_TREE_FIELDS_MAX = 6 };

static inline bool spot_counts_threads(const uint32_t *spot)
{
    return spot[SPOT_KIND] == SPOT_OF_THREAD || spot[SPOT_KIND] == SPOT_OF_TASK;
}

extern const struct call_tree_shape {
    const char *name;
    size_t fields, limit;
} call_tree_shapes[CALL_TREE_TABLES];

struct spot_time {
    uint32_t level, oldest_level; /* now, and before the log's first change */
    int64_t since_ns, total_us;   /* the total goes up to when it last changed */
};

struct level_change {
    int64_t sample;
    uint32_t spot, level;
};

/* Zeroed memory is an empty one. */
struct call_tree {
    struct buffer items[CALL_TREE_TABLES]; /* a text's item is its offset in `letters` */
    struct buffer letters;
    struct buffer growth; /* of struct call_tree_growth, for the samples in which a table grew */
    struct buffer times;  /* of struct spot_time, by spot */
    struct buffer log;    /* of struct level_change */
    size_t log_start;
    struct intmap ids;      /* for call_tree_intern */
    int64_t taken_until_ns; /* in a view */
};

struct call_tree_growth {
    int64_t sample;
    uint32_t counts[CALL_TREE_TABLES]; /* before it */
};

/* One more than its highest id. */
uint32_t call_tree_count(const struct call_tree *calls, enum call_tree_table table);
/* An id that the table lacks has zeros, and the text NULL. */
const uint32_t *call_tree_item(const struct call_tree *calls, enum call_tree_table table,
                               uint32_t id);
const char *call_tree_text(const struct call_tree *calls, uint32_t id);

/* These find an item or add it in `sample`. They give 0 if there is no room, or for no text. */
uint32_t call_tree_intern(struct call_tree *calls, int64_t sample, enum call_tree_table table,
                          const uint32_t *fields);
uint32_t call_tree_intern_text(struct call_tree *calls, int64_t sample, const char *text);
/* For an operator or a state. Room is kept for these, and for spots with no stack, so that a full
 * table loses a thread's stack but not its time. */
uint32_t call_tree_intern_label(struct call_tree *calls, int64_t sample, const char *text);
/* For a reader of a recording: sets the item of that id. False if memory ran out. */
bool call_tree_put(struct call_tree *calls, enum call_tree_table table, uint32_t id,
                   const uint32_t *fields);
bool call_tree_put_text(struct call_tree *calls, uint32_t id, struct span text);
/* Each table's count before that sample. */
void call_tree_counts_before(const struct call_tree *calls, int64_t sample,
                             uint32_t counts[CALL_TREE_TABLES]);

/* NULL if there is no such spot, or memory ran out. */
struct spot_time *call_tree_time_of(struct call_tree *calls, uint32_t spot);
/* The level holds from the start of `sample`, which is at `start_ns`. False if memory ran out. */
bool call_tree_set_level(struct call_tree *calls, int64_t sample, int64_t start_ns, uint32_t spot,
                         uint32_t level);
int64_t call_tree_total_us(const struct call_tree *calls, uint32_t spot, int64_t until_ns);
/* The logged changes from `sample` on. */
const struct level_change *call_tree_changes(const struct call_tree *calls, int64_t sample,
                                             size_t *count);
void call_tree_drop_before(struct call_tree *calls, int64_t sample);
int64_t call_tree_log_bytes(const struct call_tree *calls);

/* Cuts the folders off a text that is a path. */
void call_tree_redact_path(struct call_tree *calls, uint32_t id);

/* Adds what `to` lacks of the tables up to `last`. False if memory ran out. */
bool call_tree_copy_tables(struct call_tree *to, const struct call_tree *from,
                           enum call_tree_table last);

struct store;
/* Adds the samples to the totals of a view's call tree, which keeps no log. */
bool call_tree_take(struct call_tree *to, const struct store *from, int64_t first, int64_t last);
void call_tree_free(struct call_tree *calls);

/* Its frames' ids, the innermost first. Returns how many. */
size_t call_tree_unwind(const struct call_tree *calls, uint32_t stack,
                        uint32_t out[STACK_DEPTH_MAX]);
