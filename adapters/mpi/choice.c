#include "choice.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mpi_folder.h"
#include "identity.h"

#define LIBRARY "libmssample.so.1"
#define NOT_MEASURED "MPI calls are not recorded: "

void complain(const char *format, ...)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"};
    char text[1024];
    va_list arguments;

    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *rank = getenv(variables[i]);
        if (rank && strcmp(rank, "0") != 0)
            return;
    }
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "mssample: %s\n", text);
}

static Dl_info place_of(const void *address)
{
    Dl_info place;

    return address && dladdr(address, &place) ? place : (Dl_info){.dli_fname = ""};
}

static Dl_info own_place(void)
{
    static const char here;

    return place_of(&here);
}

/* Looks in a library that is loaded, and in those that it needs. */
static void *find_from(const char *path, const char *name)
{
    void *handle = path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? dlsym(handle, name) : NULL;

    if (handle)
        dlclose(handle);
    return found && place_of(found).dli_fbase != own_place().dli_fbase ? found : NULL;
}

struct nth_library {
    int to_skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *library, size_t size, void *context)
{
    struct nth_library *wanted = context;

    (void)size;
    if (wanted->to_skip-- > 0)
        return 0;
    snprintf(wanted->path, sizeof wanted->path, "%s", library->dlpi_name);
    return 1;
}

/* An MPI that came with dlopen, as mpi4py's does, may be hidden from RTLD_NEXT. */
static void *find_hidden(const char *name, const void *caller)
{
    void *found = find_from(place_of(caller).dli_fname, name);
    struct nth_library library;

    /* One at a time, since dlopen within dl_iterate_phdr can deadlock. */
    for (int i = 0; !found && (library.to_skip = i, dl_iterate_phdr(copy_path, &library)); i++)
        found = find_from(library.path, name);
    return found;
}

static void *find_address(const char *name, const void *caller)
{
    void *found = dlsym(RTLD_NEXT, name);

    found = found ? found : find_hidden(name, caller);
    dlerror(); /* our misses are none of the program's */
    return found;
}

/* Keeps its library loaded. */
static void *hold(const void *address)
{
    return dlopen(place_of(address).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

/* NULL if it is no real MPI, but one of the stubs that serial builds link. */
static void *hold_mpi_at(const void *address)
{
    return find_from(place_of(address).dli_fname, "PMPI_Init") ? hold(address) : NULL;
}

any_function find_next(const char *name, const void *caller, bool *lasts)
{
    void *found = find_address(name, caller);
    bool is_global = found && found == dlsym(RTLD_NEXT, name);

    *lasts = found && (is_global ? hold(found) : hold_mpi_at(found));
    dlerror();
    return (any_function)found;
}

bool is_taken_by_profiler(const char *name, const char *twin, const void *caller)
{
    return place_of(find_address(name, caller)).dli_fbase !=
           place_of(find_address(twin, caller)).dli_fbase;
}

static bool is_beside_us(const char *name, char path[PATH_MAX])
{
    const char *own_path = own_place().dli_fname;
    int folder_len = (int)(basename(own_path) - own_path);

    return snprintf(path, PATH_MAX, "%.*s%s", folder_len, own_path, name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static bool is_users(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX];

    return mpi_user_folder(folder, sizeof folder) &&
           snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(path, F_OK) == 0;
}

/* A user's adapter holds no path to libmssample, so that it survives a move of the installation. */
static void load_library(void)
{
    char path[PATH_MAX];

    if (!dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD) &&
        (is_beside_us(LIBRARY, path) || is_beside_us("../" LIBRARY, path)))
        dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static bool find_adapter(const char *name, char path[PATH_MAX])
{
    return is_beside_us(name, path) || is_users(name, path);
}

static void *load_adapter(void *mpi, const char *mpi_path)
{
    struct mpi_identity identity = identify_mpi(mpi, mpi_path);
    const char *version = identity.version;
    char path[PATH_MAX];

    if (!identity.adapter[0] || !find_adapter(identity.adapter, path)) {
        complain(NOT_MEASURED "the program uses %s (%s), and there is no adapter for it. If it is "
                              "based on MPICH or Open MPI, build one with its compiler wrapper: "
                              "mssample mpi-adapter MPICC",
                 version, mpi_path);
        return NULL;
    }
    load_library();
    void *adapter = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    __typeof__(mssample_mpi_attach) *attach =
        adapter ? (__typeof__(attach))dlsym(adapter, "mssample_mpi_attach") : NULL;
    if (!attach) {
        complain(NOT_MEASURED "%s", dlerror());
        return NULL;
    }
    const char *lacking = attach(mpi, version);
    if (lacking)
        complain(NOT_MEASURED "the program's %s lacks %s, which %s needs", version, lacking, path);
    return lacking ? NULL : adapter;
}

__typeof__(mssample_mpi_find) *choose_adapter(const void *caller)
{
    static atomic_flag has_chosen = ATOMIC_FLAG_INIT;
    const void *init = find_address("PMPI_Init", caller);
    void *mpi = hold_mpi_at(init);
    void *adapter = mpi && !atomic_flag_test_and_set(&has_chosen)
                        ? load_adapter(mpi, place_of(init).dli_fname)
                        : NULL;

    dlerror();
    return adapter ? (__typeof__(mssample_mpi_find) *)dlsym(adapter, "mssample_mpi_find") : NULL;
}
