#include "base/lazy.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"

int lazy_load(const char *file, const char *const *names, void *pointers)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    int status = 0;

    if (!library)
        return error_set(-ENOENT, "%s", dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *address = dlsym(library, names[i]);
        memcpy((char *)pointers + i * sizeof address, &address, sizeof address);
        if (!address && !status)
            status = error_set(-ENOSYS, "%s has no %s", file, names[i]);
    }
    return status;
}
