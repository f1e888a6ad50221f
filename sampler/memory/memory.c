/* Memory as a source: reads each process's sizes, its high-water mark and its swap. */
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/memory/internal.h"

/* Reclaim takes pages from a process that never runs. */
#define IDLE_EVERY_NS (5 * NS_PER_S)

/* After vfork or CLONE_VM, two processes show the same pages in full. */
static bool borrows_memory(struct tick *tick, const struct process *process,
                           const struct statm *own)
{
    struct statm parents;

    if (!process->is_forked || !process->parent || process->parent == tick->tree->reaper ||
        !tick->files.is_ours)
        return false;
    long order = syscall(SYS_kcmp, process->pid, process->ppid, KCMP_VM, 0, 0);
    /* Without kcmp: a true fork starts without its parent's file pages, so its figures differ. */
    return order >= 0 ? order == 0
                      : proc_read_statm(&tick->files, process->ppid, 0, NULL, &parents) &&
                            memcmp(own, &parents, sizeof parents) == 0;
}

/* Once the main thread has exited, only another shows the process's memory. */
static bool read_statm_of_any_thread(struct tick *tick, struct process *process,
                                     struct statm *statm)
{
    struct process_memory *memory = memory_of(process);

    if (proc_read_statm(&tick->files, process->pid, process->living_tid, &memory->statm, statm))
        return true;
    int tries = 2;
    EACH_THREAD (thread, process) {
        if (thread->tid == (process->living_tid ? process->living_tid : process->pid))
            continue;
        if (proc_read_statm(&tick->files, process->pid, thread->tid, NULL, statm)) {
            proc_release(&tick->files, &memory->statm);
            proc_release(&tick->files, &memory->status);
            process_note_living_thread(process, thread);
            return true;
        }
        if (--tries == 0)
            break;
    }
    *statm = memory->from_stat;
    return statm->size_pages > 0;
}

/* True if they moved. */
static bool read_sizes(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    struct statm statm = {0};
    bool is_read = read_statm_of_any_thread(tick, process, &statm);
    int64_t vss = statm.size_pages * tick->files.page_bytes;
    int64_t mapped = statm.mapped_pages * tick->files.page_bytes;
    int64_t anonymous = statm.resident_pages * tick->files.page_bytes - mapped;

    memory->read_at_ns = tick->now_ns;
    if (is_read == memory->is_read && vss == memory->vss && mapped == memory->mapped &&
        anonymous == memory->anonymous && !memory->needs_basis)
        return !is_read;
    if (is_read && (memory->needs_basis || memory->is_borrowed))
        memory->is_borrowed = borrows_memory(tick, process, &statm);
    memory->is_read = is_read;
    memory->vss = vss;
    memory->mapped = mapped;
    memory->anonymous = anonymous;
    memory->faults_at_status = UNKNOWN;
    state_of(tick)->has_moved = true;
    process_mark_changed(process);
    return true;
}

/* The high-water mark can rise only through a fault. */
static void read_status(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    struct task_status status;
    struct span text;

    if ((memory->faults == memory->faults_at_status && tick->files.is_procfs) ||
        proc_read(&tick->files,
                  (struct proc_path){process->pid, process->living_tid, "status", false},
                  &memory->status, process->is_new ? HOLD_NEVER : HOLD_IF_PLENTY, &text) ||
        procfs_parse_status(text, &status))
        return;
    memory->faults_at_status = memory->faults;
    if (status.high_water_bytes > memory->high_water && !memory->is_borrowed)
        memory->spike = max64(memory->spike, status.high_water_bytes);
    state_of(tick)->has_moved |= memory->spike || memory->swap != status.swap_bytes;
    memory->high_water = max64(0, status.high_water_bytes);
    memory->swap = status.swap_bytes;
}

static bool memory_glance(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    bool ran = process->ran_tick == tick->number;

    return process->state == PROCESS_LIVING &&
           (ran || tick->now_ns - memory->read_at_ns >= IDLE_EVERY_NS) &&
           read_sizes(tick, process) && (ran || memory->is_read);
}

static void start_over(struct tick *tick, struct process_memory *memory)
{
    memory->high_water = memory->read_at_ns = 0;
    memory->needs_basis = true;
    memory->denies_pss = false;
    memory->generation = ++state_of(tick)->generations;
}

static void take_stat(struct tick *tick, struct process_memory *memory,
                      const struct task_stat *stat)
{
    state_of(tick)->has_moved |= stat->minor_faults != memory->faults;
    memory->faults = stat->minor_faults;
    memory->has_reaped = stat->children_minor_faults;
    if (!tick->files.is_procfs)
        memory->from_stat =
            (struct statm){min64(stat->size_bytes / tick->files.page_bytes, PAGES_MAX),
                           min64(stat->resident_pages, PAGES_MAX), 0};
}

static void memory_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    struct memory *state = state_of(tick);
    if (news->kind == TASK_REAPED) {
        /* The highest mark of any one process that it is, or has waited for. */
        int64_t peak = news->usage->ru_maxrss * KIB;
        state->reaped_peak = max64(state->reaped_peak, peak);
        state->has_moved = true;
        if (process && !memory_of(process)->has_reaped)
            memory_of(process)->spike = peak;
        return;
    }
    struct process_memory *memory = memory_of(process);
    if (news->stat)
        take_stat(tick, memory, news->stat);
    if (news->kind == TASK_FOUND || news->kind == TASK_EXECED)
        start_over(tick, memory);
    if (news->kind == TASK_FOUND) {
        memory->swap = memory->faults_at_status = UNKNOWN;
        /* A fork's mark starts at what it inherited, which is no spike. */
        if (process->is_forked && process->parent)
            memory->high_water = memory_rss(memory_of(process->parent));
    } else if (news->kind == TASK_INSPECTED && news->stat && !task_stat_is_zombie(news->stat)) {
        if (memory->read_at_ns != tick->now_ns)
            read_sizes(tick, process);
        read_status(tick, process);
    } else if (news->kind == TASK_PREDATES_RUN) {
        memory->spike = 0;
    } else if (news->kind == TASK_ENDED) {
        proc_release(&tick->files, &memory->statm);
        proc_release(&tick->files, &memory->status);
        state->has_moved = true;
    }
}

static int memory_open(struct tick *tick)
{
    pss_open(&state_of(tick)->pss, &tick->files);
    pss_pace_open(&state_of(tick)->pss);
    return 0;
}

static void memory_close(struct tick *tick)
{
    pss_close(&state_of(tick)->pss);
}

const struct source memory_source = {
    .state_bytes = sizeof(struct memory),
    .part_bytes =
        {[OF_PROCESS] = sizeof(struct process_memory), [OF_OPERATOR] = sizeof(struct footprint)},
    .open = memory_open,
    .close = memory_close,
    .glance = memory_glance,
    .on_process = memory_on_process,
    .read = shares_update,
    .append = footprint_append};
