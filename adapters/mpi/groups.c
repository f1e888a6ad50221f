#include "groups.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The ranks that a group sends to. Translating them all at once can take quadratic time. */
struct members {
    atomic_int users;
    MPI_Group peers;
    char text[40];
    atomic_int world_ranks_plus_2[]; /* 0 until it is asked for */
};

struct namesakes {
    struct entry entry;
    int64_t count;
};

static struct handles groups[GROUP_KINDS], adopted;
static struct group *world;
static MPI_Group world_members;

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15U + 1;
    return hash ^ hash >> 29;
}

static int translate(MPI_Group from, int rank)
{
    int world_rank = MPI_UNDEFINED;

    host.Group_translate_ranks(from, 1, &rank, world_members, &world_rank);
    return world_rank == MPI_UNDEFINED ? -1 : world_rank;
}

int group_world_rank(const struct group *group, int peer)
{
    if (peer < 0 || peer >= group->peer_count)
        return -1;
    if (group->members == world->members)
        return peer;
    atomic_int *known = &group->members->world_ranks_plus_2[peer];
    if (!*known)
        *known = translate(group->members->peers, peer) + 2;
    return *known - 2;
}

/* Such as "0,2" or "0,4..60". It goes by these three, since the groups of one call are disjoint. */
static void describe_ranks(MPI_Group ranks, int count, char *text, size_t size)
{
    int first = translate(ranks, 0);

    if (count == 1)
        snprintf(text, size, "%d", first);
    else if (count == 2)
        snprintf(text, size, "%d,%d", first, translate(ranks, 1));
    else
        snprintf(text, size, "%d,%d%s%d", first, translate(ranks, 1), count == 3 ? "," : "..",
                 translate(ranks, count - 1));
}

/* Both sides must put the same one first. */
static void describe_sides(MPI_Comm comm, struct members *members)
{
    MPI_Group own;

    host.Comm_group(comm, &own);
    int here = translate(own, 0), there = translate(members->peers, 0);
    snprintf(members->text, sizeof members->text, "%d|%d", here < there ? here : there,
             here < there ? there : here);
    host.Group_free(&own);
}

static struct group *describe(MPI_Comm comm)
{
    struct group *group = calloc(1, sizeof *group);
    MPI_Group peers;
    int is_inter = 0;

    if (!group)
        return NULL;
    host.Comm_test_inter(comm, &is_inter);
    host.Comm_rank(comm, &group->own_rank);
    host.Comm_size(comm, &group->size);
    (is_inter ? host.Comm_remote_group : host.Comm_group)(comm, &peers);
    host.Group_size(peers, &group->peer_count);
    group->is_inter = is_inter;
    group->members =
        calloc(1, sizeof *group->members + (size_t)group->peer_count * sizeof(atomic_int));
    if (!group->members) {
        host.Group_free(&peers);
        free(group);
        return NULL;
    }
    group->members->users = 1;
    group->members->peers = peers;
    if (is_inter)
        describe_sides(comm, group->members);
    else
        describe_ranks(peers, group->size, group->members->text, sizeof group->members->text);
    return group;
}

static uint64_t mix_members(uint64_t hash, const struct group *group)
{
    for (const char *at = group->members->text; *at; at++)
        hash = mix(hash, (unsigned char)*at);
    return mix(hash, (uint64_t)group->size + (uint64_t)group->peer_count);
}

static void enrol(enum group_kind kind, uint64_t key, struct group *group, uint64_t lineage)
{
    static const char *const prefixes[GROUP_KINDS] = {"", "win ", "file "};

    group->lineage = lineage;
    snprintf(group->name.text, sizeof group->name.text, "%s%s@%08x", prefixes[kind],
             group->members->text, (unsigned)(lineage >> 32));
    host_lock();
    struct group *stale = handles_put(&groups[kind], key, &group->entry);
    host_unlock();
    group_free(stale);
}

bool groups_open(void)
{
    host.Comm_group(host.world, &world_members);
    if (!(world = describe(host.world)))
        return false;
    snprintf(world->members->text, sizeof world->members->text, "world");
    world->name = (struct group_name){"world"};
    return true;
}

void group_derive(MPI_Comm comm, const struct group *parent, int64_t sequence)
{
    struct group *group = describe(comm);

    if (group)
        enrol(GROUP_OF_COMM, KEY_OF(comm), group,
              mix_members(mix(parent->lineage, (uint64_t)sequence), group));
}

void group_copy(enum group_kind kind, uint64_t key, const struct group *parent, int64_t sequence)
{
    struct group *group = malloc(sizeof *group);

    if (!group)
        return;
    *group = (struct group){.members = parent->members,
                            .own_rank = parent->own_rank,
                            .size = parent->size,
                            .peer_count = parent->peer_count,
                            .is_inter = parent->is_inter};
    group->members->users++;
    enrol(kind, key, group, mix(mix(parent->lineage, (uint64_t)sequence), kind));
}

static int64_t count_namesakes(uint64_t hash)
{
    host_lock();
    struct namesakes *namesakes = handles_get(&adopted, hash);
    if (!namesakes && (namesakes = calloc(1, sizeof *namesakes)))
        handles_put(&adopted, hash, &namesakes->entry);
    int64_t count = namesakes ? namesakes->count++ : 0;
    host_unlock();
    return count;
}

/* Groups that are not from one call may overlap, so every member counts. Both sides agree. */
static uint64_t hash_every_member(MPI_Comm comm, const struct group *group)
{
    uint64_t own_side = 0, peers = 0;
    MPI_Group own;

    host.Comm_group(comm, &own);
    for (int rank = 0; group->is_inter && rank < group->size; rank++)
        own_side = mix(own_side, (uint64_t)translate(own, rank));
    host.Group_free(&own);
    for (int rank = 0; rank < group->peer_count; rank++)
        peers = mix(peers, (uint64_t)group_world_rank(group, rank));
    return own_side + peers;
}

struct group *group_adopt(MPI_Comm comm, int tag)
{
    struct group *group = describe(comm);

    if (!group)
        return NULL;
    uint64_t hash = mix(mix_members(hash_every_member(comm, group), group), (uint64_t)tag);
    enrol(GROUP_OF_COMM, KEY_OF(comm), group, mix(hash, (uint64_t)count_namesakes(hash)));
    return group;
}

struct group *group_find(enum group_kind kind, uint64_t key)
{
    host_lock();
    struct group *group = handles_get(&groups[kind], key);
    host_unlock();
    return group;
}

struct group *group_find_comm(MPI_Comm comm)
{
    return comm == host.world ? world : group_find(GROUP_OF_COMM, KEY_OF(comm));
}

struct group *group_of_comm(MPI_Comm comm)
{
    static pthread_mutex_t adopting = PTHREAD_MUTEX_INITIALIZER;
    struct group *group = group_find_comm(comm);

    if (group)
        return group;
    /* Two threads may both be the first to use one, such as MPI_COMM_SELF. */
    pthread_mutex_lock(&adopting);
    group = group_find(GROUP_OF_COMM, KEY_OF(comm));
    group = group ? group : group_adopt(comm, 0);
    pthread_mutex_unlock(&adopting);
    return group;
}

struct group *group_take(enum group_kind kind, uint64_t key)
{
    host_lock();
    struct group *group = handles_take(&groups[kind], key);
    host_unlock();
    return group;
}

void group_free(struct group *group)
{
    if (group && --group->members->users == 0) {
        host.Group_free(&group->members->peers);
        free(group->members);
    }
    free(group);
}
