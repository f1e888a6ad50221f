"""Ranks train one model under torchrun, and rank 1 may have a fault: STEPS KIND FACTOR."""

import gc
import os
import sys
import time
from typing import Any

import torch
import torch.distributed
from torch.utils.data import DataLoader

WIDTH, ROWS = 256, 2000
FETCH_S = 0.04


class Samples:
    """Each takes a while to come, as from a remote store."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, index: int) -> torch.Tensor:
        return fetch(self.seconds)


def fetch(seconds: float) -> torch.Tensor:
    time.sleep(seconds)
    return torch.ones(8, WIDTH)


def compute(seconds: float) -> torch.Tensor:
    """By the clock, since the cores of a virtual machine differ in speed from run to run."""
    batch, end = torch.ones(8, WIDTH), time.monotonic() + seconds
    while time.monotonic() < end:
        batch = batch.sin()
    return batch


def read_shard(path: str) -> None:
    with open(path, "rb") as shard:
        shard.read()


def train(steps: int, kind: str, factor: float) -> None:
    layers = [torch.nn.Linear(WIDTH, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batch = torch.randn(round(ROWS * (factor if kind == "work" else 1)), WIDTH)
    if kind == "loader":
        samples: Any = Samples(FETCH_S * factor / 4)
        batches = iter(DataLoader(samples, batch_size=None, num_workers=1))
    for step in range(steps):
        if kind == "sleep":
            batch = fetch(FETCH_S * factor)
        elif kind == "compute":
            batch = compute(FETCH_S * factor)
        elif kind == "loader":
            next(batches)
        elif kind == "collector" and factor > 1:
            gc.collect()
        elif kind == "hang" and factor > 1 and step == 2:
            read_shard("shard.fifo")
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()


if __name__ == "__main__":
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo")
    is_odd = torch.distributed.get_rank() == 1
    train(int(sys.argv[1]), sys.argv[2], float(sys.argv[3]) if is_odd else 1)
