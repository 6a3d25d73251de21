"""`sgn audit --apply`."""

import argparse
from pathlib import Path
from typing import Any

from sgn_tf._util.errors import require, some
from sgn_tf._util.paths import existing_path
from sgn_tf.runs.directory import RunDirectory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("applying a review").add_argument
    add(
        "--apply",
        metavar="DECISIONS.csv",
        action="append",
        nargs="?",
        help="apply the run's saved decisions, and those of any file, and stop; repeatable",
    )
    add("--output", metavar="FILE.csv", type=Path, help="the corrected copy that --apply writes")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    require(arguments.run_dir, "--apply needs --run-dir: the run whose audit was reviewed.")
    require(arguments.output, "--apply needs --output: the corrected copy to write.")
    files = [existing_path(name) for name in arguments.apply if name is not None]
    output = arguments.output.expanduser()
    usable = ("run_dir", "apply", "output", "overwrite", "plugin", "verbose", "json")
    extra = other_flags(arguments, *usable)
    require(not extra, f"--apply takes its data from the run, so {some(extra)} cannot apply.")
    from sgn_tf.review.corrections import apply_decisions

    applied = apply_decisions(RunDirectory(arguments.run_dir), files, output, arguments.overwrite)
    print(
        f"Wrote {output}: {applied.relabelled:,} relabelled, {applied.dropped:,} dropped, "
        f"{applied.kept:,} kept.\n{applied.next_step}"
    )
    return {"output": str(output), **applied._asdict()}


def other_flags(arguments: argparse.Namespace, *expected: str) -> list[str]:
    return [
        f"--{name.replace('_', '-')}"
        for name, value in vars(arguments).items()
        if name not in ("run", *expected) and value is not False and value not in (None, [])
    ]
