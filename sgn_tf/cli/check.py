"""`sgn check`."""

import argparse
from pathlib import Path
from typing import Any

from sgn_tf._util.paths import existing_path
from sgn_tf.cli.audit import add_review_flags, report
from sgn_tf.cli.flags import add_judging_flags, default_output, judging_options, start_judging
from sgn_tf.cli.pipeline import add_gate_flags
from sgn_tf.runs.directory import RunDirectory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_judging_flags(parser)
    add = parser.add_argument
    add(
        "--output",
        metavar="DIR",
        type=Path,
        help="gets the files of an audit (default: <data name>-check)",
    )
    add("--overwrite", action="store_true", help="replace an audit of other rows there")
    add_review_flags(add)
    add_gate_flags(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    folder = RunDirectory.for_check(default_output(arguments, "check"))
    files = list(map(existing_path, arguments.decisions))
    start_judging(arguments)
    from sgn_tf.label_check import check_labels

    audit = check_labels(
        arguments.model,
        arguments.data,
        output=folder.path,
        decisions=files or None,
        **{name: getattr(arguments, name) for name in ("labels_from", "same_units", "overwrite")},
        **judging_options(arguments),
    )
    return report(audit, folder)
