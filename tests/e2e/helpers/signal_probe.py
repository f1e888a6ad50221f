"""A job that prints each signal that it gets, with a queued one's value, until its input ends."""

import ctypes
import os
import select
import signal
import struct

CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
SIGNALFD_SIGINFO = struct.Struct("I4xi36xQ72x")  # the number, the code and the value


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, CATCHABLE)
    signals = ctypes.CDLL(None).signalfd(-1, b"\xff" * 128, 0)
    print("ready", flush=True)
    while signals in select.select([0, signals], [], [])[0]:
        print(*SIGNALFD_SIGINFO.unpack(os.read(signals, SIGNALFD_SIGINFO.size)), flush=True)


if __name__ == "__main__":
    main()
