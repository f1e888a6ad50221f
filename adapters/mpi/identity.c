#include "identity.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VERSION_MAX = 16384 }; /* MPI_MAX_LIBRARY_VERSION_STRING is 8192 in MPICH */

/* Takes the start of a text of many lines. */
static void read_version(void *mpi, char *version, size_t size)
{
    int (*get_version)(char *, int *) =
        (int (*)(char *, int *))dlsym(mpi, "PMPI_Get_library_version");
    static char text[VERSION_MAX];
    size_t len = 0;
    int ignored;

    if (!get_version || get_version(text, &ignored) != 0)
        strcpy(text, "an MPI that gives no name");
    for (const char *at = text; *at && !strchr(",\n", *at) && len + 1 < size; at++) {
        if (strncmp(at, "Version:", strlen("Version:")) == 0)
            at += strlen("Version:") - 1;
        else if ((unsigned char)*at > ' ')
            version[len++] = *at;
        else if (len && version[len - 1] != ' ')
            version[len++] = ' ';
    }
    version[len] = '\0';
}

/* An adapter is named for a family and the number after its library's ".so", which is how an MPI
 * promises that its handles and constants are the same. */
struct mpi_identity identify_mpi(void *mpi, const char *path)
{
    struct mpi_identity identity = {0};
    const char *version = identity.version;
    char real_path[PATH_MAX];

    read_version(mpi, identity.version, sizeof identity.version);
    const char *suffix = realpath(path, real_path) ? strstr(basename(real_path), ".so.") : NULL;
    bool is_open_mpi = strstr(version, "Open MPI");
    bool is_mpich =
        strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel(R) MPI");

    if (suffix && (is_open_mpi || is_mpich))
        snprintf(identity.adapter, sizeof identity.adapter, "libmssample-%s%ld.so",
                 is_open_mpi ? "openmpi" : "mpich", strtol(suffix + strlen(".so."), NULL, 10));
    return identity;
}
