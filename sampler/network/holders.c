/* Finds the sockets among the job's descriptors. A process is scanned only if it ran, and some TCP
 * socket came or went. Only links are read, which never touches the file behind one. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "sampler/network/internal.h"

/* A socket that is handed over by another process moves no count. */
#define RESCAN_EVERY_NS (10 * NS_PER_S)

enum { LAUNCHED_MAX = 16 };

/* The number in a link such as "socket:[123]". 0 for another kind, or a negative errno. */
static int64_t read_link(struct tick *tick, int pid, const char *name, const char *kind)
{
    char path[64], link[48];
    int64_t number;

    snprintf(path, sizeof path, "%d/%s", pid, name);
    ssize_t len = readlinkat(tick->files.root, path, link, sizeof link);
    if (len <= 0)
        return error_from_errno();
    struct span text = span_of(link, (size_t)len - 1);
    return span_skip_prefix(&text, kind) && span_to_int(text, &number) ? number : 0;
}

/* Leaves an int64_t in `inodes` for each descriptor that is a socket. */
static int list_inodes(struct tick *tick, int pid, struct buffer *inodes)
{
    struct buffer *fds = &network_of(tick)->fds;
    int status = proc_list(&tick->files, (struct proc_path){.pid = pid, .name = "fd"}, fds);

    buffer_add(fds, &(int){0}, sizeof(int)); /* proc_list leaves out 0 */
    for (size_t i = 0; status == 0 && i < fds->len / sizeof(int); i++) {
        char name[24];
        snprintf(name, sizeof name, "fd/%d", ((const int *)(void *)fds->data)[i]);
        int64_t inode = read_link(tick, pid, name, "socket:[");
        if (inode > 0)
            buffer_add(inodes, &inode, sizeof inode);
        else if (inode == -EACCES)
            status = -EACCES;
    }
    return status ? status : inodes->failed ? -ENOMEM : 0;
}

void holders_start(struct tick *tick)
{
    network_of(tick)->namespace = read_link(tick, tick->files.own_pid, "ns/net", "net:[");
}

bool holders_note_outsider(struct tick *tick, int pid)
{
    struct network *network = network_of(tick);
    struct buffer inodes = {0};
    bool is_whole = list_inodes(tick, pid, &inodes) == 0;

    for (size_t i = 0; i < inodes.len / sizeof(int64_t); i++)
        is_whole &= intmap_put(&network->outsiders_inodes,
                               ((const int64_t *)(void *)inodes.data)[i], network);
    buffer_free(&inodes);
    return is_whole;
}

static void set_reach(struct network *network, struct holder *holder, bool is_out_of_reach)
{
    network->out_of_reach += (int)is_out_of_reach - (int)holder->is_out_of_reach;
    network->was_out_of_reach |= is_out_of_reach;
    holder->is_out_of_reach = is_out_of_reach;
}

void holders_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    struct network *network = network_of(tick);
    struct holder *holder = process ? holder_of(process) : NULL;

    if (!holder)
        return;
    if (news->kind == TASK_PREDATES_RUN) {
        holder->has_past = true;
    } else if (news->kind == TASK_EXECED) {
        holder->is_checked = false;
    } else if (news->kind == TASK_ENDED || news->kind == TASK_FREED) {
        network->job_ran |= news->kind == TASK_ENDED;
        set_reach(network, holder, false);
        list_discard(&network->waiting, &holder->link);
    }
}

/* True if they have moved. Where one socket came and another went, the closing stirs us instead. */
static bool read_socket_counts(struct tick *tick)
{
    struct network *network = network_of(tick);
    struct span text = {0};
    struct socket_counts counts = {0};
    bool is_read = proc_read(&tick->files, (struct proc_path){.name = "net/sockstat"},
                             &network->sockstat, HOLD_IF_ANY, &text) == 0 &&
                   procfs_parse_sockstat(text, &counts) == 0;

    /* An accept() adds only to the count of all kinds. */
    if (!network->has_tcp)
        counts.all_kinds = 0;
    bool have_moved = !is_read || memcmp(&counts, &network->counts, sizeof counts) != 0;
    if (have_moved)
        stir(tick);
    network->counts = counts;
    return have_moved;
}

/* One worker of a server has its listener from its parent, and so have its siblings. They show that
 * where the parent is root's. False if nothing can. */
static bool note_family(struct tick *tick, int parent)
{
    struct span text;
    int64_t sibling;

    if (holders_note_outsider(tick, parent))
        return true;
    if (proc_read(&tick->files, (struct proc_path){parent, parent, "children", true}, NULL,
                  HOLD_NEVER, &text))
        return false;
    while (span_to_int(span_next_word(&text), &sibling))
        if (!tree_find(tick->tree, (int)sibling))
            holders_note_outsider(tick, (int)sibling);
    return true;
}

