/* Each rule against a scripted job on a fake clock: when it speaks, and when it must not. */
#include <stdio.h>
#include <unistd.h>

#include "store/gpu_gaps.h"
#include "tests/unit/rig.h"

enum { WORKERS_MAX = 8, WORKER_PID = 200, TICKS = 50, START_UP_TICKS = 10 };

/* Percentages of a core. The machine has two. */
struct scene {
    const char *config, *worker_name;
    int main_run, main_queued;
    int workers, worker_run, worker_queued;
    int others;
    void (*each_tick)(int tick);
    int gpus, gpu_percent[2];
    enum { GPUS_OURS, GPUS_OTHERS, GPUS_FOREIGN_PIDS } gpu_owner;
    bool has_cuda_thread;
    int absent_from, absent_ticks;
};

static struct summary summary;
static const struct finding *first, no_finding;

static void write_machine(int64_t busy_ticks, int tick)
{
    int iowait_ticks = (int)min64(tick, tick * 200L - busy_ticks);

    fake_proc_write("stat",
                    "cpu  %d 0 0 %d %d 0 0 0\ncpu0 1 0 0 1 0 0 0 0\ncpu1 1 0 0 1 0 0 0 0\nctxt "
                    "1\nprocesses 1\n",
                    (int)(2 + busy_ticks), (int)(2 + tick * 200 - busy_ticks - iowait_ticks),
                    iowait_ticks);
}

/* As the poller's surveys would be booked. A negative percent is unknown. */
static void book_gpus(struct store *store, const struct scene *scene)
{
    struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);

    for (int id = 0; id < scene->gpus; id++) {
        struct entity *gpu = store_find(store, SCOPE_GPU, id);
        int64_t known_us = scene->gpu_percent[id] < 0 ? 0 : 100000;
        gpu = gpu ? gpu
                  : store_add_entity(store, &(struct identity){0, SCOPE_GPU, id, 0, "GPU-a"},
                                     store_newest(store));
        store_add(store, gpu, M_GPU_KNOWN, known_us);
        store_add(store, gpu, M_GPU_BUSY, known_us * scene->gpu_percent[id] / 100);
        store_set(store, gpu, M_GPU_PROCESSES, 1);
        store_set_number(store, gpu, A_GPU_GAPS,
                         (scene->gpu_owner == GPUS_FOREIGN_PIDS) << GAP_FOREIGN_PIDS);
    }
    if (scene->gpus && scene->gpu_owner == GPUS_OURS) {
        store_set_number(store, tree, A_GPU_DEVICES, (1 << scene->gpus) - 1);
        store_set(store, tree, M_GPU_HELD, GIB);
    }
    if (scene->has_cuda_thread && !store_find(store, SCOPE_THREAD, 999))
        store_add_entity(store, &(struct identity){0, SCOPE_THREAD, 999, 0, "cuda-EvtHandlr"},
                         store_newest(store));
}

/* The main thread starts up alone, at full speed. */
static void play(struct scene scene)
{
    struct fake_task *main = fake_proc_create(0);
    struct fake_task *workers[WORKERS_MAX];
    int64_t busy_ticks = 0;
    struct rig rig;

    snprintf(main->name, sizeof main->name, "python3");
    fake_run(main, 0, 0);
    if (scene.each_tick)
        scene.each_tick(0);
    rig_start(&rig, scene.config ? scene.config : "");
    for (int tick = 1; tick <= TICKS; tick++) {
        bool has_started = tick > START_UP_TICKS;
        for (int i = 0; i < scene.workers && tick == START_UP_TICKS; i++)
            workers[i] = fake_fork(main, WORKER_PID + i,
                                   scene.worker_name ? scene.worker_name : "pt_data_worker");
        for (int i = 0; i < scene.workers && has_started; i++)
            fake_run(workers[i], scene.worker_run * MS, scene.worker_queued * MS);
        fake_run(main, (has_started ? scene.main_run : 100) * MS,
                 has_started ? scene.main_queued * MS : 0);
        busy_ticks +=
            min64(200, scene.others +
                           (has_started ? scene.main_run + scene.workers * scene.worker_run : 100));
        write_machine(busy_ticks, tick);
        if (scene.each_tick)
            scene.each_tick(tick);
        rig_tick(&rig);
        struct store *store = &rig.live->rings->store;
        book_gpus(store, &scene);
        if (tick >= scene.absent_from && tick < scene.absent_from + scene.absent_ticks)
            store_add(store, store_find(store, SCOPE_TREE, UNKNOWN), M_WALL_ABSENT, 100000);
    }
    summary_free(&summary);
    REQUIRE(handle_summarize(&rig.handle, &summary) == 0);
    first = summary.findings.count ? summary.findings.items : &no_finding;
    rig_close(&rig);
}

