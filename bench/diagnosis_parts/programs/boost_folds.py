"""Fits a boosted model for each fold, in a pool of two processes: FOLDS ROUNDS."""

import importlib
import multiprocessing
import sys

import numpy

ensemble = importlib.import_module("sklearn.ensemble")  # it has no type hints


def fit_fold(fold: int) -> float:
    features = numpy.random.default_rng(fold).normal(size=(130_000, 40))
    target = numpy.sin(features).sum(axis=1)
    model = ensemble.HistGradientBoostingRegressor(max_iter=int(sys.argv[2]))
    return float(model.fit(features, target).score(features, target))


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(pool.map(fit_fold, range(int(sys.argv[1]))))
