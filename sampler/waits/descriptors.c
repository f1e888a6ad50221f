/* What a thread waits for when it waits for a descriptor, or for any of a set. */
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "sampler/waits/picture.h"

/* Of a larger set we take the oldest and the newest: a server's listeners, and its latest work. */
enum { WATCHES_MAX = 16, POLLED_MAX = 1024, EPOLL_PART_OF_CORE = 400 };

struct watches {
    struct watch items[WATCHES_MAX]; /* by descriptor */
    size_t count;
    bool has_more;
    int64_t fresh_until_ns; /* for an epoll */
};

void descriptor_read_link(const struct picture *picture, int tid, int fd, char out[LINK_TEXT_MAX])
{
    char path[48];

    snprintf(path, sizeof path, fd == AT_FDCWD ? "%d/cwd" : "%d/fd/%d", tid, fd);
    out[max64(0, readlinkat(picture->files->root, path, out, LINK_TEXT_MAX - 1))] = '\0';
}

static int read_info(struct picture *picture, const struct seen_thread *thread, int fd,
                     struct span *text)
{
    char name[32];

    snprintf(name, sizeof name, "fdinfo/%d", fd);
    return picture_read(picture, thread->process->pid, thread->tid, name, NULL, text);
}

static void add_pipe(struct wait *wait, const char *link, struct watch watch, bool is_alone)
{
    bool is_named = *link == '/';

    wait_add_lead(wait,
                  (struct lead){intmap_text_key(link), watch.is_write ? SIDE_READS : SIDE_WRITES,
                                WAIT_PIPE, watch_rank(watch, is_alone), .is_open = is_named},
                  is_named ? link : NULL);
}

static bool is_terminal(unsigned major, unsigned minor)
{
    enum { PTY_MAJORS = 8, MULTIPLEXER_MINOR = 2 };

    return major == TTY_MAJOR || (major == TTYAUX_MAJOR && minor != MULTIPLEXER_MINOR) ||
           (major >= UNIX98_PTY_SLAVE_MAJOR && major < UNIX98_PTY_SLAVE_MAJOR + PTY_MAJORS);
}

static void explain_file(struct picture *picture, struct seen_thread *thread, const char *link,
                         struct watch watch, bool is_alone)
{
    struct wait *wait = &thread->wait;
    struct statx file = {.stx_mode = S_IFREG};
    char path[48];

    /* Told not to, the file system doesn't ask its server. */
    snprintf(path, sizeof path, "%d/fd/%d", thread->tid, watch.fd);
    statx(picture->files->root, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file);
    if (S_ISFIFO(file.stx_mode)) {
        add_pipe(wait, link, watch, is_alone);
    } else if (!S_ISCHR(file.stx_mode)) {
        if (is_alone)
            wait_add_lead(wait, (struct lead){.state = WAIT_STORAGE, .rank = RANK_STORAGE}, link);
    } else if (is_terminal(file.stx_rdev_major, file.stx_rdev_minor)) {
        wait_add_lead(wait,
                      (struct lead){.state = WAIT_TERMINAL,
                                    .rank = watch_rank(watch, is_alone),
                                    .is_restful = true},
                      NULL);
    } else { /* a device, or the far side of a terminal that it gave to a child */
        wait_add_lead(wait, (struct lead){.state = WAIT_UNKNOWN, .rank = RANK_BLOCKED}, link);
        wait->reach |= REACH_CHILDREN;
    }
}

static void explain_anonymous(struct picture *picture, struct seen_thread *thread, const char *link,
                              struct watch watch, bool is_alone)
{
    struct wait *wait = &thread->wait;
    struct span info;

    if (strstr(link, "pidfd") && read_info(picture, thread, watch.fd, &info) == 0) {
        wait->state = WAIT_CHILD;
        wait->pid = wait->pid ? 0 : (int)max64(0, procfs_find_value(info, "Pid:"));
        wait->reach |= REACH_CHILDREN;
    } else if (strstr(link, "timerfd")) {
        wait->is_timed = true;
        if (is_alone)
            *wait = (struct wait){WAIT_TIMER, RANK_TIMER, .is_timed = true};
    } else { /* an eventfd, a signalfd, or another epoll */
        wait->reach |= REACH_SIBLINGS | REACH_CHILDREN;
    }
    wait->is_open = true;
}

void descriptor_explain(struct picture *picture, struct seen_thread *thread, struct watch watch,
                        bool is_alone)
{
    char link[LINK_TEXT_MAX];
    int64_t inode;

    descriptor_read_link(picture, thread->tid, watch.fd, link);
    struct span rest = span_from(link);
    if (*link == '/')
        explain_file(picture, thread, link, watch, is_alone);
    else if (span_starts_with(rest, "pipe:"))
        add_pipe(&thread->wait, link, watch, is_alone);
    else if (span_skip_prefix(&rest, "socket:[") && rest.len &&
             span_to_int(span_of(rest.at, rest.len - 1), &inode))
        peers_explain(picture, thread, watch, inode, is_alone);
    else
        explain_anonymous(picture, thread, link, watch, is_alone);
}

