/* What each system call waits for. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler/waits/picture.h"

enum shape {
    NOT_KNOWN,
    READS,
    WRITES,
    COPIES, /* between its first argument and the one at `at` */
    ON_DESCRIPTOR,
    ON_PATH, /* which is the argument at `at`; if that is 1, the first is its folder */
    POLLS,
    SELECTS,
    EPOLLS,
    FUTEX,
    SLEEPS,
    REAPS,
    REAPS_BY_ID,
    SPAWNS,
    AWAITS_SIGNAL,
    LOCKS_FILE,
    CONTROLS_FILE,
    SHARES_SEMAPHORE,
    MAPS,
    AWAITS_STORAGE,
    RESUMES,
};

enum timeout { UNTIMED, IN_MS, IN_TIMESPEC, IN_TIMEVAL };

static const struct kind {
    uint8_t shape, at;
    uint8_t timeout, timeout_at;
    bool is_sync;
} kinds[] = {
#ifdef SYS_poll /* newer architectures have only the calls that replaced these */
    [SYS_poll] = {POLLS, 0, IN_MS, 2},
    [SYS_select] = {SELECTS, 0, IN_TIMEVAL, 4},
    [SYS_epoll_wait] = {EPOLLS, 0, IN_MS, 3},
    [SYS_pause] = {AWAITS_SIGNAL},
    [SYS_vfork] = {SPAWNS},
    [SYS_open] = {ON_PATH},
    [SYS_creat] = {ON_PATH},
    [SYS_stat] = {ON_PATH},
    [SYS_lstat] = {ON_PATH},
    [SYS_access] = {ON_PATH},
    [SYS_readlink] = {ON_PATH},
    [SYS_rename] = {ON_PATH},
    [SYS_link] = {ON_PATH},
    [SYS_unlink] = {ON_PATH},
    [SYS_mkdir] = {ON_PATH},
    [SYS_rmdir] = {ON_PATH},
    [SYS_chmod] = {ON_PATH},
#endif
#ifdef SYS_epoll_pwait2
    [SYS_epoll_pwait2] = {EPOLLS, 0, IN_TIMESPEC, 3},
#endif
#ifdef SYS_clone3
    [SYS_clone3] = {SPAWNS},
#endif
#ifdef SYS_openat2
    [SYS_openat2] = {ON_PATH, 1},
#endif
#ifdef SYS_faccessat2
    [SYS_faccessat2] = {ON_PATH, 1},
#endif
    [SYS_read] = {READS},
    [SYS_readv] = {READS},
    [SYS_pread64] = {READS},
    [SYS_preadv] = {READS},
    [SYS_preadv2] = {READS},
    [SYS_recvfrom] = {READS},
    [SYS_recvmsg] = {READS},
    [SYS_recvmmsg] = {READS},
    [SYS_accept] = {READS},
    [SYS_accept4] = {READS},
    [SYS_write] = {WRITES},
    [SYS_writev] = {WRITES},
    [SYS_pwrite64] = {WRITES},
    [SYS_pwritev] = {WRITES},
    [SYS_pwritev2] = {WRITES},
    [SYS_sendto] = {WRITES},
    [SYS_sendmsg] = {WRITES},
    [SYS_sendmmsg] = {WRITES},
    [SYS_connect] = {WRITES},
    [SYS_sendfile] = {WRITES},
    [SYS_splice] = {COPIES, 2},
    [SYS_tee] = {COPIES, 1},
    [SYS_copy_file_range] = {COPIES, 2},
    [SYS_fsync] = {ON_DESCRIPTOR, .is_sync = true},
    [SYS_fdatasync] = {ON_DESCRIPTOR, .is_sync = true},
    [SYS_syncfs] = {ON_DESCRIPTOR, .is_sync = true},
    [SYS_sync_file_range] = {ON_DESCRIPTOR, .is_sync = true},
    [SYS_fallocate] = {ON_DESCRIPTOR},
    [SYS_ftruncate] = {ON_DESCRIPTOR},
    [SYS_fstat] = {ON_DESCRIPTOR},
    [SYS_lseek] = {ON_DESCRIPTOR},
    [SYS_getdents64] = {ON_DESCRIPTOR},
    [SYS_readahead] = {ON_DESCRIPTOR},
    [SYS_fadvise64] = {ON_DESCRIPTOR},
    [SYS_fchmod] = {ON_DESCRIPTOR},
    [SYS_openat] = {ON_PATH, 1},
    [SYS_newfstatat] = {ON_PATH, 1},
    [SYS_statx] = {ON_PATH, 1},
    [SYS_faccessat] = {ON_PATH, 1},
    [SYS_readlinkat] = {ON_PATH, 1},
    [SYS_renameat] = {ON_PATH, 1},
    [SYS_renameat2] = {ON_PATH, 1},
    [SYS_linkat] = {ON_PATH, 1},
    [SYS_unlinkat] = {ON_PATH, 1},
    [SYS_mkdirat] = {ON_PATH, 1},
    [SYS_utimensat] = {ON_PATH, 1},
    [SYS_truncate] = {ON_PATH},
    [SYS_statfs] = {ON_PATH},
    [SYS_chdir] = {ON_PATH},
    [SYS_execve] = {ON_PATH},
    [SYS_close] = {AWAITS_STORAGE},
    [SYS_sync] = {AWAITS_STORAGE, .is_sync = true},
    [SYS_msync] = {AWAITS_STORAGE, .is_sync = true},
    [SYS_io_submit] = {AWAITS_STORAGE},
    [SYS_io_getevents] = {AWAITS_STORAGE},
    [SYS_ppoll] = {POLLS, 0, IN_TIMESPEC, 2},
    [SYS_pselect6] = {SELECTS, 0, IN_TIMESPEC, 4},
    [SYS_epoll_pwait] = {EPOLLS, 0, IN_MS, 3},
    [SYS_futex] = {FUTEX, 0, IN_TIMESPEC, 3},
    [SYS_nanosleep] = {SLEEPS, 0, IN_TIMESPEC, 0},
    [SYS_clock_nanosleep] = {SLEEPS, 0, IN_TIMESPEC, 2},
    [SYS_wait4] = {REAPS},
    [SYS_waitid] = {REAPS_BY_ID},
    [SYS_clone] = {SPAWNS},
    [SYS_rt_sigsuspend] = {AWAITS_SIGNAL},
    [SYS_rt_sigtimedwait] = {AWAITS_SIGNAL, 0, IN_TIMESPEC, 2},
    [SYS_flock] = {LOCKS_FILE},
    [SYS_fcntl] = {CONTROLS_FILE},
    [SYS_semop] = {SHARES_SEMAPHORE},
    [SYS_semtimedop] = {SHARES_SEMAPHORE, 0, IN_TIMESPEC, 3},
    [SYS_mmap] = {MAPS},
    [SYS_munmap] = {MAPS},
    [SYS_mremap] = {MAPS},
    [SYS_mprotect] = {MAPS},
    [SYS_madvise] = {MAPS},
    [SYS_mlock] = {MAPS},
    [SYS_brk] = {MAPS},
    [SYS_restart_syscall] = {RESUMES},
};

