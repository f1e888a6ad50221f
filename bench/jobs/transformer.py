"""transformer.py THREADS

Trains a small transformer for ever, on batches from a DataLoader's worker. Prints a line for each
step.
"""

import importlib
import os
import sys
from typing import Any

TOKENS, WIDTH, LENGTH, BATCH_SIZE = 1000, 64, 32, 8

torch = importlib.import_module("torch")  # optional, so hidden from the type checker


class Sentences:
    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> Any:
        return torch.tensor([(index * 31 + place**2) % TOKENS for place in range(LENGTH + 1)])


def main() -> None:
    torch.set_num_threads(int(sys.argv[1]))
    torch.manual_seed(0)
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(TOKENS, WIDTH), nn.TransformerEncoder(layer, 2), nn.Linear(WIDTH, TOKENS)
    )
    optimizer = torch.optim.AdamW(model.parameters())
    loader = torch.utils.data.DataLoader(Sentences(), BATCH_SIZE, shuffle=True, num_workers=1)
    while True:
        for batch in loader:
            optimizer.zero_grad()
            guesses = model(batch[:, :-1]).flatten(0, 1)
            nn.functional.cross_entropy(guesses, batch[:, 1:].flatten()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            os.write(sys.stdout.fileno(), b"\n")


if __name__ == "__main__":
    main()
