/* waiter HOW: threads that wait for each other in a known way, until the process is killed. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t ready;

struct job {
    const char *name;
    void *(*run)(void *);
    void *argument;
};

/* A name that another thread sets may go unseen until this one runs again. */
static void *run_named(void *argument)
{
    struct job job = *(struct job *)argument;

    free(argument);
    pthread_setname_np(pthread_self(), job.name);
    return job.run(job.argument);
}

static pthread_t start(const char *name, void *(*run)(void *), void *argument)
{
    struct job *job = malloc(sizeof *job);
    pthread_t thread;

    if (!job)
        exit(1);
    *job = (struct job){name, run, argument};
    if (pthread_create(&thread, NULL, run_named, job))
        exit(1);
    return thread;
}

static void *hold_and_sleep(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_barrier_wait(&ready);
    sleep(1000);
    return NULL;
}

static void *take_both(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&ready);
    pthread_mutex_lock(first == &locks[0] ? &locks[1] : &locks[0]);
    return NULL;
}

static void *await_work(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

    pthread_mutex_lock(&lock);
    while (!unused)
        pthread_cond_wait(&work, &lock);
    return NULL;
}

static void *watch(void *unused)
{
    while (!unused)
        nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    return NULL;
}

static void *spin(void *unused)
{
    for (volatile int forever = !unused; forever;)
        continue;
    return NULL;
}

/* Waits for standard input, together with a pipe of its own. */
static void await_input(const char *how)
{
    int own[2];

    if (pipe(own))
        exit(1);
    if (strcmp(how, "poll") == 0) {
        poll((struct pollfd[]){{own[0], POLLIN, 0}, {0, POLLIN, 0}}, 2, -1);
    } else if (strcmp(how, "select") == 0) {
        fd_set set = {0};
        FD_SET(0, &set);
        FD_SET(own[0], &set);
        select(own[0] + 1, &set, NULL, NULL, NULL);
    } else {
        struct epoll_event event = {.events = EPOLLIN};
        int epoll = epoll_create1(0);
        epoll_ctl(epoll, EPOLL_CTL_ADD, own[0], &event);
        epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event);
        epoll_wait(epoll, &event, 1, -1);
    }
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    pthread_mutexattr_t kind;

    pthread_barrier_init(&ready, NULL, 2);
    pthread_mutexattr_init(&kind);
    if (strcmp(how, "inheriting") == 0)
        pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    if (strcmp(how, "robust") == 0)
        pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&locks[0], &kind);

    if (strstr("mutex inheriting robust", how)) { /* with a bystander that runs */
        start("holder", hold_and_sleep, &locks[0]);
        start("bystander", spin, NULL);
        pthread_barrier_wait(&ready);
        pthread_mutex_lock(&locks[0]);
    } else if (strcmp(how, "cycle") == 0) {
        start("watchdog", watch, NULL);
        start("left", take_both, &locks[0]);
        pthread_join(start("right", take_both, &locks[1]), NULL);
    } else if (strcmp(how, "twice") == 0) {
        pthread_mutex_lock(&locks[0]);
        pthread_mutex_lock(&locks[0]);
    } else if (strcmp(how, "pool") == 0) {
        for (long i = argc > 2 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--)
            start("idler", await_work, NULL);
        pause();
    } else {
        await_input(how);
    }
    return 0;
}
