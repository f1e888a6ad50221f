/* What the reader's files share. Addresses are the target's. */
#pragma once

#include "base/intmap.h"
#include "sampler/python/layout.h"
#include "sampler/python/python.h"

enum { INTERPRETERS_MAX = 64, STATES_MAX = 8192, PAGE_BYTES = 4096 };

struct remote {
    uint64_t address;
    void *out;
    size_t size;
};

/* The system calls that look into a process. A test may replace them. */
struct python_access {
    /* All of them, in order. Returns 0 or a negative errno. */
    int (*read)(int pid, const struct remote *parts, size_t count);
    /* An address within the thread's `struct pthread`, or 0. */
    uint64_t (*find_pthread)(int tid);
};

/* A PyThreadState. A thread has one for each interpreter that it has entered. */
struct state {
    uint64_t address, id, pthread;
    uint64_t claimed_tid; /* from 3.11; it may be from before a fork, or of another namespace */
    size_t interpreter;
    int tid; /* as last found, or 0 */
};

struct interpreter {
    uint64_t address, gil, newest_state, newest_id;
};

enum type { TYPE_CODE, TYPE_STR, TYPE_BYTES, TYPE_INT, TYPE_DICT, TYPE_MODULE, TYPE_COUNT };

struct python {
    struct pythons *shared;
    struct proc_files *files;
    int pid, minor;
    int refusal;    /* -ESRCH or -EPERM, if that is how the last read failed */
    bool is_nested; /* its tids may not be ours */
    bool is_gentle; /* see memory_rest */
    int memory_fd_plus_one;
    uint64_t runtime;
    struct layout at;
    uint64_t types[TYPE_COUNT];

    struct interpreter interpreters[INTERPRETERS_MAX]; /* the main one is last */
    size_t interpreter_count;
    struct state *states; /* in the order of their interpreters */
    size_t state_count, state_capacity;
    int64_t listed_ns;
    bool is_list_settled;

    struct intmap codes; /* by address */
    struct code *retired;
    size_t code_bytes;
    uint64_t batches; /* that have asked for codes */

    struct intmap names;     /* by tid */
    uint64_t active_threads; /* threading._active */
    size_t modules_searched;

    struct rank_places {
        uint64_t variables;    /* os.environ._data */
        uint64_t c10d, groups; /* PyTorch's module, and its _pg_group_ranks */
        size_t searched_for_os, searched_for_c10d;
    } rank_places;
};

static inline uint64_t word_at(const void *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    return word;
}

static inline int32_t int_at(const void *bytes, size_t offset)
{
    int32_t value;
    memcpy(&value, (const char *)bytes + offset, sizeof value);
    return value;
}

/* memory.c */

extern const struct python_access memory_of_linux;

bool memory_gather(struct python *python, const struct remote *parts, size_t count);
bool memory_read(struct python *python, uint64_t address, void *out, size_t size);
/* 0 if it can't be read. */
uint64_t memory_word(struct python *python, uint64_t address);

/* process_vm_readv pins pages, which gives a fork its own copy of each that it shared. So what the
 * target seldom writes is read with `is_gentle` set, through PID/mem, at a call for each part. This
 * ends that, and closes the file. */
void memory_rest(struct python *python);

/* Many small reads in one call. The kernel's cost is by the page, so neighbours are joined. */
enum { BATCH_MAX = 2048 };
struct batch {
    struct remote parts[BATCH_MAX];
    size_t count;
    struct buffer bytes;
};

struct ticket {
    uint64_t address;
    size_t part;
};

/* The caller zeroes `count` first, and adds at most BATCH_MAX. */
struct ticket batch_add(struct batch *batch, uint64_t address, size_t size);
bool batch_read(struct python *python, struct batch *batch);

static inline const char *batch_bytes(const struct batch *batch, struct ticket ticket)
{
    const struct remote *part = &batch->parts[ticket.part];
    return (const char *)part->out + (ticket.address - part->address);
}

/* binary.c */

struct binary_facts {
    bool is_python, is_readable;
    int minor;
    uint64_t runtime; /* from the start of the binary */
    char version[PYTHON_VERSION_MAX];
};

/* Of the program or library that is mapped at `start`. False if we can't tell yet. */
bool binary_inspect(struct python *python, uint64_t start, bool has_pythons_name,
                    struct binary_facts *out);

/* layout.c */

/* Fills in python->at. Returns 0, -EAGAIN or -ENOTSUP. */
int layout_load(struct python *python, bool *is_free_threaded);

/* open.c */

/* One that has read nothing yet. NULL if memory ran out. */
struct python *python_new(struct pythons *pythons, struct proc_files *files, int pid);
/* Returns as python_open does. */
int python_attach(struct python *python, uint64_t start, const struct binary_facts *facts,
                  char version[PYTHON_VERSION_MAX]);

/* threads.c */

