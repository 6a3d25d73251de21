"""Test accuracy on CIFAR-10N's `worst` labels, by an earlier version and by this one.

    python -m benchmarks.photograph_changes FOLDER --earlier CHECKOUT [--rows 10000 --unequal]

FOLDER is as for `benchmarks.cifar10n_audit`. A second call trains only what is missing.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.checkouts import run_python
from benchmarks.datasets import DINO, cifar10n_rows
from benchmarks.results import markdown, stored


def thinned(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Keeps from a half to all of each true class. The seed decides which class keeps how much."""
    rng = np.random.default_rng(seed)
    classes, names = pd.factorize(rows["clean"], sort=True)
    shares = rng.permutation(np.linspace(0.5, 1, len(names)))
    return rows[rng.random(len(rows)) < shares[classes]]


def accuracy(checkout: Path, folder: Path, name: str, seed: int) -> float:
    if not (metrics := folder / name / "metrics.json").exists():
        data = ["--data", "train.csv", "--test-data", "test.csv", "--label-column", "worst"]
        flags = ["--backbone", DINO, "--seed", seed, "--run-dir", name]
        run_python(checkout, folder, "-m", "sgn_tf.train", *data, *flags)
    return 100 * stored(metrics, None)["test_accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--earlier", type=Path, required=True, help="a checkout of another version")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--test-rows", type=int, default=10_000)
    parser.add_argument("--unequal", action="store_true", help="thin the classes unevenly")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/photograph_changes"))
    arguments = parser.parse_args()
    checkouts = {"earlier": arguments.earlier.resolve(), "now": Path(__file__).parents[1]}
    title = f"{arguments.rows}-{arguments.test_rows}{'-unequal' if arguments.unequal else ''}"
    found = []
    for seed in arguments.seeds:
        folder = arguments.output.resolve() / arguments.folder.resolve().name / f"{title}-{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, count in (("train", arguments.rows), ("test", arguments.test_rows)):
            rows = cifar10n_rows(arguments.folder, name, count)
            rows = thinned(rows, seed) if arguments.unequal else rows
            rows[["path", "worst"]].to_csv(folder / f"{name}.csv", index=False)
        earlier, now = (accuracy(path, folder, name, seed) for name, path in checkouts.items())
        found.append([earlier, now, now - earlier])
    lines = zip([*arguments.seeds, "Mean"], [*found, np.mean(found, axis=0)], strict=True)
    cells = [[str(seed), *(f"{value:.2f}" for value in values)] for seed, values in lines]
    print(markdown(["Seed", "Earlier", "Now", "Gain"], cells))


if __name__ == "__main__":
    main()
