"""The audit and the classifier on CIFAR-10N's human labels, beside cleanlab on the same features.

    python -m benchmarks.cifar10n_audit FOLDER [--rows 45000 --test-rows 5000] [--no-second-look]

FOLDER holds train.csv and test.csv, with the columns path, clean, aggregate and worst.
"""

import argparse
import functools
from pathlib import Path

import numpy as np

from benchmarks.audits import (
    FIGURES,
    Audited,
    cleanlab_detection,
    coverage_table,
    percent,
    reliability_table,
)
from benchmarks.datasets import DINO, cifar10n_rows, features
from benchmarks.results import markdown, stored
from sgn_tf import load_dataset
from sgn_tf._util.startup import start_tensorflow

LABEL_SETS = ("aggregate", "worst", "clean")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--test-rows", type=int, default=2_000)
    parser.add_argument("--no-second-look", dest="second_look", action="store_false")
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/cifar10n"))
    arguments = parser.parse_args()
    start_tensorflow()
    from benchmarks.peers import TunedCleanlab
    from sgn_tf import Classifier

    train = cifar10n_rows(arguments.folder, "train", arguments.rows)
    test = cifar10n_rows(arguments.folder, "test", arguments.test_rows)
    again = arguments.second_look
    folder = arguments.output / f"{arguments.rows}-{arguments.test_rows}{'' if again else '-once'}"
    tests = (test["path"], test["clean"])
    data = {name: load_dataset(train["path"], train[name], test_data=tests) for name in LABEL_SETS}
    ours = {
        name: Audited.of(
            data[name], train["clean"], folder / name, Classifier(backbone=DINO, second_look=again)
        )
        for name in LABEL_SETS
    }

    def cleanlab(name: str) -> dict[str, float]:
        columns = train[name], train["clean"], test["clean"]
        labels, clean, truth = (np.searchsorted(np.unique(train["clean"]), c) for c in columns)
        both = features([*train["path"], *test["path"]], data[name] if again else None)
        x, x_test = np.split(both, [len(train)])
        peer = TunedCleanlab(x, labels, 0)
        accuracy = np.mean(peer.predict(x_test) == truth)
        return cleanlab_detection(labels, clean, peer.issues) | {"accuracy": accuracy}

    rows = []
    for name, audit in ours.items():
        peer = stored(folder / f"{name}-cleanlab.json", functools.partial(cleanlab, name))
        for title, figures in (("sgn_tf", audit.figures()), ("cleanlab", peer)):
            rows.append([f"`{name}`", title, *(percent(figures[key]) for key in FIGURES)])
    groups = {f"CIFAR-10N `{name}`": [audit] for name, audit in ours.items()}
    print(
        markdown(["Labels", "", *FIGURES.values()], rows),
        reliability_table(groups),
        "After a spot check:",
        reliability_table(groups, spot_checks=20),
        coverage_table({"CIFAR-10N `aggregate`": ours["aggregate"]}),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
