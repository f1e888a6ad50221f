"""split.py PORT SECONDS SHORTEST_PERIOD_S LONGEST_PERIOD_S

Spends 50% of each period waiting for slow_server.py, 30% asleep and 20% computing, and prints the
seconds that each really took. Its deadlines are absolute, so a fixed period never drifts.
"""

import json
import random
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path


def asleep_clock() -> float:
    """Stands still while this thread runs, or is queued for a core."""
    queued_ns = int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    return time.monotonic() - time.thread_time() - queued_ns / 1e9


def time_asleep(wait: Callable[[float], None], deadline: float) -> float:
    before = asleep_clock()
    wait(deadline)
    return asleep_clock() - before


def sleep_until(deadline: float) -> None:
    time.sleep(max(0, deadline - time.monotonic()))


def main() -> None:
    seconds, shortest_s, longest_s = map(float, sys.argv[2:])
    server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))

    def ask_server(deadline: float) -> None:
        server.sendall(f"{deadline}\n".encode())
        if not server.recv(1):
            sys.exit("split.py: the server has gone")

    network_s = timer_s = 0.0
    first = start = time.monotonic()
    while start < first + seconds:
        period_s = random.uniform(shortest_s, longest_s)
        network_s += time_asleep(ask_server, start + 0.5 * period_s)
        timer_s += time_asleep(sleep_until, start + 0.8 * period_s)
        start += period_s
        while time.monotonic() < start:
            pass
    computing_s = time.monotonic() - first - network_s - timer_s
    print(json.dumps({"server": network_s, "sleep": timer_s, "computing": computing_s}))


if __name__ == "__main__":
    main()
