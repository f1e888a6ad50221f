/* The library's figures for real threads, against what they and libproc2 measure. */
#include <libproc2/meminfo.h>
#include <libproc2/pids.h>
#include <libproc2/stat.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/library.h"

TEST(the_promised_snippet_works_as_it_stands)
{
    pid_t tid = gettid();

    cpu_sampler *sampler;
    cpu_sampler_options options = {.size = sizeof options, .interval_ns = 20000000};
    cpu_sampler_open(&options, &sampler);
    cpu_sampler_add_op(sampler, 7, "decode");
    cpu_sampler_op_add_thread(sampler, 7, tid);
    cpu_sampler_start(sampler);

    int64_t start = mss_now_ns();
    burn(200 * NS_PER_MS);
    cpu_sampler_util util = {.size = sizeof util};
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, start, mss_now_ns(), &util), 0);
    CHECK(util.user_percent > 0 && util.system_percent >= 0 && util.wait_percent >= 0);
    CHECK_NEAR(util.user_percent + util.system_percent, util.total_percent, 1e-6);
    CHECK(util.total_percent + util.wait_percent <= 100 && used_ns(&util) > 50 * NS_PER_MS);
    cpu_sampler_close(sampler);
}

struct load {
    pthread_t thread;
    cpu_sampler *sampler;
    int percent; /* also its operator's id */
    pthread_barrier_t *barrier;
    int status;
    int64_t cpu_ns;
};

static void *run_load(void *argument)
{
    struct load *load = argument;

    load->status = cpu_sampler_op_add_thread(load->sampler, load->percent, 0);
    pthread_barrier_wait(load->barrier);
    pthread_barrier_wait(load->barrier);
    int64_t before = own_cpu_ns();
    for (int64_t end = mss_now_ns() + 2 * NS_PER_S; mss_now_ns() < end;) {
        burn(load->percent * NS_PER_MS / 5);
        nap((100 - load->percent) * NS_PER_MS / 5);
    }
    load->cpu_ns = own_cpu_ns() - before;
    return NULL;
}

TEST(two_operators_read_within_3_points_of_the_truth_in_each_of_two_samplers)
{
    cpu_sampler *sampler = open_with((cpu_sampler_options){.interval_ns = 20 * NS_PER_MS});
    cpu_sampler *second = open_with((cpu_sampler_options){0});
    struct load loads[] = {{.percent = 30}, {.percent = 70}};
    cpu_sampler_util util = {.size = sizeof util};
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, COUNT_OF(loads) + 1);
    for (struct load *load = loads; load < loads + COUNT_OF(loads); load++) {
        load->sampler = sampler;
        load->barrier = &barrier;
        REQUIRE(cpu_sampler_add_op(sampler, load->percent, "load") == 0);
        REQUIRE(pthread_create(&load->thread, NULL, run_load, load) == 0);
    }
    pthread_barrier_wait(&barrier);
    REQUIRE(cpu_sampler_start(sampler) == 0 && cpu_sampler_start(second) == 0);
    int64_t start = mss_now_ns();
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        pthread_join(loads[i].thread, NULL);
    double wall_ns = (double)(mss_now_ns() - start);
    REQUIRE(cpu_sampler_stop(sampler) == 0 && cpu_sampler_stop(second) == 0);

    for (struct load *load = loads; load < loads + COUNT_OF(loads); load++) {
        CHECK_INT(load->status, 0);
        CHECK_INT(cpu_sampler_get_op_util(sampler, load->percent, start, INT64_MAX, &util), 0);
        CHECK_NEAR(util.total_percent, 100 * (double)load->cpu_ns / wall_ns, 3);
    }
    CHECK(cpu_sampler_get_op_util(second, 30, start, INT64_MAX, &util) != 0);
    CHECK_INT(cpu_sampler_get_util(second, "tree", 0, start, INT64_MAX, &util), 0);
    CHECK(used_ns(&util) >= 0.99 * (double)(loads[0].cpu_ns + loads[1].cpu_ns));
    cpu_sampler_close(sampler);
    cpu_sampler_close(second);
    pthread_barrier_destroy(&barrier);
}

static double busy_ticks(struct stat_info *info, double *all)
{
    static enum stat_item items[] = {STAT_TIC_USER,   STAT_TIC_NICE,    STAT_TIC_SYSTEM,
                                     STAT_TIC_IRQ,    STAT_TIC_SOFTIRQ, STAT_TIC_IDLE,
                                     STAT_TIC_IOWAIT, STAT_TIC_STOLEN};
    const struct stat_stack *stack = procps_stat_select(info, items, COUNT_OF(items));
    double busy = 0;

    REQUIRE(stack);
    *all = 0;
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        *all += (double)stack->head[i].result.ull_int;
        busy = items[i] == STAT_TIC_SOFTIRQ ? *all : busy;
    }
    return busy;
}

