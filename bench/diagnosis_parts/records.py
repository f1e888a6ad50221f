"""What describes a job.

Commands are split as a shell would, and run in a folder that holds the generated inputs. In
commands and names, {python} is the interpreter, {programs} is the folder of the jobs' own
programs, and a set-up may add more, such as {port}. A command that starts {mssample} itself, to
record each rank in {recordings}, is judged by `mssample cluster`.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field


class Unavailable(Exception):
    """This machine lacks a program or a privilege, so the job is skipped."""


@dataclass
class Stage:
    """What the set-ups prepare for one run of one command."""

    is_slow: bool
    cleanup: ExitStack
    values: dict[str, str]
    launcher: list[str] = field(default_factory=list)  # goes before mssample
    server_pid: int | None = None  # if set, mssample attaches to it, and the command is its load


SetUp = Callable[[Stage], None]


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    third_party: bool  # its work is done by a program, library or virtual machine of others
    needs: tuple[str, ...] = ()  # keys of needs.PACKAGES
    set_up: tuple[SetUp, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Slow(Job):
    cause: str
    slow: str
    fixed: str
    kind: str
    names: tuple[str, ...]  # the finding's text must hold one, as a whole word
    also_helps: Mapping[str, str] = field(default_factory=dict)  # other kinds, and why
    fixed_cores: int = 2  # 1 where the twin has one thread by nature
    hangs: bool = False


@dataclass(frozen=True, kw_only=True)
class Healthy(Job):
    tempts: str  # what might be taken for a fault
    command: str
    cores: int = 2
