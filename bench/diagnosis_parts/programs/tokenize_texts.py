"""Counts letter pairs in a pool of two: threads|processes FILE..."""

import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path


def count_pairs(path: str) -> int:
    counts: dict[str, int] = {}
    for word in Path(path).read_text().split():
        for start in range(len(word) - 1):
            pair = word[start : start + 2]
            counts[pair] = counts.get(pair, 0) + 1
    return len(counts)


if __name__ == "__main__":
    executor = ThreadPoolExecutor if sys.argv[1] == "threads" else ProcessPoolExecutor
    with executor(2) as pool:
        print(max(pool.map(count_pairs, sys.argv[2:])))
