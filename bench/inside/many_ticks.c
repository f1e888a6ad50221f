/* many_ticks FILE TICKS: samples itself on a fake clock, with a recording, while real threads and
 * children are born and die. Prints a JSON line before it opens, at each fifth, and after it
 * closes. */
#include <dirent.h>
#include <inttypes.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/inside/inside.h"
#include "runtime/live.h"
#include "sampler/procfs/parse.h"

enum { THREADS = 4, TICKS_A_THREAD = 20, TICKS_A_CHILD = 500, REPORTS = 5 };

static struct idler {
    pthread_t thread;
    sem_t must_end;
    bool is_alive;
} idlers[THREADS];
static pid_t child;
static int64_t births;

/* Letters, since trailing digits would fold all the names into one operator. */
static void name_anew(char name[8])
{
    for (int i = 0; i < 7; i++)
        name[i] = (char)('a' + random_below(26));
    name[7] = '\0';
    births++;
}

static void *idle(void *must_end)
{
    sem_wait(must_end);
    return NULL;
}

static void end_thread(struct idler *idler)
{
    if (!idler->is_alive)
        return;
    sem_post(&idler->must_end);
    pthread_join(idler->thread, NULL);
    sem_destroy(&idler->must_end);
    idler->is_alive = false;
}

static void replace_thread(struct idler *idler)
{
    char name[8];

    end_thread(idler);
    sem_init(&idler->must_end, 0, 0);
    require(pthread_create(&idler->thread, NULL, idle, &idler->must_end) == 0,
            "can't start a thread");
    idler->is_alive = true;
    name_anew(name);
    pthread_setname_np(idler->thread, name);
}

static void end_child(void)
{
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
}

static void replace_child(void)
{
    char name[8];

    end_child();
    name_anew(name);
    require((child = fork()) >= 0, "can't fork");
    if (child > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    for (;;)
        pause();
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    require(folder, "can't list descriptors");
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1;
}

static void report(int64_t ticks)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char line[256] = "";
    struct statm statm = {0};

    require(file && fgets(line, sizeof line, file) &&
                procfs_parse_statm(span_from(line), &statm) == 0,
            "can't read statm");
    fclose(file);
    printf("{\"ticks\": %" PRId64 ", \"births\": %" PRId64 ", \"rss_bytes\": %" PRId64
           ", \"descriptors\": %d}\n",
           ticks, births, statm.resident_pages * sysconf(_SC_PAGESIZE), count_descriptors());
}

static struct live *open_live(const char *path)
{
    struct live_options options = {.sampler.is_guest = true, .writes_in_tick = true};
    struct config config;
    struct live *live = NULL;

    config_init(&config);
    config.sync_ns = 0;
    config.rotate_size = 16 * MIB;
    config.rotate_keep = 2;
    require(config_set(&config, "output", path) == 0 && live_open(&live, &config, &options) == 0 &&
                live_add_target(live, getpid()) == 0 && live_prepare(live, NULL) == 0 &&
                live_start(live, clock_now_ns()) == 0,
            "can't start");
    return live;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: many_ticks FILE TICKS");
    int64_t ticks = positive_argument(argv[2]);

    report(0);
    struct live *live = open_live(argv[1]);
    for (int64_t tick = 1; tick <= ticks; tick++) {
        if (tick % TICKS_A_THREAD == 1)
            replace_thread(&idlers[random_below(THREADS)]);
        if (tick % TICKS_A_CHILD == 1)
            replace_child();
        live_advance(live, live_due_ns(live));
        if (tick % max64(1, ticks / REPORTS) == 0)
            report(live->rings->store.count - 1);
    }
    require(live_finish(live, UNKNOWN, UNKNOWN), "can't finish the recording");
    live_close(live);
    end_child();
    for (size_t i = 0; i < THREADS; i++)
        end_thread(&idlers[i]);
    report(ticks);
    return 0;
}
