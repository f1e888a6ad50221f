/* An entity for each peer that the job exchanges bytes with. One with no name has the rest. */
#include <stdlib.h>

#include "sampler/network/internal.h"

#define IDLE_KEPT_NS (10 * NS_PER_S)

/* A crowd of light peers leaves as many places to heavy ones. */
enum { LIGHT_PEERS_MAX = 64, PEERS_MAX = 128, HEAVY_BYTES = 1 << 20 };

struct peer {
    struct link link;
    struct address_text name, from;
    struct wire wire;
    struct entity *entity;
    int64_t moved[FLOW_COUNT], moved_ns;
};

/* A client's port says nothing, and differs each time. */
static struct address_text name_of(const struct tick *tick, const struct job_socket *socket)
{
    return !tick->config->arguments ? (struct address_text){""}
           : socket->is_accepted    ? inet_peer_host(&socket->id)
                                    : inet_peer_address(&socket->id);
}

static struct peer *peer_named(struct network *network, struct address_text name, size_t most)
{
    struct peer *peer = intmap_get(&network->peers_by_name, intmap_text_key(name.text));

    if (!peer && network->peers.count < most &&
        (peer =
             intmap_add_new(&network->peers_by_name, intmap_text_key(name.text), sizeof *peer))) {
        peer->name = name;
        list_append(&network->peers, &peer->link);
    }
    return peer;
}

void peers_book(struct tick *tick, const struct job_socket *socket, const int64_t bytes[FLOW_COUNT],
                struct wire wire)
{
    struct network *network = network_of(tick);
    bool is_heavy = socket->counted[FLOW_SENT] + socket->counted[FLOW_RECEIVED] >= HEAVY_BYTES;
    struct peer *peer =
        peer_named(network, name_of(tick, socket), is_heavy ? PEERS_MAX : LIGHT_PEERS_MAX);

    if (!peer)
        peer = peer_named(network, (struct address_text){""}, SIZE_MAX);
    for (enum flow flow = 0; flow < FLOW_COUNT; flow++)
        network->moved[flow] += bytes[flow];
    if (!peer) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return;
    }
    for (enum flow flow = 0; flow < FLOW_COUNT; flow++)
        peer->moved[flow] += bytes[flow];
    peer->moved_ns = tick->now_ns;
    if (!peer->entity)
        peer->from = inet_own_host(&socket->id);
    peer->wire.busy_us = max64(peer->wire.busy_us, wire.busy_us);
    peer->wire.seen_busy += wire.seen_busy;
    peer->wire.seen_full += wire.seen_full;
    if (wire.shortest_trip_us > 0)
        peer->wire.shortest_trip_us = wire.shortest_trip_us;
}

static void append_peer(struct tick *tick, struct peer *peer)
{
    struct store *store = tick->store;

    if (!peer->entity) {
        struct identity is = {
            .scope = SCOPE_PEER, .id = network_of(tick)->peers_made++, .name = "peer"};
        peer->entity = store_add_entity(store, &is, store_newest(store));
        if (*peer->name.text) {
            store_set_fact(store, peer->entity, A_ON, UNKNOWN, span_from(peer->name.text));
            store_set_fact(store, peer->entity, A_FROM, UNKNOWN, span_from(peer->from.text));
        }
    }
    for (enum flow flow = 0; flow < FLOW_COUNT; flow++) {
        store_add(store, peer->entity, flow_metrics[flow], peer->moved[flow]);
        peer->moved[flow] = 0;
    }
    store_add(store, peer->entity, M_NETWORK_BUSY, peer->wire.busy_us);
    store_add(store, peer->entity, M_NETWORK_SEEN_BUSY, peer->wire.seen_busy);
    store_add(store, peer->entity, M_NETWORK_SEEN_FULL, peer->wire.seen_full);
    if (peer->wire.shortest_trip_us)
        store_set(store, peer->entity, M_NETWORK_ROUND_TRIP, peer->wire.shortest_trip_us);
    peer->wire = (struct wire){0};
}

/* In a crowd an idle one gives up its place. If it comes back, the ledger joins its rows. */
void peers_append(struct tick *tick)
{
    struct network *network = network_of(tick);
    bool is_crowded = network->peers.count >= LIGHT_PEERS_MAX;

    LIST_EACH_SAFE (struct peer, peer, &network->peers, link) {
        if (peer->moved_ns == tick->now_ns) {
            append_peer(tick, peer);
        } else if (is_crowded && tick->now_ns - peer->moved_ns > IDLE_KEPT_NS) {
            store_end_entity(tick->store, peer->entity, store_newest(tick->store));
            list_remove(&network->peers, &peer->link);
            intmap_remove(&network->peers_by_name, intmap_text_key(peer->name.text));
            free(peer);
        }
    }
}
