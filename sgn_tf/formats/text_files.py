"""The text of a file, which gzip may have compressed."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sgn_tf._util.decoding import decode
from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.progress import log

_BLOCK_BYTES = 1 << 20


def decoded(path: Path) -> str:
    with _opened(path) as file:
        return _checked(file.read(), path)[0]


def beginning(path: Path) -> str:
    """Enough to tell a file's format. Reading it will name any fault."""
    try:
        with _opened(path) as file:
            return file.read(_BLOCK_BYTES).decode("utf-8-sig", "replace")
    except (OSError, SgnError):
        return ""


@contextmanager
def opened_text(path: Path) -> Iterator[IO[str]]:
    """For a file of any size, whose encoding shows in its first block that is not plain ASCII."""
    with _opened(path) as file:
        sample = next((b for b in iter(lambda: _block(file), b"") if not b.isascii()), b" ")
        file.seek(0)
        _, encoding = _checked(sample, path)
        # Without their byte order, these names also pass over the byte-order mark.
        encoding = {"utf-8": "utf-8-sig"}.get(
            encoding, encoding.removesuffix("le").removesuffix("be")
        )
        try:
            yield io.TextIOWrapper(file, encoding, newline="")
        except UnicodeDecodeError as error:
            raise SgnError(f"{path} mixes encodings ({error.reason}). Save it in UTF-8.") from None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SgnError(f"Cannot read {path} as a gzip file: {error}.") from error


def _block(file: IO[bytes]) -> bytes:
    """Ends between two characters."""
    block = bytearray(file.read(_BLOCK_BYTES))
    while block and block[-1] > 127 and (more := file.read(4)):
        block += more
    return bytes(block)


def _checked(contents: bytes, path: Path) -> tuple[str, str]:
    require(contents, f"{path} is empty.")
    text, encoding = decode(contents)
    require(
        "\0" not in text,
        f"{path} is not a text file in UTF-8: it holds NUL characters. Save it in UTF-8.",
    )
    if not encoding.startswith("utf"):
        log.warning(
            f"Reading {path.name} as {encoding.title()}. If its text looks wrong, save it as UTF-8."
        )
    return text, encoding
