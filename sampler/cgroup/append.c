/* Appends the limits to the tree. Where the targets' limits differ, each target also gets its own,
 * and the tree has no one memory limit. */
#include "sampler/cgroup/internal.h"
#include "sampler/host/host.h"

static struct span limited_folder(const struct home *home)
{
    return folder_at(&home->memory, home->limits.level);
}

static struct span quota_folder(const struct home *home)
{
    return folder_at(&home->cpu, home->quota_count ? quota_that_binds(home)->level : 0);
}

/* The home that speaks for all of them in one respect, or NULL. */
static const struct home *common_home(const struct tick *tick,
                                      struct span (*pick)(const struct home *))
{
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link)
        if (!folder_equals(pick(home), pick(first_home(tick))))
            return NULL;
    return limits_of(tick)->lacks_home ? NULL : first_home(tick);
}

static int64_t cpu_limit(const struct tick *tick)
{
    const struct limits *limits = limits_of(tick);
    int64_t millicores = 1000 * host_of(tick)->online;
    int64_t quota = quotas_total_millicores(tick);

    LIST_EACH (struct home, home, &limits_of(tick)->homes, link)
        if (home->cpu.is_out_of_reach || limits->lacks_home)
            return UNKNOWN;
    if (limits->affinity.cpus)
        millicores = min64(millicores, 1000 * limits->affinity.cpus);
    return quota == UNKNOWN ? millicores : min64(millicores, quota);
}

static int64_t binding_millicores(const struct home *home)
{
    return home && home->quota_count ? quota_that_binds(home)->millicores : UNKNOWN;
}

static int64_t throttling_limit(const struct home *home)
{
    return home && home->limits.tightest != home->limits.max ? home->limits.tightest : UNKNOWN;
}

static int64_t latest(const struct process *process, enum metric_id metric)
{
    return max64(UNKNOWN, entity_column(process->entity, metric)->last);
}

/* A process is taken to be in the home of the target that it descends from. */
static void sum_memory_by_home(struct tick *tick)
{
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link)
        home->summed_bytes = home->largest_bytes = 0;
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct resident *resident = resident_of(process);
        resident->counted_in = process->is_target ? resident->home
                               : process->parent  ? resident_of(process->parent)->counted_in
                                                  : NULL;
        struct home *home = resident->counted_in;
        if (!home || !process->entity)
            continue;
        int64_t pss = latest(process, M_MEMORY_PSS);
        if (process->state == PROCESS_LIVING)
            home->summed_bytes = add_saturating(
                home->summed_bytes, pss != UNKNOWN ? pss : max64(0, latest(process, M_MEMORY_RSS)));
        home->largest_bytes = max64(home->largest_bytes, latest(process, M_MEMORY_NEEDED));
    }
}

/* A sum that has RSS in it may repeat pages, but no more can count than the cgroup is charged. */
static int64_t needed_under_limit(const struct tick *tick, const struct home *home)
{
    int64_t summed = 0;

    if (!home->limits.level)
        return UNKNOWN;
    LIST_EACH (struct home, other, &limits_of(tick)->homes, link)
        if (folder_holds(limited_folder(home), own_folder_of(&other->memory)))
            summed = add_saturating(summed, other->summed_bytes);
    return max64(home->largest_bytes,
                 home->used_bytes == UNKNOWN ? summed : min64(summed, home->used_bytes));
}

static void append_growth(struct tick *tick, struct process *target, enum metric_id metric,
                          int64_t total, int64_t *appended)
{
    if (total == UNKNOWN)
        return;
    store_add(tick->store, target->entity, metric, total - *appended);
    if (total > *appended)
        process_note_in_sample(target, NULL);
    *appended = total;
}

static void append_to_targets(struct tick *tick)
{
    struct store *store = tick->store;

    sum_memory_by_home(tick);
    LIST_EACH (struct process, target, &tick->tree->processes, link) {
        struct resident *resident = resident_of(target);
        const struct home *home = resident->home;
        if (!home || !target->entity)
            continue;
        store_set(store, target->entity, M_TARGET_LIMIT_MEMORY, home->limits.tightest);
        store_set(store, target->entity, M_LIMIT_MEMORY_HIGH, throttling_limit(home));
        store_set(store, target->entity, M_LIMIT_QUOTA, binding_millicores(home));
        if (target->state == PROCESS_LIVING)
            store_set(store, target->entity, M_TARGET_NEEDED, needed_under_limit(tick, home));
        append_growth(tick, target, M_TARGET_THROTTLED, home->throttled_us,
                      &resident->throttled_us);
        append_growth(tick, target, M_TARGET_OOM_KILLS, home->kill_count, &resident->kill_count);
    }
}

void cgroup_append(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    struct store *store = tick->store;
    struct entity *tree = tick->tree->entity;
    const struct home *of_memory = common_home(tick, limited_folder);
    const struct home *of_cpu = common_home(tick, quota_folder);
    bool do_targets_differ = limits->homes.count > 1 && !(of_memory && of_cpu);

    if (limits->followed) /* its limit holds for them all, whatever their own are */
        of_memory = first_home(tick);
    int64_t high = throttling_limit(of_memory);
    int64_t used = memory_total_use(tick);

    store_set(store, tree, M_LIMIT_CPUS, cpu_limit(tick));
    store_set(store, tree, M_LIMIT_QUOTA, binding_millicores(of_cpu));
    store_set(store, tree, M_LIMIT_MEMORY, of_memory ? of_memory->limits.tightest : UNKNOWN);
    store_set(store, tree, M_LIMIT_MEMORY_HIGH, high);
    store_set(store, tree, M_LIMIT_MEMORY_MAX,
              of_memory && high != UNKNOWN ? of_memory->limits.max : UNKNOWN);
    store_set(store, tree, M_CGROUP_MEMORY, used);
    /* The peak of the cgroup that a launcher started in says nothing of the one that it made. */
    if (limits->has_moved && tree && !tick->tree->is_open)
        entity_column(tree, M_CGROUP_MEMORY)->peak = used;
    limits->has_moved = false;
    slow_counter_append(&limits->throttled, store, tree, M_CGROUP_THROTTLED);
    slow_counter_append(&limits->refaulted, store, tree, M_REFAULTED);
    victims_append(tick);
    slow_counter_append(&limits->oom_kills, store, tree, M_CGROUP_OOM_KILLS);
    pressure_append(&limits->pressure, store, tree);
    if (do_targets_differ)
        append_to_targets(tick);
}
