"""Runs a command in rounds of two, and polls for their end: PAUSE_S ROUNDS COMMAND..."""

import subprocess
import sys
import time


def await_tasks(tasks: list[subprocess.Popen[bytes]], pause_s: float) -> None:
    while pause_s and any(task.poll() is None for task in tasks):
        time.sleep(pause_s)
    if any(task.wait() for task in tasks):
        sys.exit("a task failed")


if __name__ == "__main__":
    for _ in range(int(sys.argv[2])):
        await_tasks([subprocess.Popen(sys.argv[3:]) for _ in range(2)], float(sys.argv[1]))
