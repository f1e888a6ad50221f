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

/* True if they moved. */
static bool read_sizes(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    const struct statm *found = process_read_statm(tick, process);
    struct statm statm = found ? *found : memory->from_stat;
    bool is_read = statm.size_pages > 0;
    int64_t vss = statm.size_pages * tick->files.page_bytes;
    int64_t mapped = statm.mapped_pages * tick->files.page_bytes;
    int64_t resident[] = {statm.resident_pages * tick->files.page_bytes - mapped, mapped};

    resident[memory->shares_huge ? MAPPED : ANONYMOUS] += memory->huge;
    memory->read_at_ns = tick->now_ns;
    if (is_read == memory->is_read && vss == memory->vss && !memory->needs_basis &&
        memcmp(resident, memory->resident, sizeof resident) == 0)
        return !is_read;
    if (is_read && (memory->needs_basis || memory->is_borrowed))
        memory->is_borrowed = borrows_memory(tick, process, &statm);
    memory->is_read = is_read;
    memory->vss = vss;
    memcpy(memory->resident, resident, sizeof resident);
    memory->faults_at_status = UNKNOWN;
    state_of(tick)->has_moved = true;
    process_mark_changed(process);
    return true;
}

/* The high-water mark and hugetlb can rise only through a fault. */
static void read_status(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    struct task_status status;
    struct span text;

    if (memory->status_tid != process->living_tid)
        proc_release(&tick->files, &memory->status);
    memory->status_tid = process->living_tid;
    if ((memory->faults == memory->faults_at_status && tick->files.is_procfs) ||
        proc_read(&tick->files,
                  (struct proc_path){process->pid, process->living_tid, "status", false},
                  &memory->status, process->is_new ? HOLD_NEVER : HOLD_IF_PLENTY, &text) ||
        procfs_parse_status(text, &status))
        return;
    int64_t huge = clamp64(procfs_find_value(text, "HugetlbPages:"), 0, PAGES_MAX);
    memory->faults_at_status = memory->faults;
    /* A mark that is only the present RSS may have risen through pages that it already had. */
    bool is_doubtful =
        maps_pages_twice(memory) &&
        status.high_water_bytes <= add_saturating(max64(0, procfs_find_value(text, "VmRSS:")), MIB);
    if (status.high_water_bytes > memory->high_water && !memory->is_borrowed && !is_doubtful)
        memory->spike = max64(memory->spike, status.high_water_bytes);
    state_of(tick)->has_moved |=
        memory->spike || memory->swap != status.swap_bytes || memory->huge != huge;
    memory->high_water = max64(0, status.high_water_bytes);
    for (struct process *above = process;
         above && above != tick->tree->reaper && memory_of(above)->highest < memory->high_water;
         above = above->parent)
        memory_of(above)->highest = memory->high_water;
    memory->swap = status.swap_bytes;
    memory->page_tables = procfs_find_value(text, "VmPTE:");
    memory->shared = max64(0, procfs_find_value(text, "RssShmem:"));
    memory->resident[memory->shares_huge ? MAPPED : ANONYMOUS] += huge - memory->huge;
    memory->huge = huge;
}

static bool memory_glance(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    bool ran = process->ran_tick == tick->number;

    return process->state == PROCESS_LIVING &&
           (ran || tick->now_ns - memory->read_at_ns >= IDLE_EVERY_NS) &&
           read_sizes(tick, process) && (ran || memory->is_read);
}

static void start_over(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);

    shares_forget(tick, process);
    memory->high_water = memory->read_at_ns = 0;
    memory->needs_basis = true;
    memory->denies_rounds = false;
    memory->generation = ++state_of(tick)->generations;
}

static void take_stat(struct tick *tick, struct process_memory *memory,
                      const struct task_stat *stat)
{
    int64_t faults = min64(stat->minor_faults, PAGES_MAX);
    int64_t children_faults = min64(stat->children_minor_faults, PAGES_MAX);

    state_of(tick)->has_moved |=
        faults != memory->faults || children_faults != memory->children_faults;
    memory->faults = faults;
    memory->children_faults = children_faults;
    if (stat->stack_start)
        memory->family = stat->stack_start;
    if (!tick->files.is_procfs)
        memory->from_stat =
            (struct statm){min64(stat->size_bytes / tick->files.page_bytes, PAGES_MAX),
                           min64(stat->resident_pages, PAGES_MAX), 0};
}

/* ru_maxrss is the highest mark of any program that the process ran, or any child that it waited
 * for. If no sample saw that mark, it belongs in this one only if the faults since the last one can
 * have made it. Otherwise nobody knows when it was. */
static void take_final_mark(struct tick *tick, struct process *process, const struct rusage *usage)
{
    struct process_memory unseen = {0};
    struct process_memory *memory = process ? memory_of(process) : &unseen;
    struct memory *state = state_of(tick);
    int64_t mark = usage->ru_maxrss * KIB;
    int64_t faults = usage->ru_minflt - memory->sampled_faults;

    if (mark <= memory->highest)
        return;
    /* The two marks come from counters that the kernel sums lazily, so they can differ a little. */
    bool is_recent = mark > memory->highest + max64(MIB, mark / 50) && memory->previous_rss > 0 &&
                     mark - memory->previous_rss <= faults * tick->files.page_bytes;
    int64_t *of_tree = is_recent ? &state->spike : &state->undated_peak;
    *of_tree = max64(*of_tree, mark - measured_repeats(memory));
    if (!memory->children_faults)
        *(is_recent ? &memory->spike : &memory->undated_peak) = mark;
    state->has_moved = true;
}

static void memory_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    if (news->kind == TASK_REAPED) {
        take_final_mark(tick, process, news->usage);
        return;
    }
    struct process_memory *memory = memory_of(process);
    if (news->stat)
        take_stat(tick, memory, news->stat);
    if (news->kind == TASK_FOUND || news->kind == TASK_EXECED)
        start_over(tick, process);
    if (news->kind == TASK_FOUND) {
        memory->swap = memory->page_tables = memory->faults_at_status = UNKNOWN;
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
        proc_release(&tick->files, &memory->status);
        shares_forget(tick, process);
        state_of(tick)->has_moved = true;
    }
}

static void memory_append(struct tick *tick)
{
    footprint_append(tick);
    charges_append(tick);
}

static void memory_close(struct tick *tick)
{
    errand_close(tick, (struct errand *)state_of(tick)->round);
}

const struct source memory_source = {
    .state_bytes = sizeof(struct memory),
    .part_bytes =
        {[OF_PROCESS] = sizeof(struct process_memory), [OF_OPERATOR] = sizeof(struct footprint)},
    .open = pace_open,
    .close = memory_close,
    .glance = memory_glance,
    .on_process = memory_on_process,
    .read = pace_read,
    .append = memory_append};
