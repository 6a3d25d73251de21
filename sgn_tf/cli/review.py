"""`sgn review`."""

import argparse
import threading
import webbrowser
from pathlib import Path

from sgn_tf._util.errors import require
from sgn_tf.runs.directory import RunDirectory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="RUN", help="a run directory, or any folder with an audit's files")
    add("--port", metavar="N", type=int, default=0, help="on 127.0.0.1 (default: a free one)")
    add("--no-browser", action="store_true", help="only print the page's address")
    add(
        "--output",
        metavar="FILE",
        type=Path,
        help="the corrected copy that the page writes (default: RUN/review/corrected.csv)",
    )
    add("--overwrite", action="store_true", help="lets the copy replace any file at --output")


def run(arguments: argparse.Namespace) -> None:
    require(0 <= arguments.port < 2**16, "--port must be between 0 and 65535.")
    folder = RunDirectory.with_audit(arguments.folder)
    output = arguments.output and arguments.output.expanduser()
    from sgn_tf.review.server.hosting import hosted

    with hosted(folder, arguments.port, output, arguments.overwrite) as review:
        print(
            f"Review at {review.address}\n"
            f"Each decision is saved in {folder.saved}. Ctrl+C stops the server.",
            flush=True,
        )
        if not arguments.no_browser:  # it may not return before the browser closes
            threading.Thread(target=webbrowser.open, args=[review.ticket], daemon=True).start()
        review.server.run()
