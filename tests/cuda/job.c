/* cuda_job SCENARIO [ARG...]: a CUDA program, as far as CUPTI and NVTX can tell. */
#include <mssample.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

#define SPIN "_Z4spinx"
#define ALL_REDUCE "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE"

static char **arguments;

static uint64_t number(int place)
{
    return strtoull(arguments[place], NULL, 10);
}

static void launch(const char *symbol, uint32_t stream, uint64_t start, uint64_t length)
{
    const char *rank = getenv("LOCAL_RANK");
    uint32_t id = driver_call(CALL(cudaLaunchKernel_v7000), start, start + 1000);

    driver_kernel(symbol, (struct work){rank && *rank == '1', stream, id, start, start + length});
}

/* Says so, and waits for a line or the end of the input. */
static void pause_at(const char *label)
{
    char byte;

    printf("{\"label\": \"%s\", \"pid\": %d}\n", label, (int)getpid());
    if (read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

/* COUNT LENGTH_MS PERIOD_MS */
static void spin(void)
{
    uint64_t start = now();

    for (uint64_t i = 0; i < number(0); i++, start += number(2) * MS) {
        sleep_until(start + number(1) * MS);
        launch(SPIN, 7, start, number(1) * MS);
        driver_call(CALL(cudaDeviceSynchronize_v3020), start + 1000, start + number(1) * MS);
    }
    sleep_until(start);
}

static void *copy_in_thread(void *start_pointer)
{
    uint64_t start = *(uint64_t *)start_pointer;
    uint32_t id = driver_call(CALL(cudaMemcpyAsync_v3020), start, start + 5000);

    driver_copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, UINT64_C(5) << 30,
                (struct work){1, 13, id, start + MS, start + 2 * MS});
    printf("{\"label\": \"copier\", \"tid\": %d}\n", (int)gettid());
    return NULL;
}

/* One of everything, on the second device, within the region "all". */
static void each(void)
{
    pthread_t copier;

    mss_region_begin("all");
    uint64_t start = now() + MS;
    sleep_until(start + 10 * MS);
    pthread_create(&copier, NULL, copy_in_thread, &start);
    pthread_join(copier, NULL);
    driver_call(CALL(cudaGetDevice_v3020), start, start + 100);
    uint32_t id = driver_call(CALL(cudaLaunchKernel_v7000), start, start + 4000);
    driver_kernel(SPIN, (struct work){1, 7, id, start + 2 * MS, start + 5 * MS});
    driver_kernel(ALL_REDUCE, (struct work){1, 20, 50, start + 4 * MS, start + 6 * MS});
    driver_fill(512, (struct work){1, 7, 51, start + 6 * MS, start + 7 * MS});
    driver_copy(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, 64,
                (struct work){1, 7, 52, start + 7 * MS, start + 8 * MS});
    mss_region_end();
    printf("{\"label\": \"main\", \"pid\": %d, \"start_ns\": %lu}\n", (int)getpid(), start);
}

/* In each step, 10 ms of computing and 6 of communication, of which 2 overlap. */
static void steps(void)
{
    for (int step = 0; step < 4; step++) {
        mss_step(step);
        uint64_t start = now() + MS;
        sleep_until(start + 16 * MS);
        launch(SPIN, 7, start, 10 * MS);
        launch(ALL_REDUCE, 20, start + 8 * MS, 6 * MS);
    }
    mss_step_end();
}

/* As Triton does it. In each step, a kernel of 2 ms, and then the host is busy for 3. */
static void direct(void)
{
    for (int step = 0; step < 4; step++) {
        mss_step(step);
        uint64_t start = now() + MS;
        sleep_until(start + 5 * MS);
        driver_direct_call(DIRECT(cuCtxGetCurrent), start - 200, start - 100);
        uint32_t id = driver_direct_call(DIRECT(cuLaunchKernelEx), start, start + 1000);
        driver_kernel("triton_poi_fused_0", (struct work){0, 7, id, start, start + 2 * MS});
        driver_direct_call(DIRECT(cuStreamSynchronize), start + 1000, start + 2 * MS);
    }
    mss_step_end();
}

/* A kernel for each SYMBOL, and then one with none. */
static void names(void)
{
    for (char **symbol = arguments; *symbol; symbol++)
        launch(*symbol, 7, now(), 1);
    launch(NULL, 7, now(), 1);
}

/* COUNT launches at once, between two pauses. */
static void burst(void)
{
    pause_at("before");
    for (uint64_t i = 0, count = number(0); i < count; i++)
        launch(SPIN, 7, now(), 1);
    pause_at("after");
}

/* One good kernel, one that could not be timed, and one that is still running at the exit. */
static void untimed(void)
{
    launch(SPIN, 7, now(), 1);
    driver_kernel(SPIN, (struct work){0});
    driver_kernel(SPIN, (struct work){.start = now()});
}

static void with_fork(void)
{
    launch(SPIN, 7, now(), 1);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    waitpid(child, NULL, 0);
    launch(SPIN, 7, now(), 1);
}

static void with_reset(void)
{
    launch(SPIN, 7, now(), 1);
    driver_reset();
    launch(SPIN, 7, now(), 1);
}

static void until_untraced(void)
{
    for (uint64_t start = now(); driver_call(CALL(cudaFree_v3020), start, start + 1); start = now())
        sleep_until(start + MS);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"spin", spin},      {"each", each},        {"steps", steps},
                     {"names", names},    {"burst", burst},      {"untimed", untimed},
                     {"fork", with_fork}, {"reset", with_reset}, {"until-untraced", until_untraced},
                     {"nvtx", run_nvtx},  {"direct", direct}};

    setvbuf(stdout, NULL, _IOLBF, 0);
    arguments = words + 2;
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(words[1], scenarios[i].name) != 0)
            continue;
        if (scenarios[i].run != run_nvtx)
            driver_start();
        scenarios[i].run();
        puts("done");
        return 0;
    }
    return 2;
}
