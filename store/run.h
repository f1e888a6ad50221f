/* What is known of a run, apart from its samples. All text is valid UTF-8. */
#pragma once

#include "base/span.h"

enum { NOTES_MAX = 32, NEIGHBOURS_MAX = 5 };

enum run_mode { RUN_SYSTEM, RUN_ATTACHED, RUN_LAUNCHED, RUN_IMPORTED, RUN_MODE_COUNT };

struct note {
    char *text;
    bool is_warning; /* shown when it arises; the others are part of the text summary */
};

/* A process outside the tree that used the CPU while the tree was queued for it. */
struct neighbour {
    int pid;
    int64_t millicores;
    char name[48];
};

struct run {
    enum run_mode mode;
    char host[128];
    int64_t rank, pid;
    int64_t world_size, job; /* as in struct placement */
    char **command;
    size_t command_count;
    int64_t start_ns, start_unix_ns;
    int64_t interval_ns;
    bool names_programs, takes_events, is_inspected, has_stacks;
    bool ended;
    int64_t exit_code, signal;
    int64_t damaged_chunks;
    bool lacks_samples; /* a reader found some missing */
    struct note notes[NOTES_MAX];
    size_t note_count;
    struct neighbour neighbours[NEIGHBOURS_MAX]; /* busiest first */
    size_t neighbour_count;
};

extern const char *const run_mode_names[RUN_MODE_COUNT];

/* The wall-clock time of a monotonic one. */
static inline int64_t run_unix_ns(const struct run *run, int64_t time_ns)
{
    return add_saturating(run->start_unix_ns, time_ns - run->start_ns);
}

void run_init(struct run *run);
void run_free(struct run *run);
/* These return false if memory ran out. */
bool run_copy(struct run *run, const struct run *from);
bool run_add_argument(struct run *run, struct span argument);
/* Adds a command line, each word ended by NUL, with its secrets masked. */
bool run_add_command(struct run *run, struct span words, bool keeps_arguments);
/* Drops the host's name, the command's arguments and folder, and the notes, which quote paths. */
bool run_redact(struct run *run);
/* A note that it already has, or has no room for, is left out. */
bool run_add_note(struct run *run, bool is_warning, struct span text);
