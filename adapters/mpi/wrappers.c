/* The adapter for one MPI: a wrapper for each row of calls.h. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "notes.h"
#include "parameters.h"

enum { UNTIMED_REQUESTS_MAX = 64 };

static inline void begin(struct call *call, const char *name, struct poll *poll, bool was_untimed)
{
    memset(call, 0, offsetof(struct call, stamps));
    call->name = name;
    call->sequence = NO_SEQUENCE;
    timing_begin(&call->timing, &call->stamps, name, poll, was_untimed);
}

static inline void end(struct call *call)
{
    timing_end(&call->timing, call->group_name, call->sequence);
    if (call->released)
        group_free(call->released);
    if (call->allocated)
        free(call->allocated);
}

/* A twin is counted under the plain name. The calls of 4.0 are wrapped whatever mpi.h says: Open
 * MPI 5 has them under version 3.1, and has the library version of 4, which lacks them. */
#define CALL(name, ...) ROW(name, name, false, __VA_ARGS__)
#define CALL4(name, ...) ROW(name, name, true, __VA_ARGS__)
#define COUNTED(name, ...) CALL(name, __VA_ARGS__) TWIN(name, __VA_ARGS__)
#define COUNTED4(name, ...) CALL4(name, __VA_ARGS__) TWIN(name, __VA_ARGS__)
#if MPI_VERSION >= 4 || !defined(OPEN_MPI) /* MPICH 3 and 4 share a library version too */
#define TWIN(name, ...) LARGE_ROW(name##_c, name, true, __VA_ARGS__)
#else
#define TWIN(...)
#endif

/* Declaring the call makes the compiler hold its row against mpi.h, where that has it. */
#define AS_TYPE(type, name) type
#define AS_PARAMETER(type, name) type name
#define AS_SPARE_PARAMETER(type, name) type name __attribute__((unused))
#define DECLARE(symbol, ...)                       \
    int PMPI_##symbol(EACH(AS_TYPE, __VA_ARGS__)); \
    static __typeof__(PMPI_##symbol) *real_##symbol;

#define APART __attribute__((noinline)) static

/* The cleanup also runs if an error handler throws. */
#define MEASURE(name, poll, was_untimed, before, run, after) \
    struct call this_call __attribute__((cleanup(end)));     \
    struct call *call = &this_call;                          \
    begin(call, name_of_##name, poll, was_untimed);          \
    before;                                                  \
    timing_stamp(&call->timing, BEFORE_MPI);                 \
    int result = run;                                        \
    timing_stamp(&call->timing, AFTER_MPI);                  \
    if (result == MPI_SUCCESS) {                             \
        after;                                               \
    }                                                        \
    return result;

#define TIMED(function, symbol, name, poll, before, after, ...)                                  \
    APART int function(EACH(AS_PARAMETER, __VA_ARGS__))                                          \
    {                                                                                            \
        if (!host.is_measured)                                                                   \
            return real_##symbol(EACH(AS_ARGUMENT, __VA_ARGS__));                                \
        MEASURE(name, poll, false, before, real_##symbol(EACH(AS_ARGUMENT, __VA_ARGS__)), after) \
    }

#define WRAPPER(symbol, name, is_new, before, after, ...) \
    DECLARE(symbol, __VA_ARGS__)                          \
    TIMED(wrap_##symbol, symbol, name, NULL, before, after, __VA_ARGS__)

/* An untimed poll only keeps its handles, which MPI may clear, and makes sure of statuses. Unless
 * it is empty, it is then noted as a timed one would have been. */
#define TRY_UNTIMED(name, most, count, requests, statuses, is_empty, ...)        \
    MPI_Request kept[most], *no_requests __attribute__((unused)) = kept;         \
    MPI_Status room[most], *no_statuses __attribute__((unused)) = NULL;          \
    int result;                                                                  \
    if ((unsigned)(count) > (most) || !(requests) || !timing_skip(&poll_##name)) \
        return timed_##name(EACH(AS_ARGUMENT, __VA_ARGS__));                     \
    for (int i = 0; i < (count); i++)                                            \
        kept[i] = (requests)[i];                                                 \
    (statuses) = are_ignored(statuses) ? room : (statuses);                      \
    {                                                                            \
        char untimed __attribute__((cleanup(timing_end_skip), unused));          \
        result = real_##name(EACH(AS_ARGUMENT, __VA_ARGS__));                    \
    }                                                                            \
    if (__builtin_expect(result == MPI_SUCCESS && (is_empty), 1))                \
        return result;                                                           \
    (requests) = kept;                                                           \
    return late_##name(EACH(AS_ARGUMENT, __VA_ARGS__), result);

/* A loop around a poll may be only 200 instructions, so a single request has code of its own. */
#define POLL(name, before, after, count, requests, statuses, is_empty, ...)                       \
    static const char name_of_##name[] = "MPI_" #name;                                            \
    static struct poll poll_##name = {&no_lease};                                                 \
    DECLARE(name, __VA_ARGS__)                                                                    \
    TIMED(timed_##name, name, name, &poll_##name, before, after, __VA_ARGS__)                     \
    APART int late_##name(EACH(AS_SPARE_PARAMETER, __VA_ARGS__), int ended){                      \
        MEASURE(name, &poll_##name, true, before, ended,                                          \
                after)} APART int many_##name(EACH(AS_PARAMETER, __VA_ARGS__))                    \
    {                                                                                             \
        TRY_UNTIMED(name, UNTIMED_REQUESTS_MAX, count, requests, statuses, is_empty, __VA_ARGS__) \
    }                                                                                             \
    static int wrap_##name(EACH(AS_PARAMETER, __VA_ARGS__))                                       \
    {                                                                                             \
        if ((count) != 1)                                                                         \
            return many_##name(EACH(AS_ARGUMENT, __VA_ARGS__));                                   \
        TRY_UNTIMED(name, 1, count, requests, statuses, is_empty, __VA_ARGS__)                    \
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
#undef POLL
#undef COUNT
#undef DISPLACEMENT

#define POLL(name, ...) CALL(name, )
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

static int complete_nothing(MPI_Request *request, int *flag, MPI_Status *status)
{
    (void)request;
    (void)status;
    *flag = 0;
    return MPI_SUCCESS;
}

/* What an untimed poll costs is too little to time one by one, so it is tried once, without MPI. */
static void price_untimed_polls(void)
{
    enum { ROUNDS = 5, POLLS = 500 };
    __typeof__(real_Test) real = real_Test;
    volatile __typeof__(real_Test) test = wrap_Test; /* or it would be inlined */
    struct mpi_lease lease = {.limit = (int64_t)ROUNDS * POLLS};
    MPI_Request request = host.no_request;
    int64_t least_ns = INT64_MAX;
    MPI_Status status;
    int flag;

    real_Test = complete_nothing;
    poll_Test.lease = &lease;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = clock_now_ns();
        for (int i = 0; i < POLLS; i++)
            test(&request, &flag, &status);
        least_ns = min64(least_ns, clock_now_ns() - start_ns);
    }
    poll_Test.lease = &no_lease;
    real_Test = real;
    timing_set_untimed_cost((double)least_ns / POLLS);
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
    if (host.is_measured && timing_open())
        price_untimed_polls();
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
    timing_hold(1);
    mss_mpi_finalize();
    hooks.set_finalizing(true);
    int result = host.Finalize();
    hooks.set_finalizing(false);
    return result;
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
    timing_find_hooks();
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