TEST(system_cpu_lies_between_libproc2s_readings_around_it)
{
    cpu_sampler *sampler = open_with((cpu_sampler_options){.pid = MSS_SYSTEM_ONLY});
    cpu_sampler_system_util util = {.size = sizeof util};
    struct stat_info *info = NULL;
    double busy[4], all[4];

    REQUIRE(procps_stat_new(&info) == 0);
    for (size_t i = 0; i < 4; i += 2) {
        burn(i ? 200 * NS_PER_MS : 0);
        busy[i] = busy_ticks(info, &all[i]);
        REQUIRE(cpu_sampler_sample_now(sampler) == 0);
        busy[i + 1] = busy_ticks(info, &all[i + 1]);
    }
    REQUIRE(cpu_sampler_get_system_util(sampler, 0, INT64_MAX, &util) == 0);
    /* Two ticks of slack, as idle and iowait can trade places. */
    CHECK(util.total_percent >= 100 * (busy[2] - busy[1]) / (all[3] - all[0] + 2));
    CHECK(util.total_percent <= 100 * (busy[3] - busy[0]) / (all[2] - all[1] - 2));
    procps_stat_unref(&info);
    cpu_sampler_close(sampler);
}

static bool memory_agrees(cpu_sampler *sampler, struct meminfo_info *info)
{
    static enum meminfo_item items[] = {MEMINFO_MEM_TOTAL, MEMINFO_MEM_AVAILABLE, MEMINFO_MEM_USED};
    cpu_sampler_system_memory memory = {.size = sizeof memory};

    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    const struct meminfo_stack *stack = procps_meminfo_select(info, items, COUNT_OF(items));
    REQUIRE(stack && cpu_sampler_get_system_memory(sampler, 0, INT64_MAX, &memory) == 0);
    return memory.total_bytes == (int64_t)stack->head[0].result.ul_int * KIB &&
           llabs(memory.available_bytes - (int64_t)stack->head[1].result.ul_int * KIB) < MIB &&
           llabs(memory.used_bytes - (int64_t)stack->head[2].result.ul_int * KIB) < MIB;
}

TEST(system_memory_agrees_with_libproc2)
{
    cpu_sampler *sampler = open_with((cpu_sampler_options){.pid = MSS_SYSTEM_ONLY});
    struct meminfo_info *info = NULL;

    REQUIRE(procps_meminfo_new(&info) == 0);
    CHECK(EVENTUALLY(memory_agrees(sampler, info))); /* others may allocate between the two */
    procps_meminfo_unref(&info);
    cpu_sampler_close(sampler);
}

/* Stops before and after its work, so that its figures stand still. */
static _Noreturn void run_child(void)
{
    raise(SIGSTOP);
    (void)mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
               -1, 0);
    burn(100 * NS_PER_MS);
    raise(SIGSTOP);
    _exit(0);
}

static const struct pids_result *read_process(struct pids_info *info, pid_t pid)
{
    struct pids_fetch *found =
        procps_pids_select(info, &(unsigned){(unsigned)pid}, 1, PIDS_SELECT_PID);
    return found && found->counts->total == 1 ? found->stacks[0]->head : NULL;
}

TEST(process_cpu_and_memory_agree_with_libproc2)
{
    static enum pids_item items[] = {PIDS_TICS_ALL, PIDS_MEM_VIRT, PIDS_MEM_RES};
    cpu_sampler_process_memory memory = {.size = sizeof memory};
    cpu_sampler_util util = {.size = sizeof util};
    double tick_ns = 1e9 / (double)sysconf(_SC_CLK_TCK);
    struct pids_info *info = NULL;

    REQUIRE(procps_pids_new(&info, items, COUNT_OF(items)) == 0);
    pid_t child = fork();
    if (child == 0)
        run_child();
    REQUIRE(child > 0 && waitpid(child, NULL, WUNTRACED) == child);
    cpu_sampler *sampler = open_with((cpu_sampler_options){.pid = child});
    CHECK_INT(cpu_sampler_start(sampler), 0);
    const struct pids_result *figures = read_process(info, child);
    unsigned long long ticks = figures ? figures[0].result.ull_int : 0;
    CHECK(kill(child, SIGCONT) == 0 && waitpid(child, NULL, WUNTRACED) == child);
    CHECK_INT(cpu_sampler_stop(sampler), 0);
    figures = read_process(info, child);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);

    REQUIRE(figures);
    CHECK_INT(cpu_sampler_get_util(sampler, "process", child, 0, INT64_MAX, &util), 0);
    CHECK_NEAR(used_ns(&util), (double)(figures[0].result.ull_int - ticks) * tick_ns, 3 * tick_ns);
    CHECK_INT(cpu_sampler_get_process_memory(sampler, child, 0, INT64_MAX, &memory), 0);
    CHECK_INT(memory.vss_bytes, (int64_t)figures[1].result.ul_int * KIB);
    CHECK_NEAR(memory.rss_bytes, (int64_t)figures[2].result.ul_int * KIB, MIB);
    CHECK(memory.rss_bytes >= 16 * MIB);
    CHECK_NEAR(memory.peak_bytes, memory.rss_bytes, MIB);
    procps_pids_unref(&info);
    cpu_sampler_close(sampler);
}
