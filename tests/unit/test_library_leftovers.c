/* What a library's sampler leaves behind in its host, and in the host's children. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "emit/folder.h"
#include "emit/listeners.h"
#include "tests/unit/library.h"
#include "tests/unit/rig.h"

/* The child lives until `life` is closed. It gives the folder for events. */
static _Noreturn void host_and_fork(const char *output, int life, int answer)
{
    cpu_sampler_options options = {.size = sizeof options, .output = output};
    cpu_sampler *sampler;
    char *folder;

    unsetenv(MSS_EVENTS_ENV);
    if (cpu_sampler_open(&options, &sampler) || cpu_sampler_get_events_env(sampler, &folder))
        _exit(1);
    if (fork() == 0)
        _exit(write(answer, folder, strlen(folder)) < 0 || read(life, &(char){0}, 1) < 0);
    _exit(0);
}

TEST(a_forked_child_that_outlives_its_host_holds_no_lock)
{
    cpu_sampler_options options = {.size = sizeof options, .output = scratch_path("run.mss")};
    char folder[EVENTS_FOLDER_MAX] = "";
    int life[2], answer[2], status;
    cpu_sampler *next;

    REQUIRE(pipe2(life, O_CLOEXEC) == 0 && pipe2(answer, O_CLOEXEC) == 0);
    pid_t host = fork();
    if (host == 0) {
        close(life[1]);
        host_and_fork(options.output, life[0], answer[1]);
    }
    close(life[0]);
    close(answer[1]);
    CHECK(waitpid(host, &status, 0) == host && status == 0);
    CHECK(read(answer[0], folder, sizeof folder - 1) > 0);

    CHECK_INT(cpu_sampler_open(&options, &next), 0);
    cpu_sampler_close(next);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CHECK(fd >= 0 && !events_folder_wants_queues(fd));
    close(fd);
    close(life[1]);
    close(answer[0]);
    scratch_remove(folder);
}

/* Opens a sampler, marks, and closes it. Returns where this process's queue was. */
static struct queue *mark_once(bool leaves_record_unfinished)
{
    cpu_sampler *sampler = open_by_hand(NULL);

    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    mss_mark("once");
    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    CHECK_INT(sampler->live->rings->store.events.count, 1);
    struct queue *queue = listeners->queues[__builtin_ctz(listeners_open())];
    queue->head += leaves_record_unfinished ? SHORT_RECORD_BYTES : 0;
    cpu_sampler_close(sampler);
    return queue;
}

TEST(samplers_that_come_and_go_share_one_address_for_their_queues)
{
    if (getenv(MSS_EVENTS_ENV))
        SKIP("another sampler is listening");
    struct queue *first = mark_once(false);

    for (int i = 0; i < 2 * SPARES_MAX; i++)
        CHECK(mark_once(false) == first);
}

TEST(an_address_is_not_used_again_until_its_last_writer_has_finished)
{
    if (getenv(MSS_EVENTS_ENV))
        SKIP("another sampler is listening");
    struct queue *busy = mark_once(true);
    uint64_t at = busy->tail;

    CHECK(mark_once(false) != busy);
    queue_copy_in(busy, busy->capacity, at,
                  &(struct record){.stamp = queue_stamp(at), .size = SHORT_RECORD_BYTES},
                  SHORT_RECORD_BYTES);
    CHECK(mark_once(false) == busy);
}
