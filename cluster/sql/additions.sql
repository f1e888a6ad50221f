-- Tables that a database of 1.0.0 lacks. They only add to schema.sql, so its version stays 1.
CREATE TABLE code_places (
    id INTEGER PRIMARY KEY,
    function TEXT,
    path TEXT,
    library TEXT,
    line INTEGER,
    flags INTEGER NOT NULL
);

CREATE TABLE rank_wall_time (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    state TEXT NOT NULL,
    collecting INTEGER NOT NULL,
    operator TEXT,
    object TEXT,
    place INTEGER,
    call TEXT,
    PRIMARY KEY (rank, number)
) WITHOUT ROWID;

CREATE TABLE rank_sampling (
    rank INTEGER PRIMARY KEY REFERENCES ranks ON DELETE CASCADE,
    look_ns INTEGER,
    cpus TEXT,
    sampled_mpi_ns INTEGER
);

CREATE TABLE rank_whereabouts (
    rank INTEGER PRIMARY KEY REFERENCES ranks ON DELETE CASCADE,
    state TEXT NOT NULL,
    object TEXT,
    place INTEGER,
    call TEXT,
    source INTEGER,
    dest INTEGER,
    stayed_ns INTEGER,
    until_ns INTEGER,
    polling INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    ended_well INTEGER NOT NULL
);

CREATE TABLE rank_transfers (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE,
    name TEXT NOT NULL,
    group_name TEXT NOT NULL,
    up_to_bytes INTEGER NOT NULL,
    overlapped INTEGER NOT NULL,
    count INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (rank, name, group_name, up_to_bytes, overlapped)
) WITHOUT ROWID;

CREATE TABLE rank_launches (
    rank INTEGER NOT NULL REFERENCES ranks ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    start_ns INTEGER NOT NULL,
    launched_ns INTEGER NOT NULL,
    PRIMARY KEY (rank, start_ns)
) WITHOUT ROWID;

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

CREATE TABLE tcp_peers (
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    number INTEGER NOT NULL,
    own_address TEXT NOT NULL,
    peer_address TEXT NOT NULL,
    sent_bytes INTEGER NOT NULL,
    retransmitted_bytes INTEGER NOT NULL,
    busy_ns INTEGER,
    seen_busy INTEGER,
    seen_full INTEGER,
    round_trip_ns INTEGER,
    PRIMARY KEY (recording, number)
) WITHOUT ROWID;
