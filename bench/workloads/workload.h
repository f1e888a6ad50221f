/* What the workloads share. Every failure ends the program with one line. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

_Noreturn void die(const char *what);
_Noreturn void usage(const char *synopsis);
int parse_count(const char *text);

int64_t now_ns(void);
void sleep_until(int64_t deadline_ns);

/* The child is killed when its parent ends. */
pid_t fork_dependent(void);
pthread_t start_thread(void *(*run)(void *), void *argument);

size_t page_bytes(void);
/* Private memory with every page written, or NULL for a size of 0. */
char *map_resident(size_t bytes);

void announce_ready(void);
/* Returns after ten minutes, so that a forgotten workload goes away. */
void linger(void);

/* Calls `work` for ten minutes, and prints a line after every so many calls. */
void repeat_with_progress(void (*work)(void), int calls_a_line);

#endif
