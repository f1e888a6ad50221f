/* A job that maps, touches and unmaps memory. Prints lines as it goes.
 * It shares MIB with an idle child, so that a sampler has reason to read its PSS, and such a read
 * holds the lock that the job needs. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

enum { MAPPING_BYTES = 64 * 1024, MAPPINGS_A_LINE = 50 };

static void map_and_unmap(void)
{
    if (munmap(map_resident(MAPPING_BYTES), MAPPING_BYTES))
        die("munmap");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        usage("MIB");
    map_resident((size_t)parse_count(argv[1]) << 20);
    pid_t sharer = fork_dependent();
    if (sharer == 0) {
        linger();
        return 0;
    }
    repeat_with_progress(map_and_unmap, MAPPINGS_A_LINE);
    kill(sharer, SIGKILL);
    waitpid(sharer, NULL, 0);
    return 0;
}
