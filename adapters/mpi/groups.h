/* A group is the ranks of one communicator, window or file. Each member gives it the same name
 * without asking the others, since all made it in the same collective call of the same parent. */
#pragma once

#include "handles.h"
#include "host.h"

enum group_kind { GROUP_OF_COMM, GROUP_OF_WINDOW, GROUP_OF_FILE, GROUP_KINDS };

struct group_name {
    char text[64];
};

struct group {
    struct entry entry;
    struct members *members;
    uint64_t lineage;    /* a hash of how it came to be */
    int64_t collectives; /* MPI lets only one thread at a time make them */
    int own_rank, size;
    int peer_count; /* the other side's, in an intercommunicator */
    bool is_inter;
    struct group_name name;
};

/* False if memory ran out. */
bool groups_open(void);
/* These return NULL if memory ran out, or if it was made where we could not see. */
struct group *group_of_comm(MPI_Comm comm);
/* Asks MPI nothing, so it is safe before MPI has checked the handle. */
struct group *group_find_comm(MPI_Comm comm);
struct group *group_find(enum group_kind kind, uint64_t key);

/* `sequence` is that of the parent's collective that made it. */
void group_derive(MPI_Comm comm, const struct group *parent, int64_t sequence);
/* For one with its parent's members. It asks MPI nothing, so it need not be ready for use. */
void group_copy(enum group_kind kind, uint64_t key, const struct group *parent, int64_t sequence);
/* For one that has no parent, but whose members make such ones in the same order. */
struct group *group_adopt(MPI_Comm comm, int tag);
/* Before the handle is freed, since another thread may be given it at once. */
struct group *group_take(enum group_kind kind, uint64_t key);
void group_free(struct group *group);

/* -1 if that peer is not in MPI_COMM_WORLD. */
int group_world_rank(const struct group *group, int peer);