/* False if its timeout is a length of time. */
static bool has_deadline(const struct call *call, clockid_t *clock)
{
    if (call->number == SYS_clock_nanosleep) {
        *clock = (clockid_t)call->arguments[0];
        return call->arguments[1] & TIMER_ABSTIME;
    }
    *clock = call->arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    return call->number == SYS_futex && ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
}

static void read_timeout(struct picture *picture, struct seen_thread *thread,
                         const struct call *call, struct kind kind)
{
    const int64_t longest_s = INT64_C(1) << 32;
    uint64_t argument = call->arguments[kind.timeout_at];
    struct timespec time = {0};
    struct wait *wait = &thread->wait;
    clockid_t clock;

    wait->is_timed = kind.timeout == IN_MS ? (int)argument >= 0 : kind.timeout && argument;
    if (!wait->is_timed)
        return;
    if (kind.timeout == IN_MS)
        time = clock_timespec((int)argument * NS_PER_MS);
    else if (!picture_read_memory(picture, thread, argument, &time, sizeof time))
        return;
    int64_t ns = clamp64(time.tv_sec, 0, longest_s) * NS_PER_S +
                 clamp64(time.tv_nsec, 0, NS_PER_S) * (kind.timeout == IN_TIMEVAL ? NS_PER_US : 1);
    if (!has_deadline(call, &clock)) /* it may have begun a sample before we heard that it ran */
        wait->expiry_ns =
            min64(picture->last_look_ns, picture->tick_ns) - picture->interval_ns + ns;
    else if (clock == CLOCK_REALTIME)
        wait->expiry_ns = ns - clock_read_ns(CLOCK_REALTIME) + picture->now_ns;
    else if (clock == CLOCK_MONOTONIC)
        wait->expiry_ns = ns;
}

