"""The review page: one file that holds its data, styles and scripts."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.files import atomic_path
from sgn_tf._util.progress import progress_bar
from sgn_tf.data.inputs import Inputs, Previews

MOST_ROWS = 100_000
MOST_PREVIEW_BYTES = 40_000_000

# The page parses a block of previews only when it shows one of them.
_PREVIEWS_PER_BLOCK = 200
_SCRIPTS = ("decisions.js", "view.js", "review.js")


def previews_of(parts: Sequence[Inputs], positions: np.ndarray) -> Previews:
    """Lazy previews of `positions`, which count through `parts` laid end to end."""
    starts = np.cumsum([0, *map(len, parts)])
    owners = np.searchsorted(starts, positions, "right") - 1
    found = [part.previews(positions[owners == at] - starts[at]) for at, part in enumerate(parts)]
    items = [iter(previews.items) for previews in found]
    return found[0]._replace(items=(next(items[owner]) for owner in owners.tolist()))


def write_review(
    path: Path, facts: Mapping[str, Any], rows: Mapping[str, Sequence[Any]], previews: Previews
) -> None:
    """`rows` holds one list for each field, most suspect first, as `previews` does."""
    listed = {field: values[:MOST_ROWS] for field, values in rows.items()}
    top, bottom = _asset("page.html").split("<!-- data and scripts -->")
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as page:
        page.write(top.replace("<!-- styles -->", f"<style>\n{_asset('page.css')}</style>"))
        previewed = 0
        for number, block in enumerate(_blocks(previews.items, len(listed["row"]))):
            page.write(_data_element(f"previews-{number}", f"[{','.join(block)}]"))
            previewed += len(block)
        audit = {
            **facts,
            "rows": listed,
            "columns": previews.columns,
            "columnsLeftOut": previews.columns_left_out,
            "previewed": previewed,
            "previewsPerBlock": _PREVIEWS_PER_BLOCK,
        }
        page.write(_data_element("audit", _json(audit)))
        scripts = "\n".join(map(_asset, _SCRIPTS))
        page.write(f'<script type="module">\n{scripts}</script>{bottom}')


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
    text = json.dumps(value, separators=(",", ":"))
    return text.replace("<", "\\u003c").replace("&", "\\u0026")


def _data_element(name: str, text: str) -> str:
    # Chromium parses plain text several times faster than the text of a script element.
    return f'<div hidden id="{name}">{text}</div>\n'


def _asset(name: str) -> str:
    return (resources.files("sgn_tf.auditing.page") / name).read_text("utf-8")
