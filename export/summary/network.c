/* The job's TCP traffic and its peers. */
#include "export/summary/sections.h"

enum { PEER_ROWS = 20 };

static const struct {
    enum field_id field;
    enum metric_id metric;
} flows[] = {{F_NETWORK_SENT_BYTES, M_NETWORK_SENT},
             {F_NETWORK_RECEIVED_BYTES, M_NETWORK_RECEIVED},
             {F_NETWORK_RETRANSMITTED_BYTES, M_NETWORK_RETRANSMITTED}};

/* The heaviest peers that have a name and some traffic. Returns how many. */
static size_t find_peers(const struct summary *summary, const struct row *peers[PEER_ROWS])
{
    const struct page *page = &summary->ledger.pages[BOOK_PEERS];
    size_t count = 0;

    for (size_t i = 0; i < page->count && count < PEER_ROWS; i++)
        if (facts_text(page->rows[i]->facts, A_ON) &&
            (row_weight(page->rows[i]) || *row_total(page->rows[i], M_NETWORK_RETRANSMITTED) > 0))
            peers[count++] = page->rows[i];
    return count;
}

static void write_peer(struct encoder *json, const char *name, const int64_t *bytes)
{
    encode_begin(json, NULL, true, 0);
    encode_text(json, "peer", name);
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        encode_number(json, summary_fields[flows[i].field].name, bytes[i], 0);
    json->as->end(json, true);
}

void summary_network_keys(const struct summary *summary, struct encoder *json)
{
    const struct row *peers[PEER_ROWS];
    size_t count = find_peers(summary, peers);
    int64_t bytes[COUNT_OF(flows)], rest[COUNT_OF(flows)];

    if (summary->values[F_NETWORK_SENT_BYTES] == UNKNOWN) {
        encode_text(json, "peers", NULL);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        rest[i] = max64(0, summary->values[flows[i].field]);
    encode_begin(json, "peers", false, 0);
    for (size_t peer = 0; peer < count; peer++) {
        for (size_t i = 0; i < COUNT_OF(flows); i++) {
            bytes[i] = *row_total(peers[peer], flows[i].metric);
            rest[i] -= clamp64(bytes[i], 0, rest[i]);
        }
        write_peer(json, facts_text(peers[peer]->facts, A_ON), bytes);
    }
    if (rest[0] || rest[1] || rest[2])
        write_peer(json, NULL, rest);
    json->as->end(json, false);
}

static void say_traffic(const struct summary *summary, int64_t moved, struct buffer *out)
{
    const struct row *peers[PEER_ROWS];
    int64_t resent = summary->values[F_NETWORK_RETRANSMITTED_BYTES];

    buffer_printf(out, "It received %s and sent %s over TCP",
                  summary_text(summary, F_NETWORK_RECEIVED_BYTES).text,
                  summary_text(summary, F_NETWORK_SENT_BYTES).text);
    if (find_peers(summary, peers) && row_weight(peers[0]) > moved / 2) {
        buffer_add_text(out, row_weight(peers[0]) < moved ? ", mostly with " : ", with ");
        text_add_printable(out, facts_text(peers[0]->facts, A_ON));
    }
    if (resent >= 64 * KIB && resent >= summary->values[F_NETWORK_SENT_BYTES] / 100)
        buffer_printf(out, ", and had to resend %s", text_bytes(resent).text);
    buffer_add_text(out, ".\n");
}

/* Unseen connections may be anyone's, so a job that was never seen to use TCP hears nothing. */
void summary_say_network(const struct summary *summary, struct buffer *out)
{
    int64_t moved =
        add_known(summary->values[F_NETWORK_SENT_BYTES], summary->values[F_NETWORK_RECEIVED_BYTES]);
    int64_t unseen = summary->values[F_NETWORK_UNSEEN_BYTES];
    int64_t connections = summary->values[F_NETWORK_UNSEEN_CONNECTIONS];
    bool may_hide_much = unseen >= max64(MIB, moved / 10);

    if (moved <= 0 || (moved < MIB && !may_hide_much))
        return;
    say_traffic(summary, moved, out);
    if (unseen == UNKNOWN)
        buffer_add_text(
            out, "  It may have moved much more: some connections closed before they were read.\n");
    else if (may_hide_much)
        buffer_printf(
            out, "  Another %s may be its own: %s connection%s closed too soon to tell whose.\n",
            text_bytes(unseen).text, text_fixed(connections, 0).text, connections == 1 ? "" : "s");
}
