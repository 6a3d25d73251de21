"""The audit and the classifier on CIFAR-10N's human labels, beside cleanlab on the same features.

    python -m benchmarks.cifar10n_audit FOLDER [--rows 50000 --test-rows 10000 --seeds 0]

FOLDER holds train.csv and test.csv, with the columns path, clean, aggregate and worst.
"""

import argparse
import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import cifar10n
from benchmarks.results import markdown, stored
from sgn_tf import load_dataset
from sgn_tf._util.startup import start_tensorflow

LABEL_SETS = ("worst", "aggregate", "clean")
FIGURES = {"accuracy": "Accuracy", "auroc": "AUROC", "f1": "F1", "flagged": "Flagged", "ece": "ECE"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--test-rows", type=int, default=2_000)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/cifar10n"))
    arguments = parser.parse_args()
    start_tensorflow()
    from benchmarks.scoring import score

    x, train = cifar10n(arguments.folder, "train", arguments.rows)
    x_test, test = cifar10n(arguments.folder, "test", arguments.test_rows)

    def measure(labels: str, contender: str, seed: int) -> dict[str, Any]:
        data = load_dataset(x, train[labels], test_data=(x_test, test["clean"]), seed=seed)
        clean = np.searchsorted(data.class_names, train["clean"].to_numpy(str))
        seen, held_out = (
            replace(s, clean_labels=clean[s.rows]) for s in (data.train, data.validation)
        )
        return score(contender, replace(data, train=seen, validation=held_out), seed)

    def results(labels: str, contender: str) -> list[dict[str, Any]]:
        folder = arguments.output / f"{arguments.rows}-{arguments.test_rows}"
        return [
            stored(
                folder / f"{labels}-{contender}-{seed}.json",
                functools.partial(measure, labels, contender, seed),
            )
            for seed in arguments.seeds
        ]

    rows = []
    for labels in LABEL_SETS:
        runs = {"SGN": results(labels, "sgn"), "cleanlab": results(labels, "cleanlab")}
        runs["Out-of-fold disagreement"] = [run["out_of_fold"] for run in runs["cleanlab"]]
        for name, seeds in runs.items():
            means = (
                f"{np.mean([s[key] for s in seeds]):.4f}" if key in seeds[0] else ""
                for key in FIGURES
            )
            rows.append([f"`{labels}`", name, *means])
    print(markdown(["Labels", "", *FIGURES.values()], rows))


if __name__ == "__main__":
    main()
