"""Hangs for ever: it waits for a child, which waits for it to empty their pipe."""

import subprocess


def count_lines() -> int:
    child = subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE)
    child.wait()
    return len(child.communicate()[0].splitlines())


if __name__ == "__main__":
    print(count_lines())
