"""Fits an embedding with PyTorch's own threads: THREADS STEPS."""

import sys

import torch


def fit(steps: int) -> None:
    target = torch.rand(2048, 256)
    embedding = torch.zeros_like(target, requires_grad=True)
    optimizer = torch.optim.Adam([embedding])
    for _ in range(steps):
        optimizer.zero_grad()
        (embedding.sigmoid() - target).square().mean().backward()
        optimizer.step()


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    fit(int(sys.argv[2]))
