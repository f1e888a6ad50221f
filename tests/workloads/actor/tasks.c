#include <errno.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"

enum { THREAD_STACK = 256 * 1024 };

struct started_thread {
    pthread_t id;
    struct script script;
    struct started_thread *next;
};

static _Thread_local struct started_thread *unjoined;

static void run_in_child(long forked, struct script script)
{
    check(forked >= 0, "fork");
    if (forked)
        return;
    unjoined = NULL;
    run_script(script);
    _exit(0);
}

void step_fork(struct call call)
{
    run_in_child(fork(), call.block);
}

void step_fork_as(struct call call)
{
    pid_t pid = number(call.words[0]);
    struct clone_args args = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};

    run_in_child(syscall(SYS_clone3, &args, sizeof args), call.block);
}

void step_wait(struct call call)
{
    (void)call;
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
}

static void *run_thread(void *argument)
{
    const struct started_thread *thread = argument;

    run_script(thread->script);
    return NULL;
}

void step_thread(struct call call)
{
    struct started_thread *thread = malloc(sizeof *thread);
    pthread_attr_t attributes;

    check(thread != NULL, "malloc");
    *thread = (struct started_thread){.script = call.block, .next = unjoined};
    unjoined = thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    errno = pthread_create(&thread->id, &attributes, run_thread, thread);
    check(errno == 0, "pthread_create");
    pthread_attr_destroy(&attributes);
}

void step_join(struct call call)
{
    (void)call;
    while (unjoined) {
        struct started_thread *thread = unjoined;
        unjoined = thread->next;
        pthread_join(thread->id, NULL);
        free(thread);
    }
}

void step_exec(struct call call)
{
    size_t count = (size_t)(call.block.end - call.block.at);
    char **argv = calloc(count + 2, sizeof *argv);

    check(argv != NULL, "calloc");
    argv[0] = call.words[0];
    memcpy(argv + 1, call.block.at, count * sizeof *argv);
    execv(argv[0], argv);
    free(argv);
    check(false, call.words[0]);
}

void step_exit(struct call call)
{
    _exit(number(call.words[0]));
}

void step_exit_thread(struct call call)
{
    (void)call;
    pthread_exit(NULL);
}

void step_name(struct call call)
{
    check(prctl(PR_SET_NAME, call.words[0]) == 0, "prctl");
}

void step_setenv(struct call call)
{
    check(setenv(call.words[0], call.words[1], 1) == 0, "setenv");
}

void step_setsid(struct call call)
{
    (void)call;
    check(setsid() > 0, "setsid");
}

void step_undumpable(struct call call)
{
    (void)call;
    check(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
}
