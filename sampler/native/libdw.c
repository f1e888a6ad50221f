#include "sampler/native/libdw.h"

#include <pthread.h>

#include "base/error.h"

#ifndef LIBDW_FILE
#define LIBDW_FILE "libdw.so.1"
#endif

struct libdw libdw;
static bool is_loaded;

static void load(void)
{
    is_loaded = lazy_load(LIBDW_FILE, LAZY_NAMES(LIBDW_CALLS), &libdw) == 0 &&
                libdw.elf_version(EV_CURRENT) != EV_NONE;
}

int libdw_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return is_loaded ? 0 : error_set(-ENOSYS, "libdw can't be loaded (Debian: libdw1)");
}
