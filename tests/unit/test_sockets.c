#include <arpa/inet.h>

#include "sampler/network/pace.h"
#include "sampler/procfs/sockets.h"
#include "tests/unit/harness.h"

static struct inet_id id_of(int family, const char *own, int own_port, const char *peer, int port)
{
    struct inet_id id = {
        (uint8_t)family,
        IPPROTO_TCP,
        {.idiag_sport = htons((uint16_t)own_port), .idiag_dport = htons((uint16_t)port)}};

    inet_pton(family, own, id.ends.idiag_src);
    inet_pton(family, peer, id.ends.idiag_dst);
    return id;
}

TEST(ends_of_a_connection_match_across_families)
{
    struct inet_id client = id_of(AF_INET, "192.0.2.1", 40000, "192.0.2.7", 80);
    struct inet_id server = id_of(AF_INET6, "::ffff:192.0.2.7", 80, "::ffff:192.0.2.1", 40000);
    struct inet_id reversed = inet_id_reversed(&server);
    struct inet_id neighbour = id_of(AF_INET, "192.0.2.1", 40000, "192.0.2.8", 80);

    CHECK(inet_id_key(&client) == inet_id_key(&reversed));
    CHECK(inet_id_key(&client) != inet_id_key(&server));
    CHECK(inet_id_key(&client) != inet_id_key(&neighbour));
    CHECK(strcmp(inet_peer_host(&server).text, "192.0.2.1") == 0);
}

TEST(sockstat_gives_the_counts_of_tcp)
{
    struct socket_counts counts;

    CHECK_INT(procfs_parse_sockstat(span_from("sockets: used 10\n"
                                              "TCP: inuse 3 orphan 0 tw 9 alloc 4 mem 194\n"
                                              "UDP: inuse 7 mem 0\n"),
                                    &counts),
              0);
    CHECK_INT(counts.all_kinds, 10);
    CHECK_INT(counts.tcp_in_use, 3);
    CHECK_INT(counts.tcp_made, 4);
    CHECK(procfs_parse_sockstat(span_from("sockets: used 10\nTCP: inuse"), &counts) < 0);
}

TEST(paced_work_waits_until_time_has_paid_for_it_and_saves_up_one_burst)
{
    struct pace pace = {PACE_BURST_NS + 10 * NS_PER_MS};

    pace_pass_time(&pace, 5 * NS_PER_S, 500);
    CHECK_INT(pace_left_ns(&pace), 0);
    pace_pass_time(&pace, NS_PER_S, 500);
    CHECK_INT(pace_left_ns(&pace), 2 * NS_PER_MS);
    pace_pass_time(&pace, 3600 * NS_PER_S, 500);
    CHECK_INT(pace_left_ns(&pace), PACE_BURST_NS);
}
