"""`sgn export`."""

import argparse
from pathlib import Path

from sgn_tf._util.errors import require
from sgn_tf._util.paths import existing_path
from sgn_tf.cli.flags import add_plugin_flag, start
from sgn_tf.runs.exports import METADATA, read_metadata
from sgn_tf.runs.finding import finished_run

_MOST_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", metavar="RUN_DIR", help="a finished run or search")
    parser.add_argument(
        "--output",
        metavar="DIR",
        help="gets the versions 1, 2, … (default: saved_models/<run name>)",
    )
    parser.add_argument(
        "--private",
        action="store_true",
        help="allow an older run that holds parts of its texts",
    )
    add_plugin_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    given = existing_path(arguments.run_dir)
    source = finished_run(given)
    require(
        "://" not in (arguments.output or ""),
        "--output must be a local folder. Export first, then copy the version to its address.",
    )
    start(arguments)
    from sgn_tf._util.progress import log
    from sgn_tf.serving import export_model
    from sgn_tf.training.fitting import Fitted

    destination = Path(arguments.output or Path("saved_models", given.name))
    version = export_model(Fitted.load(source), destination, arguments.private)
    columns = read_metadata(version)["inputs"].get("columns", ())
    renamed = [column for column in columns if column["input"] != column["name"]]
    for column in renamed[:_MOST_NAMED]:
        log.info(f"Requests must name the column {column['name']!r} as {column['input']}.")
    if renamed[_MOST_NAMED:]:
        log.info(f"{version / METADATA} names all {len(renamed):,} such columns.")
    print(version)  # alone on standard output, for scripts
