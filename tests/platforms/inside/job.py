import time


def crunch():
    while time.process_time() < 1.5:
        sum(range(100_000))


def nap():
    time.sleep(1)


crunch()
nap()
