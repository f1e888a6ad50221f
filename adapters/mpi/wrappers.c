/* The adapter for one MPI: a wrapper for each row of calls.h. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "notes.h"
#include "parameters.h"

static inline void begin(struct call *call, const char *name)
{
    memset(call, 0, offsetof(struct call, name_room));
    call->name = name;
    call->sequence = NO_SEQUENCE;
    mss_mpi_enter(name);
}

static inline void end(struct call *call)
{
    mss_mpi_leave(call->group_name, call->sequence);
    if (call->released)
        group_free(call->released);
    if (call->allocated)
        free(call->allocated);
}

/* A twin is counted under the plain name. */
#define CALL(name, ...) ROW(name, name, false, __VA_ARGS__)
#define COUNTED(name, ...) CALL(name, __VA_ARGS__) TWIN(name, __VA_ARGS__)
#if MPI_VERSION >= 4
#define CALL4(name, ...) ROW(name, name, true, __VA_ARGS__)
#define TWIN(name, ...) LARGE_ROW(name##_c, name, true, __VA_ARGS__)
#else
#define CALL4(...)
#define TWIN(...)
#endif
#define COUNTED4(name, ...) CALL4(name, __VA_ARGS__) TWIN(name, __VA_ARGS__)

/* The first declaration makes the compiler hold each row against mpi.h. The cleanup also runs if
 * an error handler throws. */
#define AS_PARAMETER(type, name) type name
#define WRAPPER(symbol, name, is_new, before, after, ...)           \
    static __typeof__(PMPI_##symbol) wrap_##symbol, *real_##symbol; \
    static int wrap_##symbol(EACH(AS_PARAMETER, __VA_ARGS__))       \
    {                                                               \
        if (!host.is_measured)                                      \
            return real_##symbol(EACH(AS_ARGUMENT, __VA_ARGS__));   \
        struct call this_call __attribute__((cleanup(end)));        \
        struct call *call = &this_call;                             \
        begin(call, name_of_##name);                                \
        before;                                                     \
        int result = real_##symbol(EACH(AS_ARGUMENT, __VA_ARGS__)); \
        if (result == MPI_SUCCESS) {                                \
            after;                                                  \
        }                                                           \
        return result;                                              \
    }

#define ROW(symbol, name, ...)                         \
    static const char name_of_##name[] = "MPI_" #name; \
    WRAPPER(symbol, name, __VA_ARGS__)
#define LARGE_ROW(...)
#define COUNT int
#define DISPLACEMENT int
#include "calls.h"
#undef ROW
#undef LARGE_ROW
#undef COUNT
#undef DISPLACEMENT

#define ROW(...)
#define LARGE_ROW WRAPPER
#define COUNT MPI_Count
#define DISPLACEMENT MPI_Aint
#include "calls.h"
#undef ROW
#undef LARGE_ROW

static struct wrapping {
    const char *symbol;
    any_function wrapper;
    void *real;  /* the address of a function pointer */
    bool is_new; /* in MPI 4.0 */
    bool is_found;
    bool is_taken; /* its MPI_ name is another profiler's */
} wrappings[] = {
#define ROW(symbol, name, is_new, ...) \
    {"PMPI_" #symbol, (any_function)wrap_##symbol, &real_##symbol, is_new},
#define LARGE_ROW ROW
#include "calls.h"
    {0},
};

static const struct wrapping *find_wrapping(const char *name)
{
    name += name[0] == 'P';
    if (strncmp(name, "MPI_", strlen("MPI_")) != 0)
        return NULL;
    for (const struct wrapping *at = wrappings; at->symbol; at++)
        if (at->is_found && strcmp(at->symbol + 1, name) == 0)
            return at;
    return NULL;
}

static any_function find_new_wrapper(const char *name)
{
    const struct wrapping *found = find_wrapping(name);

    return found && found->is_new && (name[0] == 'P' || !found->is_taken) ? found->wrapper : NULL;
}

static int start_measuring(int result)
{
    int rank, size, level;

    if (result != MPI_SUCCESS || host.is_measured || !mss_is_listening())
        return result;
    host.Comm_rank(host.world, &rank);
    host.Comm_size(host.world, &size);
    host.Query_thread(&level);
    host.has_threads = level == MPI_THREAD_MULTIPLE;
    redirect_imports(find_new_wrapper);
    host.is_measured = groups_open() && mss_mpi_init(host.version, rank, size) == 0;
    return result;
}

static int wrap_Init(int *argc, char ***argv)
{
    return start_measuring(host.Init(argc, argv));
}

static int wrap_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start_measuring(host.Init_thread(argc, argv, required, provided));
}

static int wrap_Finalize(void)
{
    host.is_measured = false;
    mss_mpi_finalize();
    return host.Finalize();
}

const char *mssample_mpi_attach(void *handle, const char *version)
{
    for (struct wrapping *at = wrappings; at->symbol; at++) {
        void *real = dlsym(handle, at->symbol);
        void *first = at->is_new ? dlsym(RTLD_DEFAULT, at->symbol + 1) : NULL;
        memcpy(at->real, &real, sizeof real);
        at->is_found = real != NULL;
        at->is_taken = first && first != dlsym(handle, at->symbol + 1);
    }
    return host_load(handle, version);
}

any_function mssample_mpi_find(const char *name)
{
    const struct wrapping *found = find_wrapping(name);

    return strcmp(name, "PMPI_Init") == 0          ? (any_function)wrap_Init
           : strcmp(name, "PMPI_Init_thread") == 0 ? (any_function)wrap_Init_thread
           : strcmp(name, "PMPI_Finalize") == 0    ? (any_function)wrap_Finalize
           : found                                 ? found->wrapper
                                                   : NULL;
}
