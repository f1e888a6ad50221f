/* The library that --mpi preloads. It lands in shells and launchers too, so it needs only libc,
 * and does nothing until it is called.
 *
 * It knows no MPI's types. Every argument of these calls is an integer or a pointer, so it passes
 * them on as words: to the MPI itself, or from MPI_Init on, to the adapter that fits that MPI.
 *
 * It stands in for the PMPI_ names too. Fortran's bindings call those, and so does any other
 * profiler, which keeps the MPI_ names. */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "choice.h"
#include "parameters.h"

_Static_assert(sizeof(intptr_t) == 8, "an MPI_Offset must fit in a word");

#define CALL4(...)
#define COUNTED4(...)
#define COUNTED CALL
#define POLL(name, before, after, count, requests, statuses, is_empty, ...) \
    CALL(name, , , __VA_ARGS__)
#define STARTS                                                                       \
    CALL(Init, , , (int *, argc), (char ***, argv))                                  \
    CALL(Init_thread, , , (int *, argc), (char ***, argv), (int, ask), (int *, got)) \
    CALL(Finalize, , , (void, nothing))

#define CALL(name, ...) AT_MPI_##name, AT_PMPI_##name,
enum {
    STARTS
#include "calls.h"
        NAME_COUNT
};
#undef CALL

#define CALL(name, ...) "MPI_" #name, "PMPI_" #name,
static const char *const names[NAME_COUNT] = {STARTS
#include "calls.h"
};
#undef CALL

static _Atomic any_function targets[NAME_COUNT];

static int fail(void)
{
    return 1;
}

static void aim_at_adapter(const void *caller)
{
    __typeof__(mssample_mpi_find) *find = choose_adapter(caller);

    for (int at = 0; find && at < NAME_COUNT; at += 2) {
        any_function wrapper = find(names[at + 1]);
        if (wrapper)
            targets[at + 1] = wrapper;
        if (wrapper && !is_taken_by_profiler(names[at], names[at + 1], caller))
            targets[at] = wrapper;
    }
}

__attribute__((noinline)) static any_function aim(int at, const void *caller)
{
    any_function none = NULL;
    bool lasts;

    if (at < AT_MPI_Finalize)
        aim_at_adapter(caller);
    if (targets[at])
        return targets[at];
    any_function next = find_next(names[at], caller, &lasts);
    if (!next) {
        complain("the program called %s, but has loaded no MPI that has it", names[at]);
        return (any_function)fail;
    }
    if (lasts)
        atomic_compare_exchange_strong(&targets[at], &none, next);
    return next;
}

#define AS_WORD(type, name) intptr_t name
/* The first call has a function of its own, so that the others need no stack frame. */
#define FORWARD(symbol, ...)                                                                     \
    EXPORTED int symbol(EACH(AS_WORD, __VA_ARGS__));                                             \
    __attribute__((noinline, cold)) static int first_##symbol(EACH(AS_WORD, __VA_ARGS__),        \
                                                              const void *caller)                \
    {                                                                                            \
        return ((__typeof__(symbol) *)aim(AT_##symbol, caller))(EACH(AS_ARGUMENT, __VA_ARGS__)); \
    }                                                                                            \
    int symbol(EACH(AS_WORD, __VA_ARGS__))                                                       \
    {                                                                                            \
        any_function callee = atomic_load_explicit(&targets[AT_##symbol], memory_order_acquire); \
        if (__builtin_expect(!callee, 0))                                                        \
            return first_##symbol(EACH(AS_ARGUMENT, __VA_ARGS__), __builtin_return_address(0));  \
        return ((__typeof__(symbol) *)callee)(EACH(AS_ARGUMENT, __VA_ARGS__));                   \
    }
#define CALL(name, before, after, ...) \
    FORWARD(MPI_##name, __VA_ARGS__) FORWARD(PMPI_##name, __VA_ARGS__)
STARTS
#include "calls.h"