/* Their kinds, parted by spaces. */
static const char *kinds(void)
{
    static char text[256];
    int len = 0;

    text[0] = '\0';
    for (size_t i = 0; i < summary.findings.count; i++)
        if (summary.findings.items[i].kind)
            len += snprintf(text + len, sizeof text - (size_t)len, "%s%s", len ? " " : "",
                            finding_names[summary.findings.items[i].kind]);
    return text;
}

static double figure(const char *name)
{
    for (size_t i = 0; i < first->figure_count; i++)
        if (strcmp(first->figures[i].name, name) == 0)
            return (double)first->figures[i].thousandths / 1000;
    return -1;
}

TEST(a_slow_loader_with_a_core_free_needs_more_workers)
{
    play((struct scene){.main_run = 8, .workers = 1, .worker_run = 100});
    CHECK_TEXT(kinds(), "operator_bottleneck");
    CHECK_TEXT(first->operator_name, "loader");
    CHECK_CONTAINS(first->advice, "Add workers");
    CHECK_NEAR(figure("consumer_asleep_percent"), 92, 1); /* so start-up was left out */
    CHECK_NEAR(figure("free_cores"), 0.92, 0.02);
}

TEST(a_slow_loader_on_full_cores_gains_nothing_from_more_workers)
{
    play((struct scene){
        .main_run = 7, .main_queued = 13, .workers = 4, .worker_run = 48, .worker_queued = 52});
    CHECK_TEXT(kinds(), "operator_bottleneck");
    CHECK_CONTAINS(first->headline, "its 4 workers never sleep");
    CHECK_CONTAINS(first->advice, "More workers won't help");
    CHECK_NEAR(figure("queued_percent"), 52, 1);
}

/* As measured on PyTorch's loader, which hands over batches in order. */
TEST(workers_that_fill_the_cores_are_the_bottleneck_though_they_wait_for_each_other)
{
    play((struct scene){
        .main_run = 22, .main_queued = 52, .workers = 8, .worker_run = 21, .worker_queued = 42});
    CHECK_TEXT(kinds(), "operator_bottleneck");
    CHECK_CONTAINS(first->headline, "its 8 workers keep every core busy");
    CHECK_CONTAINS(first->advice, "More workers won't help");
}

TEST(workers_that_fill_the_cores_beside_a_parent_that_never_waits_are_no_bottleneck)
{
    play((struct scene){
        .main_run = 40, .main_queued = 58, .workers = 4, .worker_run = 40, .worker_queued = 40});
    CHECK_TEXT(kinds(), "");
}

TEST(a_compute_bound_loop_has_no_finding_and_its_loader_is_cleared)
{
    play((struct scene){.main_run = 99, .workers = 2, .worker_run = 1});
    CHECK_TEXT(kinds(), "");
    CHECK_CONTAINS(first->headline, "loader is not the bottleneck");
}

TEST(busy_neighbours_starve_a_compute_bound_loop)
{
    play((struct scene){.main_run = 40, .main_queued = 60, .workers = 1, .others = 160});
    CHECK_TEXT(kinds(), "cpu_starved");
    CHECK_NEAR(figure("queued_percent"), 60, 1);
    CHECK_NEAR(figure("other_cores"), 1.6, 0.02);
}

TEST(neighbours_that_leave_it_a_core_are_no_finding)
{
    play((struct scene){.main_run = 97, .main_queued = 3, .others = 100});
    CHECK_TEXT(kinds(), "");
}

TEST(many_workers_that_sleep_are_idle)
{
    play((struct scene){.main_run = 99, .workers = 8, .worker_run = 5});
    CHECK_TEXT(kinds(), "idle_workers");
    CHECK_CONTAINS(first->advice, "1 of its 8 workers");
}

TEST(a_parent_that_only_waits_for_busy_children_is_healthy)
{
    play((struct scene){.workers = 4, .worker_run = 50, .worker_queued = 50, .worker_name = "cc1"});
    CHECK_TEXT(kinds(), "");
    play((struct scene){.main_run = 20, .workers = 1, .worker_run = 100, .worker_name = "ffmpeg"});
    CHECK_TEXT(kinds(), "");
}

