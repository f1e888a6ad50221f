/* Where `mssample mpi-adapter` puts a user's adapters, and where --mpi looks for them. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

/* False if the user has no home. An adapter fits one release and one architecture, and a cluster's
 * homes are shared by several. */
static inline bool mpi_user_folder(char *folder, size_t size)
{
    const char *data = getenv("XDG_DATA_HOME");
    bool has_data = data && data[0] == '/';
    const char *top = has_data ? data : getenv("HOME");
    struct utsname system;

    return top && top[0] == '/' && uname(&system) == 0 &&
           (size_t)snprintf(folder, size, "%s%s/mssample/" MSSAMPLE_VERSION "-%s", top,
                            has_data ? "" : "/.local/share", system.machine) < size;
}
