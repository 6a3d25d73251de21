"""A first audit of photographs, with empty caches: by an earlier version, by this one, and quickly.

    python -m benchmarks.first_audit FOLDER --earlier CHECKOUT [--sizes 154 182]

FOLDER is as for `benchmarks.cifar10n_audit`. The test rows are predicted after the clock stops.
"""

import argparse
import functools
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.checkouts import command_seconds
from benchmarks.datasets import DINO, cifar10n_rows
from benchmarks.results import markdown, stored


def measure(checkout: Path, flags: list[str], data: Path, folder: Path) -> dict[str, float]:
    folder.mkdir()  # refuses what an interrupted measurement has cached
    sgn = functools.partial(command_seconds, checkout, folder)
    flags = ["--label-column", "worst", "--backbone", DINO, *flags]
    seconds = sgn("audit", "--data", data / "train.csv", *flags, "--run-dir", "run")
    sgn("predict", "run", data / "test.csv", "--output", "test.csv")
    train, test = (pd.read_csv(data / f"{name}.csv") for name in ("train", "test"))
    flagged = pd.read_csv(folder / "run/audit/labels.csv").sort_values("row")["flagged"]
    return {
        "seconds": seconds,
        "accuracy": (pd.read_csv(folder / "test.csv")["label"] == test["clean"]).mean(),
        "f1": f1_score(train["worst"] != train["clean"], flagged),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--earlier", type=Path, required=True, help="a checkout of another version")
    parser.add_argument("--sizes", type=int, nargs="+", default=[154])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--test-rows", type=int, default=2_000)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/first_audit"))
    arguments = parser.parse_args()
    output = arguments.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    for name, rows in (("train", arguments.rows), ("test", arguments.test_rows)):
        cifar10n_rows(arguments.folder, name, rows).to_csv(output / f"{name}.csv", index=False)
    quick = [["--image-size", str(size), "--no-second-look"] for size in arguments.sizes]
    contenders = [("earlier", arguments.earlier.resolve(), [])]
    contenders += [("now", Path(__file__).parents[1], flags) for flags in ([], *quick)]
    lines = []
    for version, checkout, flags in contenders:
        name = " ".join([version, *flags])
        run = functools.partial(measure, checkout, flags, output, output / name)
        seconds, accuracy, f1 = stored(output / f"{name}.json", run).values()
        lines.append([name, f"{seconds / 60:.1f}", f"{accuracy:.2%}", f"{f1:.2%}"])
    print(markdown(["Version", "CPU minutes", "Test accuracy", "F1"], lines))


if __name__ == "__main__":
    main()
