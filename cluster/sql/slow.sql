-- Whoever spends the least time in a group's communication is the one that the others wait for.
-- Only lengths are compared, so no two clocks need agree.

-- The spans of collectives tell groups apart. MPI's exact totals take their place where events were
-- dropped, or where most of the waiting is elsewhere.
CREATE TEMP TABLE method AS
SELECT job.is_mpi AND (
    EXISTS (SELECT 1 FROM recordings WHERE dropped_events > 0) OR
    2 * (SELECT total(wall_ns) FROM spans WHERE is_mpi AND sequence IS NOT NULL) <
        (SELECT total(iif(has_ended, job.elapsed_ns - useful_ns, communication_ns))
         FROM members WHERE is_mpi)
) AS uses_totals
FROM job;

CREATE TEMP VIEW telling AS
SELECT * FROM spans
WHERE NOT is_mpi OR (sequence IS NOT NULL AND NOT (SELECT uses_totals FROM method));

CREATE TEMP TABLE waits (
    group_name, step, repeat, rank, ns, spans, length_ns,
    PRIMARY KEY (rank, group_name, step, repeat)
) WITHOUT ROWID;

INSERT INTO waits
SELECT group_name, step, repeat, rank, ns, spans, wall_ns
FROM (SELECT group_name, step, repeat, rank, sum(wall_ns) AS ns, count(*) AS spans
      FROM telling WHERE (SELECT has_steps FROM job) GROUP BY rank, group_name, step, repeat)
JOIN steps USING (rank, step, repeat) WHERE closed;

-- Without steps, eighths of the run stand in. A collective is in the same one on all ranks.
INSERT INTO waits
WITH placed AS (
    SELECT group_name, rank, wall_ns,
           min(7, 8 * min(max(0, start_ns + wall_ns - first_ns))
                      OVER (PARTITION BY group_name, name, step, repeat, sequence)
                    / (SELECT max(1, elapsed_ns) FROM job)) AS eighth
    FROM telling JOIN ranks USING (rank) WHERE NOT (SELECT has_steps FROM job)
)
SELECT group_name, eighth, 0, rank, sum(wall_ns), count(*),
       (SELECT elapsed_ns FROM job) / count(*) OVER (PARTITION BY group_name, rank)
FROM placed GROUP BY group_name, eighth, rank;

REPLACE INTO waits
SELECT 'world', step, repeat, rank, steps.communication_ns, NULL, wall_ns
FROM method, job, steps JOIN members USING (rank)
WHERE uses_totals AND has_steps AND closed AND members.is_mpi;

-- A rank that finishes early waits. Of one that was cut short, only its share is known.
REPLACE INTO waits
SELECT 'world', 0, 0, rank,
       iif(has_ended, job.elapsed_ns - useful_ns,
           CAST(1.0 * communication_ns / members.elapsed_ns * job.elapsed_ns AS INTEGER)),
       NULL, job.elapsed_ns
FROM method, job, members
WHERE uses_totals AND NOT has_steps AND members.is_mpi AND members.elapsed_ns > 0;

-- A rank that lost events counts only where it has as many spans as any.
DELETE FROM waits
WHERE rank IN (SELECT rank FROM members WHERE is_lossy) AND spans IS NOT NULL
  AND (group_name, step, repeat, spans) NOT IN (
      SELECT group_name, step, repeat, max(spans) FROM waits GROUP BY group_name, step, repeat);

CREATE TEMP TABLE rounds (
    group_name, step, repeat, most, least, length_ns, PRIMARY KEY (group_name, step, repeat)
) WITHOUT ROWID;
INSERT INTO rounds
SELECT group_name, step, repeat, max(ns), min(ns), max(length_ns)
FROM waits GROUP BY group_name, step, repeat HAVING count(*) > 1;

-- One that is nearly as far behind as the last counts as among the last three, or many slow ranks
-- would hide each other.
CREATE TEMP TABLE behind AS
SELECT rank, group_name, step, repeat, delay_ns FROM (
    SELECT rank, group_name, step, repeat, most - ns AS delay_ns, most - least AS worst_ns,
           row_number() OVER (PARTITION BY group_name, step, repeat ORDER BY ns, rank) AS place
    FROM waits CROSS JOIN rounds USING (group_name, step, repeat)
    WHERE most > ns AND most - ns >= 0.1 * most AND most - ns >= 0.05 * rounds.length_ns)
