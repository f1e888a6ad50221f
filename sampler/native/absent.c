/* What a build without libdw has in place of this folder. */
#include "base/error.h"
#include "sampler/native/native.h"

#ifndef MSSAMPLE_HAS_LIBDW

int natives_open(struct natives **out)
{
    *out = NULL;
    return error_set(-ENOSYS, "this mssample was built without libdw");
}

void natives_choose_lines(struct natives *natives, bool (*is_wanted)(const char *path))
{
    (void)natives;
    (void)is_wanted;
}

void natives_close(struct natives *natives)
{
    (void)natives;
}

struct native *native_open(struct natives *natives, struct proc_files *files, int pid)
{
    (void)natives, (void)files, (void)pid;
    return NULL;
}

void native_close(struct native *native)
{
    (void)native;
}

int native_walk_asleep(struct native *native, int tid, uint64_t stack_pointer,
                       uint64_t program_counter, struct walk *out)
{
    (void)native, (void)tid, (void)stack_pointer, (void)program_counter, (void)out;
    return -ENOSYS;
}

int native_arm(struct native *native, int tid, int64_t delay_ns)
{
    (void)native, (void)tid, (void)delay_ns;
    return -ENOSYS;
}

int native_walk_running(struct native *native, int tid, int64_t deadline_ns, struct walk *out)
{
    (void)native, (void)tid, (void)deadline_ns, (void)out;
    return -ENOSYS;
}

#endif
