/* Reads the bytes of the job's open connections, in turn. That takes each one's lock, so an errand
 * does it. */
#include <errno.h>

#include "sampler/network/internal.h"
#include "sampler/reader/reader.h"

enum { BATCH = 256 };

struct readings {
    struct errand errand;
    struct sockets diag;
    bool is_under_way;
    size_t count;
    struct reading {
        struct inet_id id;
        int status;
        struct inet_socket found;
    } items[BATCH];
};

static void read_batch(struct errand *errand)
{
    struct readings *readings = (struct readings *)errand;

    for (struct reading *item = readings->items; item < readings->items + readings->count; item++)
        item->status = sockets_find(&readings->diag, &item->id, &item->found);
}

static void release(struct errand *errand)
{
    sockets_close(&((struct readings *)errand)->diag);
}

static void take_reading(struct tick *tick, const struct reading *item)
{
    struct network *network = network_of(tick);
    struct job_socket *socket = job_socket_of(network, &item->id);

    if (!socket || socket->kind != SOCKET_CONNECTION || (item->status && item->status != -ENOENT))
        return;
    socket->is_missing = item->status || item->found.received_bytes == UNKNOWN;
    if (socket->is_missing) {
        /* One that was reset stays missing for as long as the job holds it. */
        if (network->gap_ns >= socket->seen_ns && tick->now_ns - socket->seen_ns > ABSENT_KEPT_NS)
            job_socket_close(tick, socket);
    } else if (item->found.sent_bytes == UNKNOWN) {
        tick_note(tick, "TCP traffic is unknown: it needs Linux 4.19 or later.");
        network->is_on = false;
        network->was_out_of_reach = true;
        sockets_close(&network->closings);
    } else {
        socket->seen_ns = tick->now_ns;
        network->is_moving |= job_socket_count(tick, socket, &item->found);
    }
}

static void take_batch(struct tick *tick, struct readings *readings)
{
    readings->is_under_way = false;
    network_of(tick)->paces[WORK_READINGS].owed_ns += readings->errand.cost_ns;
    errand_count_cost(tick, &readings->errand);
    for (size_t i = 0; i < readings->count; i++)
        take_reading(tick, &readings->items[i]);
}

/* False if it can't start, or has blocked. */
static bool run_batch(struct tick *tick, struct readings *readings)
{
    struct network *network = network_of(tick);
    struct list *connections = &network->sockets[SOCKET_CONNECTION];
    bool reads_only_host =
        tick->tree->processes.count == 1 && tree_find(tick->tree, tick->files.own_pid);

    for (readings->count = 0; readings->count < BATCH && network->unread; network->unread--) {
        struct job_socket *socket = LIST_ITEM(connections->first, struct job_socket, link);
        list_remove(connections, &socket->link);
        list_append(connections, &socket->link);
        readings->items[readings->count++].id = socket->id;
    }
    readings->is_under_way = errand_run(tick, &readings->errand, reads_only_host);
    if (!readings->is_under_way || !errand_wait(&readings->errand))
        return false;
    take_batch(tick, readings);
    return true;
}

void readings_take(struct tick *tick)
{
    struct network *network = network_of(tick);
    size_t count = network->sockets[SOCKET_CONNECTION].count;
    bool reads_all = tick->is_last || network->has_predating;

    /* The kernel goes on sending and receiving for a while after the job has gone to sleep. */
    if (reads_all || network->job_ran || network->is_moving || network->unread > count ||
        network->listed_ns == tick->now_ns)
        network->unread = count;
    network->has_predating = network->is_moving = false;
    if (!network->readings && count)
        network->readings = errand_open(tick, sizeof(struct readings), read_batch, release);

    struct readings *readings = network->readings;
    if (readings && readings->is_under_way && worker_is_idle(&readings->errand.worker))
        take_batch(tick, readings);
    bool is_free = readings && !readings->is_under_way;
    while (is_free && network->unread &&
           (reads_all || pace_left_ns(&network->paces[WORK_READINGS])))
        is_free = run_batch(tick, readings);
    if (reads_all && count && !is_free)
        network->gap_ns = tick->now_ns;
}

void readings_close(struct tick *tick)
{
    struct readings *readings = network_of(tick)->readings;

    errand_close(tick, readings ? &readings->errand : NULL);
}
