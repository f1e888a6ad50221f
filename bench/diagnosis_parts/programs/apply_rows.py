"""Applies a function to each row of some frames, in a pool of two: threads|processes FRAMES."""

import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas

ROWS = 50_000


def price_row(row: pandas.Series) -> float:
    return float(row["count"] * row["price"] * (0.9 if row["count"] > 10 else 1))


def price_frame(first: int) -> float:
    frame = pandas.DataFrame({"count": range(first, first + ROWS), "price": 2.5})
    return float(frame.apply(price_row, axis=1).sum())


if __name__ == "__main__":
    executor = ThreadPoolExecutor if sys.argv[1] == "threads" else ProcessPoolExecutor
    with executor(2) as pool:
        print(sum(pool.map(price_frame, range(int(sys.argv[2])))))
