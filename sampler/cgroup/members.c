/* Lists the processes of the followed cgroup for the tree, and reads its counters a last time as
 * it empties, since its manager may remove it long before the next tick. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "sampler/cgroup/followed.h"

#define CREDIT_NS (2 * NS_PER_S)

enum { MOST_OF_CORE = 100 }; /* listing may take one part in this many */

struct listing {
    struct tick *tick;
    struct buffer *pids;
    bool has_failed; /* for the moment, so those that it lacks have not left */
};

static bool list_folder(struct listing *listing, struct span folder)
{
    int status = folder_list_pids(listing->tick, folder, listing->pids);

    listing->has_failed |= proc_means_shortage(status);
    if (status == -EACCES || status == -EPERM)
        tick_warn(listing->tick, "a part of the cgroup is closed to this user, so its CPU is "
                                 "unattributed, and its memory unseen");
    return status == 0;
}

static enum walk list_below(void *listing, struct span folder, int64_t inode, int depth)
{
    (void)inode;
    (void)depth;
    return list_folder(listing, folder) ? WALK_INTO : WALK_PAST;
}

static bool list_twin(struct tick *tick, enum twin twin, struct buffer *pids)
{
    struct span top = own_folder_of(&followed_of(tick)->address.twins[twin]);
    struct listing listing = {tick, pids};

    if (top.len && list_folder(&listing, top) && !folder_walk(tick, top, list_below, &listing))
        tick_warn(tick, "the cgroup has too many below it to list them all, so some processes' CPU "
                        "is unattributed, and their memory unseen");
    return !listing.has_failed;
}

/* Unless the user chose, the first twin that is in use says who is in the cgroup. */
static bool list_members(struct tick *tick, struct buffer *pids)
{
    struct followed *followed = followed_of(tick);

    if (followed->address.twins[TWIN_NAMED].is_found)
        return list_twin(tick, TWIN_NAMED, pids);
    for (enum twin twin = TWIN_UNIFIED; twin < TWIN_COUNT; twin++) {
        if (!list_twin(tick, twin, pids))
            return false;
        if (pids->len || meter_has_grown(followed, twin)) {
            followed->lead = twin;
            break;
        }
    }
    return true;
}

static int64_t read_own_ns(const struct tick *tick)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) + tick->helpers_ns;
}

static bool take_roster(struct tick *tick, struct buffer *pids)
{
    struct followed *followed = followed_of(tick);

    if (followed->listed_tick != tick->number && !tick->is_last &&
        followed->paid_off_ns - CREDIT_NS > tick->now_ns) {
        meter_read(tick);
        return false;
    }
    /* Our CPU is read around the counter's, so that none of it can be left in the growth. */
    int64_t own_ns = tick->number == 1 ? read_own_ns(tick) : 0;
    meter_read(tick);
    own_ns = tick->number == 1 ? own_ns : read_own_ns(tick);
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_listed = list_members(tick, pids);
    followed->paid_off_ns = max64(followed->paid_off_ns, tick->now_ns) +
                            MOST_OF_CORE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
    followed->listed_tick = tick->number;
    if (is_listed || tick->number == 1)
        meter_take(tick, pids, own_ns);
    return is_listed;
}

int sampler_follow_cgroup(struct sampler *sampler, const char *path)
{
    struct tick *tick = sampler_tick(sampler);

    if (tick->files.is_procfs && !tick->files.is_ours)
        return error_set(-EINVAL, "--cgroup can't be used with another pid namespace's /proc");
    struct followed *followed = calloc(1, sizeof *followed);
    if (!followed)
        return error_no_memory();
    int status = address_find(tick, path, &followed->address);
    if (status) {
        free(followed);
        return status;
    }
    followed->epoll = tick->files.is_ours ? epoll_create1(EPOLL_CLOEXEC) : -1;
    limits_of(tick)->followed = followed;
    tree_follow_roster(tick, take_roster);
    return 0;
}

const char *cgroup_followed_path(const struct tick *tick)
{
    const struct followed *followed = followed_of(tick);
    return !followed ? NULL : *followed->address.path ? followed->address.path : "/";
}

bool cgroup_was_busy(const struct tick *tick)
{
    return followed_of(tick) && followed_of(tick)->busy_tick == tick->number;
}

/* Without pidfds, which came in Linux 5.3, there are only the ticks. */
static void set_alarm(struct followed *followed, const struct process *target)
{
    int fd = (int)syscall(SYS_pidfd_open, target->pid, 0);

    if (fd < 0)
        return;
    epoll_ctl(followed->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    resident_of(target)->alarm_plus_one = fd + 1;
    followed->alarm_count++;
}

void members_read(struct tick *tick)
{
    struct followed *followed = followed_of(tick);
    const struct tree *tree = tick->tree;

    if (tick->number > 1 && (tree->grew_tick == tick->number || tick->is_last))
        meter_read(tick);
    if (tick->is_last && !followed->cpu.is_known && tree->grew_tick)
        tick_note(tick,
                  "This cgroup has no CPU counter, so a brief process is counted only if its "
                  "parent is in the cgroup too. Give one in cpuacct's hierarchy or version 2's.");
    LIST_EACH (struct process, process, &tree->processes, link) {
        if (!process->is_target || process->state != PROCESS_LIVING)
            continue;
        if (followed->epoll >= 0 && followed->alarm_count < ALARMS_MAX &&
            !resident_of(process)->alarm_plus_one)
            set_alarm(followed, process);
    }
}

void members_on_end(struct tick *tick, const struct process *process)
{
    struct resident *resident = resident_of(process);

    if (!resident->alarm_plus_one)
        return;
    close(resident->alarm_plus_one - 1);
    resident->alarm_plus_one = 0;
    followed_of(tick)->alarm_count--;
}

void members_add_descriptors(struct tick *tick, struct buffer *fds)
{
    if (followed_of(tick) && followed_of(tick)->epoll >= 0)
        buffer_add(fds, &followed_of(tick)->epoll, sizeof(int));
}

bool members_drain(struct tick *tick, int64_t now_ns)
{
    struct followed *followed = followed_of(tick);
    struct epoll_event ended[ALARMS_MAX];

    (void)now_ns;
    if (!followed || !followed->alarm_count ||
        epoll_wait(followed->epoll, ended, ALARMS_MAX, 0) <= 0)
        return false;
    meter_read(tick);
    kills_read(tick);
    quotas_read_throttling(tick);
    buffer_reset(&followed->pids);
    meter_note_final(followed,
                     list_twin(tick, followed->lead, &followed->pids) && followed->pids.len == 0);
    return false;
}

void members_close(struct tick *tick)
{
    struct followed *followed = followed_of(tick);

    if (!followed)
        return;
    if (followed->epoll >= 0)
        close(followed->epoll);
    buffer_free(&followed->pids);
    free(followed);
}
