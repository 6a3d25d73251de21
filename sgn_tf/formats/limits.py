"""The limit on what a file may unpack to, which is checked before it is unpacked in memory."""

from __future__ import annotations

import gzip
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from sgn_tf._util.errors import require

MOST_BYTES = 2_000_000_000
BYTES_PER_CELL = 8  # of a table, even if the cell is empty

_MOST_SPARSE_CELLS = 10_000_000  # where under a twentieth are filled
_BEST_DEFLATE_RATIO = 1032


def require_within_limit(size: int, source: Path, most: int = 0) -> None:
    """`most` raises the limit."""
    most = max(most, MOST_BYTES)
    require(size <= most, f"{source} unpacks to more than the limit of {most:,} bytes.")


def require_few_cells(cells: int, source: Path) -> None:
    require(
        cells * BYTES_PER_CELL <= MOST_BYTES,
        f"{source} has more than the limit of {MOST_BYTES // BYTES_PER_CELL:,} cells, counting "
        "empty ones.",
    )


def require_few_gaps(rows: int, keys: int, filled: int, source: Path) -> None:
    """For a format that stores only the filled cells."""
    require_few_cells(cells := rows * keys, source)
    require(
        cells <= max(_MOST_SPARSE_CELLS, 20 * filled),
        f"The rows of {source} each have few of its {keys:,} keys. Such a table has a limit of "
        f"{_MOST_SPARSE_CELLS:,} cells. Give bags of words as text.",
    )


def unpacked_size(path: Path) -> int:
    """Of a gzip or ZIP file, as far as the limit needs it. The file's reader will name a fault."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    with suppress(gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        if suffix in (".xlsx", ".xlsm", ".npz"):
            with zipfile.ZipFile(path) as archive:
                return sum(member.file_size for member in archive.infolist())
        if suffix == ".gz" and size <= MOST_BYTES < size * _BEST_DEFLATE_RATIO:
            with gzip.open(path) as file:
                while file.tell() <= MOST_BYTES and file.read(1 << 20):
                    pass
                return file.tell()
    return size
