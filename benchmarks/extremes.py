"""The defaults on a million rows and on a thousand classes: Gaussian clusters with 40% noise.

    python -m benchmarks.extremes

Each result is stored when it finishes, so a second call trains only what is missing.
"""

import functools
from pathlib import Path

import numpy as np

from benchmarks.results import markdown, stored
from sgn_tf import Dataset, load_dataset
from sgn_tf._util.startup import start_tensorflow

# Rows, classes, inputs, and the deviation of the centres where that of a cluster is 1.
TASKS = [(50_000, 1_000, 128, 0.5), (1_000_000, 10, 32, 0.6)]
TEST_ROWS = 10_000
OUTPUT = Path("runs/benchmarks/extremes")


def clusters(
    rows: int, classes: int, inputs: int, spread: float, test_rows: int = TEST_ROWS
) -> Dataset:
    rng = np.random.default_rng(0)
    centres = spread * rng.standard_normal((classes, inputs), np.float32)
    y = np.arange(rows + test_rows) % classes
    x = centres[y] + rng.standard_normal((len(y), inputs), np.float32)
    return load_dataset(x[:rows], y[:rows], test_data=(x[rows:], y[rows:]), noise="symmetric:0.4")


def main() -> None:
    start_tensorflow()
    from benchmarks.scoring import score

    lines = []
    for rows, classes, *shape in TASKS:
        data = clusters(rows, classes, *shape)
        sgn, peer = (
            stored(
                OUTPUT / f"{rows}-{classes}-{name}.json", functools.partial(score, name, data, 0)
            )
            for name in ("sgn", "averaged-ce")
        )
        accuracies = (f"{100 * run['accuracy']:.1f}" for run in (sgn, peer))
        lines.append([f"{rows:,}", f"{classes:,}", *accuracies, f"{sgn['f1']:.3f}"])
    print(markdown(["Rows", "Classes", "SGN", "CE, EMA", "SGN's F1"], lines))


if __name__ == "__main__":
    main()
