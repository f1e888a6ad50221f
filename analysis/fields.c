/* How each figure of the summary, and of its rows, follows from the store. */
#include "analysis/summary.h"

static int64_t is_complete(const struct store *store)
{
    return store->run.ended && !store->run.damaged_chunks && !store->run.lacks_samples;
}

static int64_t exit_code(const struct store *store)
{
    return store->run.exit_code;
}

static int64_t ending_signal(const struct store *store)
{
    return store->run.signal;
}

static int64_t rank(const struct store *store)
{
    return store->run.rank;
}

static int64_t wall_time(const struct store *store)
{
    return store->count ? (store_time(store, store_newest(store)) - store->origin_ns) / NS_PER_US
                        : 0;
}

static int64_t interval(const struct store *store)
{
    return store->run.interval_ns / NS_PER_US;
}

static int64_t damaged_chunks(const struct store *store)
{
    return store->run.damaged_chunks;
}

/* A high-water mark within the peak's own margin of error takes the time of the highest sample. */
static int64_t peak_time(const struct store *store)
{
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    int64_t time_ns = tree ? entity_number(tree, A_PEAK_TIME) : UNKNOWN;

    if (time_ns == UNKNOWN)
        return UNKNOWN;
    int64_t sampled = entity_column(tree, M_MEMORY_NEEDED)->peak;
    return entity_total(tree, M_MEMORY_NEEDED) - sampled > sampled / 20 ? UNKNOWN
                                                                        : time_ns / NS_PER_US;
}

static int64_t user_time(const struct store *store)
{
    int64_t total = store_total_of(store, SCOPE_TREE, M_CPU_TOTAL);
    return total < 0 ? UNKNOWN
                     : max64(0, total - max64(0, store_total_of(store, SCOPE_TREE, M_CPU_SYSTEM)));
}

/* A launcher may set a limit after the first sample, so the last one counts. */
static int64_t last_of_tree(const struct store *store, enum metric_id metric)
{
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    return tree ? max64(UNKNOWN, entity_column(tree, metric)->last) : UNKNOWN;
}

static int64_t cpu_limit(const struct store *store)
{
    int64_t online = store_total_of(store, SCOPE_SYSTEM, M_HOST_CPUS);

    if (store_find(store, SCOPE_TREE, UNKNOWN))
        return last_of_tree(store, M_LIMIT_CPUS);
    return online > 0 ? min64(online, INT32_MAX) * 1000 : UNKNOWN;
}

static int64_t memory_limit(const struct store *store)
{
    return last_of_tree(store, M_LIMIT_MEMORY);
}

static int64_t throttling_memory_limit(const struct store *store)
{
    return last_of_tree(store, M_LIMIT_MEMORY_HIGH);
}

/* It may also delete what was dirtied by others, or before the run. */
static int64_t less_cancelled(int64_t written, int64_t cancelled)
{
    return written < 0 ? UNKNOWN : max64(0, written - max64(0, cancelled));
}

static int64_t kept_writes(const struct store *store)
{
    return less_cancelled(store_total_of(store, SCOPE_TREE, M_IO_WRITE),
                          store_total_of(store, SCOPE_TREE, M_IO_CANCELLED));
}

/* No traffic says nothing about a job that was partly out of reach. */
static int64_t of_network(const struct store *store, enum metric_id metric)
{
    bool is_unknown = store_total_of(store, SCOPE_TREE, M_NETWORK_UNREADABLE) > 0 &&
                      store_total_of(store, SCOPE_TREE, M_NETWORK_SENT) <= 0 &&
                      store_total_of(store, SCOPE_TREE, M_NETWORK_RECEIVED) <= 0;
    return is_unknown ? UNKNOWN : store_total_of(store, SCOPE_TREE, metric);
}

static int64_t network_sent(const struct store *store)
{
    return of_network(store, M_NETWORK_SENT);
}

static int64_t network_received(const struct store *store)
{
    return of_network(store, M_NETWORK_RECEIVED);
}

static int64_t network_retransmitted(const struct store *store)
{
    return of_network(store, M_NETWORK_RETRANSMITTED);
}

static int64_t of_unseen(const struct store *store, enum metric_id metric)
{
    return store_total_of(store, SCOPE_TREE, M_NETWORK_GAPS) > 0 ? UNKNOWN
                                                                 : of_network(store, metric);
}

static int64_t unseen_bytes(const struct store *store)
{
    return of_unseen(store, M_NETWORK_UNSEEN);
}

static int64_t unseen_connections(const struct store *store)
{
    return of_unseen(store, M_NETWORK_UNSEEN_CONNECTIONS);
}

