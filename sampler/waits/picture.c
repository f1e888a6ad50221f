/* Keeps the picture's tasks: those that the tick tells of, and those born since. */
#include <stdlib.h>
#include <sys/uio.h>

#include "sampler/waits/picture.h"

#define WARM_AFTER_BIRTH_NS (2 * NS_PER_S)
#define WARM_AFTER_WAKING_NS (10 * NS_PER_S)

enum { NEWBORNS_MAX = 64, LISTED_THREADS_MAX = 1000, CACHED_MAX = 4096 };

bool picture_avoids(const struct picture *picture, int pid)
{
    const int *pids = (const void *)picture->avoided.data;

    for (size_t i = 0; i < picture->avoided.len / sizeof *pids; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

int picture_read(struct picture *picture, int pid, int tid, const char *name, struct held *held,
                 struct span *text)
{
    picture->errand->pid = pid;
    return proc_read(picture->files, (struct proc_path){pid, tid, name, false}, held, HOLD_IF_ANY,
                     text);
}

bool picture_read_status(struct picture *picture, int pid, int tid, struct task_status *out)
{
    struct span text;
    return picture_read(picture, pid, tid, "status", NULL, &text) == 0 &&
           procfs_parse_status(text, out) == 0;
}

bool picture_read_memory(struct picture *picture, const struct seen_thread *thread,
                         uint64_t address, void *out, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
    struct iovec theirs = {(void *)(uintptr_t)address, size};

    picture->errand->pid = thread->process->pid;
    return process_vm_readv(thread->tid, &(struct iovec){out, size}, 1, &theirs, 1, 0) ==
           (ssize_t)size;
}

struct span picture_read_name(struct picture *picture, int pid, int tid)
{
    struct span text;

    if (picture_read(picture, pid, tid, "comm", NULL, &text) || text.len == 0)
        return span_from("");
    return span_of(text.at, text.len - 1);
}

int64_t picture_random(struct picture *picture, int64_t limit)
{
    picture->random = picture->random * UINT64_C(6364136223846793005) + 1;
    return (int64_t)((double)(picture->random >> 12) / 0x1p52 * (double)limit);
}

static void set_parent(struct picture *picture, struct seen_process *process,
                       struct seen_process *parent)
{
    if (process->parent)
        list_remove(&process->parent->children, &process->sibling_link);
    else if (list_holds(&picture->roots, &process->root_link))
        list_remove(&picture->roots, &process->root_link);
    process->parent = parent;
    if (parent)
        list_insert_before(&parent->children, parent->children.first, &process->sibling_link);
    else
        list_append(&picture->roots, &process->root_link);
}

static struct seen_process *add_process(struct picture *picture, int pid,
                                        struct seen_process *parent)
{
    struct seen_process *process = intmap_add_new(&picture->processes, pid, sizeof *process);

    if (process) {
        process->pid = pid;
        set_parent(picture, process, parent);
    }
    return process;
}

static void drop_if_empty(struct picture *picture, struct seen_process *process)
{
    if (process->active.count || process->idle.count)
        return;
    LIST_EACH_SAFE (struct seen_process, child, &process->children, sibling_link)
        set_parent(picture, child, NULL);
    set_parent(picture, process, NULL);
    list_remove(&picture->roots, &process->root_link);
    openers_forget(picture, process);
    walker_forget(process);
    intmap_remove(&picture->processes, process->pid);
    free(process);
}

void picture_set_idle(struct seen_thread *thread, bool is_idle)
{
    struct seen_process *process = thread->process;
    struct list *to = is_idle ? &process->idle : &process->active;

    list_remove(thread->is_idle ? &process->idle : &process->active, &thread->link);
    list_insert_before(to, to->first, &thread->link);
    thread->is_idle = is_idle;
}

void picture_heat(struct picture *picture, struct seen_thread *thread)
{
    if (!thread_is_hot(picture, thread))
        list_append(&picture->hot, &thread->hot_link);
    picture_set_idle(thread, false);
    openers_note_run(picture, thread->process);
}

static struct seen_thread *add_thread(struct picture *picture, struct seen_process *process,
                                      int tid)
{
    struct seen_thread *thread = intmap_add_new(&picture->threads, tid, sizeof *thread);

    if (!thread)
        return NULL;
    thread->process = process;
    thread->tid = tid;
    list_append(&process->active, &thread->link);
    if (tid == process->pid)
        process->main = thread;
    picture->newborns++;
    picture_heat(picture, thread);
    return thread;
}

static void drop_thread(struct picture *picture, struct seen_thread *thread)
{
    struct seen_process *process = thread->process;

    list_remove(thread->is_idle ? &process->idle : &process->active, &thread->link);
    list_discard(&picture->hot, &thread->hot_link);
    list_discard(&picture->suspects, &thread->suspect_link);
    list_discard(&picture->walker.unwalked, &thread->unwalked_link);
    list_discard(&picture->contenders, &thread->contender_link);
    if (process->main == thread)
        process->main = NULL;
    picture->newborns -= !thread->is_known;
    picture->has_lost_thread = true;
    proc_release(picture->files, &thread->syscall);
    proc_release(picture->files, &thread->schedstat);
    intmap_remove(&picture->threads, thread->tid);
    wait_clear(&thread->wait);
    free(thread->last_peer);
    free(thread);
    drop_if_empty(picture, process);
}

static bool descends_from(const struct seen_process *process, const struct seen_process *ancestor)
{
    while (process && process != ancestor)
        process = process->parent;
    return process;
}

static void update_process(struct picture *picture, struct seen_process *process,
                           const struct thread_news *news)
{
    struct seen_process *parent = intmap_get(&picture->processes, news->ppid);

    if (parent != process->parent && !descends_from(parent, process))
        set_parent(picture, process, parent);
    if (process->execs != news->execs) {
        process->is_refused = process->knows_background = false;
        process->rescan_ns = process->rescan_gap_ns = 0;
        walker_forget(process);
    }
    process->execs = news->execs;
    process->is_target = news->is_target;
    process->is_known = true;
}

/* It ran in a sample that lay between its last reading and its timeout, so something woke it. A
 * reading after the rest would come too late to tell. */
static bool woke_early(const struct picture *picture, const struct seen_thread *thread)
{
    return picture->tick_ns - picture->interval_ns > thread->habit.checked_ns &&
           picture->tick_ns < thread->habit.expiry_ns;
}

static void take_news(struct picture *picture, const struct thread_news *news)
{
    struct seen_thread *thread = intmap_get(&picture->threads, news->tid);

    if (thread && (news->has_ended || thread->is_gone || thread->process->pid != news->pid)) {
        drop_thread(picture, thread);
        thread = NULL;
    }
    if (news->has_ended) {
        picture->progress_ns = picture->tick_ns;
        picture->has_lost_thread = true;
        return;
    }
    struct seen_process *process = intmap_get(&picture->processes, news->pid);
    if (!process && !(process = add_process(picture, news->pid, NULL)))
        return;
    if (!thread && !(thread = add_thread(picture, process, news->tid))) {
        drop_if_empty(picture, process);
        return;
    }
    update_process(picture, process, news);
    if (news->run_ns - thread->run_ns > picture->interval_ns / HABIT_WORKS_ONE_IN ||
        news->operator_key != thread->operator_key || woke_early(picture, thread))
        thread->rest_until_ns = 0;
    thread->operator_key = news->operator_key;
    thread->is_ours |= news->is_ours;
    thread->has_woken |= thread->is_known && thread->read_look && news->run_ns != thread->run_ns;
    thread->has_run |= news->run_ns != thread->run_ns;
    thread->unseen_ns += thread->is_known ? max64(0, news->run_ns - thread->run_ns) : 0;
    thread->predates_run = news->predates_run && !thread->read_look;
    thread->run_ns = news->run_ns;
    thread->news_ns = picture->tick_ns;
    thread->warm_until_ns =
        picture->tick_ns + (thread->has_woken ? WARM_AFTER_WAKING_NS : WARM_AFTER_BIRTH_NS);
    picture->warm_until_ns = max64(picture->warm_until_ns, thread->warm_until_ns);
    thread->reported = 0; /* its operator may have changed */
    picture->newborns -= !thread->is_known;
    thread->is_known = true;
    picture_heat(picture, thread);
}

void picture_take_letter(struct picture *picture, const struct letter *letter)
{
    const struct thread_news *news = (const void *)letter->threads.data;

    picture->tick_ns = letter->now_ns;
    picture->first_ns = letter->first_ns;
    picture->interval_ns = letter->interval_ns;
    picture->cpus = letter->cpus;
    buffer_reset(&picture->avoided);
    buffer_add(&picture->avoided, letter->avoided.data, letter->avoided.len);
    for (size_t i = 0; i < letter->threads.len / sizeof *news; i++)
        take_news(picture, &news[i]);
}

int64_t picture_still_until_ns(const struct picture *picture)
{
    const struct visit *visits = (const void *)picture->visits.data;
    int64_t until_ns = INT64_MAX;

    if (picture->has_lost_thread || picture->walker.unwalked.count) /* `visits` may hold that one */
        return 0;
    LIST_EACH (struct seen_thread, thread, &picture->hot, hot_link)
        if (!thread->is_ours)
            until_ns =
                min64(until_ns, thread_is_resting(picture, thread) ? thread->rest_until_ns : 0);
    for (size_t i = 0; until_ns && i < picture->visits.len / sizeof *visits; i++)
        if (thread_is_warm(picture, visits[i].thread) &&
            (visits[i].kind == LINK_READ || !thread_is_resting(picture, visits[i].thread)))
            until_ns = 0;
    return until_ns;
}

static void read_last_pid(struct picture *picture)
{
    int64_t last_pid = UNKNOWN;
    struct span text;

    if (picture_read(picture, 0, 0, "loadavg", &picture->loadavg, &text) == 0)
        procfs_parse_loadavg(text, &last_pid);
    if (last_pid <= 0 || last_pid != picture->last_pid)
        picture->forked_ns = picture->now_ns;
    picture->last_pid = last_pid;
    picture->last_pid_look = picture->look;
}

static bool may_find_newborn(struct picture *picture)
{
    if (picture->last_pid_look != picture->look)
        read_last_pid(picture);
    return picture->newborns < NEWBORNS_MAX &&
           picture->forked_ns > picture->tick_ns - max64(picture->interval_ns, NS_PER_S);
}

struct seen_thread *picture_find_thread(struct picture *picture, struct seen_process *process,
                                        int tid)
{
    struct seen_thread *thread = intmap_get(&picture->threads, tid);

    if (thread || tid <= 0 || !may_find_newborn(picture))
        return thread && thread->process == process ? thread : NULL;
    struct span name = picture_read_name(picture, process->pid, tid);
    return name.len ? add_thread(picture, process, tid) : NULL;
}

static void find_children_of(struct picture *picture, struct seen_process *process, int tid)
{
    struct span text;
    int64_t pid;

    if (picture_read(picture, process->pid, tid, "children", NULL, &text))
        return;
    while (picture->newborns < NEWBORNS_MAX && span_to_int(span_next_word(&text), &pid)) {
        /* A program that samples itself may have children that the tick leaves out. */
        if (pid == picture->own_pid || intmap_get(&picture->threads, pid) ||
            intmap_get(&picture->processes, pid))
            continue;
        struct seen_process *child = add_process(picture, (int)pid, process);
        if (child && !add_thread(picture, child, (int)pid))
            drop_if_empty(picture, child);
    }
}

void picture_find_children(struct picture *picture, struct seen_thread *thread)
{
    struct seen_process *process = thread->process;

    if (!thread_is_warm(picture, thread) || !may_find_newborn(picture))
        return;
    find_children_of(picture, process, thread->tid);
    if (process->main && thread != process->main && thread_is_warm(picture, process->main))
        find_children_of(picture, process, process->pid);
}

void picture_find_threads(struct picture *picture, struct seen_process *process)
{
    int64_t count = (int64_t)(process->active.count + process->idle.count);

    if (process->listed_look == picture->look || !may_find_newborn(picture) ||
        count > LISTED_THREADS_MAX)
        return;
    process->listed_look = picture->look;
    LIST_EACH (struct seen_thread, thread, &process->active, link)
        count -= thread->is_gone;
    if (proc_count_threads(picture->files, process->pid) <= count ||
        proc_list(picture->files, (struct proc_path){.pid = process->pid, .name = "task"},
                  &picture->ids))
        return;
    for (size_t i = 0; i < picture->ids.len / sizeof(int); i++)
        picture_find_thread(picture, process, ((const int *)(void *)picture->ids.data)[i]);
}

void picture_end_look(struct picture *picture)
{
    LIST_EACH_SAFE (struct seen_thread, thread, &picture->hot, hot_link) {
        if (thread->is_gone && !thread->is_known) {
            drop_thread(picture, thread);
        } else if (thread->is_known && thread->news_ns < picture->tick_ns &&
                   (thread->is_gone || !thread_is_running(thread))) {
            list_remove(&picture->hot, &thread->hot_link);
            proc_release(picture->files, &thread->schedstat);
            if (!thread->has_woken || !proc_has_plenty(picture->files))
                proc_release(picture->files, &thread->syscall);
        }
    }
    struct intmap *caches[] = {&picture->strangers, &picture->connections, &picture->epolls,
                               &picture->listeners};
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        if (caches[i]->count > CACHED_MAX)
            intmap_free_all(caches[i]);
}

void picture_free(struct picture *picture)
{
    while (picture->roots.first) {
        struct seen_process *root = LIST_ITEM(picture->roots.first, struct seen_process, root_link);
        drop_thread(picture, LIST_ITEM(root->active.first ? root->active.first : root->idle.first,
                                       struct seen_thread, link));
    }
    proc_release(picture->files, &picture->loadavg);
    walker_free(&picture->walker);
    sockets_close(&picture->sockets);
    reports_free(&picture->reports);
    struct intmap *maps[] = {&picture->threads,       &picture->processes,   &picture->files_by_key,
                             &picture->strangers,     &picture->connections, &picture->epolls,
                             &picture->clock_offsets, &picture->listeners};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        intmap_free_all(maps[i]);
    struct buffer *buffers[] = {&picture->avoided, &picture->ids, &picture->visits,
                                &picture->described, &picture->deadlocked};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}
