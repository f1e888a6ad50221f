#include "sampler/native/libdw.h"

#include <pthread.h>

#include "base/error.h"

struct libdw libdw;
static bool is_loaded;

static void load(void)
{
    is_loaded = lazy_load("libdw.so.1", LAZY_NAMES(LIBDW_CALLS), &libdw) == 0 &&
                libdw.elf_version(EV_CURRENT) != EV_NONE;
}

int libdw_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return is_loaded ? 0 : error_set(-ENOSYS, "libdw can't be loaded (Debian: libdw1)");
}
