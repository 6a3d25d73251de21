"""Every method with its defaults on Fashion-MNIST, under 40% symmetric and 40% pair noise.

    python -m benchmarks.methods [--methods sgn ce] [--overwrite]

Each cell is stored when it finishes, so a second call trains only what is missing.
"""

import argparse
import time
from pathlib import Path

from benchmarks.datasets import fashion_mnist
from benchmarks.results import markdown, stored
from sgn_tf._util.files import write_json
from sgn_tf._util.startup import start_tensorflow

ROWS, EPOCHS = 10_000, 50
NOISES = {"Symmetric": "symmetric:0.4", "Pair": "pair:0.4"}


def main() -> None:
    start_tensorflow()
    from sgn_tf.methods.base import METHODS

    names = sorted(METHODS)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--noises", nargs="+", choices=list(NOISES), default=list(NOISES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--overwrite", action="store_true", help="train the chosen cells again")
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/methods"))
    arguments = parser.parse_args()

    folder = arguments.output / f"seed-{arguments.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    for noise in arguments.noises:
        for name in arguments.methods:
            path = cell_path(folder, name, noise)
            if arguments.overwrite or not path.exists():
                write_json(path, measure(name, NOISES[noise], arguments.seed))
    print(table(folder, names))


def cell_path(folder: Path, name: str, noise: str) -> Path:
    return folder / f"{name}-{noise.lower()}.json"


def measure(name: str, noise: str, seed: int) -> dict[str, float]:
    from sgn_tf import Classifier, load_dataset

    x_train, y_train, x_test, y_test = fashion_mnist(ROWS)
    data = load_dataset(x_train, y_train, noise=noise, seed=seed)
    started = time.process_time()
    model = Classifier(name, backbone="mlp").fit(data, epochs=EPOCHS, seed=seed)
    seconds = time.process_time() - started
    return {"accuracy": model.evaluate(x_test, y_test)["accuracy"], "cpu_seconds": seconds}


def table(folder: Path, names: list[str]) -> str:
    """The stored cells in Markdown, best first."""
    rows = []
    for name in names:
        cells = [stored(cell_path(folder, name, noise), None) for noise in NOISES]
        if seconds := [cell["cpu_seconds"] for cell in cells if cell]:
            shown = [f"{100 * cell['accuracy']:.1f}" if cell else "" for cell in cells]
            rank = cells[0]["accuracy"] if cells[0] else 0
            rows.append((rank, [f"`{name}`", *shown, f"{sum(seconds) / len(seconds):.0f}"]))
    header = ["Method", *NOISES, "CPU seconds"]
    return markdown(header, [row for _, row in sorted(rows, reverse=True)])


if __name__ == "__main__":
    main()
