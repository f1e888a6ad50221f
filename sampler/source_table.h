/* Every source, once. Reading, appending and news go down this table. Finishing and closing go up.
 *
 * SOURCE(id, name) stands for `const struct source name_source`, in the folder sampler/name/.
 * No include guard: each user defines SOURCE first. */

/* First, since its fork counter tells the others whether any task can be new. */
SOURCE(HOST, host)
/* Makes the tasks and their entities before anyone needs them, and frees them after everyone. */
SOURCE(TASKS, tasks)
/* It finishes after accounts, when all CPU time is in its samples. */
SOURCE(SIZING, sizing)
/* Before io, which must know whether a child was just waited for. It finishes after cpu, so that
 * unattributed time goes where named time has left room. */
SOURCE(ACCOUNTS, accounts)
/* Adds the processes that were too brief to sample, in time for operators and ranks to see them. */
SOURCE(PERF, perf)
/* After tasks, which finds the processes that are stuck in an exec. Before its other users, so that
 * they retry a process as soon as it is free. */
SOURCE(READER, reader)
/* A thread's request to join an operator comes first, so that a library call overrules it. */
SOURCE(EVENTS, events)
/* Before cpu, so that time goes to the operator that a task is in now. */
SOURCE(OPERATORS, operators)
/* After operators, whose names it uses, and before cpu takes ended threads out of them. */
SOURCE(WAITS, waits)
/* Anywhere after perf. */
SOURCE(RANKS, ranks)
/* Anywhere after perf. */
SOURCE(COMMANDS, commands)
/* Anywhere after tasks. */
SOURCE(NETWORK, network)
/* Finds out whether a process ran. If it didn't, the two that follow have nothing to read. */
SOURCE(CPU, cpu)
SOURCE(IO, io)
/* Also after cpu because a thread's end can give a process's memory to another operator. */
SOURCE(MEMORY, memory)
/* Anywhere after tasks: it reads the limits of the first target. */
SOURCE(CGROUP, cgroup)
/* After cpu, for the same reason as memory. */
SOURCE(GPUS, gpus)
