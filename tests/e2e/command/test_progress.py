"""Long imports and exports show progress on a terminal, and nowhere else.

A pipe holds each one up, so it is long however fast the machine is.
"""

import os
import re
import select
import time

import pytest

from harness import MSSAMPLE
from profiles import written
from recordings import succeed

SPAN = '{"ph":"X","name":"a","ts":%d,"dur":1,"pid":1,"tid":1}'
TRACE = "[" + ",".join(SPAN % n for n in range(30_000)) + "]"
LONG_S = 0.35


@pytest.fixture
def screen(cleanup):
    """The descriptor of a terminal, and a function that gives all that was written to it."""
    ours, theirs = os.openpty()
    cleanup.callback(os.close, ours)
    cleanup.callback(os.close, theirs)

    def shown():
        os.write(theirs, b"$")
        text = b""
        while not text.endswith(b"$") and select.select([ours], [], [], 30)[0]:
            text += os.read(ours, 1 << 16)
        return text.decode().removesuffix("$")

    return theirs, shown


def import_slowly(start, **options):
    job = start(MSSAMPLE, "import", written(TRACE), "-", "-o", "run.mss", **options)
    job.send(TRACE[:-1].encode())
    time.sleep(LONG_S)
    job.send(b"]")
    job.release()
    return job


def export_slowly(start, **options):
    succeed("import", written(TRACE), "-o", "run.mss")
    reader, writer = os.pipe()
    job = start(MSSAMPLE, "export", "run.mss", "-f", "jsonl", stdout=writer, **options)
    os.close(writer)
    with open(reader, "rb") as output:
        output.read(1)
        time.sleep(LONG_S)
        output.read()
    return job


@pytest.mark.parametrize("slowly", [import_slowly, export_slowly])
def test_bar_rises_on_a_terminal_and_is_wiped(slowly, start, screen):
    assert slowly(start, stderr=screen[0]).wait() == 0
    *bars, wipe, message = screen[1]().replace("\r\n", "\n").replace("\r\r", "\r").split("\r")[1:]
    percents = [int(re.match(r"..porting +(\d+)% \[#* *\]", bar)[1]) for bar in bars]

    assert percents and percents == sorted(percents)
    assert wipe == " " * len(bars[-1].rstrip())
    assert message == "" or message.startswith("mssample: Imported")


@pytest.mark.parametrize("slowly", [import_slowly, export_slowly])
def test_log_file_gets_no_bar(slowly, start):
    job = slowly(start)

    assert job.wait() == 0
    assert "%" not in job.stderr and "\r" not in job.stderr
