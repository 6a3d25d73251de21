"""The page as one file that holds its data, styles and scripts."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import resources
from itertools import islice, starmap
from pathlib import Path
from typing import Any

from sgn_tf._util.progress import progress_bar
from sgn_tf._util.publishing import atomic_path

MOST_PREVIEW_BYTES = 40_000_000

# The page parses a block of previews only when it shows one of them.
_PREVIEWS_PER_BLOCK = 200
_MOST_LARGER_PICTURES = 2000
_MOST_LARGER_BYTES = 15_000_000
_STYLES = ("base.css", "frame.css", "list.css", "detail.css", "charts.css", "dialogs.css")
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_VERSION = 1  # of the data, which a server shows with the scripts of its own release
_DATA_ELEMENT = re.compile(r'^<div hidden id="([\w-]+)">([^<&]*)</div>$', re.MULTILINE)
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'"
_OFFLINE_POLICY = f"{_POLICY}; img-src data: file:"
SERVED_POLICY = f"{_POLICY}; img-src data: 'self'; connect-src 'self'; frame-ancestors 'none'"
_ASSETS = resources.files(__package__)


def write_html(
    path: Path, audit: Mapping[str, Any], previews: Iterable[Any], larger: Iterable[str]
) -> None:
    """`previews` and `larger` have an item for each place in the lists of `audit["rows"]`."""
    top, bottom = _frame(f'<meta http-equiv="Content-Security-Policy" content="{_OFFLINE_POLICY}">')
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as page:
        page.write(top)
        previewed = 0
        for number, block in enumerate(_blocks(previews, len(audit["rows"]["row"]))):
            page.write(_data_element(f"previews-{number}", f"[{','.join(block)}]"))
            previewed += len(block)
        size = 0
        for place, address in enumerate(islice(larger, _MOST_LARGER_PICTURES)):
            if (size := size + len(address)) > _MOST_LARGER_BYTES:
                break
            if address:
                page.write(_data_element(f"larger-{place}", _json(address)))
        blocks = {"previewed": previewed, "previewsPerBlock": _PREVIEWS_PER_BLOCK}
        page.write(_data_element("audit", _json({**audit, **blocks, "version": _VERSION})))
        page.write(bottom)


class StoredPage:
    """The data of a page that an audit wrote. Nothing else in that file is used."""

    def __init__(self, path: Path) -> None:
        self._data = dict(_DATA_ELEMENT.findall(path.read_text("utf-8", "replace")))
        self.audit: dict[str, Any] = {}
        with suppress(KeyError, ValueError):  # it is of release 0.1, or damaged
            self.audit = json.loads(self._data.pop("audit"))

    @property
    def is_current(self) -> bool:
        return self.audit.get("version") == _VERSION

    def larger_picture(self, place: int) -> str:
        return json.loads(self._data.get(f"larger-{place}", '""'))

    def served(self) -> bytes:
        top, bottom = _frame("")
        data = self._data | {"audit": _json({**self.audit, "isServed": True})}
        return "".join([top, *starmap(_data_element, data.items()), bottom]).encode()


def _frame(policy: str) -> tuple[str, str]:
    """What comes before the data, and after it."""
    top, bottom = (_ASSETS / "document.html").read_text("utf-8").split("<!-- data and scripts -->")
    styles = "\n".join((_ASSETS / "styles" / name).read_text("utf-8") for name in _STYLES)
    top = top.replace("<!-- policy -->", policy)
    return top.replace("<!-- styles -->", f"<style>\n{styles}</style>"), (
        f'<script type="importmap">{_json({"imports": _modules()})}</script>\n'
        f'<script type="module">import "page/review.js";</script>{bottom}'
    )


def _modules() -> dict[str, str]:
    """Each script as a data address, so that the scripts import each other with no bundler."""
    return {
        f"page/{script.name}": "data:text/javascript;charset=utf-8;base64,"
        + base64.b64encode(script.read_bytes() + f"//# sourceURL={script.name}".encode()).decode()
        for script in sorted((_ASSETS / "scripts").iterdir(), key=lambda script: script.name)
    }


def _blocks(items: Iterable[Any], count: int) -> Iterator[list[str]]:
    """The JSON of the first `count` items, as far as the bytes allowed for them reach."""
    block: list[str] = []
    size = 0
    with progress_bar("Writing the review page", count, "row") as bar:
        for _, item in zip(range(count), items, strict=False):
            size += len(text := _json(item))
            if size > MOST_PREVIEW_BYTES:
                break
            block.append(text)
            bar.update()
            if len(block) == _PREVIEWS_PER_BLOCK:
                yield block
                block = []
    if block:
        yield block


def _json(value: Any) -> str:
    # Without "<" and "&", no text can be taken for markup.
    text = _COMPACT.encode(value)
    return text.replace("<", "\\u003c").replace("&", "\\u0026")


def _data_element(name: str, text: str) -> str:
    # Chromium parses plain text several times faster than the text of a script element.
    return f'<div hidden id="{name}">{text}</div>\n'
