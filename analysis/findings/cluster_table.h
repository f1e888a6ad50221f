/* The kinds of finding that need every rank's recording, and have their rules in cluster/.
 *
 * FINDING(id, the kind's name in JSON). No include guard: each user defines FINDING. */

FINDING(RANKS_SHARE_CORES, "ranks_share_cores")
FINDING(RETRANSMISSIONS, "retransmissions")
FINDING(SLOW_LINK, "slow_link")
FINDING(SMALL_MESSAGES, "small_messages")
FINDING(BANDWIDTH_CONTENTION, "bandwidth_contention")