/* Whether `states` is likely to be up to date. It reads nothing. */
bool threads_are_recent(const struct python *python);
/* Brings `states` up to date. */
bool threads_refresh(struct python *python);
/* The pthread_t of a thread that has a state, or 0. */
uint64_t threads_pthread_of(struct python *python, int tid);
bool threads_owns(const struct python *python, int tid, uint64_t pthread,
                  const struct state *state);
/* 0 if we can't tell. */
int threads_tid_of(struct python *python, uint64_t pthread);

/* objects.c */

enum { STR_CHARACTERS_MAX = 1024, STR_TEXT_MAX = 4 * STR_CHARACTERS_MAX + 1 };

/* Bytes that we have read, to be recognised later. */
struct witness {
    uint64_t address, hash;
    size_t size;
};

struct witness witness_of(uint64_t address, const void *bytes, size_t size);
/* Whether an object that begins with these bytes is alive, and of exactly that type. */
bool object_is(struct python *python, const void *head, enum type type);
bool object_read_head(struct python *python, uint64_t address, enum type type,
                      char head[OBJECT_BYTES]);
/* As valid UTF-8. A longer one is cut. */
bool object_read_str(struct python *python, uint64_t address, char out[STR_TEXT_MAX],
                     struct witness *witness);
/* As a string. False if it doesn't fit. */
bool object_read_bytes(struct python *python, uint64_t address, char *out, size_t size);
/* UNKNOWN for anything but an int that is not negative. */
int64_t object_read_natural(struct python *python, uint64_t address);
/* The same, but 0 for anything else. */
uint64_t object_read_int(struct python *python, uint64_t address);

/* dicts.c. Each gives the address of a value, or 0. Names are ASCII, and short. */

/* Of the main interpreter. *searched is how many entries the last search went through in vain. */
uint64_t dict_find_module(struct python *python, const char *name, size_t *searched);
uint64_t dict_find_bytes(struct python *python, uint64_t dict, const char *name);
uint64_t dict_find_int(struct python *python, uint64_t dict, uint64_t key);
uint64_t dict_find_attribute(struct python *python, uint64_t object, const char *name);
/* The first that a dict was given. False if it has none, or has lost that one. */
bool dict_first_entry(struct python *python, uint64_t dict, uint64_t *key, uint64_t *value);

/* code.c */

enum { CODE_WITNESSES = 3, CODE_CACHE_BYTES = 1 << 20 };

/* The part of a code object that never changes. */
struct code_head {
    uint64_t name, file, lines, constants;
    int64_t units, first_line, first_traced, frame_words, serial;
};

struct code {
    struct code_head head;
    struct witness witnesses[CODE_WITNESSES];
    const char *name, *file; /* the file may be NULL */
    struct span lines;
    const uint8_t *returns; /* a bit for each unit */
    size_t size;
    struct code *next_retired;
    uint64_t uses, last_batch;
    int64_t last_unit;
    int last_line;
    struct ticket ticket; /* in that batch */
    bool is_confirmed;    /* by it */
};

/* Adds to the batch whatever code_confirm will need. */
struct ticket code_ask(struct python *python, struct batch *batch, uint64_t address);
/* Once the batch is read: what is there, from the cache if that is still true, or NULL. */
struct code *code_confirm(struct python *python, const struct batch *batch, struct ticket ticket);
bool code_returns_at(const struct code *code, int64_t unit);
int code_line_at(const struct python *python, struct code *code, int64_t unit);
/* Between walks, since their texts may go. */
void code_trim_cache(struct python *python, size_t bytes_max);

/* lines.c */

/* The line of the instruction at that unit of two bytes, or 0. */
int python_line_at(int minor, struct span table, int64_t first_line, int64_t unit);

/* frames.c */

enum { LINKS_MAX = 2 * WALK_FRAMES_MAX + 8, SNAPSHOT_BYTES = 2 * PAGE_BYTES };

struct frame {
    uint64_t previous, code, instruction;
    uint8_t status;
};

/* A frame in a chain, which may be one that Python itself never shows. */
struct link {
    uint64_t address;
    struct frame frame;
    bool is_in_snapshot;        /* and the same in both copies of it, but for its instruction */
    bool was_steady;            /* its instruction too */
    bool has_left, has_stepped; /* as later reads showed */
    struct ticket ticket, code_ticket;
};

struct python_scratch {
    struct batch batch, recheck;
    struct link links[LINKS_MAX];
    char snapshots[2][SNAPSHOT_BYTES], page[PAGE_BYTES + FRAME_BYTES];
    uint64_t innermost; /* the first frame of the last walk */
    bool (*is_sought)(const struct walk_frame *);
    uint64_t sought; /* a frame of the last walk for which that held */
    struct walk walk;
};

/* The address of such a frame in the thread's stack, or 0. */
uint64_t frames_find(struct python *python, int tid, bool (*is_sought)(const struct walk_frame *));
