"""spike.py MIB [--hold]

Small for most of its life, and large for only as long as it takes to fill the memory.
"""

import mmap
import sys
import time

CALM_S = 1.2


def main() -> None:
    time.sleep(CALM_S)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    with mmap.mmap(-1, int(sys.argv[1]) << 20, flags):
        if "--hold" in sys.argv:
            print("peak", flush=True)
            sys.stdin.read()
    time.sleep(CALM_S)


if __name__ == "__main__":
    main()
