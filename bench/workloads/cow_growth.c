/* Forks WORKERS that share MIB of memory, and each copy it page by page over SECONDS. RSS stays
 * flat while the tree's true size grows. Each process prints "ready". */
#include "workload.h"

enum { STEP_MS = 10 };

static void copy_gradually(volatile char *memory, size_t bytes, int seconds)
{
    size_t steps = (size_t)seconds * 1000 / STEP_MS;
    size_t page = page_bytes();
    size_t at = 0;
    int64_t wake_ns = now_ns();

    for (size_t step = 1; step <= steps; step++) {
        for (; at < bytes * step / steps; at += page)
            memory[at]++;
        wake_ns += STEP_MS * NS_PER_MS;
        sleep_until(wake_ns);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        usage("WORKERS MIB SECONDS");
    int workers = parse_count(argv[1]);
    size_t bytes = (size_t)parse_count(argv[2]) << 20;
    int seconds = parse_count(argv[3]);
    char *memory = map_resident(bytes);

    for (int worker = 0; worker < workers; worker++)
        if (fork_dependent() == 0) {
            announce_ready();
            copy_gradually(memory, bytes, seconds);
            linger();
            return 0;
        }
    announce_ready();
    linger();
    return 0;
}
