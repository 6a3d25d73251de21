"""Stores measurements as they finish, and shows them as tables."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sgn_tf._util.files import write_json


def stored(path: Path, measure: Callable[[], Any] | None) -> Any:
    """The result at `path`, measured first if it is missing and there is a way to."""
    if not path.exists() and measure:
        write_json(path, measure())
    return json.loads(path.read_text()) if path.exists() else None


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
