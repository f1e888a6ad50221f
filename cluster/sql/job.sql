-- What both reports and the search for slow ranks share.
CREATE TEMP TABLE members (
    rank INTEGER PRIMARY KEY, host, is_mpi, is_sampled, is_lossy, has_ended,
    elapsed_ns, useful_ns, communication_ns
);
INSERT INTO members
SELECT ranks.rank, nullif(ranks.host, ''), mpi IS NOT NULL, cpu_ns IS NOT NULL,
       loss IS NOT NULL OR dropped_events > 0, coalesce(finalized, loss IS NULL),
       elapsed_ns, useful_ns, communication_ns
FROM ranks JOIN recordings ON id = recording
LEFT JOIN regions ON regions.rank = ranks.rank AND name = 'Global';

CREATE TEMP TABLE job AS
SELECT max(max(rank) + 1, (SELECT coalesce(max(world_size), 0) FROM recordings)) AS world_size,
       count(*) AS ranks, count(DISTINCT host) AS hosts, max(elapsed_ns) AS elapsed_ns,
       max(is_mpi) AS is_mpi,
       (SELECT count(DISTINCT rank) > 1 FROM steps WHERE closed) AS has_steps
FROM members;

-- Each rank's wall time after start-up, as its looks divide it.
CREATE TEMP TABLE looked (rank INTEGER PRIMARY KEY, wall_ns, running_ns, queued_ns, collective_ns);
INSERT INTO looked
SELECT rank, sum(wall_ns), sum(iif(state = 'running', wall_ns, 0)),
       sum(iif(state = 'queued', wall_ns, 0)), sum(iif(state = 'collective', wall_ns, 0))
FROM rank_wall_time GROUP BY rank;

-- How much the ranks communicate: by their own count, or else by looks. The share may be unknown.
CREATE TEMP TABLE communication AS
WITH times AS (
    SELECT elapsed_ns AS wall_ns, communication_ns AS ns FROM members WHERE elapsed_ns > 0
    UNION ALL
    SELECT wall_ns, collective_ns FROM looked, job WHERE job.elapsed_ns IS NULL
), longest AS (SELECT max(wall_ns) AS wall_ns FROM recordings)
SELECT coalesce(max(wall_ns), (SELECT wall_ns FROM longest)) AS length_ns,
       iif(max(ns) > 0 AND count(*) > 1, min(1.0 * ns / wall_ns), NULL) AS least_share,
       coalesce(nullif(max(ns), 0), (SELECT wall_ns FROM longest)) AS most_ns
FROM times;

-- What each rank used while it worked, without its start-up and exit. An MPI rank with few spans
-- also works before the first of them, and after the last.
CREATE TEMP TABLE usage (rank INTEGER PRIMARY KEY, cpu_ns, wait_ns, throttled_ns, faults, swap_bytes);
INSERT INTO usage
WITH extents AS (
    SELECT rank, coalesce(min(first_ns, last_ns - elapsed_ns), 0) AS from_ns,
           iif(last_ns IS NULL OR last_ns - first_ns < elapsed_ns / 2, 9e18, last_ns) AS to_ns
    FROM ranks JOIN members USING (rank)
), parts AS (
    SELECT samples.*,
           1.0 * (min(start_ns + wall_ns, to_ns) - max(start_ns, from_ns)) / wall_ns AS share
    FROM extents CROSS JOIN samples USING (rank)
)
SELECT rank, sum(share * cpu_ns), sum(share * wait_ns), sum(share * throttled_ns),
       sum(share * major_faults), max(swap_bytes)
FROM parts WHERE share > 0 GROUP BY rank;

CREATE TEMP TABLE job_efficiency AS SELECT * FROM efficiency;
CREATE TEMP TABLE job_nodes AS SELECT * FROM node_efficiency WHERE host != '';
CREATE INDEX job_nodes_by_name ON job_nodes (name, host);
CREATE TEMP TABLE job_regions AS SELECT * FROM regions;
CREATE INDEX job_regions_by_name ON job_regions (name, rank);

CREATE TEMP TABLE group_members AS
SELECT group_name, rank, count(*) AS count, sum(wall_ns) AS time_ns, sum(bytes) AS bytes
FROM spans GROUP BY group_name, rank;
CREATE INDEX group_members_by_name ON group_members (group_name, rank);

-- A marked span names no peer, but in a group of two there is only one.
CREATE TEMP TABLE matrix AS
WITH pairs AS (
    SELECT group_name, sum(rank) AS both_ranks FROM group_members
    WHERE (SELECT ranks = world_size FROM job) GROUP BY group_name HAVING count(*) = 2
)
SELECT rank, peer, sum(count) AS count, sum(time_ns) AS time_ns, sum(bytes) AS bytes
FROM (
    SELECT iif(fetched, peer, rank) AS rank, iif(fetched, rank, peer) AS peer, count, time_ns, bytes
    FROM peers
    UNION ALL
    SELECT rank, both_ranks - rank, 1, wall_ns, bytes FROM pairs JOIN spans USING (group_name)
    WHERE bytes > 0 AND name NOT LIKE '%recv%' AND name NOT LIKE '%receive%'
      AND rank NOT IN (SELECT rank FROM members WHERE is_mpi)
) GROUP BY rank, peer;

CREATE TEMP TABLE job_operations AS
SELECT name, sum(count) AS count, sum(time_ns) AS time_ns, sum(bytes) AS bytes,
       min(time_ns) AS min_rank_ns, max(time_ns) AS max_rank_ns
FROM operations GROUP BY name;

CREATE TEMP TABLE dimensions (name, size, stride, slowest, spread);
CREATE TEMP TABLE positions (dimension, position, ranks, useful_ns, communication_ns);
CREATE TEMP TABLE problems (kind, path, text);
