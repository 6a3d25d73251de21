"""Keeps every warning of the log, so that a report can repeat it.

A warning goes to the innermost recording alone. Those of a source and of decisions are stored with
what they are about, and all others with the audit that was running.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from sgn_tf._util.progress import log

_RECORDED: ContextVar[list[str] | None] = ContextVar("recorded", default=None)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Also those that the logger's level keeps from the terminal."""
    found: list[str] = []
    level, shown = log.level, log.getEffectiveLevel()

    def record(entry: logging.LogRecord) -> bool:
        own = _RECORDED.get()
        if entry.levelno == logging.WARNING and own is not None and entry.getMessage() not in own:
            own.append(entry.getMessage())
        return entry.levelno >= shown

    outer = _RECORDED.set(found)
    log.addFilter(record)
    log.setLevel(logging.WARNING if shown > logging.WARNING else level)
    try:
        yield found
    finally:
        log.removeFilter(record)
        log.setLevel(level)
        _RECORDED.reset(outer)


def warnings_so_far() -> list[str]:
    return list(_RECORDED.get() or ())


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
