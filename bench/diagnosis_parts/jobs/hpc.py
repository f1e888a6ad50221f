"""Slow jobs of scientific computing."""

from diagnosis_parts import inputs
from diagnosis_parts.records import Slow

# Without a binding of its own, Open MPI stays on the cores that the job is given.
MPIRUN = "mpirun.openmpi --allow-run-as-root --bind-to none -n 2"
PARTICLES = "{python} {programs}/mpi_particles.py"
MPI_NEEDS = ("mpirun.openmpi", "mpi4py", "numpy")
POLL = "{python} {programs}/poll_tasks.py"
TASK = "env OMP_NUM_THREADS=1 ./fractal 1500"

JOBS = [
    Slow(
        name="mpi_ranks_on_one_core",
        cause="both ranks are bound to the same core",
        third_party=True,
        needs=MPI_NEEDS,
        set_up=(inputs.first_core,),
        slow=f"{MPIRUN} taskset -c {{core}} {PARTICLES} 20 200 200",
        fixed=f"{MPIRUN} {PARTICLES} 20 200 200",
        kind="cpu_starved",
        names=("main", "python3", "mpi_particles.py", "rank", "ranks"),
    ),
    Slow(
        name="mpi_uneven_ranks",
        cause="rank 1 has most of the steps, and rank 0 spins in a reduction meanwhile",
        third_party=True,
        needs=MPI_NEEDS,
        slow=f"{MPIRUN} {PARTICLES} 1 500 8500",
        fixed=f"{MPIRUN} {PARTICLES} 1 4500 4500",
        kind="slow_rank",
        names=("Rank 1", "move_particles"),
        also_helps={"straggler": "it points at the same rank"},
    ),
    Slow(
        name="openmp_many_threads",
        cause="32 threads meet at a barrier after each short step",
        third_party=False,
        needs=("gcc",),
        set_up=(inputs.compiled("heat"),),
        slow="env OMP_NUM_THREADS=32 ./heat 18000",
        fixed="env OMP_NUM_THREADS=2 ./heat 18000",
        kind="oversubscribed",
        names=("heat", "diffuse"),
    ),
    Slow(
        name="openmp_static_rows",
        cause="a static schedule gives one thread nearly all the costly rows",
        third_party=False,
        needs=("gcc",),
        set_up=(inputs.compiled("fractal"),),
        slow="env OMP_SCHEDULE=static ./fractal 30000",
        fixed="env OMP_SCHEDULE=dynamic ./fractal 30000",
        kind="straggler",
        names=("fractal", "draw_row"),
    ),
    Slow(
        name="work_inside_mutex",
        cause="threads hold a mutex while they compute",
        third_party=False,
        needs=("gcc",),
        set_up=(inputs.compiled("tally"),),
        slow="./tally inside 3600",
        fixed="./tally outside 3600",
        kind="lock_contention",
        names=("tally", "add_walks", "sum_lock"),
    ),
    Slow(
        name="locks_in_two_orders",
        cause="two threads take two mutexes in opposite orders",
        third_party=False,
        needs=("gcc",),
        set_up=(inputs.compiled("domains"),),
        slow="./domains own-first 500",
        fixed="./domains ordered 500",
        hangs=True,
        kind="deadlock",
        names=("domains", "trade_edges", "run_domain"),
        also_helps={"stalled": "it shows where the threads wait"},
    ),
    Slow(
        name="unbuffered_positions",
        cause="each position is written with a system call of its own",
        third_party=False,
        needs=("gcc",),
        set_up=(inputs.compiled("orbit"),),
        slow="./orbit unbuffered 4000000",
        fixed="./orbit buffered 4000000",
        fixed_cores=1,
        kind="syscall_bound",
        names=("orbit", "orbit.bin", "write_position"),
    ),
    Slow(
        name="sweep_polls_each_second",
        cause="a sweep's driver sleeps a second between looks at its short tasks",
        third_party=False,
        needs=("gcc",),
        set_up=(inputs.compiled("fractal"),),
        slow=f"{POLL} 1 5 {TASK}",
        fixed=f"{POLL} 0 5 {TASK}",
        kind="sleeping",
        names=("main", "python3", "poll_tasks.py", "await_tasks"),
    ),
]
