"""Captures a command's output, before or after waiting for its end: read|wait COMMAND..."""

import subprocess
import sys


def capture(command: list[str], waits_first: bool) -> bytes:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        if waits_first:
            child.wait()
        return child.communicate()[0]


if __name__ == "__main__":
    print(len(capture(sys.argv[2:], sys.argv[1] == "wait")))
