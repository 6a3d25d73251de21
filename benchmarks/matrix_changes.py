"""What has changed in the matrix since an earlier version, on the same seeds.

    python -m benchmarks.matrix_changes --earlier CHECKOUT --cifar10n FOLDER

Each result is stored when it finishes, so a second call trains only what is missing.
"""

import argparse
import itertools
from pathlib import Path

import pandas as pd

from benchmarks.checkouts import run_python
from benchmarks.matrix import DATASETS, NOISES, SEEDS
from benchmarks.results import markdown, stored

FIGURES = {"accuracy": "Test accuracy", "auroc": "AUROC", "f1": "F1"}
# One test row of iris is 2 points, so three seeds cannot show a change of half a point.
SMALL, SMALL_SEEDS = ("digits", "iris", "wine", "breast cancer", "odd or even"), range(10)

# It runs in the checkout, and so uses only what the first release has too.
_MEASURE = """
import itertools, sys
from pathlib import Path
from benchmarks import matrix
from benchmarks.results import stored

matrix.start_tensorflow()
from benchmarks.scoring import score

def measure():
    x, y, *test = matrix.examples(name, seed, Path(cifar10n))
    options = {"test_data": tuple(test), "noise": matrix.NOISES[noise], "seed": seed}
    return score("sgn", matrix.load_dataset(x, y, **options), seed)

output, cifar10n, name, *seeds = sys.argv[1:]
for noise, seed in itertools.product(matrix.NOISES, map(int, seeds)):
    stored(Path(output, f"{name}, {noise}, sgn, {seed}.json"), measure)
"""


def results(checkout: Path, name: str, output: Path, cifar10n: Path) -> pd.DataFrame:
    """In percent, with a row for each kind of labels and seed."""
    seeds = SMALL_SEEDS if name in SMALL else SEEDS
    run_python(checkout, checkout, "-c", _MEASURE, output, cifar10n, name, *seeds)
    found = {
        (noise, seed): stored(output / f"{name}, {noise}, sgn, {seed}.json", None)
        for noise, seed in itertools.product(NOISES, seeds)
    }
    return 100 * pd.DataFrame(found).T[list(FIGURES)].astype(float)


def change(now: pd.Series, earlier: pd.Series) -> str:
    if now.isna().all():
        return ""
    differences = now - earlier
    shown = f"{now.mean():.1f} ({differences.mean():+.1f} ± {differences.sem():.1f})"
    return f"**{shown}**" if differences.mean() < -0.5 else shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--earlier", type=Path, required=True, help="a checkout of another version")
    parser.add_argument("--cifar10n", type=Path, required=True, help="as for benchmarks.matrix")
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    output, cifar10n, rows = arguments.output.resolve(), arguments.cifar10n.resolve(), []
    for name in arguments.datasets:
        now = results(Path(__file__).parents[1], name, output / "matrix", cifar10n)
        earlier = results(arguments.earlier.resolve(), name, output / "earlier-matrix", cifar10n)
        for noise in NOISES:
            cells = (change(now.loc[noise, key], earlier.loc[noise, key]) for key in FIGURES)
            rows.append([name, noise, *cells])
    print(markdown(["Data", "Labels", *FIGURES.values()], rows))


if __name__ == "__main__":
    main()
