#pragma once

#include "base/intmap.h"
#include "base/list.h"
#include "sampler/native/lines.h"
#include "sampler/native/native.h"
#include "sampler/native/rules.h"
#include "sampler/native/symbols.h"

enum { OPEN_FILES_MAX = 4 };

/* An address in a binary, with all that is known of it. */
struct site {
    uint64_t address; /* for a return address, the byte before it */
    struct rule rule;
    bool has_rule, is_return, follows_call;
    uint64_t callee;      /* of that call; 0 if it went through a pointer */
    uint64_t tail_callee; /* a function that the callee was seen to jump to */
    bool is_measured, is_exact;
    uint32_t frame_bytes;      /* see machine_frame_bytes */
    size_t frame_count;        /* 0 until it is named */
    struct walk_frame *frames; /* with no library */
};

/* A program or library, for all processes that have it. */
struct binary {
    int64_t key;
    struct link link; /* in natives->binaries */
    struct layout layout;
    struct intmap sites;
    /* These are loaded for a name, and dropped when others need the room. */
    struct symbols symbols;
    struct lines *lines;
    bool has_tables;
    int lines_loads;
    int64_t debug_key; /* of the separate file that has the symbols, or 0 */
};

/* An executable mapping. */
struct region {
    uint64_t start, end, offset, inode;
    char *path;    /* NULL for code that was made at run time */
    char *library; /* the same, as it is shown */
    int64_t key;   /* of its binary, or 0 */
    uint64_t bias; /* what loading added to that binary's addresses */
    bool is_deleted;
    bool is_unreadable; /* its file is */
    bool is_stray; /* a piece of a file that is mapped by itself, as V8 does with its builtins */
    int64_t checked_in; /* the attempt for which `binary` holds */
    struct binary *binary;
};

/* A perf event that waits for one sample. Zeroed memory is a free one. */
struct trap {
    struct native *owner;
    int tid, fd;
    struct perf_event_mmap_page *map;
    size_t map_bytes;
    uint64_t period_ns;
};

/* Returns how many bytes it read, or a negative errno. */
typedef ssize_t memory_reader(int tid, uint64_t address, void *out, size_t size);

struct natives {
    memory_reader *read_memory;
    int64_t attempt;
    struct intmap binaries_by_key;
    struct list binaries; /* the one whose tables were used last is last */
    size_t site_bytes;
    bool (*wants_lines)(const char *path); /* NULL: of every file */
    int64_t lines_paid_off_ns;
    struct elf_file open_files[OPEN_FILES_MAX]; /* only during a walk */
    size_t opens;
    struct trap traps[NATIVE_ARMED_MAX];
    int anchor_fd;
    bool is_kernel_refused;
};

struct native {
    struct natives *shared;
    struct proc_files *files;
    int pid, tid; /* the thread being walked stands for the process, whose first may have ended */
    struct region *regions;
    size_t region_count, region_capacity;
    int64_t read_at_ns, paid_until_ns;
    int64_t read_for; /* the attempt that followed the last read */
};

/* Where a walk begins. Without a copy of the stack, it reads the thread's own. */
struct start {
    struct registers registers;
    struct span copy; /* from the stack pointer up */
};

/* `site` is NULL if the region has no binary. */
struct step {
    struct region *region;
    struct site *site;
};

struct trail {
    struct step steps[WALK_FRAMES_MAX];
    size_t count;
    bool is_cut;
};

/* regions.c */
/* -EAGAIN if it is too soon. */
int regions_read(struct native *native);
void regions_free(struct native *native);
/* Whether a mere doubt is reason enough to read them again. */
bool regions_are_old(const struct native *native);
/* Sets the region's `binary`, to NULL if it has none. -ESTALE if the mappings that we know have no
 * code at `address`, or have been replaced. */
int regions_find(struct native *native, uint64_t address, struct region **out);
/* The file of a region's binary, or NULL. It stays open until the next call. */
struct elf_file *regions_file(struct native *native, struct region *region);
void regions_close_files(struct natives *natives);

/* binaries.c */
/* NULL if it is no program or library of this machine. */
struct binary *binaries_get(struct natives *natives, struct elf_file *file);
/* Forgets every binary, and so every site. */
void binaries_clear(struct natives *natives);
void binary_drop_tables(struct binary *binary);
/* `address` is the process's. NULL if the file can't be read now. */
struct site *binary_site(struct native *native, struct region *region, uint64_t address,
                         bool is_return);
/* Reads up to `size` bytes at one of the binary's own addresses. */
struct span binary_read_code(const struct binary *binary, struct elf_file *file, uint64_t address,
                             void *room, size_t size);

/* naming.c */
/* Gives the site its frames, unless its file can't be read now. */
void name_site(struct native *native, struct step step);

/* unwind.c */
/* 0, -ESTALE, -EAGAIN, or the failure of a read. */
int unwind(struct native *native, const struct start *start, struct trail *out);

/* frame_search.c */
enum { SEARCH_WORDS = 24 };
/* The least size of the frame of a step whose frame pointer is not known, or 0. */
uint32_t frame_least_bytes(struct native *native, struct step step);
/* Which of the words from the top of that least frame is its return address, or -1. */
int frame_find_return(struct native *native, struct step step, const uint64_t *words, int count);

/* traps.c */
int trap_set(struct native *native, int tid, int64_t delay_ns);
/* NULL if there is none. */
struct trap *trap_of(struct native *native, int tid);
/* The copy lasts until trap_close. */
int trap_wait(struct trap *trap, int64_t deadline_ns, struct start *out);
void trap_close(struct trap *trap);
