"""Prints the commonest word of each file, with pandas: FILE..."""

import sys

import pandas


def summarize(path: str) -> str:
    table = pandas.read_csv(path, sep=" ", names=range(9), dtype=str)
    return str(table.stack().str.upper().value_counts().index[0])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(summarize(name))
