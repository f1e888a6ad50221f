/* Every state that a thread can be in, once.
 *
 * END(id, name, what it means) is one in which a chain of waits can end, so wall time has it.
 * LINK(...) is only ever a thread's own. No include guard: each user defines both first. */

/* clang-format off */
END(UNKNOWN, "unknown", "in a wait that could not be read or followed")
END(STORAGE, "storage", "waiting for a file or a disk")
END(NETWORK, "network", "waiting for a socket")
END(PIPE, "pipe", "waiting for a pipe")
END(TERMINAL, "terminal", "waiting for the terminal")
END(LOCK, "lock", "waiting for a lock")
END(TIMER, "timer", "sleeping for a set time")
END(PAGING, "paging", "waiting for a page of memory")
END(STOPPED, "stopped", "stopped by a signal or a debugger")
END(DEADLOCK, "deadlock", "in a cycle of waits")
END(COLLECTIVE, "collective", "waiting for other ranks, in MPI, NCCL or gloo")
END(DEVICE, "device", "waiting for a GPU")
END(ABSENT, "absent", "with no process to follow")
LINK(GIL, "gil", "waiting for Python's lock")
LINK(CHILD, "child", "waiting for a child")
LINK(THREAD, "thread", "waiting for another thread")
LINK(IDLE, "idle", "waiting for work")
/* clang-format on */