static int living_tid(struct picture *picture, struct seen_process *process, uint32_t tid)
{
    const struct seen_thread *thread = picture_find_thread(picture, process, (int)tid);
    return thread && !thread->is_gone ? thread->tid : 0;
}

/* The layouts here are glibc's. A wait that fits none of them leads to every sibling. */
static void explain_futex(struct picture *picture, struct seen_thread *thread,
                          const struct call *call)
{
    enum { CONTENDED = 2, SEMAPHORE_IS_SHARED = 128 };
    struct seen_process *process = thread->process;
    struct wait *wait = &thread->wait;
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    uint32_t value = (uint32_t)call->arguments[2];
    bool is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG;
    bool holds_owner = command == FUTEX_LOCK_PI || (value & FUTEX_WAITERS && !is_private);
    bool is_lock = holds_owner || value == CONTENDED;
    uint32_t words[4] = {0}; /* a mutex has its owner third, and a semaphore its waiters second */

    wait->futex = call->arguments[0];
    if (is_lock || !is_private || (!wait->is_timed && (thread != process->main || process->python)))
        picture_read_memory(picture, thread, call->arguments[0], words, sizeof words);
    if (!is_private && !is_lock && (wait->tid = living_tid(picture, process, value))) {
        wait->state = WAIT_THREAD; /* pthread_join waits on the id itself */
        return;
    }
    uint32_t owner = holds_owner ? words[0] & FUTEX_TID_MASK : is_lock && words[3] ? words[2] : 0;
    const struct seen_thread *holder = intmap_get(&picture->threads, owner);
    wait->tid = holder && !is_private ? holder->tid : living_tid(picture, process, owner);
    wait->is_contended = is_lock;
    wait->is_semaphore = words[1] && !(words[2] & ~(uint32_t)SEMAPHORE_IS_SHARED);

    if (!wait->tid)
        wait->reach =
            is_private ? REACH_SIBLINGS : REACH_SIBLINGS | REACH_CHILDREN | REACH_RELATIVES;
    wait->is_open = !wait->tid && !is_private;
    wait->state = is_lock || !is_private                                            ? WAIT_LOCK
                  : wait->is_timed || wait->is_semaphore || thread == process->main ? WAIT_THREAD
                                                                                    : WAIT_IDLE;
    wait->rank = wait->state == WAIT_IDLE || (wait->is_timed && wait->state == WAIT_THREAD)
                     ? RANK_NONE
                     : RANK_BLOCKED;
}

static void add_storage(struct wait *wait, const char *path)
{
    wait_add_lead(wait, (struct lead){.state = WAIT_STORAGE, .rank = RANK_STORAGE},
                  *path == '/' ? path : NULL);
}

