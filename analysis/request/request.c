/* A run's request, and its allocation. */
#include "analysis/request/internal.h"

#define BYTES_MAX (INT64_C(1) << 50) /* so that no sum of a file's figures overflows */
#define CLIENT_MILLICORES_MAX 100    /* of a tree that only waits for work done elsewhere */

/* A stack and a task's structures; and an address space's, with its open files and pipes. */
#define THREAD_KERNEL_BYTES (32 * KIB)
#define PROCESS_KERNEL_BYTES (128 * KIB)
#define BYTES_PER_TABLE_BYTE 512 /* for a recording that has no page tables */

/* The kernel's defaults: it writes a page within 30 s, and lets a fifth of memory be dirty. */
#define DIRTY_NS (30 * NS_PER_S)
#define DIRTY_DIVISOR 5
#define SLOW_DISK_BYTES_PER_US 100
#define WRITING_SHARE_MAX 0.02

int64_t memory_need_total(const struct memory_need *need)
{
    return need->peak < 0 ? UNKNOWN : max64(need->charged + need->dirty, need->guess);
}

int64_t request_with_margin(int64_t bytes)
{
    int64_t step = MIB;

    if (bytes < 0)
        return UNKNOWN;
    bytes = min64(bytes, BYTES_MAX);
    bytes += max64(bytes / 5, REQUEST_MARGIN_BYTES_MIN);
    while (step * 64 <= bytes)
        step *= 2;
    return (bytes + step - 1) / step * step;
}

static int64_t bytes_of(const struct entity *tree, enum metric_id metric)
{
    return min64(total_or_0(tree, metric), BYTES_MAX);
}

/* With no room for dirty pages, a job writes at the speed of its storage. */
static int64_t room_for_writes(const struct sized_run *run)
{
    const int64_t *trend = entity_trend(run->tree, M_IO_WRITE);
    int64_t machine = run->summary->values[F_SYSTEM_MEMORY_BYTES];
    int64_t written = bytes_of(run->tree, M_IO_WRITE);
    int marks = run->store->trend_count;
    int span = (int)min64(DIRTY_NS / max64(1, run->store->trend_step_ns) + 1, TREND_MARKS);
    int64_t most = 0;

    if ((double)written / SLOW_DISK_BYTES_PER_US <=
        WRITING_SHARE_MAX * (double)run->summary->values[F_WALL_S])
        return 0;
    for (int last = 0; last <= marks; last++)
        most = max64(most, (last < marks ? clamp64(trend[last], 0, written) : written) -
                               (last >= span ? max64(0, trend[last - span]) : 0));
    return min64(most, machine > 0 ? machine / DIRTY_DIVISOR : most) / MIB * MIB;
}

static struct memory_need find_memory(const struct sized_run *run)
{
    const struct entity *tree = run->tree;
    struct memory_need need = {.peak = min64(run->summary->values[F_MEMORY_PEAK_BYTES], BYTES_MAX),
                               .swap = bytes_of(tree, M_MEMORY_SWAP),
                               .left = bytes_of(tree, M_MEMORY_LEFT),
                               .shared = bytes_of(tree, M_MEMORY_SHARED),
                               .dirty = room_for_writes(run)};
    int64_t charged = bytes_of(tree, M_MEMORY_CHARGED);
    int64_t tables = charged ? bytes_of(tree, M_MEMORY_PAGE_TABLES)
                             : bytes_of(tree, M_MEMORY_RSS) / BYTES_PER_TABLE_BYTE;
    int64_t tasks = min64(total_or_0(tree, M_THREADS), INT32_MAX) * THREAD_KERNEL_BYTES +
                    min64(total_or_0(tree, M_PROCESSES), INT32_MAX) * PROCESS_KERNEL_BYTES;

    /* A brief child's writes are known only once it is waited for. */
    int64_t stray = min64(bytes_of(tree, M_MEMORY_STRAY), bytes_of(tree, M_IO_WRITE_ALL));
    int64_t late = max64(0, stray - need.left) / MIB * MIB;

    need.kernel = tables + tasks;
    need.left += late;
    need.shared += late;
    /* The peak may be a high-water mark that is in no sample. */
    need.charged = tasks + late + max64(charged, need.peak + tables + (charged ? 0 : need.swap));
    return need;
}

/* A quota and a memory limit are a cgroup's, and an affinity by itself is only a binding. */
static struct allocation find_allocation(const struct sized_run *run)
{
    const int64_t *values = run->summary->values;
    int64_t slurm_cpus = entity_number(run->tree, A_SLURM_CPUS);
    int64_t slurm_bytes = entity_number(run->tree, A_SLURM_MEMORY);
    int64_t online = store_total_of(run->store, SCOPE_SYSTEM, M_HOST_CPUS);
    bool has_quota = entity_column(run->tree, M_LIMIT_QUOTA)->last > 0;
    struct allocation given = {NULL, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};

    if (slurm_cpus > 0 || slurm_bytes > 0) {
        given.source = "slurm";
        given.millicores = slurm_cpus > 0 ? min64(slurm_cpus, INT32_MAX) * 1000 : UNKNOWN;
        given.memory_bytes = slurm_bytes;
    } else if (has_quota || values[F_LIMITS_MEMORY_BYTES] > 0) {
        given.source = "cgroup";
        if (has_quota || values[F_LIMITS_CPUS] / 1000 < online)
            given.millicores = values[F_LIMITS_CPUS];
        given.memory_bytes = values[F_LIMITS_MEMORY_BYTES];
    }
    given.cpu_share = share_of_whole((double)values[F_CPU_TOTAL_S],
                                     (double)values[F_WALL_S] * (double)given.millicores / 1000);
    given.memory_share =
        share_of_whole((double)values[F_MEMORY_PEAK_BYTES], (double)given.memory_bytes);
    return given;
}

bool request_make(struct summary *summary, const struct store *store)
{
    const struct sized_run run = {summary, store, store_find(store, SCOPE_TREE, UNKNOWN)};
    struct resource_request *request = &summary->request;
    int64_t cpu_us = summary->values[F_CPU_TOTAL_S];

    *request = (struct resource_request){.cpus = UNKNOWN, .memory_bytes = UNKNOWN};
    if (!run.tree || cpu_us == UNKNOWN ||
        (store->run.mode != RUN_LAUNCHED && store->run.mode != RUN_ATTACHED))
        return true;
    if ((request->cpus = cpus_needed(&run)) == UNKNOWN)
        return false;
    request->wall_us = summary->values[F_WALL_S];
    request->mean_millicores =
        round64(1000.0 * (double)cpu_us / (double)max64(1, request->wall_us));
    request->gpus = __builtin_popcountll((uint64_t)max64(0, summary->gpu_devices));
    request->memory = find_memory(&run);
    request->allocation = find_allocation(&run);
    doubts_find(&run, request);
    if (request_doubts(request, DOUBT_ELSEWHERE) &&
        request->mean_millicores < CLIENT_MILLICORES_MAX) {
        request->cpus = UNKNOWN;
        return true;
    }
    if (request_doubts(request, DOUBT_OOM_KILLED) || request_doubts(request, DOUBT_THRASHING))
        request->memory.guess =
            2 * clamp64(request->figures.limit_bytes, request->memory.charged, BYTES_MAX);
    request->memory_bytes = request_with_margin(memory_need_total(&request->memory));
    request->ranks = local_ranks_find(&run, request);
    if (request->ranks.count)
        request->cpus = request->ranks.count * request->ranks.cpus;
    return true;
}
