/* The job's TCP traffic. A descriptor gives a socket's inode (holders.c), and the kernel's table
 * gives that inode's ends (sockets.c). With those we read its bytes (readings.c), until the kernel
 * tells us its last ones (closings.c). They are booked to the tree and to a peer (peers.c). */
#pragma once

#include "base/clock.h"
#include "sampler/network/pace.h"
#include "sampler/procfs/sockets.h"
#include "sampler/tasks/tasks.h"

/* How long we remember a socket that no look finds, and whose closing we have not heard. */
#define ABSENT_KEPT_NS (60 * NS_PER_S)

enum flow { FLOW_SENT, FLOW_RECEIVED, FLOW_RETRANSMITTED, FLOW_COUNT };
enum work { WORK_SCANS, WORK_LISTINGS, WORK_READINGS, WORK_CLOSINGS, WORK_COUNT };

enum socket_kind {
    SOCKET_UNLISTED, /* not TCP, or not connected yet */
    SOCKET_LISTENER,
    SOCKET_CONNECTION,
    SOCKET_CLOSED, /* kept for a moment, to recognise its other end and its last clients */
    SOCKET_KINDS
};

/* What readings show of the wire. */
struct wire {
    int64_t busy_us; /* less the time in which the other end was full */
    int64_t seen_busy, seen_full;
    int64_t shortest_trip_us; /* or 0 */
};

/* One for each inode, however many descriptors and processes hold it. */
struct job_socket {
    struct link link; /* in the list of its kind */
    enum socket_kind kind;
    int64_t inode;
    struct inet_id id;
    int64_t seen_ns; /* by a scan, a listing or a reading, as suits its kind; or when it closed */
    int64_t counted[FLOW_COUNT];
    int64_t busy_us, refused_us; /* as last read */
    bool predates_run;           /* and has not been read yet, so its bytes so far don't count */
    bool is_shared;              /* a process outside the job may accept its clients */
    bool is_accepted;
    bool is_missing; /* it has left the kernel's table, and its last bytes are still to come */
};

struct holder {
    struct link link; /* in `waiting` */
    int64_t scanned_ns;
    bool has_run; /* since its last scan */
    bool is_checked, is_out_of_reach, has_past, wants_scan;
};

struct network {
    bool has_started, is_on;
    bool has_tcp, talks_to_itself; /* at any time so far */
    bool job_ran;                  /* since the last sample */
    struct pace paces[WORK_COUNT];
    int64_t paced_ns, early_look_ns;
    struct sockets diag;

    /* holders.c */
    struct list waiting; /* the processes that are due for a look */
    struct intmap outsiders_inodes;
    struct buffer fds;
    struct held sockstat;
    struct socket_counts counts;
    int64_t namespace;
    int64_t stirred_ns, stirred_tick; /* when any TCP socket last came or went */
    int64_t out_of_reach;             /* living processes */
    bool was_out_of_reach;            /* since the last sample */

    /* sockets.c */
    struct list sockets[SOCKET_KINDS];
    struct intmap by_inode, by_cookie, by_ends, by_port;
    int64_t found_ns, listed_ns; /* when a scan last found a new one, and the table was listed */
    bool has_new, has_predating;
    int64_t caught_up_ns; /* when we last knew all that the job held */

    /* readings.c */
    struct readings *readings;
    size_t unread;  /* connections, at the head of their list */
    bool is_moving; /* some had grown at the last sample */

    /* closings.c */
    struct sockets closings;
    int64_t gap_ns; /* when some were last lost */
    int64_t ran_ns; /* when the job last did */
    int64_t unseen_bytes, unseen_connections;

    /* peers.c */
    struct list peers;
    struct intmap peers_by_name;
    int64_t moved[FLOW_COUNT];
    int peers_made;
};

DEFINE_STATE(network_of, struct network, SOURCE_NETWORK)
DEFINE_PART(holder_of, struct holder, process, OF_PROCESS, SOURCE_NETWORK)

/* Adds the CPU since `since_ns` to what the work owes, and returns the time to count on from. */
static inline int64_t charge(struct network *network, enum work work, int64_t since_ns)
{
    int64_t now_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    network->paces[work].owed_ns += now_ns - since_ns;
    return now_ns;
}

static inline void stir(struct tick *tick)
{
    network_of(tick)->stirred_ns = tick->now_ns;
    network_of(tick)->stirred_tick = tick->number;
}

void holders_start(struct tick *tick);
/* Takes note of the sockets that a process outside the job holds. False if they can't be read. */
bool holders_note_outsider(struct tick *tick, int pid);
void holders_on_process(struct tick *tick, struct process *process, const struct news *news);
void holders_scan(struct tick *tick);
/* Between samples, for a job that has just been launched. */
void holders_scan_launched(struct tick *tick);

/* NULL if memory ran out. */
struct job_socket *job_socket_add(struct tick *tick, int64_t inode);
struct job_socket *job_socket_of(const struct network *network, const struct inet_id *id);
/* Books what it has moved since the last time. True if that is anything. */
bool job_socket_count(struct tick *tick, struct job_socket *socket, const struct inet_socket *now);
void job_socket_close(struct tick *tick, struct job_socket *socket);
/* The inode of whatever listens on its own end, or UNKNOWN. */
int64_t find_listener(struct network *network, const struct inet_id *id);
void job_sockets_list(struct tick *tick);
void job_sockets_forget_old(struct tick *tick);
void job_sockets_free(struct network *network);

void readings_take(struct tick *tick);
void readings_close(struct tick *tick);

void closings_take(struct tick *tick);
/* For the last sample: waits a moment for those of the job's that are on their way. */
void closings_await(struct tick *tick);

void peers_book(struct tick *tick, const struct job_socket *socket, const int64_t bytes[FLOW_COUNT],
                struct wire wire);
void peers_append(struct tick *tick);

extern const enum metric_id flow_metrics[FLOW_COUNT];
