"""train_loop.py WORKERS LOAD_MS COMPUTE_MS [SECONDS [fork|spawn]]

A PyTorch loop that knows nothing of mssample. Each batch costs a worker LOAD_MS of CPU, and the
main thread COMPUTE_MS.
"""

import sys
import time
import warnings

import torch


def burn(milliseconds: float) -> None:
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        sum(range(2000))


class Samples:
    def __init__(self, load_ms: float) -> None:
        self.load_ms = load_ms

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> int:
        burn(self.load_ms)
        return index


def main(
    workers: str, load_ms: str, compute_ms: str, seconds: str = "5", start: str = "fork"
) -> None:
    warnings.filterwarnings("ignore", "This DataLoader will create")  # more workers than cores
    loader = torch.utils.data.DataLoader(
        Samples(float(load_ms)), num_workers=int(workers), multiprocessing_context=start
    )
    end = None
    for _ in loader:
        end = end or time.monotonic() + float(seconds)
        burn(float(compute_ms))
        if time.monotonic() > end:
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
