"""CPU time of a small audit from start to end, beside an earlier checkout's.

    python -m benchmarks.small_audit FILE --earlier CHECKOUT [--rounds 3]

FILE is a table of about a thousand rows, with a column `label`. The contenders take turns, each
audit in a new process.
"""

import argparse
import compileall
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.checkouts import command_seconds
from benchmarks.results import markdown

ROOT = Path(__file__).parents[1]
NO_LEARNERS = str(ROOT / "benchmarks/no_learners.py")


def audit_seconds(checkout: Path, data: Path, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return command_seconds(checkout, Path(folder), "audit", "--data", data, *flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--earlier", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    earlier, data = arguments.earlier.resolve(), arguments.file.resolve()
    contenders = {
        "The earlier checkout": (earlier, data),
        "This one": (ROOT, data),
        "This one, without the quick models": (ROOT, data, "--plugin", NO_LEARNERS),
    }
    for checkout in (earlier, ROOT):  # as an install would
        compileall.compile_dir(checkout / "sgn_tf", quiet=1)
    seconds = np.array(
        [[audit_seconds(*own) for own in contenders.values()] for _ in range(arguments.rounds)]
    )
    rows = [
        [
            name,
            f"{np.median(own):.1f}",
            f"{np.median(share):.0%} ({min(share):.0%}–{max(share):.0%})",
        ]
        for name, own, share in zip(contenders, seconds.T, seconds.T / seconds[:, 0], strict=True)
    ]
    print(markdown(["", "CPU seconds", "Share of the earlier"], rows))


if __name__ == "__main__":
    main()