static void explain_path(struct picture *picture, struct seen_thread *thread,
                         const struct call *call, int at)
{
    char name[LINK_TEXT_MAX] = "", folder[LINK_TEXT_MAX] = "", path[2 * LINK_TEXT_MAX + 32];
    uint64_t address = call->arguments[at];
    uint64_t page_bytes = (uint64_t)picture->files->page_bytes;
    struct span wchan;

    /* The next page may not be there. */
    if (!picture_read_memory(picture, thread, address, name, sizeof name - 1))
        picture_read_memory(
            picture, thread, address, name,
            (size_t)min64(sizeof name - 1, (int64_t)(page_bytes - address % page_bytes)));
    if (!thread_has_stayed(picture, thread, call)) { /* so its memory may hold anything by now */
        add_storage(&thread->wait, "");
        return;
    }
    if (*name != '/')
        descriptor_read_link(picture, thread->tid, at ? (int)call->arguments[0] : AT_FDCWD, folder);
    snprintf(path, sizeof path, "%s%s%s", folder, *folder && *name ? "/" : "", name);
    if (picture_read(picture, thread->process->pid, thread->tid, "wchan", NULL, &wchan) ||
        !(span_equals(wchan, "wait_for_partner") || span_equals(wchan, "fifo_open"))) {
        add_storage(&thread->wait, path);
        return;
    }
    wait_add_lead(&thread->wait, (struct lead){.state = WAIT_PIPE, .rank = RANK_IDLE}, path);
    thread->wait.reach = REACH_SIBLINGS | REACH_CHILDREN | REACH_RELATIVES;
}

static void explain_file_lock(struct picture *picture, struct seen_thread *thread, int fd)
{
    char path[LINK_TEXT_MAX];

    descriptor_read_link(picture, thread->tid, fd, path);
    thread->wait.is_contended = true;
    wait_add_lead(&thread->wait,
                  (struct lead){intmap_text_key(path), SIDE_LOCKS, WAIT_LOCK, RANK_OUTSIDE}, path);
}

static void await_child(struct wait *wait, int pid)
{
    wait->state = WAIT_CHILD;
    wait->pid = pid > 0 ? pid : 0;
    wait->reach = REACH_CHILDREN;
}

/* After a stop, a call goes on under another number, with the same arguments. Only a futex,
 * a poll and a sleep do that. */
static bool explain_resumed(struct picture *picture, struct seen_thread *thread, struct call call)
{
    struct span wchan;

    if (picture_read(picture, thread->process->pid, thread->tid, "wchan", NULL, &wchan))
        return false;
    if (span_equals(wchan, "0"))
        return false;
    call.number = memmem(wchan.at, wchan.len, "futex", 5) ? SYS_futex : SYS_nanosleep;
#ifdef SYS_poll
    call.number = memmem(wchan.at, wchan.len, "poll", 4) ? SYS_poll : call.number;
#endif
    return calls_explain(picture, thread, &call);
}

