/* The links between a job's hosts, and the findings on how its ranks communicate. */
#include "cluster/intake.h"
#include "cluster/report.h"

#define MATTERS_SHARE 0.25
#define LOSSY_MATTERS_SHARE 0.1

/* Of "192.0.2.7:9000", "[2001:db8::1]:9000", or either with no port. */
static struct span address_of(const char *peer)
{
    const char *colon = strrchr(peer, ':');

    if (*peer == '[')
        return span_of(peer + 1, strcspn(peer + 1, "]"));
    return colon && colon == strchr(peer, ':') ? span_of(peer, (size_t)(colon - peer))
                                               : span_from(peer);
}

void links_store(struct database *database, int64_t recording, const struct ledger *ledger)
{
    const struct page *peers = &ledger->pages[BOOK_PEERS];
    char address[ATTRIBUTE_TEXT_MAX + 1];

    for (size_t i = 0; i < peers->count; i++) {
        const struct row *peer = peers->rows[i];
        if (!facts_text(peer->facts, A_ON) || !facts_text(peer->facts, A_FROM))
            continue;
        span_copy(address_of(facts_text(peer->facts, A_ON)), address, sizeof address);
        database_run(database, "INSERT INTO tcp_peers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     VALUES({recording}, {(int64_t)i}, {.text = facts_text(peer->facts, A_FROM)},
                            {.text = address}, {max64(0, *row_total(peer, M_NETWORK_SENT))},
                            {max64(0, *row_total(peer, M_NETWORK_RETRANSMITTED))},
                            {us_to_ns(*row_total(peer, M_NETWORK_BUSY))},
                            {*row_total(peer, M_NETWORK_SEEN_BUSY)},
                            {*row_total(peer, M_NETWORK_SEEN_FULL)},
                            {us_to_ns(*row_total(peer, M_NETWORK_ROUND_TRIP))}));
    }
}

#define LINK_NAME "printf('from %s (%s) to %s (%s)', from_host, own_address, to_host, peer_address)"

/* Where the ranks' waits are unknown, the link's own time has to speak for them. */
static bool waits_matter(const struct cluster *cluster, double share)
{
    return cluster->least_share < 0 || cluster->least_share >= share;
}

static struct finding *add_for_link(struct cluster *cluster, enum finding_kind kind,
                                    const char *peer, int64_t us)
{
    struct finding *finding = drafts_add(&cluster->drafts, kind, NULL);

    finding->wall_us = min64(us, cluster->least_share < 0
                                     ? cluster->length_us
                                     : round64(cluster->least_share * (double)cluster->length_us));
    text_clean(span_from(peer), finding->on, sizeof finding->on);
    return finding;
}

static void find_slow_link(struct cluster *cluster)
{
    enum { NAME, PEER, WIRE, RATE, BYTES };
    struct database *database = &cluster->database;
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT " LINK_NAME ", peer_address, wire_ns, rate, bytes FROM job_links"
                       " WHERE rate > 0 ORDER BY wire_ns DESC, own_address LIMIT 1",
                       NULL);

    while (database_next(database, row)) {
        double full = lesser(1, (double)cell_us(row, WIRE) / (double)cluster->length_us);
        if (full < MATTERS_SHARE || full < cluster->least_share / 2 ||
            !waits_matter(cluster, MATTERS_SHARE))
            continue;
        struct finding *finding =
            add_for_link(cluster, FINDING_SLOW_LINK, cell_text(row, PEER), cell_us(row, WIRE));
        double rate = (double)cell_number(row, RATE);
        finding_tell(
            finding,
            "The link %s limits the job: it carries %s/s (%s Mbit/s), and is full %s of the time.",
            cell_text(row, NAME), text_bytes(cell_number(row, RATE)).text,
            text_decimal(rate * 8e-6, rate < 125e4).text, share_text(full).text);
        finding_advise(
            finding,
            "The job sent %s over it. Check that it uses the fastest interface, keep ranks that "
            "talk much on one host, or send less.",
            text_bytes(cell_number(row, BYTES)).text);
        finding_promise(finding, 1);
        finding_figure(finding, "link_bytes_per_second", rate);
        finding_figure(finding, "full_percent", 100 * full);
    }
}

/* A healthy link repeats a stray segment now and then, so a few dozen are no sign. */
static void find_retransmissions(struct cluster *cluster)
{
    enum { NAME, PEER, BUSY, AGAIN, BYTES };
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "SELECT " LINK_NAME
        ", peer_address, busy_ns, retransmitted_bytes, bytes FROM job_links, communication"
        " WHERE retransmitted_bytes >= max(bytes / 200, min(32768, bytes / 50), 1024) AND busy_ns "
        ">= length_ns / 10"
        " ORDER BY retransmitted_bytes DESC, own_address LIMIT 1",
        NULL);

    while (database_next(database, row)) {
        if (!waits_matter(cluster, LOSSY_MATTERS_SHARE))
            continue;
        struct finding *finding = add_for_link(cluster, FINDING_RETRANSMISSIONS,
                                               cell_text(row, PEER), cell_us(row, BUSY));
        double percent = 100 * (double)cell_number(row, AGAIN) / (double)cell_number(row, BYTES);
        finding_tell(finding,
                     "The link %s loses packets: %s%% of its bytes (%s) had to be sent again.",
                     cell_text(row, NAME), text_decimal(percent, 1).text,
                     text_bytes(cell_number(row, AGAIN)).text);
        finding_advise(
            finding,
            "Each loss can hold up every rank. Look for drops and errors with `ip -s link` on "
            "both hosts, and for a full queue or a firewall between them.");
        finding_figure(finding, "retransmitted_percent", percent);
    }
}

