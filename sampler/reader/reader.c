/* Reads one file at a time through an errand, and keeps the list of processes that block. */
#include "sampler/reader/reader.h"

#include <errno.h>

#define NAMED_AFTER_NS NS_PER_S
#define NAMED_AT_END_AFTER_NS (100 * NS_PER_MS)

enum { BLOCKERS_MAX = 64 }; /* each can hold a thread */

struct file_errand {
    struct errand errand;
    struct proc_path path;
    struct span text;
    int status;
};

struct reader {
    struct file_errand *free_errand;
    struct blocker {
        int pid;
        struct errand *errand; /* that waits for it; NULL if it is in an exec */
        int64_t since_ns, seen_tick;
        bool is_named;
    } blockers[BLOCKERS_MAX];
    size_t count;
};

DEFINE_STATE(reader_of, struct reader, SOURCE_READER)

static struct blocker *find_blocker(const struct tick *tick, int pid)
{
    struct reader *reader = reader_of(tick);

    for (size_t i = 0; i < reader->count; i++)
        if (reader->blockers[i].pid == pid)
            return &reader->blockers[i];
    return NULL;
}

static bool add_blocker(struct tick *tick, int pid, struct errand *errand)
{
    struct reader *reader = reader_of(tick);

    if (reader->count == BLOCKERS_MAX)
        return false;
    bool is_known = find_blocker(tick, pid); /* two errands may block on one process */
    reader->blockers[reader->count++] =
        (struct blocker){pid, errand, tick->now_ns, tick->number, is_known};
    return true;
}

bool reader_avoids(const struct tick *tick, int pid)
{
    return reader_of(tick)->count == BLOCKERS_MAX || find_blocker(tick, pid);
}

void reader_adopt(struct tick *tick, struct errand *errand)
{
    errand->is_cancelled = true;
    if (!add_blocker(tick, errand->pid, errand))
        errand_close(tick, errand);
}

static void read_file(struct errand *errand)
{
    struct file_errand *file = (struct file_errand *)errand;
    file->status = proc_read(&errand->files, file->path, NULL, HOLD_NEVER, &file->text);
}

int reader_read(struct tick *tick, int pid, int tid, const char *name, struct span *text)
{
    struct reader *reader = reader_of(tick);

    if (reader_avoids(tick, pid))
        return -EAGAIN;
    if (!reader->free_errand)
        reader->free_errand = errand_open(tick, sizeof *reader->free_errand, read_file, NULL);
    struct file_errand *file = reader->free_errand;
    if (!file)
        return -ENOMEM;
    file->path = (struct proc_path){pid, tid, name, true};
    file->errand.pid = pid;
    if (!errand_run(tick, &file->errand, pid == tick->files.own_pid))
        return -ENOMEM;
    if (!errand_wait(&file->errand)) {
        reader_adopt(tick, &file->errand);
        reader->free_errand = NULL;
        return -EAGAIN;
    }
    errand_count_cost(tick, &file->errand);
    *text = file->text;
    return file->status;
}

static bool read_quick_file(struct tick *tick, int pid, const char *name, struct span *text)
{
    return proc_read(&tick->files, (struct proc_path){.pid = pid, .name = name}, NULL, HOLD_NEVER,
                     text) == 0;
}

static bool is_asleep(struct tick *tick, int pid)
{
    static const char running[] = "\nState:\tR";
    struct span text;

    return read_quick_file(tick, pid, "status", &text) &&
           !memmem(text.at, text.len, running, strlen(running));
}

bool reader_is_stuck_in_exec(struct tick *tick, int pid)
{
    if (!is_asleep(tick, pid))
        return false;
    struct blocker *known = find_blocker(tick, pid);
    if (known)
        known->seen_tick = tick->number;
    else
        add_blocker(tick, pid, NULL);
    return true;
}

static void name_blocker(struct tick *tick, struct blocker *blocker)
{
    struct span text, name = span_from("?");

    if (read_quick_file(tick, blocker->pid, "comm", &text))
        span_next_line(&text, &name);
    blocker->is_named = true;
    tick->counts[M_STUCK_TASKS]++;
    tick_warn(tick,
              "process %d (%.*s) is stuck in the kernel, as on a mount that doesn't answer; "
              "sampling goes on without what can't be read of it",
              blocker->pid, (int)name.len, name.at);
}

static void reader_check_blockers(struct tick *tick)
{
    struct reader *reader = reader_of(tick);
    int64_t named_after_ns = tick->is_last ? NAMED_AT_END_AFTER_NS : NAMED_AFTER_NS;

    for (size_t i = reader->count; i-- > 0;) {
        struct blocker *blocker = &reader->blockers[i];
        if (blocker->errand ? worker_is_idle(&blocker->errand->worker)
                            : blocker->seen_tick < tick->number) {
            errand_close(tick, blocker->errand);
            *blocker = reader->blockers[--reader->count];
        } else if (!blocker->is_named && tick->now_ns - blocker->since_ns >= named_after_ns) {
            if (is_asleep(tick, blocker->pid))
                name_blocker(tick, blocker);
            else /* a fork of a large process holds the lock for seconds */
                blocker->since_ns = tick->now_ns;
        }
    }
}

static void reader_close(struct tick *tick)
{
    struct reader *reader = reader_of(tick);

    errand_close(tick, (struct errand *)reader->free_errand);
    for (size_t i = 0; i < reader->count; i++)
        errand_close(tick, reader->blockers[i].errand);
}

const struct source reader_source = {
    .state_bytes = sizeof(struct reader), .close = reader_close, .read = reader_check_blockers};
