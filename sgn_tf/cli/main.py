"""The `sgn` command.

Each command is a module with `add_arguments(parser)` and `run(arguments)`. None imports anything
heavy before its arguments are checked, so that `--help` and a mistyped path answer at once.
"""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from sgn_tf._util.errors import SgnError, Stopped
from sgn_tf.cli import pipeline

COMMANDS = {
    "inspect": "Show how data is read, without training.",
    "train": "Train a classifier, or resume one. With no flags: a demonstration.",
    "audit": "Rank every row by how likely its label is wrong, or apply review decisions.",
    "review": "Decide an audit's suspects in a browser, which learns from each decision.",
    "evaluate": "Measure a trained model on labelled data.",
    "check": "Audit new labelled data with a trained model.",
    "tune": "Search a method's settings on noisy validation data.",
    "export": "Write a SavedModel for TensorFlow Serving.",
    "predict": "Label new data.",
    "reproduce": "Run one of the papers' tables or figures.",
}
_CLOSED_PIPE = 141  # what shells report for SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
    except BrokenPipeError:  # the reader has had enough, as with `| head -1`
        for stream in (sys.stdout, sys.stderr):  # or Python fails again, flushing them as it ends
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return _CLOSED_PIPE


def _run(argv: Sequence[str]) -> int:
    # No row repeats in a batch, so a GPU writes per-example state deterministically as it is.
    os.environ.setdefault("TF_DISABLE_SCATTER_OP_DETERMINISM", "1")
    atexit.register(gc.freeze)  # or Python ends by searching all of TensorFlow for garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class's name need not fit the console's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser("sgn", description="Learn from partly wrong labels.")
    parser.add_argument("--version", action="version", version=f"sgn {metadata.version('sgn-tf')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # An abbreviated flag in a user's script would break when a similar flag is added.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = importlib.import_module(f"sgn_tf.cli.{name}")
            command.register("action", None, _once())
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        with _messages_on_screen(getattr(arguments, "verbose", False)):
            return pipeline.run(arguments)
    except SgnError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        if not isinstance(stop, Stopped):
            stop = Stopped("\nInterrupted. Run the same command again to go on.", signal.SIGINT)
        print(stop, file=sys.stderr)
        if getattr(arguments, "overwrite", False):
            print("Leave out --overwrite then, or it starts from the beginning.", file=sys.stderr)
        return 128 + stop.signal_number


def _once() -> type[argparse.Action]:
    """For an option that takes one value. argparse would keep the last, and lose the others."""
    given: dict[str, Any] = {}

    class Once(argparse.Action):
        def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
            if (first := given.setdefault(self.dest, value)) != value:
                parser.error(f"{flag} is given twice, as {first} and as {value}. It takes one.")
            setattr(namespace, self.dest, value)

    return Once


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


@contextmanager
def _messages_on_screen(verbose: bool) -> Iterator[None]:
    log, handler = logging.getLogger("sgn_tf"), logging.StreamHandler()
    handler.setFormatter(_Formatter())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    log.propagate = False  # libraries add handlers to the root, which would repeat each line
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
