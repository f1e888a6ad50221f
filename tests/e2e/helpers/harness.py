"""Starts mssample and workloads, waits for them, and leaves no process behind."""

import contextlib
import fcntl
import os
import re
import signal
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import psutil
import pytest

from outputs import strict_json

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MSSAMPLE_BUILD") or ROOT / "build").resolve()
MSSAMPLE = BUILD / "mssample"
WORKLOADS = BUILD / "workloads"
ACTOR = WORKLOADS / "actor"
SANITIZED = bool(os.environ.get("MSSAMPLE_SANITIZER"))

MIB = 1 << 20
GIB = 1 << 30
TIMEOUT_S = 30  # only a failing test waits this long


def wait_until(condition, what):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.004)
    return value


def actor(*script, program=ACTOR):
    """The command line of a scripted workload; tests/workloads/actor/steps.c lists the steps.

    A str is split into words. Bytes and paths stay whole.
    """
    words = [program]
    for part in script:
        words += part.split() if isinstance(part, str) else [part]
    return words


def require(*probe):
    """Skips the test unless the command `probe` succeeds here."""
    try:
        result = run_program(*probe)
    except FileNotFoundError:
        pytest.skip(f"needs {probe[0]}")
    if result.returncode:
        pytest.skip(f"needs a privilege: {result.stderr.strip()}")


class Process:
    """A program in a session of its own. Its input is a pipe and its output goes to files."""

    def __init__(self, *argv, **popen_options):
        self._folder = tempfile.TemporaryDirectory(prefix="mssample-test-")
        self._stdout = Path(self._folder.name, "stdout")
        self._stderr = Path(self._folder.name, "stderr")
        self._last_output = {}
        self.returncode = None
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            options = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
            self._popen = subprocess.Popen(
                [word if isinstance(word, bytes) else str(word) for word in argv],
                bufsize=0,
                start_new_session=True,
                **options | popen_options,
            )
        self.pid = self._popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _read(self, path):
        data = self._last_output[path] if self._last_output else path.read_bytes()
        return data.decode(errors="surrogateescape")

    @property
    def stdout(self):
        return self._read(self._stdout)

    @property
    def stderr(self):
        return self._read(self._stderr)

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("mssample: ")]

    def reports(self, label):
        """What an actor has printed so far with `say LABEL`."""
        lines = self.stdout.split("\n")[:-1]
        return [strict_json(line) for line in lines if line.startswith(f'{{"label": "{label}"')]

    def expect_all(self, label, count):
        """Waits for `count` reports, and returns them."""

        def has_reported():
            has_ended = self.poll() is not None
            found = len(self.reports(label))
            assert found >= count or not has_ended, f"ended before '{label}': {self.stderr}"
            return found >= count

        wait_until(has_reported, f"{count} of '{label}'")
        return self.reports(label)

    def expect(self, label):
        return self.expect_all(label, 1)[0]

    def only_child(self):
        """The pid of what a forking launcher, such as unshare, has started."""
        (child,) = psutil.Process(self.pid).children()
        return child.pid

    def send(self, data):
        self._popen.stdin.write(data)

    def send_signal(self, number):
        os.kill(self.pid, number)

    def resume(self):
        """Ends one `pause` of an actor."""
        self.send(b"\n")

    def release(self):
        """Closes the input, which ends every `pause`, `hold` and `spin` of an actor."""
        if self._popen.stdin:
            self._popen.stdin.close()

    def poll(self):
        """The exit code, -N for signal N, or None. It stays a zombie, so its id stays ours."""
        if self.returncode is None:
            info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if info:
                self.returncode = info.si_status * (1 if info.si_code == os.CLD_EXITED else -1)
        return self.returncode

    def wait(self):
        wait_until(lambda: self.poll() is not None, f"the end of {self._popen.args}")
        # mssample passes on its command's exit code, which can hide a sanitizer's.
        assert "Sanitizer" not in self.stderr and "runtime error:" not in self.stderr, self.stderr
        return self.returncode

    def close(self):
        if self._last_output:
            return
        self.release()
        if self.poll() is None:
            for descendant in psutil.Process(self.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    descendant.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.returncode = self._popen.wait()
        self._last_output = {path: path.read_bytes() for path in (self._stdout, self._stderr)}
        self._folder.cleanup()


class Terminal:
    """A pseudo-terminal. A Process given its `options` reads from it, and is controlled by it."""

    def __init__(self):
        self._keyboard, self._device = os.openpty()
        self.name = os.ttyname(self._device)
        self.options = {
            "stdin": self._device,
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        }

    def type(self, keys):
        os.write(self._keyboard, keys)

    def close(self):
        os.close(self._keyboard)
        os.close(self._device)


def run_program(*argv, **popen_options):
    """Runs a program to its end with no input, and returns the finished Process."""
    with Process(*argv, **popen_options) as process:
        process.release()
        process.wait()
    return process


def run(*args, **popen_options):
    """Runs `mssample ARGS`. The result has returncode, stdout, stderr and warnings."""
    return run_program(MSSAMPLE, *args, **popen_options)


def output_of(*argv, **environment):
    """The output of a program that must succeed."""
    result = run_program(*argv, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def needed(path):
    """The libraries that a file links, without their versions."""
    return set(re.findall(r"NEEDED\s+(\S+?)\.so", output_of("objdump", "-p", path)))
