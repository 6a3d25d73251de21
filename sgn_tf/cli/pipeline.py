"""`--json` and `--fail-above`, for commands that another program runs."""

import argparse
import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import to_json
from sgn_tf._util.progress import log
from sgn_tf.data.warnings import recorded_warnings

FLAGS = ("json", "fail_above")
_TOO_NOISY = 3


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object; the report goes to stderr"
    )


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)
    parser.add_argument(
        "--fail-above",
        metavar="RATE",
        type=_rate,
        help=f"exit with status {_TOO_NOISY} if even the low end of the noise range is above this",
    )


@recorded_warnings()
def run(arguments: argparse.Namespace) -> int:
    """Runs the command, which returns its result if it takes these flags. Gives the exit status."""
    if not getattr(arguments, "json", False):
        return _status(arguments.run(arguments), getattr(arguments, "fail_above", None))
    try:
        with redirect_stdout(sys.stderr):
            result = arguments.run(arguments) or {}
    except SgnError as error:
        _print({"error": str(error)})
        raise
    _print(result)
    return _status(result, getattr(arguments, "fail_above", None))


def _print(result: Mapping[str, Any]) -> None:
    """In ASCII, which any pipe can carry, and with null for what strict JSON lacks."""
    print(json.dumps(json.loads(to_json(result), parse_constant=lambda _: None)))


def _status(summary: Mapping[str, Any] | None, limit: float | None) -> int:
    if limit is None or not summary:
        return 0
    if (low := summary["noise_range"][0]) > limit:
        log.warning(f"At least {low:.2%} of the labels are wrong, above the limit of {limit:.2%}.")
        return _TOO_NOISY
    require(
        summary["spot_check_done"] or summary["verdicts"]["unjudged"] <= summary["rows"] / 2,
        "Most labels could not be judged, so --fail-above cannot pass them. The files are written.",
    )
    return 0


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate < 1:
        raise argparse.ArgumentTypeError(f"give a share such as 0.05 or 5%, not {text}")
    return rate
