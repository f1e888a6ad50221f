/* The source: whether the job's traffic can be seen at all, and the order of a tick's work. */
#include <string.h>

#include "sampler/network/internal.h"

/* A whole download may fit between a launched job's first two samples. */
#define EARLY_LOOKS_EVERY_NS (10 * NS_PER_MS)
#define EARLY_LOOKS_FOR_NS (100 * NS_PER_MS)

/* Each kind of work gets one part in so many of a core. */
enum { PARTS_WITH_TCP = 500, PARTS_WITHOUT_TCP = 10000 };

const enum metric_id flow_metrics[FLOW_COUNT] = {M_NETWORK_SENT, M_NETWORK_RECEIVED,
                                                 M_NETWORK_RETRANSMITTED};

static void start(struct tick *tick)
{
    struct network *network = network_of(tick);

    network->has_started = true;
    if (tick->config->inspect == INSPECT_OFF)
        return;
    if (!tick->files.is_ours || tick->options.kernel) {
        tick_note(tick, "TCP traffic is unknown: it needs mssample's own /proc.");
        return;
    }
    network->diag.skips_figures = true;
    int status = sockets_probe(&network->diag);
    if (status) {
        tick_note(tick,
                  "TCP traffic is unknown: it needs the kernel's tcp_diag, which gave \"%s\".",
                  strerror(-status));
        return;
    }
    network->is_on = true;
    sockets_hear_closings(&network->closings); /* if not, each sample has a gap */
    holders_start(tick);
}

static void network_prepare_launch(struct tick *tick)
{
    start(tick);
    if (network_of(tick)->is_on)
        holders_note_outsider(tick, tick->files.own_pid);
}

static void pass_time(struct tick *tick)
{
    struct network *network = network_of(tick);

    for (enum work work = 0; work < WORK_COUNT; work++)
        pace_pass_time(&network->paces[work], tick->now_ns - network->paced_ns,
                       network->has_tcp ? PARTS_WITH_TCP : PARTS_WITHOUT_TCP);
    network->paced_ns = tick->now_ns;
}

static void network_read(struct tick *tick)
{
    struct network *network = network_of(tick);

    if (!network->has_started)
        start(tick);
    if (!network->is_on)
        return;
    pass_time(tick);
    holders_scan(tick);
    job_sockets_list(tick);
    closings_take(tick); /* after the listing, which may find the listener that they came to */
    readings_take(tick);
    if (tick->is_last)
        closings_await(tick);
    job_sockets_forget_old(tick);
    if (!network->waiting.count && !network->has_new)
        network->caught_up_ns = tick->now_ns;
}

static int64_t network_due_ns(struct tick *tick)
{
    const struct network *network = network_of(tick);
    int64_t due_ns = max64(network->early_look_ns, tick->now_ns) + EARLY_LOOKS_EVERY_NS;

    return network->is_on && tick->tree->reaper && tick->number == 1 && !tick->is_last &&
                   due_ns < tick->first_ns + EARLY_LOOKS_FOR_NS
               ? due_ns
               : INT64_MAX;
}

static bool network_drain(struct tick *tick, int64_t now_ns)
{
    if (now_ns >= network_due_ns(tick)) {
        network_of(tick)->early_look_ns = now_ns;
        holders_scan_launched(tick);
        job_sockets_list(tick);
    }
    return false;
}

static void append_count(struct tick *tick, enum metric_id metric, bool is_known, int64_t amount)
{
    if (is_known)
        store_add(tick->store, tick->tree->entity, metric, amount);
    else
        store_set(tick->store, tick->tree->entity, metric, UNKNOWN);
}

static void network_append(struct tick *tick)
{
    struct network *network = network_of(tick);
    bool is_known = network->is_on && (network->has_tcp || !network->was_out_of_reach);

    for (enum flow flow = 0; flow < FLOW_COUNT; flow++)
        append_count(tick, flow_metrics[flow], is_known, network->moved[flow]);
    append_count(tick, M_NETWORK_UNSEEN, network->is_on, network->unseen_bytes);
    append_count(tick, M_NETWORK_UNSEEN_CONNECTIONS, network->is_on, network->unseen_connections);
    append_count(tick, M_NETWORK_GAPS, network->is_on, network->gap_ns == tick->now_ns);
    append_count(tick, M_NETWORK_UNREADABLE, network->is_on, network->was_out_of_reach);
    peers_append(tick);
    memset(network->moved, 0, sizeof network->moved);
    network->unseen_bytes = network->unseen_connections = 0;
    network->was_out_of_reach = network->out_of_reach > 0;
    network->job_ran = false;
}

static void network_close(struct tick *tick)
{
    struct network *network = network_of(tick);

    readings_close(tick);
    job_sockets_free(network);
    sockets_close(&network->diag);
    sockets_close(&network->closings);
    proc_release(&tick->files, &network->sockstat);
    intmap_free(&network->outsiders_inodes);
    intmap_free_all(&network->peers_by_name);
    buffer_free(&network->fds);
}

const struct source network_source = {.state_bytes = sizeof(struct network),
                                      .part_bytes = {sizeof(struct holder)},
                                      .close = network_close,
                                      .prepare_launch = network_prepare_launch,
                                      .on_process = holders_on_process,
                                      .read = network_read,
                                      .append = network_append,
                                      .due_ns = network_due_ns,
                                      .drain = network_drain};
