/* Every attribute, once.
 *
 * ATTRIBUTE(id, its name in a recording, the metric that also carries it, or M_NONE). A new one
 * needs no metric. These have one because version 1.0.0 exports them as series. No include guard.
 */

ATTRIBUTE(RANK, "rank", M_RANK)
ATTRIBUTE(GPU_DEVICES, "gpu.devices", M_GPU_DEVICES)
ATTRIBUTE(GPU_GAPS, "gpu.gaps", M_GPU_GAPS)
/* Of the tree: when memory.needed was highest, in nanoseconds from the run's start. */
ATTRIBUTE(PEAK_TIME, "memory.peak_time", M_NONE, .is_of_run = true)
/* A high-water mark above every sample, from nobody knows when. It is in memory.needed's total. */
ATTRIBUTE(UNDATED_PEAK, "memory.undated_peak", M_NONE, .is_of_run = true)
/* Who held the memory at PEAK_TIME, as in holders.h. */
ATTRIBUTE(PEAK_HOLDERS, "memory.peak_holders", M_NONE, .is_of_run = true)
/* In which stacks each of those grew: a list of "PLACE STACK KIB", by its place among them. */
ATTRIBUTE(PEAK_STACKS, "memory.peak_stacks", M_NONE, .is_of_run = true)
/* The CPUs that it could use, as cpu_demand.h finds from its samples. */
ATTRIBUTE(CPUS_NEEDED, "cpu.needed", M_NONE, .is_of_run = true)
/* What Slurm gave it, in CPUs and bytes. */
ATTRIBUTE(SLURM_CPUS, "slurm.cpus", M_NONE)
ATTRIBUTE(SLURM_MEMORY, "slurm.memory", M_NONE)

/* Of the tree: where the chain of waits ended in its latest stall, as a list of spots. */
ATTRIBUTE(STALLED_IN, "stalled.spots", M_NONE)

/* Of a thread that Python has a name for. */
ATTRIBUTE(PYTHON_NAME, "python.name", M_NONE)
ATTRIBUTE(OPERATOR, "operator", M_NONE)

/* Of a process. Its times are in nanoseconds from the run's start. */
ATTRIBUTE(COMMAND, "command", M_NONE, .is_private = true) /* a list, as in command.h */
ATTRIBUTE(START, "start", M_NONE)
ATTRIBUTE(END, "end", M_NONE)
/* 1 if it is known to be its rank itself, and not a helper or a launcher that has the number too.
 */
ATTRIBUTE(IS_RANK, "is_rank", M_NONE)
/* It was the largest to end in a sample just after an OOM kill. */
ATTRIBUTE(ENDED_AT_KILL, "ended_at_kill", M_NONE)
ATTRIBUTE(MEMORY_OPERATOR, "memory.operator", M_NONE) /* the one that its memory counts for */

/* Of a rank's first process: the CPUs that it may run on, as in "0-3,8". */
ATTRIBUTE(RANK_CPUS, "rank.cpus", M_NONE)
/* Its latest long *stay*: one wait, or unbroken work. The times are from the run's start, and
 * the second is unknown while it lasts. */
ATTRIBUTE(STAY_SPOT, "stay.spot", M_NONE)
ATTRIBUTE(STAY_ON, "stay.on", M_NONE, .is_private = true)
ATTRIBUTE(STAY_SINCE, "stay.since", M_NONE)
ATTRIBUTE(STAY_UNTIL, "stay.until", M_NONE)

/* Of a peer: the job's own address on the way to it. */
ATTRIBUTE(FROM, "from", M_NONE, .is_private = true)

/* Of a wait, a row of wall time or a peer. Together with its name, these say which one it is. */
ATTRIBUTE(STATE, "state", M_NONE)
ATTRIBUTE(ON, "on", M_NONE, .is_private = true) /* a file, a peer or an outside process */
ATTRIBUTE(ON_OPERATOR, "on_operator", M_NONE)
ATTRIBUTE(THROUGH, "through", M_NONE) /* a list of operators */
ATTRIBUTE(INFERRED, "inferred", M_NONE)
/* The state that a member of a deadlock has by itself, or "running" for a spin. */
ATTRIBUTE(BLOCKED_IN, "blocked_in", M_NONE)
