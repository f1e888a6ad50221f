"""Trains from a DataLoader: WORKERS EPOCHS SAMPLES AUGMENT_ROUNDS WIDTH [persistent]."""

import sys

import torch

FEATURES, CLASSES, BATCH = 256, 10, 32


def augment(sample: torch.Tensor, rounds: int) -> torch.Tensor:
    for _ in range(rounds):
        sample = (sample.roll(1) + sample.flip(0)).tanh()
    return sample


class Samples:
    def __init__(self, count: int, rounds: int) -> None:
        self.samples, self.rounds = torch.randn(count, FEATURES), rounds

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return augment(self.samples[index], self.rounds), index % CLASSES


def main() -> None:
    workers, epochs, count, rounds, width = map(int, sys.argv[1:6])
    torch.manual_seed(1)
    torch.set_num_threads(1)  # the other core is the loader's
    loader = torch.utils.data.DataLoader(
        Samples(count, rounds),
        batch_size=BATCH,
        num_workers=workers,
        persistent_workers="persistent" in sys.argv,
    )
    model = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, width), torch.nn.ReLU(), torch.nn.Linear(width, CLASSES)
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for samples, labels in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(samples), labels).backward()
            optimizer.step()


if __name__ == "__main__":
    main()