static int64_t of_events(const struct store *store, enum metric_id metric)
{
    return store->run.takes_events ? store_total_of(store, SCOPE_SAMPLER, metric) : UNKNOWN;
}

static int64_t recorded_events(const struct store *store)
{
    return of_events(store, M_EVENTS);
}

static int64_t dropped_events(const struct store *store)
{
    return of_events(store, M_DROPPED_EVENTS);
}

static int64_t percent(int64_t part, int64_t whole)
{
    return part < 0 || whole <= 0 ? UNKNOWN : round64(10000.0 * (double)part / (double)whole);
}

static int64_t system_busy(const struct store *store)
{
    return percent(store_total_of(store, SCOPE_SYSTEM, M_HOST_TOTAL),
                   store_total_of(store, SCOPE_SYSTEM, M_HOST_TICKS));
}

static int64_t gpu_share(const struct store *store)
{
    return percent(store_total_of(store, SCOPE_TREE, M_GPU_USE),
                   store_total_of(store, SCOPE_TREE, M_GPU_USE_KNOWN));
}

/* The target's cgroup's where it has its own, and otherwise the machine's. */
static int64_t pressure(const struct store *store, enum metric_id metric)
{
    int64_t own = store_total_of(store, SCOPE_TREE, metric);
    return own != UNKNOWN ? own : store_total_of(store, SCOPE_SYSTEM, metric);
}

static int64_t cpu_pressure(const struct store *store)
{
    return pressure(store, M_PRESSURE_CPU);
}

static int64_t memory_pressure(const struct store *store)
{
    return pressure(store, M_PRESSURE_MEMORY);
}

static int64_t io_pressure(const struct store *store)
{
    return pressure(store, M_PRESSURE_IO);
}

#define TOTAL(scope_, metric_) .scope = SCOPE_##scope_, .metric = M_##metric_
const struct field summary_fields[FIELD_COUNT + 1] = {
#define FIELD(id, ...) [F_##id] = {__VA_ARGS__},
#include "analysis/field_table.h"
#undef FIELD
};

/* Tasks that came and went within a sample were never there at its end. */
static int64_t most_tasks(const struct row *op)
{
    return max64(*row_total(op, M_TASKS), *row_total(op, M_TASKS_SEEN) > 0);
}

/* Every task has a thread, even one that no sample saw alive. */
static int64_t most_threads(const struct row *op)
{
    int64_t threads = *row_total(op, M_THREADS);
    return threads < 0 ? UNKNOWN : max64(threads, most_tasks(op));
}

static int64_t task_time(const struct row *op)
{
    return max64(*row_total(op, M_TASKS_TIME),
                 add_known(*row_total(op, M_TASKS_RUN), *row_total(op, M_TASKS_QUEUED)));
}

static int64_t run_share(const struct row *op)
{
    return percent(*row_total(op, M_TASKS_RUN), task_time(op));
}

static int64_t queued_share(const struct row *op)
{
    return min64(percent(*row_total(op, M_TASKS_QUEUED), task_time(op)), 10000 - run_share(op));
}

static int64_t asleep_share(const struct row *op)
{
    return queued_share(op) < 0 ? UNKNOWN : 10000 - run_share(op) - queued_share(op);
}

static int64_t row_count(const struct row *row)
{
    return row->count;
}

static int64_t own_rank(const struct row *process)
{
    return row_number(process, A_RANK);
}

static int64_t time_in_us(const struct row *process, enum attribute_id id)
{
    int64_t time_ns = row_number(process, id);
    return time_ns < 0 ? UNKNOWN : time_ns / NS_PER_US;
}

static int64_t own_start(const struct row *process)
{
    return time_in_us(process, A_START);
}

static int64_t own_end(const struct row *process)
{
    return time_in_us(process, A_END);
}

static int64_t own_kept_writes(const struct row *process)
{
    return less_cancelled(*row_total(process, M_IO_WRITE), *row_total(process, M_IO_CANCELLED));
}

static int64_t own_gpu_share(const struct row *row)
{
    return percent(*row_total(row, M_GPU_USE), *row_total(row, M_GPU_USE_KNOWN));
}

static int64_t device_share(const struct row *gpu)
{
    return percent(*row_total(gpu, M_GPU_BUSY), *row_total(gpu, M_GPU_KNOWN));
}

