/* Prints the name of the adapter for the MPI that it is linked to, and that MPI's version. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#include "identity.h"

int main(void)
{
    Dl_info place;
    void *mpi =
        dladdr((void *)PMPI_Init, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    if (mpi) {
        struct mpi_identity identity = identify_mpi(mpi, place.dli_fname);
        printf("%s\n%s\n", identity.adapter, identity.version);
    }
    return 0;
}
