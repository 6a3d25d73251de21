"""Failures that the user can mend."""

import difflib
from collections.abc import Iterable


class SgnError(ValueError):
    """A fault in the user's data or settings. Commands print it and exit with status 2."""


class Advised(SgnError):
    """An error whose advice a caller may replace with its own."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(cause, advice)
        self.cause = cause

    def __str__(self) -> str:
        return " ".join(self.args)


class Diverged(Advised):
    """The loss or the weights stopped being finite."""


class Stopped(KeyboardInterrupt):
    """Training stopped between steps, on a signal."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def require(condition: object, message: str) -> None:
    if not condition:
        raise SgnError(message)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> SgnError:
    """An error that lists the valid names and points at the nearest."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return SgnError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    listed = [str(value) for value in values]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
