"""Images that lie in the cells of a Parquet file or a DataFrame.

They are written to the cache, named by their contents, and from there on are files like any others.
"""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import cache_directory
from sgn_tf.data.cell_text import TEXT
from sgn_tf.formats.sheet import Sheet
from sgn_tf.kinds.images import pixels


def folder() -> Path:
    return cache_directory() / "embedded"


def are_images(cells: Iterable[Any]) -> bool:
    """Cells are bytes, Pillow's images, or Hugging Face's {"bytes": ..., "path": ...}."""
    parts = map(_parts, cells)
    return any(
        _suffix(data) if data else name.lower().endswith(pixels.SUFFIXES) for data, name in parts
    )


def add_images(sheet: Sheet, column: str, cells: Iterable[Any]) -> None:
    """Fills `column` with the paths of the stored `cells`. Their own names become the ids."""
    paths, names = [], []
    for data, name in map(_parts, cells):
        paths.append(_stored(data) if data else name and str(sheet.root / name))
        names.append(name)
    sheet.frame[column] = pd.Series(paths, dtype=TEXT)
    sheet.embedded.append(column)
    if all(names) and len(set(names)) == len(names):
        sheet.frame[f"{column}.path"] = pd.Series(names, dtype=TEXT)
        sheet.implied["id_column"] = f"{column}.path"


def _parts(cell: Any) -> tuple[bytes | None, str]:
    if isinstance(cell, dict) and cell.keys() <= {"bytes", "path"}:
        return _parts(cell.get("bytes"))[0], str(cell.get("path") or "")
    if hasattr(cell, "getexif"):
        from PIL import Image

        encoded = io.BytesIO()
        Image.fromarray(pixels.as_shown(cell)).save(encoded, "PNG", compress_level=1)
        return encoded.getvalue(), ""
    return (cell if isinstance(cell, bytes) else None), ""


def _suffix(data: bytes) -> str:
    try:
        return f".{pixels.identify(io.BytesIO(data)).format}".lower()
    except Exception:  # Pillow's decoders raise many kinds, and the scan will name this one
        return ""


def _stored(data: bytes) -> str:
    digest = hashlib.sha256(data).hexdigest()[:32]
    name = f"{digest[:2]}/{digest}{_suffix(data)}"
    path = folder() / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Never truncated: whoever else writes this name writes these bytes, and a killed
        # writer's file is too short.
        if not path.exists() or path.stat().st_size != len(data):
            flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
            with os.fdopen(os.open(path, flags, 0o600), "wb") as file:
                file.write(data)
    except OSError as error:
        raise SgnError(
            f"Cannot keep the embedded images in {folder()}: {error.strerror or error}. Set "
            "SGN_CACHE_DIR to a folder with room for them."
        ) from error
    return name
