"""Fits forests in two of joblib's workers: TREES..., one task for each."""

import sys

from joblib import Parallel, delayed  # type: ignore[import]


def fit_forest(trees: int) -> float:
    # The parent has no use for these.
    from sklearn.datasets import make_classification  # type: ignore[import]
    from sklearn.ensemble import RandomForestClassifier  # type: ignore[import]

    samples, labels = make_classification(10_000, 20, random_state=1)
    forest = RandomForestClassifier(trees, random_state=1).fit(samples, labels)
    return float(forest.score(samples, labels))


if __name__ == "__main__":
    print(Parallel(n_jobs=2)(delayed(fit_forest)(int(trees)) for trees in sys.argv[1:]))
