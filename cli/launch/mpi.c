/* --mpi: preloads a library that picks the adapter once the program starts its MPI. */
#include "cli/launch/mpi.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/files.h"
#include "cli/console.h"
#include "cli/launch/adapters.h"

/* Both variables are lists that colons may part. */
static int put_first(const char *variable, const char *item)
{
    const char *old = getenv(variable);

    if (old && strstr(old, item))
        return 0;
    char *list = old && old[0] ? files_path("%s:%s", item, old) : strdup(item);
    int status = list && setenv(variable, list, 1) == 0 ? 0 : error_no_memory();
    free(list);
    return status;
}

int mpi_prepare(char *const *command)
{
    char *path = adapter_find("libmssample-mpi.so");
    int status;

    if (!path)
        return error_set(-ENOSYS,
                         "--mpi can't record %s: this installation of mssample lacks "
                         "libmssample-mpi.so. Install it again",
                         command[0]);
    if (strpbrk(path, " :"))
        status = error_set(-EINVAL,
                           "--mpi can't preload %s: its path has a space or a colon. Move mssample "
                           "to a folder with neither",
                           path);
    else
        status = put_first("LD_PRELOAD", path);
    free(path);
    /* Otherwise a program with AddressSanitizer refuses to start behind any preloaded library. */
    return status ? status : put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}

void mpi_check_measured(struct rings *rings)
{
    const struct store *store = rings_read(rings);
    bool is_missed = store->run.rank <= 0 && !counters_have_domain(&store->counters, "mpi.world");

    rings_unlock(rings);
    if (is_missed)
        console_warn("--mpi recorded no MPI_Init. It needs a program on this host that is linked "
                     "to a shared MPICH or Open MPI, and an adapter for that MPI");
}
