"""psutil_tree.py INTERVAL_MS RESULT.json COMMAND...

Runs a command and polls its tree, as monitoring scripts do: the usual way, and a careful way.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil


def main() -> int:
    interval_s = int(sys.argv[1]) / 1000
    command = subprocess.Popen(sys.argv[3:])
    root = psutil.Process(command.pid)
    own_cpu_s: dict[psutil.Process, float] = {}
    peaks = {"cpu_with_children_s": 0.0, "rss": 0.0, "pss": 0.0}

    while command.poll() is None:
        sums = dict.fromkeys(peaks, 0.0)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                cpu = process.cpu_times()
                own_cpu_s[process] = cpu.user + cpu.system
                waited_for_s = cpu.children_user + cpu.children_system
                sums["cpu_with_children_s"] += own_cpu_s[process] + waited_for_s
                memory = process.memory_full_info()
                sums["rss"] += memory.rss
                sums["pss"] += memory.pss
        peaks = {key: max(peaks[key], sums[key]) for key in peaks}
        time.sleep(interval_s)

    Path(sys.argv[2]).write_text(json.dumps({**peaks, "own_cpu_s": sum(own_cpu_s.values())}))
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
