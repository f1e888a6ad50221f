#include "cli/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum { STACK_BYTES = 2 << 20, GUARD_BYTES = 256 << 10 };

/* makecontext can pass no pointer. */
static struct {
    int (*run)(int argc, char **argv);
    int argc, result;
    char **argv;
} call;

static void make_call(void)
{
    call.result = call.run(call.argc, call.argv);
}

/* The limit is also the size of the threads that libraries start. */
static void enlarge_thread_stacks(void)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

int stack_run(int (*run)(int argc, char **argv), int argc, char **argv)
{
    static ucontext_t outer, inner;
    struct rlimit limit;

    /* The hard limit is often as low, so raising the soft one is no way out. */
    if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur >= STACK_BYTES || getcontext(&inner))
        return run(argc, argv);
    char *stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return run(argc, argv);
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    enlarge_thread_stacks();
    call.run = run;
    call.argc = argc;
    call.argv = argv;
    inner.uc_stack = (stack_t){.ss_sp = stack + GUARD_BYTES, .ss_size = STACK_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, make_call, 0);
    return swapcontext(&outer, &inner) ? run(argc, argv) : call.result;
}
