"""daemon.py CPU_SECONDS

Hands its work to a daemonised grandchild, which it can't wait for.
"""

import os
import sys
import time


def main() -> None:
    done, held_until_done = os.pipe()
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            while time.process_time() < float(sys.argv[1]):
                sum(range(100_000))
        os._exit(0)
    os.close(held_until_done)
    os.wait()
    os.read(done, 1)


if __name__ == "__main__":
    main()
