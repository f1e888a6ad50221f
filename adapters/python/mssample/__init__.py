"""Samples a job's CPU, run-queue wait, memory and I/O, and says why it is slow.

with mssample.Sampler(interval="50ms", output="run.mss") as sampler:
    for batch in mssample.watch(loader):
        with mssample.region("train"):
            ...
print(sampler.summary()["findings"])
"""

from ._errors import BadValueError, Error, MissingFileError, NoDataError, NotFoundError
from ._events import (
    Range,
    Region,
    begin_range,
    comm,
    end_step,
    is_listening,
    join_operator,
    mark,
    region,
    step,
)
from ._library import library, now_ns
from ._magic import load_ipython_extension
from ._magic import offer_magic as _offer_magic
from ._mpi import MpiRegion, mpi_region, thread_observer
from ._results import Memory, Series, SystemMemory, SystemUtil, Util, WallTime
from ._run import Run, load
from ._sampler import Sampler
from ._watch import Watched, watch

__version__: str = library.mss_version().decode()
__all__ = [
    "BadValueError",
    "Error",
    "Memory",
    "MissingFileError",
    "MpiRegion",
    "NoDataError",
    "NotFoundError",
    "Range",
    "Region",
    "Run",
    "Sampler",
    "Series",
    "SystemMemory",
    "SystemUtil",
    "Util",
    "WallTime",
    "Watched",
    "begin_range",
    "comm",
    "end_step",
    "is_listening",
    "join_operator",
    "load",
    "load_ipython_extension",
    "mark",
    "mpi_region",
    "now_ns",
    "region",
    "step",
    "thread_observer",
    "watch",
]

_offer_magic()
