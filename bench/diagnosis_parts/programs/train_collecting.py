"""Trains, and calls the collector to keep memory down: STEPS STEPS_PER_COLLECTION."""

import gc
import sys

import numpy


def train(steps: int, interval: int) -> None:
    annotations = [{"image": number, "boxes": [[0, 0, 8, 8]]} for number in range(100_000)]
    chance = numpy.random.default_rng(1)
    weights = numpy.zeros(256)
    for step in range(1, steps + 1):
        batch = chance.normal(size=(4096, 256))
        error = numpy.tanh((batch * weights).sum(axis=1)) - numpy.sign(batch[:, 0])
        weights -= 0.1 * (batch.T * error).mean(axis=1)
        if step % interval == 0:
            gc.collect()
    print(len(annotations), weights[0])


if __name__ == "__main__":
    train(int(sys.argv[1]), int(sys.argv[2]))
