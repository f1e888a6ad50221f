"""A shell in a real terminal emulator, on a tmux server of the test's own."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from harness import MSSAMPLE, wait_until


class Tmux:
    def __init__(self, columns=100, rows=30):
        self._folder = tempfile.TemporaryDirectory(prefix="mssample-tmux-")
        self._socket = Path(self._folder.name, "socket")
        self.last_screen = ""
        size = ("-x", columns, "-y", rows)
        self("new-session", "-d", *size, "env", "PS1=$ ", "HISTFILE=", "bash", "--norc")
        self("set", "-g", "status", "off")
        self("set", "-s", "exit-empty", "off")  # or it may be gone before close() ends it
        self.shell = psutil.Process(int(self.property("pane_pid")))

    def __call__(self, *args):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *map(str, args)]
        env = {k: v for k, v in os.environ.items() if k != "TMUX"} | {"LC_ALL": "C.UTF-8"}
        return subprocess.run(argv, check=True, capture_output=True, env=env).stdout.decode()

    def close(self):
        for child in self.shell.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                child.send_signal(signal.SIGKILL)
        self("kill-server")
        self._folder.cleanup()

    def property(self, name):
        return self("display", "-p", f"#{{{name}}}").strip()

    def keys(self, *keys):
        self("send-keys", "--", *keys)

    def top(self, *args, env=""):
        """Starts `mssample top`. Afterwards the shell says its code, and whether modes are back."""
        command = shlex.join(map(str, [MSSAMPLE, "top", *args]))
        Path("top.sh").write_text(
            f"ulimit -c 0; trap : INT QUIT; clear; modes=$(stty -g); {env} {command}; code=$?\n"
            '[ "$modes" = "$(stty -g)" ] && echo "code $code, modes kept"\n'
        )
        self.keys("sh top.sh", "Enter")

    def top_process(self):
        (process,) = [p for p in self.shell.children(recursive=True) if p.name() == "mssample"]
        return process

    def resize(self, columns, rows):
        self("resize-window", "-x", columns, "-y", rows)

    def until(self, condition):
        """Waits until the screen has a text, or meets a condition, and returns it."""

        def holds():
            self.last_screen = screen = self("capture-pane", "-p")
            return condition in screen if isinstance(condition, str) else condition(screen)

        try:
            wait_until(holds, f"the screen to show {condition}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.last_screen}") from None
        return self.last_screen
