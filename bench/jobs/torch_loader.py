"""torch_loader.py ITEMS [--hold]

One epoch of a PyTorch DataLoader over Python objects. Reading an object writes its reference
count, so each forked worker slowly copies the dataset while its RSS stays flat.
"""

import importlib
import sys
import warnings

WORKERS = 4
BATCH_SIZE = 512


class Captions:
    def __init__(self, count: int) -> None:
        self.records = [{"path": f"images/{i:09}.jpg", "caption": f"{i:200}"} for i in range(count)]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> int:
        record = self.records[index]
        return sum(record["path"].encode()) + sum(record["caption"].encode())


def main() -> None:
    torch = importlib.import_module("torch")  # optional, so hidden from the type checker
    warnings.filterwarnings("ignore", "This DataLoader will create")  # more workers than cores
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(
        Captions(int(sys.argv[1])),
        batch_size=BATCH_SIZE,
        shuffle=True,
        num_workers=WORKERS,
        multiprocessing_context="fork",
    )
    for batches, _ in enumerate(loader, 1):
        if batches == len(loader) and "--hold" in sys.argv:
            print("peak", flush=True)
            sys.stdin.read()


if __name__ == "__main__":
    main()