/* `older` is the process, if what it holds predates the run. */
static int scan(struct tick *tick, int pid, const struct process *older)
{
    struct network *network = network_of(tick);
    struct buffer inodes = {0};
    int status = list_inodes(tick, pid, &inodes);
    bool may_share =
        inodes.len && older && !older->parent && older->ppid && !note_family(tick, older->ppid);

    for (size_t i = 0; i < inodes.len / sizeof(int64_t); i++) {
        int64_t inode = ((const int64_t *)(void *)inodes.data)[i];
        struct job_socket *socket = intmap_get(&network->by_inode, inode);
        if (!socket && (socket = job_socket_add(tick, inode))) {
            socket->is_shared = may_share || intmap_get(&network->outsiders_inodes, inode);
            socket->predates_run = older || socket->is_shared;
            network->has_predating |= socket->predates_run;
        }
        if (socket && socket->kind == SOCKET_UNLISTED)
            socket->seen_ns = tick->now_ns;
    }
    buffer_free(&inodes);
    return status;
}

static void look_at(struct tick *tick, struct process *process)
{
    struct network *network = network_of(tick);
    struct holder *holder = holder_of(process);
    int pid = process->living_tid ? process->living_tid : process->pid;
    int64_t namespace = read_link(tick, pid, "ns/net", "net:[");
    bool is_elsewhere = namespace > 0 && namespace != network->namespace;
    int status = namespace == -EACCES ? -EACCES : 0;

    if (status == 0 && holder->wants_scan && !is_elsewhere)
        status = scan(tick, pid, holder->has_past ? process : NULL);
    /* An exiting process's files become root's. */
    bool is_denied = status == -EACCES && process_has_memory(tick, process);

    if (is_elsewhere)
        tick_note(tick,
                  "The TCP traffic of %s (%d) is unknown: it is in another network namespace. Run "
                  "mssample in that one.",
                  process->name, process->pid);
    if (is_denied)
        tick_note(tick,
                  "The TCP traffic of %s (%d) is unknown: its descriptors can't be read. Run "
                  "mssample as its user, or as root.",
                  process->name, process->pid);
    if (proc_means_shortage(status))
        network->gap_ns = tick->now_ns;
    set_reach(network, holder, is_elsewhere || is_denied);
    *holder = (struct holder){.scanned_ns = tick->now_ns,
                              .is_checked = true,
                              .has_run = !holder->wants_scan,
                              .is_out_of_reach = holder->is_out_of_reach};
}

/* New programs go first, since they may not last. */
static void enqueue(struct tick *tick, struct process *process)
{
    struct network *network = network_of(tick);
    struct holder *holder = holder_of(process);

    /* The counts may move a tick before its run shows, and a closing is heard after this. */
    holder->wants_scan |= network->stirred_tick >= tick->number - 1 ||
                          (holder->scanned_ns ? tick->now_ns - holder->scanned_ns > RESCAN_EVERY_NS
                                              : network->has_tcp);
    if ((holder->wants_scan || !holder->is_checked) &&
        !list_holds(&network->waiting, &holder->link))
        list_insert_before(&network->waiting, holder->is_checked ? NULL : network->waiting.first,
                           &holder->link);
}

static struct process *process_of(const struct link *link)
{
    return list_owner(link,
                      part_offsets[OF_PROCESS][SOURCE_NETWORK] + offsetof(struct holder, link));
}

void holders_scan(struct tick *tick)
{
    struct network *network = network_of(tick);
    bool has_counts = false;

    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct holder *holder = holder_of(process);
        if (process->state != PROCESS_LIVING)
            continue;
        if (process->ran_tick == tick->number || !holder->is_checked) {
            if (!has_counts)
                read_socket_counts(tick);
            has_counts = network->job_ran = holder->has_run = true;
        }
        /* What it holds now predates the run, and what it holds later may not. */
        if (holder->has_past) {
            holder->wants_scan = true;
            look_at(tick, process);
        } else if (holder->has_run) {
            enqueue(tick, process);
        }
    }
    if (!network->waiting.count)
        return;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    while (network->waiting.count && (tick->is_last || pace_left_ns(&network->paces[WORK_SCANS]))) {
        struct process *process = process_of(network->waiting.first);
        list_remove(&network->waiting, network->waiting.first);
        look_at(tick, process);
        cpu_ns = charge(network, WORK_SCANS, cpu_ns);
    }
}

/* The tree learns of children only at a sample, so this follows them by itself. */
void holders_scan_launched(struct tick *tick)
{
    struct network *network = network_of(tick);
    const struct process *target = tree_first_target(tick->tree);
    int pids[LAUNCHED_MAX] = {target ? target->pid : 0};

    if (!target || !read_socket_counts(tick))
        return;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0, count = 1; i < count && pace_left_ns(&network->paces[WORK_SCANS]); i++) {
        struct span text = {0};
        int64_t child;
        scan(tick, pids[i], NULL);
        if (proc_read(&tick->files, (struct proc_path){pids[i], pids[i], "children", false}, NULL,
                      HOLD_NEVER, &text) == 0)
            while (count < LAUNCHED_MAX && span_to_int(span_next_word(&text), &child))
                pids[count++] = (int)child;
        cpu_ns = charge(network, WORK_SCANS, cpu_ns);
    }
}