TEST(a_pool_that_keeps_every_core_busy_is_healthy)
{
    play((struct scene){.main_run = 8, .workers = 1, .worker_run = 100, .worker_name = "workers"});
    CHECK_TEXT(kinds(), "operator_bottleneck");
    CHECK_TEXT(first->operator_name, "workers");
    play((struct scene){.main_run = 8, .workers = 2, .worker_run = 95, .worker_name = "workers"});
    CHECK_TEXT(kinds(), "");
    CHECK_CONTAINS(summary.findings.verdict, "workers, the busiest operator, ran 9");
}

TEST(tasks_that_queue_beside_an_idle_core_are_badly_bound)
{
    play((struct scene){.workers = 2, .worker_run = 50, .worker_queued = 50, .worker_name = "lmp"});
    CHECK_TEXT(kinds(), "cpu_starved");
    CHECK_TEXT(first->operator_name, "lmp");
    CHECK_CONTAINS(first->advice, "Bind each");
}

TEST(a_stage_that_the_user_named_can_be_the_bottleneck)
{
    play((struct scene){.main_run = 20,
                        .workers = 1,
                        .worker_run = 100,
                        .worker_name = "ffmpeg",
                        .config = "operators: [{name: decode, match: {process: ffmpeg}}]"});
    CHECK_TEXT(kinds(), "operator_bottleneck");
    CHECK_TEXT(first->operator_name, "decode");
}

static void join_cgroup(const char *cpu_max, int64_t memory_max)
{
    fake_proc_write("100/cgroup", "0::/job\n");
    fake_proc_write("self/mountinfo", "32 1 0:3 / %s/v2 rw - cgroup2 cgroup2 rw\n",
                    fake_proc_root());
    fake_proc_write("v2/job/cpu.max", "%s 100000\n", cpu_max);
    fake_proc_write("v2/job/memory.max", "%lld\n", (long long)memory_max);
}

static void throttle(int tick)
{
    join_cgroup("50000", GIB);
    fake_proc_write("v2/job/cpu.stat", "throttled_usec %d\n", tick * 50000);
}

TEST(a_quota_that_binds_is_throttling_and_not_starvation)
{
    play((struct scene){.main_run = 50, .main_queued = 50, .others = 100, .each_tick = throttle});
    CHECK_TEXT(kinds(), "cpu_throttled");
    CHECK_NEAR(figure("throttled_s"), 2.5, 0.01);
    play((struct scene){.main_run = 1, .each_tick = throttle});
    CHECK_TEXT(kinds(), "");
}

static void stall_machine(int tick)
{
    fake_proc_write("pressure/cpu", "some total=0\n");
    fake_proc_write("pressure/memory", "some total=0\n");
    fake_proc_write("pressure/io", "some total=%d\n", tick * 80000);
}

static void read_storage(int tick)
{
    stall_machine(tick);
    fake_proc_write(
        "100/io", "rchar: 0\nwchar: 0\nread_bytes: %d\nwrite_bytes: 0\ncancelled_write_bytes: 0\n",
        tick << 20);
}

static void write_and_delete(int tick)
{
    stall_machine(tick);
    fake_proc_write(
        "100/io", "rchar: 0\nwchar: 0\nread_bytes: 0\nwrite_bytes: %d\ncancelled_write_bytes: %d\n",
        tick << 20, tick << 20);
}

TEST(writes_that_are_cancelled_are_no_use_of_storage)
{
    play((struct scene){.main_run = 10, .each_tick = write_and_delete});
    CHECK_TEXT(kinds(), "");
    CHECK_INT(summary.values[F_IO_WRITE_BYTES], 0);
    CHECK_INT(summary.values[F_IO_CANCELLED_BYTES], TICKS * MIB);
}

TEST(stalls_on_storage_are_a_finding_only_for_a_job_that_uses_it)
{
    play((struct scene){.main_run = 10, .each_tick = read_storage});
    CHECK_TEXT(kinds(), "io_bound");
    CHECK_NEAR(figure("read_bytes_per_s"), 10 * MIB, 1024);
    play((struct scene){.main_run = 10, .each_tick = stall_machine});
    CHECK_TEXT(kinds(), "");
    play((struct scene){.main_run = 99, .each_tick = read_storage});
    CHECK_TEXT(kinds(), "");
}

static void read_beside_a_writer(int tick)
{
    read_storage(tick);
    fake_proc_write("vmstat", "pgpgin %d\npgpgout %d\n", tick << 10, tick * (50 << 10));
}

