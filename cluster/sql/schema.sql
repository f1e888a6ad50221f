-- Version 1 of the cluster database, which PRAGMA user_version holds. Its application_id is
-- 0x4D535343. Times are nanoseconds, and start_ns counts from the start of that rank's recording.
-- NULL is unknown. docs/cluster.md explains the figures.

-- One for each file. The times are by its host's own clock.
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    host TEXT NOT NULL, -- may be empty in an imported profile
    pid INTEGER,
    world_size INTEGER,
    job INTEGER, -- a hash of the launcher's name for the launch
    start_unix_ns INTEGER,
    wall_ns INTEGER NOT NULL,
    size_bytes INTEGER NOT NULL,
    of_launcher INTEGER NOT NULL, -- 1 if it is of a whole launcher, with a rank for each process
    loss TEXT, -- what is cut or damaged, in words
    dropped_events INTEGER NOT NULL,
    clock TEXT NOT NULL, -- the same for recordings that share a clock
    clock_correction_ns INTEGER, -- to agree with the first rank's; NULL if no collective ties them
    offset_ns INTEGER NOT NULL DEFAULT 0 -- add it to a start_ns for the job's timeline
);

-- One for each rank. In a launcher's recording, the peaks and gpu_percent are those of its
-- largest or busiest process.
CREATE TABLE ranks (
    rank INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    host TEXT NOT NULL,
    pid INTEGER, -- its main process
    mpi TEXT, -- the MPI's name; NULL without --mpi
    finalized INTEGER, -- whether it reached MPI_Finalize
    first_ns INTEGER, -- from its first step or span
    last_ns INTEGER, -- to its last
    unclosed_regions INTEGER, -- regions left open
    omitted_regions INTEGER, -- entries into regions past the first 1,000 names
    cpu_ns INTEGER,
    wait_ns INTEGER, -- queued for a CPU
    peak_bytes INTEGER,
    kernel_ns INTEGER, -- time in which some kernel of its ran
    gpu_percent REAL, -- mean utilization, summed over devices
    gpu_peak_bytes INTEGER
);
CREATE INDEX ranks_by_recording ON ranks (recording);

-- A rank's totals for each region.
CREATE TABLE regions (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    name TEXT NOT NULL,
    count INTEGER NOT NULL DEFAULT 0, -- entries
    elapsed_ns INTEGER NOT NULL DEFAULT 0,
    communication_ns INTEGER NOT NULL DEFAULT 0, -- that no computing overlapped
    useful_ns INTEGER GENERATED ALWAYS AS (max(0, elapsed_ns - communication_ns)),
    PRIMARY KEY (rank, name)
) WITHOUT ROWID;

-- Each step of each rank.
CREATE TABLE steps (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    step INTEGER NOT NULL,
    repeat INTEGER NOT NULL, -- how often that number came before
    start_ns INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    computing_ns INTEGER NOT NULL,
    communication_ns INTEGER,
    overlapped_ns INTEGER,
    free_ns INTEGER NOT NULL, -- neither computing nor communicating
    closed INTEGER NOT NULL, -- 0 if only the end of its process ended it
    PRIMARY KEY (rank, step, repeat)
) WITHOUT ROWID;

-- Each span of communication. Of MPI, these are the collectives and the long calls.
CREATE TABLE spans (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    name TEXT NOT NULL,
    group_name TEXT NOT NULL,
    sequence INTEGER, -- an MPI collective's number in its group, and NULL for other MPI calls;
                      -- other spans count from 0 for each step, group and name
    step INTEGER, -- in which it began
    repeat INTEGER,
    start_ns INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    bytes INTEGER,
    device INTEGER, -- NULL on the host
    is_mpi INTEGER NOT NULL -- whether the MPI adapter saw it
);
CREATE INDEX spans_by_rank ON spans (rank);

-- A rank's totals for each operation. MPI's are exact, whatever events were dropped.
CREATE TABLE operations (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    bytes INTEGER,
    PRIMARY KEY (rank, name)
) WITHOUT ROWID;

-- A rank's messages to each other rank.
CREATE TABLE peers (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    peer INTEGER NOT NULL, -- a world rank
    fetched INTEGER NOT NULL, -- 1 if the rank took them from the peer, as with MPI_Get
    count INTEGER NOT NULL,
    time_ns INTEGER NOT NULL, -- in the calls
    bytes INTEGER NOT NULL,
    PRIMARY KEY (rank, peer, fetched)
) WITHOUT ROWID;

-- A histogram of a rank's message sizes.
CREATE TABLE sizes (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    kind TEXT NOT NULL, -- 'message' or 'collective' for MPI, and 'marked' for other spans
    up_to_bytes INTEGER NOT NULL, -- 0 or a power of two
    count INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (rank, kind, up_to_bytes)
) WITHOUT ROWID;

-- A rank's use of resources, in a hundred equal slices of its recording.
CREATE TABLE samples (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    start_ns INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    cpu_ns INTEGER,
    wait_ns INTEGER, -- queued for a CPU
    throttled_ns INTEGER,
    major_faults INTEGER,
    swap_bytes INTEGER, -- the most in that slice
    PRIMARY KEY (rank, start_ns)
) WITHOUT ROWID;

-- The GPUs that a rank used.
CREATE TABLE devices (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    uuid TEXT,
    device INTEGER, -- its number in the rank's own events
    gpu INTEGER, -- the host's number for it
    UNIQUE (rank, device),
    UNIQUE (rank, uuid)
);

-- The files that were not used.
CREATE TABLE left_out (
    path TEXT PRIMARY KEY,
    kind TEXT NOT NULL, -- 'unreadable', 'duplicate' or 'foreign'
    text TEXT NOT NULL -- the reason
);

-- Each region's efficiency on each host. elapsed_ns is the whole job's.
-- A rank that never entered a region did no useful work in it, and counts in its means.
CREATE VIEW node_efficiency AS
WITH nodes AS (
    SELECT host, count(*) AS ranks FROM ranks JOIN regions USING (rank)
    WHERE name = 'Global' GROUP BY host
), sums AS (
    SELECT name, host, total(useful_ns) AS useful_ns, max(useful_ns) AS max_useful_ns,
           max(max(elapsed_ns)) OVER (PARTITION BY name) AS elapsed_ns
    FROM regions JOIN ranks USING (rank) GROUP BY name, host
)
SELECT name, host, ranks, elapsed_ns, useful_ns / ranks AS mean_useful_ns, max_useful_ns,
       useful_ns / ranks / elapsed_ns AS parallel_efficiency,
       1.0 * max_useful_ns / elapsed_ns AS communication_efficiency,
       useful_ns / ranks / max_useful_ns AS load_balance
FROM sums JOIN nodes USING (host);

-- Each region's efficiency over the whole job.
CREATE VIEW efficiency AS
SELECT name, elapsed_ns, mean_useful_ns, max_useful_ns,
       mean_useful_ns / elapsed_ns AS parallel_efficiency,
       1.0 * max_useful_ns / elapsed_ns AS communication_efficiency,
       mean_useful_ns / max_useful_ns AS load_balance,
       max_node_ns / max_useful_ns AS load_balance_in,
       mean_useful_ns / max_node_ns AS load_balance_out
FROM (
    SELECT name, max(elapsed_ns) AS elapsed_ns, max(max_useful_ns) AS max_useful_ns,
           iif(min(host) = '', NULL, max(mean_useful_ns)) AS max_node_ns,
           total(mean_useful_ns * ranks) / (SELECT count(*) FROM regions WHERE name = 'Global')
               AS mean_useful_ns
    FROM node_efficiency GROUP BY name
);
