/* One request that covers many runs, each of which may have many ranks. */
#pragma once

#include "base/files.h"
#include "cli/run_files.h"

/* A run that some part of the request goes by. */
struct witness {
    const char *path; /* NULL if there is none */
    struct resource_request request;
};

struct resources {
    int64_t cpus, memory_bytes;
};

/* It points into the files that it was made from. */
struct sizing {
    int64_t recordings, runs;
    int64_t tasks, tasks_per_node, nodes; /* each 1 for a job with no ranks */
    int64_t tasks_seen;                   /* the most in one run */
    struct resources task, node;
    int64_t gpus;               /* of a node */
    int64_t summed_bytes;       /* the most that a node's recordings need, with no margin */
    int64_t shared_bytes;       /* likewise */
    int64_t longest_us, wall_s; /* the second is UNKNOWN unless some run was whole */
    bool has_recording_per_rank;
    struct witness of_memory, of_cpus;
    struct {
        int64_t recordings;
        struct witness first;
    } doubts[DOUBT_COUNT];
};

int sizing_make(struct sizing *sizing, const struct run_files *files);

/* sizing_output.c */
void sizing_write_text(const struct sizing *sizing, struct buffer *out);
void sizing_write_json(const struct sizing *sizing, struct stream *out);
