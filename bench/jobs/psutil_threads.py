"""psutil_threads.py INTERVAL_MS PID...

Samples the system, the processes and their threads, and prints a line after each sample.
"""

import os
import sys
import time

import psutil


def main() -> None:
    interval_s = int(sys.argv[1]) / 1000
    targets = [psutil.Process(int(pid)) for pid in sys.argv[2:]]
    while True:
        psutil.cpu_times()
        psutil.virtual_memory()
        for target in targets:
            target.memory_info()
            target.threads()
        os.write(sys.stdout.fileno(), b"\n")
        time.sleep(interval_s)


if __name__ == "__main__":
    main()
