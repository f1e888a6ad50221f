"""Aligns reads, sorted by length, in a pool of processes: LONGEST [CHUNK]."""

import multiprocessing
import random
import sys


def align(read: str) -> int:
    """The edit distance to its own reverse."""
    above = list(range(len(read) + 1))
    for number, base in enumerate(read, 1):
        row = [number]
        for column, other in enumerate(reversed(read)):
            row.append(min(row[-1] + 1, above[column + 1] + 1, above[column] + (base != other)))
        above = row
    return above[-1]


def main() -> None:
    longest = int(sys.argv[1])
    chunk = int(sys.argv[2]) if sys.argv[2:] else None
    chance = random.Random(1)
    lengths = [longest // 7] * 210 + [longest] * 30
    reads = ["".join(chance.choices("ACGT", k=length)) for length in lengths]
    with multiprocessing.Pool(2) as pool:
        print(sum(pool.map(align, reads, chunk)))


if __name__ == "__main__":
    main()