TEST(a_neighbours_use_of_storage_is_not_the_jobs_stall)
{
    play((struct scene){.main_run = 10, .each_tick = read_beside_a_writer});
    CHECK_TEXT(kinds(), "");
}

static void hold_within(int pid, int mapped_mib, int rss_mib)
{
    long mib_pages = MIB / sysconf(_SC_PAGESIZE);
    char path[32];

    snprintf(path, sizeof path, "%d/statm", pid);
    fake_proc_write(path, "%ld %ld 0 0 0 0 0\n", mapped_mib * mib_pages, rss_mib * mib_pages);
}

static void hold(int pid, int rss_mib, int private_mib)
{
    int pss_kb = (private_mib + (rss_mib - private_mib) / 2) << 10;
    char path[32];

    hold_within(pid, rss_mib, rss_mib);
    snprintf(path, sizeof path, "%d/smaps_rollup", pid);
    fake_proc_write(path,
                    "Rss: %d kB\nPss: %d kB\nPss_Anon: %d kB\nPrivate_Clean: 0 kB\nPrivate_Dirty: "
                    "%d kB\nAnonymous: %d kB\n",
                    rss_mib << 10, pss_kb, pss_kb, private_mib << 10, rss_mib << 10);
}

static void leak(int tick)
{
    join_cgroup("max", 500 * MIB);
    hold(FAKE_PID, 100 + 2 * tick, 0);
}

TEST(a_leak_is_told_with_the_time_left_until_the_limit)
{
    play((struct scene){.main_run = 99, .each_tick = leak});
    CHECK_TEXT(kinds(), "memory_growth");
    CHECK_CONTAINS(first->headline, "leak");
    CHECK_NEAR(figure("bytes_per_s"), 20 * MIB, MIB);
    CHECK_NEAR(figure("seconds_to_limit"), 15, 1);
}

TEST(a_leak_is_measured_from_when_the_job_came_back)
{
    play((struct scene){.main_run = 99, .each_tick = leak, .absent_from = 17, .absent_ticks = 6});
    CHECK_TEXT(kinds(), "memory_growth");
    CHECK_NEAR(figure("bytes_per_s"), 20 * MIB, MIB);
    CHECK(figure("from_bytes") >= (100 + 2 * 22) * MIB);
}

static void fill_buffer(int tick)
{
    leak(tick);
    hold_within(FAKE_PID, 700, 100 + 2 * tick);
}

TEST(a_buffer_that_fills_is_no_leak)
{
    play((struct scene){.main_run = 99, .each_tick = fill_buffer});
    CHECK_TEXT(kinds(), "");
    CHECK_CONTAINS(first->headline, "mapped before");
}

static void load_then_level_off(int tick)
{
    hold(FAKE_PID, 100 + 10 * (int)min64(tick, TICKS / 2), 0);
}

TEST(memory_that_levels_off_is_no_leak)
{
    play((struct scene){.main_run = 99, .each_tick = load_then_level_off});
    CHECK_TEXT(kinds(), "");
}

static void copy_on_write(int tick)
{
    int copied = 4 * (int)max64(1, tick - START_UP_TICKS);

    hold(FAKE_PID, 200, copied);
    if (tick >= START_UP_TICKS)
        hold(WORKER_PID, 200, copied);
}

TEST(copy_on_write_is_told_from_a_leak)
{
    play((struct scene){.main_run = 50,
                        .workers = 1,
                        .worker_run = 50,
                        .each_tick = copy_on_write,
                        .config = "pss: 100ms"});
    CHECK_TEXT(kinds(), "memory_growth");
    CHECK_TEXT(first->operator_name, "loader");
    CHECK_CONTAINS(first->headline, "copy-on-write");
    CHECK_NEAR(figure("ceiling_bytes"), 400 * MIB, MIB);
}

static void fill_cgroup(int tick)
{
    join_cgroup("max", 100 * MIB);
    hold(FAKE_PID, 95, 0);
    (void)tick;
}

static void overfill_cgroup(int tick)
{
    fill_cgroup(tick);
    fake_proc_write("v2/job/memory.events", "oom_kill %d\n", tick > TICKS / 2);
}

TEST(a_peak_near_the_limit_is_a_finding_until_a_kill_takes_its_place)
{
    play((struct scene){.main_run = 99, .each_tick = fill_cgroup});
    CHECK_TEXT(kinds(), "near_memory_limit");
    play((struct scene){.main_run = 99, .each_tick = overfill_cgroup});
    CHECK_TEXT(kinds(), "oom_killed");
}

