"""Fits a random forest: JOBS TREES."""

import sys

from sklearn.datasets import make_classification  # type: ignore[import]
from sklearn.ensemble import RandomForestClassifier  # type: ignore[import]

if __name__ == "__main__":
    jobs, trees = map(int, sys.argv[1:])
    samples, labels = make_classification(10_000, 20, random_state=1)
    RandomForestClassifier(trees, n_jobs=jobs, random_state=1).fit(samples, labels)
