/* Which MPI a library is, and so which adapter fits it. */
#pragma once

struct mpi_identity {
    char version[128]; /* such as "Open MPI v4.1.4" and "MPICH 4.0.2" */
    char adapter[64];  /* its file's name; empty if no adapter can fit */
};

/* `mpi` is the handle that dlopen gave for `path`. MPI_Init need not have been called. */
struct mpi_identity identify_mpi(void *mpi, const char *path);
