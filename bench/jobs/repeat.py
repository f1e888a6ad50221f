"""repeat.py python|threads|pandas|torch MILLISECONDS [--announce]

Repeats a step of ordinary work, and prints the steps per second. With --announce it says "ready"
once it is warm.
"""

import collections
import difflib
import importlib
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

Step = Callable[[], object]
THREADS = 4


def compare_texts() -> Step:
    before, after = (random.choices(range(60), k=150) for _ in range(2))
    return lambda: collections.Counter(difflib.SequenceMatcher(None, before, after).get_opcodes())


def compare_in_threads() -> Step:
    step, pool = compare_texts(), ThreadPoolExecutor(THREADS)
    return lambda: list(pool.map(lambda _: [step() for _ in range(200)], range(THREADS)))


def analyse_sales() -> Step:
    pandas = importlib.import_module("pandas")  # optional, so hidden from the type checker
    rows = 100_000
    sales = pandas.DataFrame(
        {
            "shop": [f"shop {random.randrange(2000)}" for _ in range(rows)],
            "item": random.choices(range(5000), k=rows),
            "price": [random.uniform(1, 100) for _ in range(rows)],
        }
    )
    items = pandas.DataFrame({"item": range(5000), "tax": random.choices([0.07, 0.19], k=5000)})

    def step() -> object:
        taxed = sales.merge(items, on="item").sort_values("price")
        taxed["shop"] = taxed["shop"].str.upper()
        return taxed.groupby("shop").agg({"price": ["mean", "median"], "item": "nunique"}).to_csv()

    return step


def train_network() -> Step:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    nn = torch.nn
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(8 * 15 * 15, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.randn(512, 3, 32, 32), torch.randint(10, (512,))

    def step() -> None:
        batch = torch.randint(len(images), (16,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()

    return step


JOBS = {
    "python": compare_texts,
    "threads": compare_in_threads,
    "pandas": analyse_sales,
    "torch": train_network,
}


def main() -> None:
    random.seed(0)
    step = JOBS[sys.argv[1]]()
    step()
    if "--announce" in sys.argv:
        print("ready", flush=True)
    steps, start = 0, time.monotonic()
    while (elapsed_s := time.monotonic() - start) < float(sys.argv[2]) / 1000:
        step()
        steps += 1
    print(steps / elapsed_s)


if __name__ == "__main__":
    main()