static void add_watch(struct watches *watches, struct watch watch)
{
    struct watch *items = watches->items;
    size_t at = 0;

    if (watches->count == WATCHES_MAX) {
        size_t middle = WATCHES_MAX / 2;
        watches->has_more = true;
        if (watch.fd > items[middle - 1].fd && watch.fd < items[middle].fd)
            return;
        middle -= watch.fd <= items[middle - 1].fd;
        memmove(&items[middle], &items[middle + 1], (--watches->count - middle) * sizeof *items);
    }
    while (at < watches->count && items[at].fd < watch.fd)
        at++;
    memmove(&items[at + 1], &items[at], (watches->count++ - at) * sizeof *items);
    items[at] = watch;
}

static void explain_set(struct picture *picture, struct seen_thread *thread,
                        const struct watches *watches)
{
    struct wait *wait = &thread->wait;

    wait->state = WAIT_IDLE;
    if (watches->count == 0 && wait->is_timed)
        *wait = (struct wait){WAIT_TIMER, RANK_TIMER, .is_timed = true};
    for (size_t i = 0; i < watches->count; i++)
        descriptor_explain(picture, thread, watches->items[i], watches->count == 1);
    /* An untimed wait for a set is also how a program waits for SIGCHLD. */
    if (!wait->is_timed)
        wait->reach |= watches->count ? REACH_CHILDREN : REACH_SIBLINGS | REACH_CHILDREN;
    wait->is_open |= watches->has_more || watches->count == 0;
}

static void set_unreadable(struct wait *wait)
{
    *wait = (struct wait){WAIT_UNKNOWN, .reach = REACH_SIBLINGS | REACH_CHILDREN, .is_open = true};
}

void descriptors_explain_poll(struct picture *picture, struct seen_thread *thread, uint64_t address,
                              uint64_t count)
{
    struct pollfd polled[POLLED_MAX];
    struct watches watches = {.has_more = (uint32_t)count > POLLED_MAX};

    count = watches.has_more ? POLLED_MAX : (uint32_t)count;
    if (count && !picture_read_memory(picture, thread, address, polled, count * sizeof *polled)) {
        set_unreadable(&thread->wait);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (polled[i].fd >= 0)
            add_watch(&watches, (struct watch){polled[i].fd, polled[i].events & POLLOUT});
    explain_set(picture, thread, &watches);
}

void descriptors_explain_select(struct picture *picture, struct seen_thread *thread,
                                const struct call *call)
{
    int count = (int)clamp64((int)call->arguments[0], 0, FD_SETSIZE);
    struct watches watches = {0};

    for (int is_write = 0; is_write < 2 && count; is_write++) {
        uint64_t address = call->arguments[1 + is_write];
        fd_set set = {0};
        if (address &&
            !picture_read_memory(picture, thread, address, &set,
                                 (size_t)(count + NFDBITS - 1) / NFDBITS * NFDBITS / 8)) {
            set_unreadable(&thread->wait);
            return;
        }
        for (int fd = 0; fd < count; fd++)
            if (FD_ISSET(fd, &set))
                add_watch(&watches, (struct watch){fd, is_write});
    }
    explain_set(picture, thread, &watches);
}

/* The kernel holds the epoll's lock while it lists it, so a large one is read seldom. */
void descriptors_explain_epoll(struct picture *picture, struct seen_thread *thread, int fd)
{
    int64_t key = (int64_t)thread->process->pid << 32 | (uint32_t)fd;
    struct watches *watches = intmap_get(&picture->epolls, key);
    int64_t before_ns = own_cpu_ns(), watched;
    uint64_t events;
    struct span info;

    if (!watches)
        watches = intmap_add_new(&picture->epolls, key, sizeof *watches);
    if (watches && watches->has_more && watches->fresh_until_ns > picture->now_ns) {
        explain_set(picture, thread, watches);
        return;
    }
    if (!watches || read_info(picture, thread, fd, &info)) {
        set_unreadable(&thread->wait);
        return;
    }
    *watches = (struct watches){0};
    while (procfs_next_watched(&info, &watched, &events))
        if (events & (EPOLLIN | EPOLLOUT)) /* an edge-triggered one asks for both, and reads */
            add_watch(watches,
                      (struct watch){(int)watched,
                                     events & EPOLLOUT && !(events & EPOLLET && events & EPOLLIN)});
    watches->fresh_until_ns = picture->now_ns + (own_cpu_ns() - before_ns) * EPOLL_PART_OF_CORE;
    explain_set(picture, thread, watches);
}
