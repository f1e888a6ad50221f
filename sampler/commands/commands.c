/* Each process's arguments, start and end. */
#include <errno.h>
#include <stdlib.h>

#include "base/files.h"
#include "sampler/reader/reader.h"
#include "store/command.h"

/* Nothing tells of a new title, so one that runs is read again each time that its age doubles. */
#define REREAD_MIN_NS (250 * NS_PER_MS)
#define REREAD_MAX_NS (30 * NS_PER_S)

enum { EMPTY_READS_MAX = 3 }; /* it is empty during an exec, and always for a kernel thread */

struct process_command {
    char *fresh; /* to be appended */
    int64_t name_key, due_ns;
    bool is_current;            /* it was read, or inherited, since its last exec or new name */
    bool is_outdated, inherits; /* to be appended */
    bool has_run, was_read;
    uint8_t empty_reads;
};

DEFINE_PART(command_of, struct process_command, process, OF_PROCESS, SOURCE_COMMANDS)

/* On the monotonic clock, where it may be negative. The kernel cuts it to a clock tick. */
static int64_t started_ns(const struct tick *tick, const struct process *process)
{
    return min64(proc_ticks_to_ns(&tick->files, process->start_ticks) +
                     tick->files.ns_per_clock_tick / 2 - tick->files.boot_offset_ns,
                 tick->now_ns);
}

static void note_current(const struct tick *tick, struct process *process)
{
    struct process_command *own = command_of(process);

    own->is_current = true;
    own->due_ns = tick->now_ns +
                  clamp64(tick->now_ns - started_ns(tick, process), REREAD_MIN_NS, REREAD_MAX_NS);
}

/* A young fork has its parent's, which saves a read for each of a storm. */
static bool can_inherit(const struct tick *tick, const struct process *process)
{
    const struct process *parent = process->parent;

    return process->is_new && process->is_forked && parent && command_of(parent)->is_current &&
           strcmp(process->name, parent->name) == 0 &&
           (process->state != PROCESS_LIVING ||
            (tick->files.is_ours && !process->predates_run &&
             tick->now_ns - started_ns(tick, process) < REREAD_MIN_NS));
}

static void read_command(struct tick *tick, struct process *process)
{
    struct process_command *own = command_of(process);
    struct span words = {0};
    int status = reader_read(tick, process->pid, process->living_tid, "cmdline", &words);

    if (status == -EAGAIN)
        return;
    words = status ? (struct span){0} : command_unpadded(words);
    if (words.len == 0 && !own->is_current && ++own->empty_reads < EMPTY_READS_MAX)
        return;
    note_current(tick, process);
    own->has_run = false;
    if (words.len == 0)
        return;
    free(own->fresh);
    own->fresh = command_make(words);
    own->was_read = true;
    tick->counts[M_FAILED_ALLOCATIONS] += !own->fresh;
    process_mark_changed(process);
}

static void commands_read(struct tick *tick)
{
    if (!tick->config->arguments)
        return;
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct process_command *own = command_of(process);
        if (!own->is_current && can_inherit(tick, process)) {
            own->inherits = own->has_run = true;
            note_current(tick, process);
        } else if (process->state == PROCESS_LIVING &&
                   (!own->is_current || (own->has_run && tick->now_ns >= own->due_ns))) {
            read_command(tick, process);
        }
        own->has_run |= process->ran_tick == tick->number;
    }
}

static void commands_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    (void)tick;
    if (news->kind == TASK_FREED) {
        free(command_of(process)->fresh);
    } else if (news->kind == TASK_EXECED ||
               (news->kind == TASK_RENAMED &&
                intmap_text_key(process->name) != command_of(process)->name_key)) {
        /* Of one that has ended, a new name may be the only sign of an exec. */
        struct process_command *own = command_of(process);
        free(own->fresh);
        *own = (struct process_command){.name_key = intmap_text_key(process->name),
                                        .is_outdated = true,
                                        .was_read = own->was_read};
    }
}

/* A launched command may end before its first sample. */
static char *make_launched(const struct tick *tick, const struct process *process)
{
    const struct run *run = &tick->store->run;
    struct buffer words = {0};

    if (!process->is_target || run->mode != RUN_LAUNCHED || run->command_count == 0 ||
        strncmp(process->name, run->command[0] + files_folder_len(run->command[0]),
                KERNEL_NAME_MAX) != 0)
        return NULL;
    for (size_t i = 0; i < run->command_count; i++)
        buffer_add(&words, run->command[i], strlen(run->command[i]) + 1);
    char *command = words.failed ? NULL : command_make(buffer_span(&words));
    buffer_free(&words);
    return command;
}

static void append_command(struct tick *tick, struct process *process)
{
    struct process_command *own = command_of(process);
    const struct entity *parent = process->parent ? process->parent->entity : NULL;
    const char *known = facts_text(process->entity->facts, A_COMMAND);

    if (!own->was_read && !own->fresh && process->state != PROCESS_LIVING)
        own->fresh = make_launched(tick, process);
    const char *command = own->fresh                ? own->fresh
                          : own->inherits && parent ? facts_text(parent->facts, A_COMMAND)
                          : own->is_outdated        ? NULL
                                                    : known;
    if (command != known && (!command || !known || strcmp(command, known) != 0))
        store_set_fact(tick->store, process->entity, A_COMMAND, UNKNOWN,
                       command ? span_from(command) : (struct span){0});
    free(own->fresh);
    own->fresh = NULL;
    own->inherits = own->is_outdated = false;
}

static void append_times(struct tick *tick, const struct process *process)
{
    struct store *store = tick->store;
    int64_t start_ns = started_ns(tick, process) - store->run.start_ns;

    /* One that only perf saw has no start time, and another root's may be on any clock. */
    if (process->start_ticks && tick->files.is_ours && (!process->predates_run || start_ns > 0) &&
        entity_number(process->entity, A_START) == UNKNOWN)
        store_set_number(store, process->entity, A_START, max64(0, start_ns));
    if (process->state != PROCESS_LIVING)
        store_set_number(store, process->entity, A_END, tick->now_ns - store->run.start_ns);
}

static void commands_append(struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link) {
        if (!process->entity)
            continue;
        append_command(tick, process);
        append_times(tick, process);
    }
}

const struct source commands_source = {.part_bytes = {sizeof(struct process_command)},
                                       .on_process = commands_on_process,
                                       .read = commands_read,
                                       .append = commands_append};
