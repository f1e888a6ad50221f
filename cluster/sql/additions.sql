-- Tables that a database of 1.0.0 lacks. They only add to schema.sql, so its version stays 1.

-- The places in the code that a `place` column refers to.
CREATE TABLE code_places (
    id INTEGER PRIMARY KEY,
    function TEXT,
    path TEXT,
    library TEXT,
    line INTEGER,
    flags INTEGER NOT NULL -- a frame's, as in docs/recording.md
);

-- Where a rank's own wall time went after start-up, as sampled.
CREATE TABLE rank_wall_time (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    state TEXT NOT NULL,
    collecting INTEGER NOT NULL, -- 1 in the garbage collector
    operator TEXT,
    object TEXT, -- the file or peer
    place INTEGER,
    call TEXT, -- in which it waited for other ranks
    PRIMARY KEY (rank, number)
) WITHOUT ROWID;

-- How a rank was sampled.
CREATE TABLE rank_sampling (
    rank INTEGER PRIMARY KEY REFERENCES ranks ON DELETE CASCADE,
    look_ns INTEGER, -- the time that one check of its waits stands for
    cpus TEXT, -- those that it may run on
    sampled_mpi_ns INTEGER -- the part of its MPI time that is an estimate
);

-- Where a rank was last seen. The first columns are as in rank_wall_time.
CREATE TABLE rank_whereabouts (
    rank INTEGER PRIMARY KEY REFERENCES ranks ON DELETE CASCADE,
    state TEXT NOT NULL,
    object TEXT,
    place INTEGER,
    call TEXT,
    source INTEGER, -- of an MPI call, like dest
    dest INTEGER,
    stayed_ns INTEGER, -- how long it had been there at until_ns
    until_ns INTEGER,
    polling INTEGER NOT NULL, -- this and the next two are flags
    ended INTEGER NOT NULL,
    ended_well INTEGER NOT NULL
);

-- A rank's spans of 64 KiB or more, by size.
CREATE TABLE rank_transfers (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    name TEXT NOT NULL,
    group_name TEXT NOT NULL,
    up_to_bytes INTEGER NOT NULL,
    overlapped INTEGER NOT NULL, -- 1 if computing overlapped half of each
    count INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (rank, name, group_name, up_to_bytes, overlapped)
) WITHOUT ROWID;

-- The time of the kernels that a step launched.
CREATE TABLE rank_launches (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    start_ns INTEGER NOT NULL, -- the step's
    launched_ns INTEGER NOT NULL,
    PRIMARY KEY (rank, start_ns)
) WITHOUT ROWID;

-- Where the time of each device of each process went, as in docs/gpus.md.
CREATE TABLE rank_device_time (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    pid INTEGER NOT NULL,
    device INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    computing_ns INTEGER NOT NULL,
    communication_ns INTEGER NOT NULL,
    overlapped_ns INTEGER NOT NULL,
    copying_ns INTEGER NOT NULL,
    idle_ns INTEGER NOT NULL,
    PRIMARY KEY (rank, pid, device)
) WITHOUT ROWID;

-- A recording's TCP traffic to each address.
CREATE TABLE tcp_peers (
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    number INTEGER NOT NULL,
    own_address TEXT NOT NULL,
    peer_address TEXT NOT NULL,
    sent_bytes INTEGER NOT NULL,
    retransmitted_bytes INTEGER NOT NULL,
    busy_ns INTEGER, -- time in which data was under way
    seen_busy INTEGER, -- samples that found it so
    seen_full INTEGER, -- those of them that found the wire full
    round_trip_ns INTEGER,
    PRIMARY KEY (recording, number)
) WITHOUT ROWID;
