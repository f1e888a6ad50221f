/* --cuda: sets the variables through which CUDA and NVTX load the adapter. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/console.h"
#include "cli/launch/adapters.h"

#define ADAPTER "libmssample-cuda.so"

/* Each variable takes one library. A profiler that has set it stays, unless it is an outer
 * mssample, whose adapter would serve this one just as well. */
static int inject(const char *variable, const char *adapter, const char *what)
{
    const char *held = getenv(variable);
    char text[ERROR_MAX];

    if (!held || !*held || strcmp(basename(held), ADAPTER) == 0)
        return setenv(variable, adapter, 1) ? error_no_memory() : 0;
    snprintf(text, sizeof text, "%s are not recorded: another profiler has set %s to %s", what,
             variable, held);
    console_warn(text);
    return 0;
}

int cuda_prepare(void)
{
    char *adapter = adapter_find(ADAPTER);

    if (!adapter)
        return error_set(-ENOSYS, "--cuda needs " ADAPTER ", which is built only where the CUDA "
                                  "toolkit is found, with CUPTI");
    int status = inject("CUDA_INJECTION64_PATH", adapter, "CUDA's calls and kernels");
    status = status ? status : inject("NVTX_INJECTION64_PATH", adapter, "NVTX ranges");
    free(adapter);
    return status;
}