const struct row_field operator_fields[] = {
    [OP_CPU] = {"cpu_s", FIELD_SECONDS, .metric = M_CPU_TOTAL},
    [OP_WAIT] = {"wait_s", FIELD_SECONDS, .metric = M_CPU_WAIT},
    [OP_TASKS] = {"tasks", FIELD_NUMBER, .compute = most_tasks},
    [OP_TASKS_SEEN] = {"tasks_seen", FIELD_NUMBER, .metric = M_TASKS_SEEN},
    [OP_THREADS] = {"threads", FIELD_NUMBER, .compute = most_threads},
    [OP_RUN] = {"run_percent", FIELD_PERCENT, .compute = run_share},
    [OP_QUEUED] = {"queued_percent", FIELD_PERCENT, .compute = queued_share},
    [OP_ASLEEP] = {"asleep_percent", FIELD_PERCENT, .compute = asleep_share},
    [OP_PEAK] = {"peak_bytes", FIELD_BYTES, .metric = M_MEMORY_NEEDED},
    {0},
};

static const struct row_field program_fields[] = {
    {"count", FIELD_NUMBER, .compute = row_count},
    {"cpu_s", FIELD_SECONDS, .metric = M_CPU_TOTAL},
    {0},
};

static const struct row_field process_fields[] = {
    {"cpu_s", FIELD_SECONDS, .metric = M_CPU_TOTAL},
    {"wait_s", FIELD_SECONDS, .metric = M_CPU_WAIT},
    {"peak_rss_bytes", FIELD_BYTES, .metric = M_MEMORY_NEEDED},
    {"peak_private_bytes", FIELD_BYTES, .metric = M_MEMORY_PRIVATE},
    {"peak_swap_bytes", FIELD_BYTES, .metric = M_MEMORY_SWAP},
    {"major_faults", FIELD_NUMBER, .metric = M_FAULTS_MAJOR},
    {"read_bytes", FIELD_BYTES, .metric = M_IO_READ},
    {"write_bytes", FIELD_BYTES, .compute = own_kept_writes},
    {"cancelled_bytes", FIELD_BYTES, .metric = M_IO_CANCELLED},
    {"read_all_bytes", FIELD_BYTES, .metric = M_IO_READ_ALL},
    {"write_all_bytes", FIELD_BYTES, .metric = M_IO_WRITE_ALL},
    {"rank", FIELD_NUMBER, .compute = own_rank},
    {"gpu_percent", FIELD_PERCENT, .compute = own_gpu_share},
    {"peak_gpu_bytes", FIELD_BYTES, .metric = M_GPU_HELD},
    {"start_s", FIELD_SECONDS, .compute = own_start},
    {"end_s", FIELD_SECONDS, .compute = own_end},
    {"wall_time_s", FIELD_SECONDS, .metric = M_WALL_TIME},
    {0},
};

const struct row_field own_limit_fields[] = {
    {"quota_cpus", FIELD_CORES, .metric = M_LIMIT_QUOTA},
    {"memory_bytes", FIELD_BYTES, .metric = M_TARGET_LIMIT_MEMORY},
    {"memory_high_bytes", FIELD_BYTES, .metric = M_LIMIT_MEMORY_HIGH},
    {"peak_bytes", FIELD_BYTES, .metric = M_TARGET_NEEDED},
    {"throttled_s", FIELD_SECONDS, .metric = M_TARGET_THROTTLED},
    {"oom_kills", FIELD_NUMBER, .metric = M_TARGET_OOM_KILLS},
    {0},
};

static const struct row_field thread_fields[] = {
    {"cpu_s", FIELD_SECONDS, .metric = M_CPU_TOTAL},
    {"wait_s", FIELD_SECONDS, .metric = M_CPU_WAIT},
    {0},
};

const struct row_field gpu_fields[] = {
    [GPU_BUSY] = {"utilization_percent", FIELD_PERCENT, .compute = device_share},
    [GPU_PEAK] = {"peak_used_bytes", FIELD_BYTES, .metric = M_GPU_MEMORY_USED},
    [GPU_MEMORY] = {"memory_bytes", FIELD_BYTES, .metric = M_GPU_MEMORY_TOTAL},
    [GPU_POWER] = {"peak_power_w", FIELD_WATTS, .metric = M_GPU_POWER},
    [GPU_ENERGY] = {"energy_j", FIELD_JOULES, .metric = M_GPU_ENERGY},
    {"throttled_power_s", FIELD_SECONDS, .metric = M_GPU_POWER_CAPPED},
    {"throttled_thermal_s", FIELD_SECONDS, .metric = M_GPU_OVERHEATED},
    {"throttled_hardware_s", FIELD_SECONDS, .metric = M_GPU_SLOWED},
    {0},
};

const struct row_field *const summary_row_fields[BOOK_COUNT] = {
    [BOOK_OPERATORS] = operator_fields, [BOOK_PROGRAMS] = program_fields,
    [BOOK_PROCESSES] = process_fields,  [BOOK_THREADS] = thread_fields,
    [BOOK_GPUS] = gpu_fields,
};
