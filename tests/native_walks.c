/* native_walks PID: prints native stacks, a line of JSON for each thread. It obeys its input:
 *
 *     look COUNT PAUSE_MS    walks every thread, COUNT times
 *     at STACK CODE          walks from those registers, which are hexadecimal
 *
 * Each answer ends with a line labelled "done". */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "sampler/native/native.h"

#define PATIENCE_NS (20 * NS_PER_MS)

static struct proc_files files;
static struct native *native;
static struct walk walk;
static int pid;

static void print_text(const char *key, const char *text)
{
    printf("\"%s\": %s", key, text ? "\"" : "null");
    for (const char *at = text; at && *at; at++)
        if (*at == '"' || *at == '\\' || (unsigned char)*at < ' ')
            printf("\\u%04x", *at);
        else
            putchar(*at);
    printf("%s, ", text ? "\"" : "");
}

static void print_walk(int tid, const char *state, int status, int64_t began_cpu_ns)
{
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns;

    printf("{\"label\": \"walk\", \"tid\": %d, \"state\": \"%s\", \"errno\": %d, "
           "\"cpu_ns\": %" PRId64 ", \"is_cut\": %s, \"frames\": [",
           tid, state, -status, cpu_ns, status == 0 && walk.is_cut ? "true" : "false");
    for (size_t i = 0; status == 0 && i < walk.count; i++) {
        printf("%s{", i ? ", " : "");
        print_text("name", walk.frames[i].name);
        print_text("library", walk.frames[i].library);
        print_text("file", walk.frames[i].file);
        printf("\"line\": %d}", walk.frames[i].line);
    }
    puts("]}");
}

static bool read_call(int tid, struct call *call)
{
    struct span text;
    return proc_read(&files, (struct proc_path){pid, tid, "syscall"}, NULL, HOLD_NEVER, &text) ==
               0 &&
           procfs_parse_syscall(text, call) == 0;
}

static int64_t read_run_ns(int tid)
{
    struct schedstat stat;
    struct span text;

    if (proc_read(&files, (struct proc_path){pid, tid, "schedstat"}, NULL, HOLD_NEVER, &text) ||
        procfs_parse_schedstat(text, &stat))
        return UNKNOWN;
    return stat.run_ns;
}

static void look_at(int tid)
{
    int64_t run_ns = read_run_ns(tid);
    struct call call;

    if (!read_call(tid, &call))
        return;
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (call.number == CALL_RUNNING) {
        int status = native_arm(native, tid, 0);
        if (status == 0)
            status = native_walk_running(native, tid, clock_now_ns() + PATIENCE_NS, &walk);
        print_walk(tid, "running", status, began_ns);
        return;
    }
    int status = native_walk_asleep(native, tid, call.stack, call.code, &walk);
    int64_t walked_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool slept_on =
        read_call(tid, &call) && call.number != CALL_RUNNING && read_run_ns(tid) == run_ns;
    print_walk(tid, slept_on ? "asleep" : "woke", status,
               began_ns + clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - walked_ns);
}

static void look(uint64_t count, uint64_t pause_ms)
{
    struct timespec pause = clock_timespec((int64_t)pause_ms * NS_PER_MS);
    struct buffer tids = {0};

    while (count-- && proc_list(&files, (struct proc_path){pid, 0, "task"}, &tids) == 0) {
        for (size_t i = 0; i < tids.len / sizeof(int); i++)
            look_at(((const int *)(const void *)tids.data)[i]);
        nanosleep(&pause, NULL);
    }
    buffer_free(&tids);
}

static void obey(const char *line)
{
    bool is_look = strncmp(line, "look", strlen("look")) == 0;
    char *rest;
    uint64_t first = strtoull(line + strcspn(line, " "), &rest, is_look ? 10 : 16);
    uint64_t second = strtoull(rest, NULL, is_look ? 10 : 16);
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    if (is_look)
        look(first, second);
    else
        print_walk(pid, "given", native_walk_asleep(native, pid, first, second, &walk), began_ns);
    puts("{\"label\": \"done\"}");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    struct natives *natives;
    int64_t number;
    char line[128];

    if (argc != 2 || !span_to_int(span_from(argv[1]), &number)) {
        fputs("usage: native_walks PID\n", stderr);
        return 2;
    }
    if (proc_files_open(&files, "/proc", false, NULL) || natives_open(&natives)) {
        fprintf(stderr, "%s\n", error_message());
        return 1;
    }
    pid = (int)number;
    native = native_open(natives, &files, pid);
    while (native && fgets(line, sizeof line, stdin))
        obey(line);
    native_close(native);
    natives_close(natives);
    proc_files_close(&files);
    return !native;
}
