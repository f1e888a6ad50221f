#include "cli/launch/adapters.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"

char *adapter_find(const char *file_name)
{
    static const char *const folders[] = {".", MSSAMPLE_BIN_TO_ADAPTERS};
    char program[PATH_MAX];
    char *found = NULL;

    if (!realpath("/proc/self/exe", program))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !found; i++) {
        char *path =
            files_path("%.*s%s/%s", files_folder_len(program), program, folders[i], file_name);
        found = path ? realpath(path, NULL) : NULL;
        free(path);
    }
    return found;
}

int adapters_prepare(const struct arguments *arguments)
{
    bool wants_mpi = arguments_get(arguments, "mpi"), wants_cuda = arguments_get(arguments, "cuda");
    int status = 0;

    if ((wants_mpi || wants_cuda) && !arguments->after_dashes)
        return error_set(-EINVAL, "--%s needs a command to run; it can't join one that is running",
                         wants_mpi ? "mpi" : "cuda");
    if (wants_mpi)
        status = mpi_prepare(arguments->after_dashes);
    return wants_cuda && !status ? cuda_prepare() : status;
}
