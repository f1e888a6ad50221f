"""Jobs of several ranks that are slow or stuck. None is changed for mssample."""

import os
import tempfile
from pathlib import Path

from diagnosis_parts import inputs
from diagnosis_parts.jobs.hpc import MPI_NEEDS, MPIRUN, PARTICLES
from diagnosis_parts.jobs.ml import TORCH
from diagnosis_parts.records import Healthy, SetUp, Slow, Stage, Unavailable
from harness.two_hosts import two_hosts

# Debian's torchrun needs the first two flags. The number of ranks follows.
TORCHRUN = (
    "env OMP_NUM_THREADS=1 {python} -m torch.distributed.run --redirects=0:1 --tee=0:1 "
    "--monitor_interval 0.2 --nproc_per_node"
)
TRAIN = "{python} {programs}/train_ddp.py"
TWO_RANKS = f"{TORCHRUN} 2 --no_python {TRAIN}"
LAMMPS = "lmp -log none -screen none -in {programs}/melt.lammps -var steps"
SAMPLED = "{mssample} -q --mpi -o {recordings} --"
HOST_NEEDS = ("mpirun.openmpi", "tc", "nft")


def link(*, megabits: int = 0, lost_percent: int = 0) -> SetUp:
    """The twin's link has neither fault."""

    def set_up(stage: Stage) -> None:
        if os.geteuid():
            raise Unavailable("it needs root, to make two hosts")
        folder = Path(stage.cleanup.enter_context(tempfile.TemporaryDirectory()))
        faults = (megabits, lost_percent) if stage.is_slow else (0, 0)
        stage.values["across"] = str(stage.cleanup.enter_context(two_hosts(folder, *faults)))

    return set_up


JOBS = [
    Slow(
        name="ddp_larger_batches",
        cause="rank 1's batches are twice as large",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH,),
        slow=f"{TWO_RANKS} 60 work 2",
        fixed=f"{TWO_RANKS} 60 work 1",
        kind="slow_rank",
        names=("Rank 1 is slow: it has more work",),
    ),
    Slow(
        name="ddp_slow_samples",
        cause="rank 1's loader gets its samples slowly",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH,),
        slow=f"{TWO_RANKS} 50 loader 12",
        fixed=f"{TWO_RANKS} 50 loader 1",
        kind="slow_rank",
        names=("Rank 1 is slow: it waits longer for its loader",),
    ),
    Slow(
        name="ddp_one_rank_collects",
        cause="rank 1 collects garbage in every step",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH,),
        slow=f"{TWO_RANKS} 50 collector 2",
        fixed=f"{TWO_RANKS} 50 collector 1",
        kind="slow_rank",
        names=("Rank 1 is slow: it spends longer in the garbage collector",),
        also_helps={"gc_bound": "it names the collector, though not the rank"},
    ),
    Slow(
        name="ddp_rank_reads_dead_pipe",
        cause="rank 1 opens a pipe that nobody writes to",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH, inputs.fifo("shard.fifo")),
        slow=f"{TWO_RANKS} 60 hang 2",
        fixed=f"{TWO_RANKS} 60 hang 1",
        hangs=True,
        kind="stalled",
        names=("read_shard",),
    ),
    Slow(
        name="mpi_both_receive_first",
        cause="both ranks receive before they send",
        third_party=True,
        needs=MPI_NEEDS,
        slow=f"{MPIRUN} {SAMPLED} {{python}} {{programs}}/mpi_trade.py receive-first",
        fixed=f"{MPIRUN} {SAMPLED} {{python}} {{programs}}/mpi_trade.py in-turn",
        hangs=True,
        kind="stalled",
        names=("for a message from rank 1",),
    ),
    Slow(
        name="mpi_bound_to_one_core",
        cause="both ranks are bound to the same core, and each has its own recording",
        third_party=True,
        needs=MPI_NEEDS,
        set_up=(inputs.first_core,),
        slow=f"{MPIRUN} {SAMPLED} taskset -c {{core}} {PARTICLES} 20 200 200",
        fixed=f"{MPIRUN} {SAMPLED} {PARTICLES} 20 200 200",
        kind="ranks_share_cores",
        names=("Ranks 0-1",),
    ),
    Slow(
        name="mpi_number_by_number",
        cause="each number is summed by a message of its own, between two hosts",
        third_party=True,
        needs=(*HOST_NEEDS, "mpi4py", "numpy"),
        set_up=(link(),),
        slow=f"{{across}} {SAMPLED} {{python}} {{programs}}/mpi_sums.py 200000 1",
        fixed=f"{{across}} {SAMPLED} {{python}} {{programs}}/mpi_sums.py 200000 200000",
        kind="small_messages",
        names=("8 B",),
    ),
    Slow(
        name="lammps_slow_link",
        cause="the link between two hosts carries 200 Mbit/s",
        third_party=True,
        needs=(*HOST_NEEDS, "lmp"),
        set_up=(link(megabits=200),),
        slow=f"{{across}} {SAMPLED} {LAMMPS} 150",
        fixed=f"{{across}} {SAMPLED} {LAMMPS} 150",
        kind="slow_link",
        names=("192.0.2.1",),
    ),
    Slow(
        name="lammps_lossy_link",
        cause="the link between two hosts drops 2% of its packets",
        third_party=True,
        needs=(*HOST_NEEDS, "lmp"),
        set_up=(link(lost_percent=2),),
        slow=f"{{across}} {SAMPLED} {LAMMPS} 150",
        fixed=f"{{across}} {SAMPLED} {LAMMPS} 150",
        kind="retransmissions",
        names=("192.0.2.1",),
    ),
    Healthy(
        name="lammps_balanced",
        tempts="ranks that spin whenever one is a little late",
        third_party=True,
        needs=("mpirun.openmpi", "lmp"),
        command=f"{MPIRUN} {LAMMPS} 300",
    ),
]