static void near_memory_high(int tick)
{
    join_cgroup("max", GIB);
    fake_proc_write("v2/job/memory.high", "%lld\n", (long long)(100 * MIB));
    fake_proc_write("v2/job/memory.events", "oom_kill 0\n");
    hold(FAKE_PID, 95, 0);
    (void)tick;
}

static void kill_past_memory_high(int tick)
{
    near_memory_high(tick);
    fake_proc_write("v2/job/memory.events", "oom_kill %d\n", tick > TICKS / 2);
}

TEST(memory_high_is_said_to_slow_a_job_and_never_to_kill_it)
{
    play((struct scene){.main_run = 99, .each_tick = near_memory_high});
    CHECK_TEXT(kinds(), "near_memory_limit");
    CHECK_CONTAINS(first->headline, "95% of its cgroup's memory.high");
    CHECK_CONTAINS(first->advice, "slows it down");
    CHECK(!strstr(first->advice, "kill"));
    play((struct scene){.main_run = 99, .each_tick = kill_past_memory_high});
    CHECK_TEXT(kinds(), "oom_killed");
    CHECK_NEAR(figure("limit_bytes"), GIB, 0);
}

#define SLOW_LOADER .main_run = 8, .workers = 1, .worker_run = 100

TEST(an_idle_gpu_beside_a_saturated_loader_is_starved_by_it)
{
    play((struct scene){SLOW_LOADER, .gpus = 1, .gpu_percent = {12}});
    CHECK_TEXT(kinds(), "gpu_starved operator_bottleneck");
    CHECK_TEXT(first->operator_name, "loader");
    CHECK_TEXT(first->headline,
               "The GPU waits for loader: it is busy 12% of the time, while loader never sleeps.");
    CHECK_CONTAINS(first->advice, "Add workers");
    CHECK_NEAR(figure("gpu_percent"), 12, 0.1);
}

TEST(a_main_thread_that_cannot_launch_fast_enough_starves_its_gpus)
{
    play((struct scene){.main_run = 99, .gpus = 2, .gpu_percent = {10, 25}});
    CHECK_TEXT(kinds(), "gpu_starved");
    CHECK_CONTAINS(first->headline, "The GPUs wait for main: they are busy at most 25%");
}

TEST(a_gpu_that_is_busy_or_unknown_or_not_the_jobs_is_not_starved)
{
    const struct scene scenes[] = {
        {SLOW_LOADER, .gpus = 1, .gpu_percent = {85}},
        {SLOW_LOADER, .gpus = 2, .gpu_percent = {5, 85}},
        {SLOW_LOADER, .gpus = 1, .gpu_percent = {-1}},
        {SLOW_LOADER, .gpus = 1, .gpu_percent = {5}, .gpu_owner = GPUS_OTHERS},
        {SLOW_LOADER, .gpus = 1, .gpu_percent = {5}, .gpu_owner = GPUS_FOREIGN_PIDS},
    };

    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        play(scenes[i]);
        CHECK_TEXT(kinds(), "operator_bottleneck");
    }
}

TEST(an_idle_gpu_beside_an_idle_host_has_no_finding)
{
    play((struct scene){
        .main_run = 5, .workers = 2, .worker_run = 20, .gpus = 1, .gpu_percent = {5}});
    CHECK_TEXT(kinds(), "");
}

TEST(in_a_container_a_job_with_a_cuda_context_is_starved_if_every_used_gpu_is_idle)
{
    play((struct scene){SLOW_LOADER, .gpus = 2, .gpu_percent = {5, 20},
                        .gpu_owner = GPUS_FOREIGN_PIDS, .has_cuda_thread = true});
    CHECK_TEXT(kinds(), "gpu_starved operator_bottleneck");
}

TEST(under_mps_a_job_with_a_cuda_context_is_starved_only_if_every_used_gpu_is_idle)
{
    play((struct scene){SLOW_LOADER, .gpus = 2, .gpu_percent = {5, 20}, .gpu_owner = GPUS_OTHERS,
                        .has_cuda_thread = true});
    CHECK_TEXT(kinds(), "gpu_starved operator_bottleneck");
    play((struct scene){SLOW_LOADER, .gpus = 2, .gpu_percent = {5, 85}, .gpu_owner = GPUS_OTHERS,
                        .has_cuda_thread = true});
    CHECK_TEXT(kinds(), "operator_bottleneck");
}
