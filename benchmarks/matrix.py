"""The defaults against their peers, on eight datasets, four kinds of labels and three seeds.

    python -m benchmarks.matrix --cifar10n FOLDER

Each result is stored when it finishes, so a second call trains only what is missing.
"""

import argparse
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets as shipped
from sklearn.model_selection import train_test_split

from benchmarks.datasets import cifar10n_rows, fashion_mnist, features
from benchmarks.results import markdown, stored
from sgn_tf import load_dataset
from sgn_tf._util.startup import start_tensorflow

NOISES = {
    "clean": None,
    "symmetric 20%": "symmetric:0.2",
    "symmetric 40%": "symmetric:0.4",
    "pair 40%": "pair:0.4",
}
CONTENDERS = {
    "sgn": "SGN",
    "averaged-ce": "CE, EMA",
    "elr": "ELR",
    "cleanlab": "cleanlab",
    "ce": "CE",
}
PEERS = ("averaged-ce", "elr", "cleanlab")
DATASETS = (
    "digits",
    "Fashion-MNIST",
    "CIFAR-10 features",
    "iris",
    "wine",
    "breast cancer",
    "odd or even",
    "long-tailed",
)
SEEDS = (0, 1, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cifar10n", type=Path, help="holds the manifests train.csv and test.csv")
    parser.add_argument("--datasets", nargs="*", choices=DATASETS, default=DATASETS)
    parser.add_argument("--contenders", nargs="+", choices=list(CONTENDERS), default=CONTENDERS)
    parser.add_argument("--seeds", nargs="+", type=int, choices=SEEDS, default=SEEDS)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/matrix"))
    arguments = parser.parse_args()
    if "CIFAR-10 features" in arguments.datasets and not arguments.cifar10n:
        parser.error("give --cifar10n, or leave that dataset out of --datasets")

    def path(name: str, noise: str, contender: str, seed: int) -> Path:
        return arguments.output / f"{name}, {noise}, {contender}, {seed}.json"

    def measure(name: str, noise: str, contender: str, seed: int) -> dict[str, Any]:
        start_tensorflow()
        from benchmarks.scoring import score

        x, y, *test = examples(name, seed, arguments.cifar10n)
        return score(
            contender,
            load_dataset(x, y, test_data=tuple(test), noise=NOISES[noise], seed=seed),
            seed,
        )

    for seed, *cell in itertools.product(
        arguments.seeds, arguments.datasets, NOISES, arguments.contenders
    ):
        if cell[2] != "ce" or cell[1] == "clean":
            stored(path(*cell, seed), functools.partial(measure, *cell, seed))

    def mean(name: str, noise: str, contender: str, figure: str = "accuracy") -> float:
        results = [stored(path(name, noise, contender, seed), None) for seed in arguments.seeds]
        return float(np.mean([(result or {}).get(figure, np.nan) for result in results]))

    print(accuracy_table(mean), audit_table(mean), sep="\n\n")


def examples(name: str, seed: int, cifar10n_folder: Path) -> tuple[Any, Any, Any, Any]:
    """Training inputs and labels, then test inputs and labels, all clean."""
    if name == "Fashion-MNIST":
        return fashion_mnist(10_000)
    if name == "long-tailed":  # from 1,000 rows of the first class to 50 of the last
        x, y, *test = fashion_mnist(10_000)
        kept = np.random.default_rng(seed).random(len(y)) < 0.05 ** (y / 9)
        return x[kept], y[kept], *test
    if name == "CIFAR-10 features":
        (x, train), (x_test, test) = _cifar_features(cifar10n_folder)
        return x, train["clean"].to_numpy(), x_test, test["clean"].to_numpy()
    tables = {
        "iris": shipped.load_iris,
        "wine": shipped.load_wine,
        "breast cancer": shipped.load_breast_cancer,
    }
    x, y = tables.get(name, shipped.load_digits)(return_X_y=True, as_frame=name in tables)
    y = np.asarray(y) % 2 if name == "odd or even" else np.asarray(y)
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.3, stratify=y, random_state=seed)
    return x, y, x_test, y_test


@functools.cache
def _cifar_features(folder: Path) -> list[tuple[Any, Any]]:
    manifests = cifar10n_rows(folder, "train", 10_000), cifar10n_rows(folder, "test", 2_000)
    return [(features(manifest["path"]), manifest) for manifest in manifests]


def accuracy_table(mean: Callable[..., float]) -> str:
    def row(title: str, labels: str) -> list[str]:
        means = {name: mean(title, labels, name) for name in CONTENDERS}
        lead = means["sgn"] - (means["ce"] if labels == "clean" else max(means[p] for p in PEERS))
        is_lost = lead < (-0.01 if labels == "clean" else -0.02)
        shown = f"**{100 * lead:+.1f}**" if is_lost else f"{100 * lead:+.1f}"
        return [title, labels, *(_shown(100 * value, 1) for value in means.values()), shown]

    rows = [row(name, noise) for name in DATASETS for noise in NOISES]
    return markdown(["Data", "Labels", *CONTENDERS.values(), "Lead"], rows)


def audit_table(mean: Callable[..., float]) -> str:
    columns = {
        "Wrong": ("sgn", "wrong"),
        "Estimated": ("sgn", "noise_rate"),
        "Flagged": ("sgn", "flagged"),
        "cleanlab flagged": ("cleanlab", "flagged"),
        "F1": ("sgn", "f1"),
        "cleanlab F1": ("cleanlab", "f1"),
        "ECE": ("sgn", "ece"),
    }
    rows = [
        [name, noise, *(_shown(mean(name, noise, *column), 3) for column in columns.values())]
        for name in DATASETS
        for noise in NOISES
    ]
    return markdown(["Data", "Labels", *columns], rows)


def _shown(value: float, decimals: int) -> str:
    return "" if np.isnan(value) else f"{value:.{decimals}f}"


if __name__ == "__main__":
    main()
