/* Every kind of finding, once. docs/findings.md says what each means.
 *
 * The rules run in this order, and each claims the wall time that it explains. So the more specific
 * cause stands first: time in the collector is not also called serial.
 *
 * FINDING(id, the kind's name in JSON, its rule). No include guard: each user defines FINDING. */

FINDING(OOM_KILLED, "oom_killed", find_oom_kill)
FINDING(DEADLOCK, "deadlock", find_deadlock)
FINDING(STALLED, "stalled", find_stall)
FINDING(MEMORY_THRASHING, "memory_thrashing", find_thrashing)
FINDING(CPU_THROTTLED, "cpu_throttled", find_throttling)
FINDING(OVERSUBSCRIBED, "oversubscribed", find_oversubscription)
FINDING(CPU_STARVED, "cpu_starved", find_starvation)
FINDING(GPU_STARVED, "gpu_starved", find_gpu_starvation)
FINDING(SLOW_RANK, "slow_rank", find_slow_ranks)
FINDING(COMMUNICATION_BOUND, "communication_bound", find_communication_bound)
FINDING(LAUNCH_BOUND, "launch_bound", find_launch_bound)
FINDING(PROCESS_CHURN, "process_churn", find_churn)
FINDING(STARTUP_BOUND, "startup_bound", find_slow_start)
FINDING(GC_BOUND, "gc_bound", find_collector)
FINDING(LOCK_CONTENTION, "lock_contention", find_lock_contention)
FINDING(SYSCALL_BOUND, "syscall_bound", find_small_calls)
FINDING(GIL_CONTENTION, "gil_contention", find_gil_contention)
FINDING(IO_BOUND, "io_bound", find_io_bound)
FINDING(NETWORK_BOUND, "network_bound", find_slow_peer)
FINDING(SLEEPING, "sleeping", find_sleeping)
FINDING(STRAGGLER, "straggler", find_straggler)
FINDING(OPERATOR_BOTTLENECK, "operator_bottleneck", find_bottleneck)
FINDING(INPUT_BOUND, "input_bound", find_input_bound)
FINDING(SERIAL, "serial", find_serial)
FINDING(NEAR_MEMORY_LIMIT, "near_memory_limit", find_near_memory_limit)
FINDING(MEMORY_GROWTH, "memory_growth", find_memory_growth)
FINDING(IDLE_WORKERS, "idle_workers", find_idle_workers)
