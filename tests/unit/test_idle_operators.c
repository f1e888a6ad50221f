/* Which operators with no tasks Prometheus's format still lists. */
#include <stdio.h>

#include "tests/unit/rig.h"

static void run_and_end(struct rig *rig, struct kernel_task *root, const char *name, int64_t cpu_ns)
{
    struct kernel_task *thread = kernel_start_thread(root, 1);

    snprintf(thread->name, sizeof thread->name, "%s", name);
    kernel_run(root, MS);
    kernel_run(thread, cpu_ns);
    for (int i = 0; i < 2; i++) {
        rig_tick(rig);
        kernel.now_ns = rig->now_ns;
        if (i == 0)
            kernel_exit(thread);
    }
}

TEST(an_operator_that_ended_lately_takes_the_place_of_busier_ones_that_are_long_gone)
{
    struct kernel_task *root = kernel_boot(RIG_START_NS);
    static char text[1 << 16];
    struct rig rig;

    rig_open_on_kernel(&rig, "{interval: 60s, pss: off}");
    REQUIRE(live_start(rig.live, rig.now_ns) == 0);
    for (int i = 0; i < 20; i++)
        run_and_end(&rig, root, (char[]){'o', 'l', 'd', (char)('a' + i), 0}, (30 - i) * NS_PER_S);
    run_and_end(&rig, root, "late", NS_PER_S);
    REQUIRE(cpu_sampler_save(&rig.handle, scratch_path("now.prom"), NULL) == 0);
    FILE *file = fopen(scratch_path("now.prom"), "re");
    REQUIRE(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    CHECK_CONTAINS(text, "operator=\"late\"");
    CHECK_CONTAINS(text, "operator=\"olda\"");
    CHECK(!strstr(text, "operator=\"oldp\""));
    rig_close(&rig);
}
