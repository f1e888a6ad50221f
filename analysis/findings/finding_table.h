/* Every kind of finding, once, and the gravest first. docs/findings.md states the thresholds.
 *
 * FINDING(id, the kind's name in JSON, its rule). No include guard: each user defines FINDING. */

FINDING(OOM_KILLED, "oom_killed", find_oom_kill)
FINDING(NEAR_MEMORY_LIMIT, "near_memory_limit", find_near_memory_limit)
FINDING(CPU_THROTTLED, "cpu_throttled", find_throttling)
FINDING(CPU_STARVED, "cpu_starved", find_starvation)
FINDING(GPU_STARVED, "gpu_starved", find_gpu_starvation)
FINDING(OPERATOR_BOTTLENECK, "operator_bottleneck", find_bottleneck)
FINDING(INPUT_BOUND, "input_bound", find_input_bound)
FINDING(IO_BOUND, "io_bound", find_io_bound)
FINDING(IDLE_WORKERS, "idle_workers", find_idle_workers)
FINDING(MEMORY_GROWTH, "memory_growth", find_memory_growth)