/* A message is small if it is on the wire for less than a round trip. It is latency that the ranks
 * wait for only if each message takes about as long as that does. */
static void find_small_messages(struct cluster *cluster)
{
    enum { LIMIT, COUNT, EACH };
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "WITH link AS (SELECT max(16384, coalesce(max(rate * round_trip_ns / 1000000000), 0)) AS "
        "small,"
        "  max(1e6, 4 * coalesce(max(round_trip_ns), 0)) AS latency_ns FROM job_links),"
        " counts AS (SELECT total(count) AS count, total(bytes) AS bytes, max(iif(up_to_bytes <= "
        "small AND count, up_to_bytes, 0)) AS largest,"
        "  total(iif(up_to_bytes <= small, count, 0)) AS small_count,"
        "  total(iif(up_to_bytes <= small, bytes, 0)) AS small_bytes FROM sizes, link)"
        " SELECT largest, small_count / ranks, least_share * length_ns * ranks / count AS each_ns"
        " FROM counts, link, communication, job WHERE small_count >= 0.8 * count AND small_count "
        ">= 100 * ranks"
        " AND small_bytes >= 0.2 * bytes AND each_ns <= latency_ns",
        NULL);

    while (database_next(database, row)) {
        if (cluster->least_share < MATTERS_SHARE)
            continue;
        struct finding *finding = add_for_link(cluster, FINDING_SMALL_MESSAGES, "", INT64_MAX);
        finding_tell(finding,
                     "The ranks send many small messages: %s each, of up to %s. Communication "
                     "takes at least %s of every rank's time.",
                     text_fixed(cell_number(row, COUNT), 0).text,
                     text_bytes(cell_number(row, LIMIT)).text,
                     share_text(cluster->least_share).text);
        finding_advise(finding,
                       "Each costs about %s, which is latency and not bytes. Gather them into "
                       "fewer and larger ones.",
                       text_duration(cell_number(row, EACH)).text);
        finding_figure(finding, "messages_per_rank", (double)cell_number(row, COUNT));
    }
}

/* The last rank to arrive waits for nobody, so the best rank's rate is the transfer's own. */
static void find_contention(struct cluster *cluster)
{
    enum { NAME, CALM, CROWDED, LOST };
    struct database *database = &cluster->database;
    sqlite3_stmt *row = database_query(
        database,
        "WITH best AS (SELECT name, group_name, up_to_bytes, overlapped, max(1e9 * bytes / "
        "time_ns) AS rate, time_ns"
        "  FROM rank_transfers WHERE count >= 3 GROUP BY 1, 2, 3, 4)"
        " SELECT name, calm.rate, crowded.rate, crowded.time_ns * (1 - crowded.rate / calm.rate) "
        "AS lost_ns"
        " FROM best AS calm JOIN best AS crowded USING (name, group_name, up_to_bytes), "
        "communication"
        " WHERE crowded.overlapped AND NOT calm.overlapped AND crowded.rate < 0.8 * calm.rate"
        " AND lost_ns >= length_ns / 40 ORDER BY lost_ns DESC, name LIMIT 1",
        NULL);

    while (database_next(database, row)) {
        struct finding *finding = drafts_add(&cluster->drafts, FINDING_BANDWIDTH_CONTENTION, NULL);
        finding->wall_us = min64(cell_us(row, LOST), cluster->length_us);
        text_clean(span_from(cell_text(row, NAME)), finding->on, sizeof finding->on);
        finding_tell(finding,
                     "%s slows down beside computing: it moves %s/s then, and %s/s by itself.",
                     finding->on, text_bytes(cell_number(row, CROWDED)).text,
                     text_bytes(cell_number(row, CALM)).text);
        finding_advise(finding,
                       "So it takes %s longer in all. The two compete for memory or a bus: try a "
                       "run with no overlap, "
                       "and keep the faster.",
                       seconds_text(seconds_of(finding->wall_us)).text);
        finding_figure(finding, "rate_percent",
                       100 * sqlite3_column_double(row, CROWDED) /
                           sqlite3_column_double(row, CALM));
    }
}

void links_judge(struct cluster *cluster, bool has_cores)
{
    find_slow_link(cluster);
    find_retransmissions(cluster);
    if (has_cores && !findings_find(&cluster->findings, FINDING_RETRANSMISSIONS))
        find_small_messages(cluster);
    find_contention(cluster);
}
