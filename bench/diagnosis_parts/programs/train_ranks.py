"""Two spawned ranks train one model, with no DataLoader: STEPS."""

import os
import sys
import tempfile

import torch
import torch.distributed
import torch.multiprocessing

RANKS = 2


def train(rank: int, folder: str, steps: int) -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/ranks", rank=rank, world_size=2)
    layers = [torch.nn.Linear(128, 128), torch.nn.Tanh(), torch.nn.Linear(128, 1)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(1024, 128)
    for _ in range(steps):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as meeting:
        torch.multiprocessing.spawn(train, (meeting, int(sys.argv[1])), nprocs=RANKS)
