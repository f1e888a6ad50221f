/* Sends events, by the scenario that its argument names, for tests/e2e/events/test_events.py. */
#include <mssample.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MS = 1000000, THREADS = 4, PAIRS = 2000, STEPS = 5, TOO_DEEP = 70, BLOCK_BYTES = 64 << 20 };
enum { WORKERS = 48, FLOOD_MARKS = 400000 };

static int64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void burn(int64_t ms)
{
    for (int64_t end_ns = thread_cpu_ns() + ms * MS; thread_cpu_ns() < end_ns;)
        continue;
}

static void nap(long ms)
{
    nanosleep(&(struct timespec){.tv_nsec = ms * MS}, NULL);
}

static void in_threads(void *(*work)(void *), int count)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL))
            abort();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Prints the time that its regions "work" took, as it sees it from outside them. */
static void steps(void)
{
    int64_t work_ns = 0;

    for (int step = 0; step < STEPS; step++) {
        mss_step(10 + step);
        mss_region_begin("wait");
        nap(10);
        mss_region_end();
        work_ns -= mss_now_ns();
        mss_region_begin_in("model", "work", step);
        mss_region_begin("inner");
        burn(20);
        mss_region_end();
        mss_region_end();
        work_ns += mss_now_ns();
        mss_comm_begin("allreduce", "dp0", 4096);
        mss_comm_end();
    }
    mss_step_end();
    mss_region_begin("cancelled");
    mss_region_cancel();
    mss_mark("say \"done\"\n\033[31m\xff");
    printf("%lld\n", (long long)work_ns);
}

static void *make_pairs(void *unused)
{
    for (int i = 0; i < PAIRS; i++) {
        mss_region_begin("pair");
        mss_region_end();
    }
    return unused;
}

static void crowd(void)
{
    mss_region_begin("around");
    pid_t child = fork();
    if (child == 0) {
        make_pairs(NULL);
        mss_region_end(); /* its parent's, so not its own to end */
        _exit(0);
    }
    in_threads(make_pairs, THREADS);
    waitpid(child, NULL, 0);
    mss_region_end();
}

static void *end_range(void *unused)
{
    mss_range_end("queue", 7);
    mss_region_begin("left by a thread");
    return unused;
}

static void range(void)
{
    mss_range_begin("queue", "batch", 7);
    mss_range_begin("other", "never ended", 7);
    nap(20);
    in_threads(end_range, 1);
}

static void crash(void)
{
    make_pairs(NULL);
    mss_region_begin("fatal");
    raise(SIGKILL);
}

static void deep(void)
{
    for (int i = 0; i < TOO_DEEP; i++)
        mss_region_begin("level");
    for (int i = 0; i < TOO_DEEP + 1; i++)
        mss_region_end();
}

static void *join_and_work(void *unused)
{
    mss_thread_join_op("stage");
    nap(100);
    burn(100);
    nap(100);
    return unused;
}

static void join(void)
{
    in_threads(join_and_work, 2);
}

static void memory(void)
{
    mss_mark("before");
    mss_region_begin("small");
    nap(300);
    mss_region_end();
    nap(60);
    mss_region_begin("large");
    volatile char *block = malloc(BLOCK_BYTES);
    for (int at = 0; block && at < BLOCK_BYTES; at += 4096)
        block[at] = 1;
    nap(300);
    mss_region_end();
    free((void *)block);
    nap(60);
    /* The spike is over, but the next sample is the first to show how high it was. */
    size_t size = 2 * (size_t)BLOCK_BYTES; /* mapped, since a sanitizer's free keeps the pages */
    munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), size);
    mss_region_begin("after");
    nap(300);
    mss_region_end();
}

static void await_end_of_input(void)
{
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
}

static void flood(void)
{
    for (int i = 0; i < FLOOD_MARKS; i++)
        mss_mark("flood");
}

/* The sampler finds all of it waiting, while the run goes on. */
static void flood_and_stay(void)
{
    kill(getppid(), SIGSTOP);
    flood();
    kill(getppid(), SIGCONT);
    await_end_of_input();
}

/* Each worker marks, and stays until a byte of input ends it. */
static void workers(void)
{
    for (int i = 0; i < WORKERS; i++) {
        if (fork())
            continue;
        mss_mark("up");
        if (i % 8 == 0)
            mss_note("test", "worker", i);
        _exit(write(STDOUT_FILENO, "up\n", 3) < 0 || read(STDIN_FILENO, &(char){0}, 1) < 0);
    }
    while (wait(NULL) > 0)
        continue;
    await_end_of_input();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"steps", steps},   {"crowd", crowd},
                     {"range", range},   {"crash", crash},
                     {"deep", deep},     {"join", join},
                     {"memory", memory}, {"workers", workers},
                     {"flood", flood},   {"flood-and-stay", flood_and_stay}};

    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
