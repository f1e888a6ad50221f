/* A three-stage thread pipeline that asks which of its stages is busiest.
 *
 *     cc pipeline.c -D_GNU_SOURCE -pthread $(pkg-config --cflags --libs mssample) */
#include <mssample.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STAGES = 3, ITEMS = 300 };

struct stage {
    int id;
    const char *name;
    int rounds;        /* of work for each item */
    int input, output; /* pipes; -1 at the two ends */
};

static cpu_sampler *sampler;

static void check(int status)
{
    if (status) {
        fprintf(stderr, "pipeline: %s\n", mss_last_error());
        exit(1);
    }
}

static void *run_stage(void *argument)
{
    const struct stage *stage = argument;
    uint64_t item = 1;

    pthread_setname_np(pthread_self(), stage->name);
    check(cpu_sampler_op_add_thread(sampler, stage->id, (pid_t)syscall(SYS_gettid)));
    for (int i = 0; i < ITEMS; i++) {
        if (stage->input >= 0 && read(stage->input, &item, sizeof item) != sizeof item)
            break;
        volatile uint64_t state = item;
        for (int round = 0; round < stage->rounds; round++)
            state = state * 6364136223846793005U + 1;
        item = state;
        if (stage->output >= 0 && write(stage->output, &item, sizeof item) != sizeof item)
            break;
    }
    return NULL;
}

int main(void)
{
    cpu_sampler_options options = {.size = sizeof options, .interval_ns = 20000000};
    pthread_t threads[STAGES];
    int first[2], second[2];

    if (pipe(first) || pipe(second))
        return 1;
    struct stage stages[STAGES] = {{0, "read", 300000, -1, first[1]},
                                   {1, "decode", 2000000, first[0], second[1]},
                                   {2, "write", 500000, second[0], -1}};

    check(cpu_sampler_open(&options, &sampler));
    for (int i = 0; i < STAGES; i++)
        check(cpu_sampler_add_op(sampler, stages[i].id, stages[i].name));
    check(cpu_sampler_start(sampler));

    int64_t start = mss_now_ns();
    for (int i = 0; i < STAGES; i++)
        if (pthread_create(&threads[i], NULL, run_stage, &stages[i]))
            return 1;
    for (int i = 0; i < STAGES; i++)
        pthread_join(threads[i], NULL);
    check(cpu_sampler_stop(sampler));

    const char *busiest = "none";
    double most = 0;
    for (int i = 0; i < STAGES; i++) {
        cpu_sampler_util util = {.size = sizeof util};
        check(cpu_sampler_get_op_util(sampler, stages[i].id, start, mss_now_ns(), &util));
        printf("%-7s %5.1f%% running  %5.1f%% queued\n", stages[i].name, util.total_percent,
               util.wait_percent);
        if (util.total_percent > most) {
            most = util.total_percent;
            busiest = stages[i].name;
        }
    }
    printf("The busiest stage is %s.\n", busiest);
    check(cpu_sampler_close(sampler));
    return 0;
}