WHERE place <= 3 OR delay_ns >= 0.9 * worst_ns;
CREATE INDEX behind_by_rank ON behind (rank, group_name, repeat, step);

CREATE TEMP TABLE standings AS
SELECT rank, group_name, count(*) AS compared, avg(ns) AS mean_ns
FROM waits CROSS JOIN rounds USING (group_name, step, repeat) GROUP BY rank, group_name;

-- The delay must also matter to the run: half of 5% of it, and more than a few time slices.
-- Eighths are so few that chance alone would often give five of them. And with so few
-- rounds, a busy machine's scheduler makes differences of its own, which grow with the queueing.
-- Its cores differ by a few percent as well, so there the delay must be 9% of the run, and 0.2 s.
CREATE TEMP TABLE slow_groups AS
WITH fastest AS (
    SELECT group_name, rank AS fastest, max(mean_ns) FROM standings GROUP BY group_name
), delays AS (
    SELECT rank, group_name, count(*) AS behind, sum(delay_ns) AS delay_ns
    FROM behind GROUP BY rank, group_name
)
SELECT * FROM (
    SELECT group_name, rank, fastest, compared, behind, delay_ns,
           row_number() OVER (PARTITION BY group_name ORDER BY delay_ns DESC, rank) AS place
    FROM standings JOIN delays USING (rank, group_name)
    JOIN fastest USING (group_name) JOIN members USING (rank)
    WHERE behind > compared * (SELECT iif(has_steps, 1 / 2.0, 2 / 3.0) FROM job)
      AND rank != fastest
      AND (delay_ns >= (SELECT iif(has_steps, 20e6, 200e6) FROM job) OR NOT is_sampled)
      AND ((SELECT has_steps FROM job) OR delay_ns >= 0.25 * coalesce(
          (SELECT min(wait_ns, elapsed_ns) FROM usage WHERE usage.rank = fastest), 0))
      AND delay_ns >= (SELECT iif(has_steps, 0.025, 0.09) FROM job) * coalesce(
          (SELECT sum(wall_ns) FROM steps WHERE steps.rank = members.rank AND closed), elapsed_ns))
WHERE place <= 3;

-- One row for each rank, from the group that it delays most.
CREATE TEMP TABLE slow_ranks AS
SELECT rank, group_name, fastest, compared, behind, max(delay_ns) AS delay_ns
FROM slow_groups GROUP BY rank;

-- cause.c fills this. A rank that only passes a delay on is listed after those that make one.
CREATE TEMP TABLE causes (rank INTEGER PRIMARY KEY, cause, text);
CREATE TEMP VIEW slowest AS
SELECT *, row_number() OVER (ORDER BY cause IS 'held_up', delay_ns DESC, rank) AS place
FROM slow_ranks JOIN causes USING (rank);

CREATE TEMP TABLE slow_operations AS
WITH times AS (
    SELECT slow.rank, name, iif(telling.rank = slow.rank, wall_ns, 0) AS own_ns,
           iif(telling.rank = slow.rank, 0, wall_ns) AS fastest_ns
    FROM slow_ranks AS slow CROSS JOIN telling
    WHERE telling.rank IN (slow.rank, fastest) AND telling.group_name = slow.group_name
    UNION ALL
    SELECT slow.rank, name, iif(operations.rank = slow.rank, time_ns, 0),
           iif(operations.rank = slow.rank, 0, time_ns)
    FROM slow_ranks AS slow CROSS JOIN operations
    WHERE operations.rank IN (slow.rank, fastest) AND group_name = 'world'
      AND name GLOB 'MPI_*' AND name NOT GLOB 'MPI_Init*' AND name != 'MPI_Finalize'
      AND (SELECT uses_totals FROM method)
)
SELECT * FROM (
    SELECT rank, name, sum(own_ns) AS own_ns, sum(fastest_ns) AS fastest_ns,
           row_number() OVER (PARTITION BY rank ORDER BY sum(own_ns - fastest_ns), name) AS place
    FROM times GROUP BY rank, name)
WHERE place <= 3 AND own_ns < fastest_ns;
