/* Every reason why a run may not show what its job needs, the gravest first.
 *
 * DOUBT(id, its name in JSON, the figure that it is about). No include guard. */

DOUBT(ELSEWHERE, "elsewhere", "all")
DOUBT(OOM_KILLED, "oom_killed", "memory")
DOUBT(KILLED, "killed", "all")
DOUBT(FAILED, "failed", "all")
DOUBT(UNFINISHED, "unfinished", "all")
DOUBT(ATTACHED, "attached", "all")
DOUBT(WINDOW, "window", "all")
DOUBT(THRASHING, "thrashing", "memory")
DOUBT(HEAP, "heap_follows_limit", "memory")
DOUBT(GROWING, "still_growing", "memory")
DOUBT(UNSEEN, "unseen_processes", "memory")
DOUBT(STRAY, "shared_memory", "memory")
DOUBT(CACHED, "cached_reads", "memory")
DOUBT(THROTTLED, "throttled", "cpus")
DOUBT(STARVED, "starved", "cpus")
DOUBT(ALL_CORES, "all_cores", "cpus")
