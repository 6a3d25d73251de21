"""Keeps the warnings of reading, so that a report can repeat them."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sgn_tf._util.progress import log


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Also those that the logger's level keeps from the terminal."""
    found: list[str] = []
    level, shown = log.level, log.getEffectiveLevel()

    def record(entry: logging.LogRecord) -> bool:
        if entry.levelno == logging.WARNING:
            found.append(entry.getMessage())
        return entry.levelno >= shown

    log.addFilter(record)
    log.setLevel(logging.WARNING if shown > logging.WARNING else level)
    try:
        yield found
    finally:
        log.removeFilter(record)
        log.setLevel(level)


@contextmanager
def held_warnings() -> Iterator[list[logging.LogRecord]]:
    """Gives them at the end, unless the caller has cleared the list."""
    held: list[logging.LogRecord] = []

    def hold(entry: logging.LogRecord) -> bool:
        if is_warning := entry.levelno == logging.WARNING:
            held.append(entry)
        return not is_warning

    log.filters.insert(0, hold)
    try:
        yield held
    finally:
        log.removeFilter(hold)
        for entry in held:
            log.handle(entry)


def without_folders(warnings: Iterable[str], sources: Iterable[Path]) -> tuple[str, ...]:
    """A report may be shared, so paths start at the sources' own folders."""
    folders = {path.parent for path in sources if path.parent.name}
    for folder in sorted(folders, reverse=True):
        warnings = [w.replace(f"{folder}{os.sep}", "").replace(str(folder), ".") for w in warnings]
    return tuple(dict.fromkeys(warnings))