/* NOLINTNEXTLINE(misc-no-recursion): once, for a call that was resumed */
bool calls_explain(struct picture *picture, struct seen_thread *thread, const struct call *call)
{
    struct kind kind =
        (uint64_t)call->number < COUNT_OF(kinds) ? kinds[call->number] : (struct kind){0};
    const uint64_t *arguments = call->arguments;
    struct wait *wait = &thread->wait;
    int fd = (int)arguments[0];
    char path[LINK_TEXT_MAX] = "";

    read_timeout(picture, thread, call, kind);
    wait->is_sync = kind.is_sync;
    switch ((enum shape)kind.shape) {
    case NOT_KNOWN:
        return false;
    case RESUMES:
        return explain_resumed(picture, thread, *call);
    case READS:
    case WRITES:
        descriptor_explain(picture, thread, (struct watch){fd, kind.shape == WRITES}, true);
        break;
    case COPIES:
        descriptor_explain(picture, thread, (struct watch){fd, false}, true);
        descriptor_explain(picture, thread, (struct watch){(int)arguments[kind.at], true}, true);
        break;
    case ON_DESCRIPTOR:
        descriptor_read_link(picture, thread->tid, fd, path);
        /* fall through */
    case AWAITS_STORAGE:
        add_storage(wait, path);
        break;
    case ON_PATH:
        explain_path(picture, thread, call, kind.at);
        break;
    case POLLS:
        descriptors_explain_poll(picture, thread, arguments[0], arguments[1]);
        break;
    case SELECTS:
        descriptors_explain_select(picture, thread, call);
        break;
    case EPOLLS:
        descriptors_explain_epoll(picture, thread, fd);
        break;
    case FUTEX:
        explain_futex(picture, thread, call);
        break;
    case SLEEPS:
        *wait =
            (struct wait){WAIT_TIMER, RANK_TIMER, .expiry_ns = wait->expiry_ns, .is_timed = true};
        break;
    case REAPS:
    case SPAWNS:
        await_child(wait, kind.shape == REAPS ? fd : 0);
        break;
    case REAPS_BY_ID:
        await_child(wait, fd == P_PID ? (int)arguments[1] : 0);
        break;
    case AWAITS_SIGNAL:
        wait->state = WAIT_IDLE;
        wait->reach = REACH_SIBLINGS | REACH_CHILDREN;
        wait->is_open = true;
        break;
    case CONTROLS_FILE:
        if (arguments[1] != F_SETLKW && arguments[1] != F_OFD_SETLKW)
            return false;
        /* fall through */
    case LOCKS_FILE:
        explain_file_lock(picture, thread, fd);
        break;
    case SHARES_SEMAPHORE:
        wait->state = WAIT_LOCK;
        wait->rank = RANK_BLOCKED;
        wait->reach = REACH_SIBLINGS | REACH_CHILDREN | REACH_RELATIVES;
        wait->is_open = true;
        break;
    case MAPS:
        *wait = (struct wait){WAIT_PAGING, RANK_STORAGE};
        break;
    }
    return true;
}

void calls_guess(struct wait *wait, struct span wchan)
{
    enum { EVERYONE = REACH_SIBLINGS | REACH_CHILDREN | REACH_RELATIVES };
    static const struct {
        const char *part;
        enum wait_state state;
        enum rank rank;
        unsigned reach;
    } guesses[] = {
        {"do_wait", WAIT_CHILD, RANK_NONE, REACH_CHILDREN},
        {"nanosleep", WAIT_TIMER, RANK_TIMER},
        {"futex", WAIT_THREAD, RANK_NONE, REACH_SIBLINGS},
        {"pipe_", WAIT_PIPE, RANK_NONE, EVERYONE},
        {"accept", WAIT_IDLE, RANK_NONE, REACH_SIBLINGS | REACH_CHILDREN},
        {"unix_stream", WAIT_NETWORK, RANK_IDLE, EVERYONE},
        {"sk_wait", WAIT_NETWORK, RANK_OUTSIDE},
        {"sk_stream_wait", WAIT_NETWORK, RANK_OUTSIDE},
        {"lock_inode_wait", WAIT_LOCK, RANK_IDLE, EVERYONE},
        {"folio_wait", WAIT_STORAGE, RANK_STORAGE},
        {"wait_on_page", WAIT_STORAGE, RANK_STORAGE},
        {"io_schedule", WAIT_STORAGE, RANK_STORAGE},
        {"jbd2", WAIT_STORAGE, RANK_STORAGE},
        {"rpc_wait", WAIT_STORAGE, RANK_STORAGE},
        {"request_wait_answer", WAIT_STORAGE, RANK_STORAGE},
        {"", WAIT_UNKNOWN, RANK_NONE, REACH_SIBLINGS | REACH_CHILDREN},
    };
    size_t i = 0;

    while (*guesses[i].part &&
           !memmem(wchan.at, wchan.len, guesses[i].part, strlen(guesses[i].part)))
        i++;
    wait->state = guesses[i].state;
    wait->rank = guesses[i].rank;
    wait->reach = guesses[i].reach;
    wait->is_timed = wait->state == WAIT_TIMER;
    wait->signature = (int64_t)(WAIT_STATE_COUNT + i);
}
