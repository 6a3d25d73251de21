"""How the time to read a table grows with its columns of dates, and what `sgn inspect` takes.

python -m benchmarks.reading [--table FILE FLAG...]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sgn_tf
from benchmarks.results import markdown

ROWS = 3_000


def write_dates(path: Path, columns: int) -> Path:
    """Dates such as 3/1/2024, whose order of day and month only the last column settles."""
    random = np.random.default_rng(0)

    def dates(last_day: int) -> list[str]:
        fields = random.integers([1, 1, 2000], [13, last_day + 1, 2025], (ROWS, 3))
        return ["/".join(map(str, date)) for date in fields]

    cells = {f"d{at}": dates(12 if at < columns - 1 else 28) for at in range(columns)}
    pd.DataFrame(cells | {"label": random.integers(3, size=ROWS)}).to_csv(path, index=False)
    return path


def seconds_to_load(path: Path) -> float:
    start = time.process_time()
    sgn_tf.load_dataset(path)
    return time.process_time() - start


def seconds_to_inspect(arguments: list[str]) -> float:
    program = "import sys; from sgn_tf.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "inspect", "--data", *arguments]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs=argparse.REMAINDER, help="also inspect it, with flags")
    table = parser.parse_args().table
    with tempfile.TemporaryDirectory() as folder:
        paths = {count: write_dates(Path(folder, f"{count}.csv"), count) for count in (10, 30, 100)}
        seconds_to_load(paths[10])  # imports the readers
        seconds = {f"Load {n} date columns": seconds_to_load(path) for n, path in paths.items()}
        seconds["Inspect 10 date columns"] = seconds_to_inspect([str(paths[10])])
    if table:
        seconds[f"Inspect {Path(table[0]).name}"] = seconds_to_inspect(table)
    print(markdown(["Task", "CPU seconds"], [[task, f"{s:.1f}"] for task, s in seconds.items()]))


if __name__ == "__main__":
    main()
