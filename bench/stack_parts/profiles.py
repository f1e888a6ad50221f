"""Each function's own weight, as mssample, py-spy and perf give it."""

import re
from collections import Counter
from collections.abc import Callable

Profile = Counter[str]
PYTHON_FRAME = re.compile(r"(.+) \((?:.*/)?(.+\.py|<.+>):\d+\)")
COMPREHENSION = re.compile(r"<(list|set|dict)comp>")  # mssample counts these in their function
NO_STACK = "(no stack)"


def python_function(frames: list[str]) -> str:
    """The innermost Python frame, since py-spy can't see native ones without stopping the job."""
    for frame in reversed(frames):
        if (parts := PYTHON_FRAME.fullmatch(frame)) and not COMPREHENSION.match(frame):
            return f"{parts[1]} ({parts[2]})"
    return NO_STACK


def plain_name(symbol: str) -> str:
    """Drops template arguments and parameters, which each demangler spells in its own way."""
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)", "", symbol)) != symbol:
        symbol = shorter
    return symbol.partition(".")[0].strip()


def native_function(frames: list[str]) -> str:
    code = [frame for frame in frames[1:] if not frame.startswith("[")]
    return plain_name(code[-1]) if code else NO_STACK


def from_folded(text: str, function_of: Callable[[list[str]], str]) -> Profile:
    profile = Profile()
    for line in text.splitlines():
        stack, _, weight = line.rpartition(" ")
        profile[function_of(stack.split(";"))] += int(weight)
    return profile


def from_perf_script(text: str) -> Profile:
    """Takes the fields ip and sym."""
    return Counter(plain_name(line.split(maxsplit=1)[1]) for line in text.splitlines())
