/* Finds the processes that take a wanted name during the run.
 *
 * Nothing tells an ordinary user of a new name, so names are read, and only so many a second. A
 * process nearly always takes its name just after it starts. So new pids come first, then the
 * *young* processes again and again, and a *lap* of the whole machine finds the rest. */
#include <errno.h>
#include <signal.h>

#include "base/error.h"
#include "config/match.h"
#include "sampler/tasks/internal.h"

#define YOUNG_NS (10 * NS_PER_S)
#define LAP_EVERY_NS (500 * NS_PER_MS)

/* Reads a second, and the most that may be saved up. */
enum { NEW_READS = 400, NEW_READS_SAVED = 2000, YOUNG_READS = 200, LAP_READS = 200 };
enum { READS_SAVED = 200, PROBES_PER_READ = 16 };

int sampler_follow_name(struct sampler *sampler, const char *glob)
{
    struct tick *tick = sampler_tick(sampler);
    struct names *names = &tasks_of(tick)->names;

    buffer_add(&names->globs, glob, strlen(glob) + 1);
    tick->tree->is_wanted = tick->tree->is_open = true;
    return names->globs.failed ? error_no_memory() : 0;
}

const char *tree_first_name(const struct tick *tick)
{
    return tasks_of(tick)->names.globs.data;
}

static bool is_wanted(const struct names *names, const char *name)
{
    const char *end = names->globs.data + names->globs.len;

    for (const char *glob = names->globs.data; glob < end; glob += strlen(glob) + 1)
        if (glob_matches_task_name(glob, name))
            return true;
    return false;
}

/* `comm` never blocks, as `stat` can. */
static bool read_name(struct tick *tick, int pid, struct task_stat *stat)
{
    struct span text;

    if (!tick->files.is_procfs)
        return proc_read_stat(&tick->files, pid, stat) == 0;
    if (proc_read(&tick->files, (struct proc_path){.pid = pid, .name = "comm"}, NULL, HOLD_NEVER,
                  &text) ||
        text.len == 0)
        return false;
    span_copy(span_of(text.at, text.len - 1), stat->name, sizeof stat->name);
    return true;
}

/* True if it may yet take the name. */
static bool consider(struct tick *tick, int pid)
{
    struct task_stat stat;

    if (pid == tick->files.own_pid || tree_find(tick->tree, pid) || !read_name(tick, pid, &stat))
        return false;
    if (!is_wanted(&tasks_of(tick)->names, stat.name) || !discovery_may_adopt(tick, pid))
        return true;
    if (proc_read_stat(&tick->files, pid, &stat) || task_stat_is_zombie(&stat) ||
        targets_is_own_helper(tick, &stat))
        return false;
    tick->counts[M_FAILED_ALLOCATIONS] += !targets_queue(tick, pid);
    if (tick->number > 1 && stat.user_ticks + stat.system_ticks > 0 &&
        names_found_it_old(tick, &stat))
        tick_note(tick,
                  "Process %d was not new when mssample first saw it with that name, so what it "
                  "had used until then is not counted.",
                  pid);
    return false;
}

static void refill(double *reads, int per_second, int most, int64_t passed_ns)
{
    *reads += (double)per_second * (double)passed_ns / NS_PER_S;
    *reads = *reads < most ? *reads : most;
}

static void add_young(struct names *names, int pid, int64_t now_ns)
{
    if (names->young_count == YOUNG_MAX)
        memmove(names->young, names->young + 1, --names->young_count * sizeof *names->young);
    names->young[names->young_count++] = (struct young){pid, now_ns};
}

static bool is_young(const struct names *names, int pid)
{
    for (size_t i = 0; i < names->young_count; i++)
        if (names->young[i].pid == pid)
            return true;
    return false;
}

/* A pid is taken before its task shows, so each is tried at two ticks. */
static void look_at_new(struct tick *tick, struct names *names)
{
    int64_t last = newborns_read_last_pid(tick);
    int64_t after = names->last_pids[1] ? names->last_pids[1] : names->last_pids[0];

    names->last_pids[1] = names->last_pids[0];
    names->last_pids[0] = last;
    if (!after)
        return;
    after = after > last ? 0 : after; /* they have wrapped around */
    after = max64(after, last - (int64_t)(names->new_reads * PROBES_PER_READ));
    for (int pid = (int)last; pid > after && names->new_reads >= 1; pid--) {
        names->new_reads -= 1.0 / PROBES_PER_READ;
        /* tgkill finds only a process's main thread. */
        if ((tgkill(pid, pid, 0) != 0 && errno == ESRCH) || is_young(names, pid))
            continue;
        names->new_reads--;
        if (consider(tick, pid))
            add_young(names, pid, tick->now_ns);
    }
}

/* The youngest first. */
static void look_at_young(struct tick *tick, struct names *names)
{
    size_t kept = 0;

    for (size_t i = names->young_count; i-- > 0 && names->young_reads >= 1; names->young_reads--)
        if (!consider(tick, names->young[i].pid))
            names->young[i].pid = 0;
    for (size_t i = 0; i < names->young_count; i++)
        if (names->young[i].pid && tick->now_ns - names->young[i].found_ns < YOUNG_NS)
            names->young[kept++] = names->young[i];
    names->young_count = kept;
}

static void go_on_with_lap(struct tick *tick, struct names *names)
{
    if (names->lap.len == 0 && tick->now_ns - names->lap_ns >= LAP_EVERY_NS) {
        proc_list(&tick->files, (struct proc_path){.name = "."}, &names->lap);
        names->lap_ns = tick->now_ns;
    }
    for (; names->lap.len && names->lap_reads >= 1; names->lap_reads--) {
        names->lap.len -= sizeof(int);
        consider(tick, *(const int *)(void *)(names->lap.data + names->lap.len));
    }
}

void names_search(struct tick *tick)
{
    struct names *names = &tasks_of(tick)->names;
    int64_t passed_ns = names->searched_ns[0] ? tick->now_ns - names->searched_ns[0] : INT64_MAX;
    int64_t seconds = max64(1, tick->config->interval_ns / NS_PER_S);
    int saved = (int)min64(READS_SAVED * seconds, NEW_READS_SAVED);

    refill(&names->new_reads, NEW_READS, NEW_READS_SAVED, passed_ns);
    refill(&names->young_reads, YOUNG_READS, saved, passed_ns);
    refill(&names->lap_reads, LAP_READS, saved, passed_ns);
    names->searched_ns[2] = names->searched_ns[1];
    names->searched_ns[1] = names->searched_ns[0];
    names->searched_ns[0] = tick->now_ns;
    look_at_young(tick, names);
    if (tick->files.is_ours)
        look_at_new(tick, names);
    go_on_with_lap(tick, names);
}

/* One that the last search caught between its fork and its exec still counts from its start. */
bool names_found_it_old(const struct tick *tick, const struct task_stat *stat)
{
    return tree_started_before(tick, stat->start_ticks, tasks_of(tick)->names.searched_ns[2]);
}

void names_close(struct names *names)
{
    buffer_free(&names->globs);
    buffer_free(&names->lap);
}
