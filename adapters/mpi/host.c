#include "host.h"

#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

enum { SPINS_MAX = 200 };

struct host host;

static const char *lacking;

static void *need(void *handle, const char *name)
{
    void *found = dlsym(handle, name);

    lacking = found ? lacking : name;
    return found;
}

#ifdef OPEN_MPI
/* Its constants are variables' addresses. If the program has a copy of one, that is the one used.
 */
static void *need_variable(void *handle, const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);

    return found ? found : need(handle, name);
}

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) ((type)need_variable(handle, #variable))
#endif

const char *host_load(void *handle, const char *version)
{
#define LOAD(name) host.name = (__typeof__(host.name))need(handle, "PMPI_" #name);
    HOST_CALLS(LOAD)
    host.world = MPI_COMM_WORLD;
    host.no_comm = MPI_COMM_NULL;
    host.byte = MPI_BYTE;
    host.no_op = MPI_NO_OP;
    host.no_request = MPI_REQUEST_NULL;
    snprintf(host.version, sizeof host.version, "%s", version);
    return lacking;
}

void host_wait_for_lock(void)
{
    for (int spins = 0; atomic_exchange_explicit(&host.is_locked, true, memory_order_acquire);)
        if (++spins > SPINS_MAX)
            clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1}, NULL);
}
