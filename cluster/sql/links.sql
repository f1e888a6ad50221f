-- A link joins two addresses that are both the job's. Its connections are taken to send together.
CREATE TEMP TABLE addresses (address PRIMARY KEY, host) WITHOUT ROWID;
INSERT INTO addresses
SELECT own_address, nullif(min(host), '') FROM tcp_peers JOIN recordings ON id = recording GROUP BY 1;

-- TCP is also busy while an acknowledgement is put off, which on a fast link is most of the time.
-- So a rate needs most readings to have found the wire full. In the others it may have been full or
-- not, and they count half. A rate also needs the busiest connection to cover nearly all the time in
-- which any can have been sending.
CREATE TEMP TABLE job_links AS
WITH sums AS (
    SELECT own_address, peer_address, sum(sent_bytes) AS bytes,
           sum(retransmitted_bytes) AS retransmitted_bytes, max(busy_ns) AS busy_ns,
           total(busy_ns) AS summed_ns, total(seen_busy) AS seen_busy,
           total(seen_full) AS seen_full, min(round_trip_ns) AS round_trip_ns
    FROM tcp_peers
    WHERE own_address != peer_address AND peer_address NOT LIKE '127.%' AND peer_address != '::1'
    GROUP BY 1, 2 HAVING sum(sent_bytes) > 0
), timed AS (
    SELECT *, iif(seen_full >= 5 AND seen_full >= seen_busy / 2 AND
                  busy_ns >= 0.75 * min(summed_ns, (SELECT most_ns FROM communication)),
                  CAST(busy_ns * (1 + seen_full / seen_busy) / 2 AS INTEGER), NULL) AS wire_ns
    FROM sums
)
SELECT own.host AS from_host, peer.host AS to_host, own_address, peer_address, bytes,
       retransmitted_bytes, busy_ns, wire_ns, round_trip_ns,
       CAST(1e9 * (bytes + retransmitted_bytes) / wire_ns AS INTEGER) AS rate
FROM timed JOIN addresses AS own ON own.address = own_address
JOIN addresses AS peer ON peer.address = peer_address;
