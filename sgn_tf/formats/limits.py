"""The limit on what a file may unpack to, which is checked before it is unpacked in memory."""

from __future__ import annotations

import functools
import gzip
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sgn_tf._util.errors import require

MOST_BYTES = 2_000_000_000
BYTES_PER_CELL = 8  # of a table, even if the cell is empty

_MOST_SPARSE_CELLS = 10_000_000  # where under a twentieth are filled
_BLOCK_BYTES, _BYTES_TO_JUDGE_BY = 1 << 20, 100_000_000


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
    if path.suffix.lower() in (".xlsx", ".xlsm", ".npz"):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return extent(path).size if path.suffix.lower() == ".gz" else path.stat().st_size


class Extent(NamedTuple):
    size: int
    lines: int


def extent(path: Path) -> Extent:
    """Of a text, which gzip may have packed. Past the limit, it is an estimate."""
    return _extent(path, (found := path.stat()).st_size, found.st_mtime_ns)


@functools.lru_cache(maxsize=1000)
def _extent(path: Path, stored: int, _changed: int) -> Extent:
    size = lines = noted = 0
    with path.open("rb") as raw, suppress(gzip.BadGzipFile, EOFError, zlib.error):
        if is_packed := path.suffix.lower() == ".gz":
            # It ends with its size, but for multiples of 4 GiB, unless it was cut short.
            raw.seek(max(stored - 4, 0))
            noted = int.from_bytes(raw.read(), "little")
            raw.seek(0)
        file = gzip.GzipFile(fileobj=raw) if is_packed else raw
        while size <= MOST_BYTES and (block := file.read(_BLOCK_BYTES)):
            size, lines = size + len(block), lines + block.count(b"\n")
            likely = size * stored // raw.tell()
            is_past = likely > 2 * MOST_BYTES or MOST_BYTES < noted < 2 * likely
            if is_past and size >= _BYTES_TO_JUDGE_BY:
                return Extent(max(likely, noted), lines)
    return Extent(size, lines)
