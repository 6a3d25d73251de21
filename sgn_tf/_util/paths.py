"""Paths as users type them."""

import difflib
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sgn_tf._util.errors import SgnError

_MOST_NAMES_COMPARED = 2000


def existing_path(given: str | os.PathLike[str]) -> Path:
    """`given` made absolute, or an error that suggests the nearest name."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises for an unknown ~user)
    try:
        if os.fspath(given) and path.exists():
            # A link keeps its own name: its suffix and its neighbours are the ones meant.
            return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    except OSError as error:
        raise SgnError(f"Cannot read {given}: {error.strerror}.") from error
    hint = ""
    if "://" in str(given):
        hint = " Addresses are not read: download the data first."
    elif nearest := _nearest(path):
        hint = f" Did you mean {nearest}?"
    raise SgnError(f"There is no file or folder named {os.fspath(given) or repr('')}.{hint}")


def _nearest(path: Path) -> Path | None:
    """`path` with each part that does not exist replaced by a similar one that does."""
    found = Path()
    for part in path.parts:
        if not (found / part).exists():
            names: dict[str, str] = {}
            with suppress(OSError), os.scandir(found) as entries:
                names = {e.name.lower(): e.name for e in islice(entries, _MOST_NAMES_COMPARED)}
            close = difflib.get_close_matches(part.lower(), names, n=1, cutoff=0.7)
            if not close:
                return None
            part = names[close[0]]
        found /= part
    return found if path.parts and found != path else None
