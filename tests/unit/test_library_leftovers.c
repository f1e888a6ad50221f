/* What a library's sampler leaves behind in its host, and in the host's children. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "emit/folder.h"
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
