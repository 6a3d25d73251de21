"""The audit's probabilities and spot check on a file of texts with people's labels.

    python -m benchmarks.spot_checks FILE.csv

The file has the columns text, split (train or test), noisy and clean.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.audits import Audited, coverage_table, percent, reliability_table
from sgn_tf import load_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/spot-checks"))
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.file, keep_default_na=False).query("split == 'train'")
    data, name = load_dataset(table[["text"]], table["noisy"]), f"`{arguments.file.stem}`"
    audit = Audited.of(data, table["clean"], arguments.output / arguments.file.stem)
    print(
        ", ".join(f"{key} {percent(value)}" for key, value in audit.figures().items()),
        reliability_table({name: [audit]}),
        "After a spot check:",
        reliability_table({name: [audit]}, spot_checks=20),
        coverage_table({name: audit}),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
