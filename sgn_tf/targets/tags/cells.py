"""From the cells of a label column to the names of tags."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import cell_text
from sgn_tf.data.labels import NO_SPANS, NUMBER, are_blank, is_list
from sgn_tf.data.options import ReadOptions

JOINT, NO_TAGS = ";", "(none)"  # as reports write a label
EMPTY = "(empty)"  # stands for an empty cell that means no tags
_NO_TAGS = (NO_TAGS, EMPTY, "none", "no tags")
# The first kind always joins tags. The second may be part of one, as in C# or "New York".
MARKS, _SIGNS = (";", "|", "\n", ","), ("#", "/", "+", "&", " ", "_", "-")
# With fewer, the cells of several names may be those on which a labeller of classes was unsure.
_SEVERAL_ROWS, _SEVERAL_SHARE = 5, 0.05


def listed(cell: Any) -> tuple[str, ...] | None:
    """The members of a list, or of a list's text. None for any other cell."""
    if isinstance(cell, str) and re.fullmatch(r"\[.*\]|\{.*\}|\(([\"'].*)?\)", cell.strip(), re.S):
        # NumPy prints no commas, and people type no quotes.
        text = re.sub(r"""(?<=['"\d])\s+(?=['"\d])""", ", ", cell.strip())
        cell = re.split("[,;]", cell.strip()[1:-1])
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            cell = found if is_list(found := ast.literal_eval(text)) or not found else [found]
    if not (is_list(cell) or cell == {}):
        return None
    require(not any(is_list(part) or isinstance(part, dict) for part in cell), NO_SPANS)
    return _stripped(map(cell_text, cell))


def tags_in(cell: Any, joint: str, kept: Collection[str] = ()) -> tuple[str, ...]:
    """`kept` are tags, whatever they look like."""
    if (text := cell_text(cell).strip() if not is_list(cell) else None) in kept:
        return (str(text),)
    if (members := listed(cell)) is not None:
        return members
    assert text is not None
    if text.lower() in _NO_TAGS:
        return ()
    return _stripped(text.replace(joint.strip() or joint, JOINT).split(JOINT))


def joint_of(texts: Collection[str]) -> str:
    """The mark, or else the sign, that leaves the fewest different tags."""

    def variety(joint: str) -> int:
        return len({tag for text in texts for tag in _stripped(text.split(joint))})

    joints = [mark for mark in MARKS if any(mark in text for text in texts)]
    joints = joints or [sign for sign in _SIGNS if variety(sign) < variety(JOINT)]
    joint = min(joints, key=variety, default=JOINT)
    is_spaced = joint != " " and any(f"{joint} " in text for text in texts)
    return f"{joint} " if is_spaced else joint


def pieces(tag: str, known: Collection[str]) -> tuple[str, ...]:
    """Splits what is joined by another mark than the column's, as typed cells may be."""
    parts = _stripped(re.split(r"[;|,\n]", tag))
    return parts if all(part in known for part in parts) else (tag,)


def tidied(cells: np.ndarray, options: ReadOptions) -> np.ndarray:
    """An empty cell means no tags, unless the column has a way of its own to say so."""
    given = [tuple(cell) if is_list(cell) else cell for cell in cells]
    distinct = list(dict.fromkeys(given))
    texts = np.array(
        [JOINT.join(map(str, c)) or "[]" if is_list(c) else c for c in distinct], object
    )
    is_empty, is_blank = are_blank(texts), are_blank(texts, options.unlabelled)
    filled = [cell for cell, blank in zip(distinct, is_blank, strict=True) if not blank]
    is_spelled = any(
        listed(cell) is not None or not tags_in(cell, JOINT, options.class_label) for cell in filled
    )
    means_none = filled and not is_spelled and "" not in options.unlabelled
    meanings = {
        cell: EMPTY if empty and means_none else None if blank else cell
        for cell, empty, blank in zip(distinct, is_empty, is_blank, strict=True)
    }
    found = [meanings[cell] for cell in given]
    if options.asks and (count := found.count(EMPTY) - given.count(EMPTY)):  # once only
        log.warning(
            f"{count:,} rows have an empty label, which counts as having no tags. If nobody has "
            "labelled them, give --unlabelled ''."
        )
    return np.fromiter(found, object, len(found))


def are_tags(cells: Iterable[Any]) -> bool:
    """Whether many cells list several names that recur. Votes would repeat one within a cell."""
    rows = Counter(tuple(cell) if is_list(cell) else cell for cell in cells)
    if any(re.match(r"\{.*:", str(cell)) for cell in rows):  # votes by annotator
        return False
    texts = [cell for cell in rows if isinstance(cell, str) and listed(cell) is None]
    joint = joint_of(texts)
    if joint.strip(" ") not in MARKS or (texts and all(map(NUMBER.fullmatch, texts))):
        return False
    tags = {cell: tags_in(cell, joint) for cell in rows}
    several = {cell: own for cell, own in tags.items() if len(own) > 1}
    uses = Counter(tag for own in tags.values() for tag in own)
    return (
        sum(map(rows.__getitem__, several)) >= max(_SEVERAL_ROWS, _SEVERAL_SHARE * rows.total())
        and 10 * sum(rows[c] for c, own in several.items() if len({*own}) < len(own)) < rows.total()
        and 2 * sum(n for n in uses.values() if n > 1) > uses.total()
    )


def _stripped(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, parts)))
