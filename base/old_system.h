/* What glibc 2.28 and Linux 4.18's headers lack. Where they are that old, CMake includes this in
 * every file. A build made with them may run on a newer kernel, so it needs the newer numbers. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 5.1 on, a new call has the same number on all of these. */
#if defined(__x86_64__) || defined(__aarch64__) || defined(__powerpc64__) || defined(__s390x__)
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#endif

#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 30
static inline pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static inline int tgkill(pid_t pid, pid_t tid, int signal)
{
    return (int)syscall(SYS_tgkill, pid, tid, signal);
}

static inline ssize_t getdents64(int folder, void *entries, size_t size)
{
    return syscall(SYS_getdents64, folder, entries, size);
}
#endif
