/* CUPTI is found at run time, since the program may bring its own, of another CUDA version. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* In these, every field that records.c reads is where it expects it. */
enum { VERSION_11_8 = 18, VERSION_14 = 140000 };

struct cupti cupti;

struct search {
    const char *prefix;
    char path[PATH_MAX];
};

static int match_library(struct dl_phdr_info *library, size_t size, void *context)
{
    struct search *search = context;
    const char *slash = strrchr(library->dlpi_name, '/');
    size_t len = strlen(search->prefix);

    (void)size;
    /* A wheel's copy may be renamed, as in libcupti-1a2b3c4d.so.12. */
    if (!slash || strncmp(slash + 1, search->prefix, len) != 0 ||
        (slash[1 + len] != '.' && slash[1 + len] != '-'))
        return 0;
    snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
    return 1;
}

static void *open_file(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

static void *open_of_runtime(const char *runtime)
{
    /* From the runtime's folder: in conda, in pip's wheels, and twice in a toolkit. */
    static const char *const folders[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                          "../../../extras/CUPTI/lib64"};
    const char *name = strrchr(runtime, '/');
    const char *suffix = strstr(name, ".so.");
    long major = suffix ? strtol(suffix + strlen(".so."), NULL, 10) : CUDA_VERSION / 1000;
    const char *minor = major == 11 ? ".8" : ""; /* since 12, its name has none */
    char path[PATH_MAX + 64];

    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        snprintf(path, sizeof path, "%.*s/%s/libcupti.so.%ld%s", (int)(name - runtime), runtime,
                 folders[i], major, minor);
        void *library = open_file(path);
        if (library)
            return library;
    }
    return open_file(strrchr(path, '/') + 1);
}

static void *open_best(void)
{
    struct search own = {.prefix = "libcupti"}, runtime = {.prefix = "libcudart"};
    const char *chosen = getenv("MSSAMPLE_CUPTI");
    void *library = NULL;
    char name[32];

    if (chosen && *chosen)
        return open_file(chosen);
    /* Two copies in one process would compete for the driver. */
    if (dl_iterate_phdr(match_library, &own))
        return open_file(own.path);
    if (dl_iterate_phdr(match_library, &runtime))
        library = open_of_runtime(runtime.path);
    snprintf(name, sizeof name, "libcupti.so.%d", CUDA_VERSION / 1000);
    library = library ? library : open_file(name);
    return library ? library : open_file(MSSAMPLE_BUILT_CUPTI);
}

/* Returns a name that it lacks, or NULL. */
static const char *find_calls(void *library)
{
    const char *missing = NULL;

#define FIND(name)                      \
    cupti.name = dlsym(library, #name); \
    missing = cupti.name ? missing : #name;
    CUPTI_CALLS(FIND)
#undef FIND
    cupti.cuptiActivityEnableRuntimeApi = dlsym(library, "cuptiActivityEnableRuntimeApi");
    cupti.cuptiActivityEnableDriverApi = dlsym(library, "cuptiActivityEnableDriverApi");
    return missing;
}

bool cupti_load(void)
{
    void *library = open_best();
    struct link_map *loaded = NULL;
    uint32_t version = 0;

    if (!library)
        return complain("CUPTI can't be loaded (%s); set MSSAMPLE_CUPTI to its path", dlerror());
    cupti.path = dlinfo(library, RTLD_DI_LINKMAP, &loaded) ? "libcupti" : loaded->l_name;
    const char *missing = find_calls(library);
    if (missing)
        return complain("%s has no %s", cupti.path, missing);
    cupti.cuptiGetVersion(&version);
    if (version < VERSION_11_8 || version >= VERSION_14)
        return complain("%s has API version %u, and only those of CUDA 11.8 to 13 are known",
                        cupti.path, version);
    return true;
}

const char *cupti_result_text(CUptiResult result)
{
    const char *text = NULL;

    cupti.cuptiGetResultString(result, &text);
    return text ? text : "an unknown error";
}
