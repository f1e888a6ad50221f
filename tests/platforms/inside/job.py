import sys
import time

PHASE_S = int(sys.argv[1])


def crunch():
    while time.process_time() < PHASE_S:
        sum(range(100_000))


def nap():
    time.sleep(PHASE_S)


crunch()
nap()
