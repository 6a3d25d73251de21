"""From the user's label values to classes."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf.data.cell_text import cell_text
from sgn_tf.data.dataset import Label
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.words import FALSE, TRUE

NUMBER = re.compile(r"[+-]?\d{1,300}([.,]\d*)?([eE][+-]?\d+)?")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,299}")
# As a and A, Co and CO, or the sections 1.1 and 1.10.
_MAY_DIFFER = re.compile(r"[^\W\d]{1,2}|.*\d[.,](?:\d*[1-9]\d*0|000+)")
_QUOTED = re.compile(r"""\[?b?(['"])([^'"]+)\1\]?""")  # as a program printed it
_TRUTHS = dict.fromkeys((*TRUE, "1"), "1") | dict.fromkeys((*FALSE, "0"), "0")
MOST_CLASSES = 10_000
NO_SPANS = (
    "These labels belong to tokens, spans or boxes, which cannot be learned or audited. A row "
    "needs one class, one number or a set of tags: give each token or box a row of its own. "
    "If the lists hold several people's votes, give --vote-columns."
)


class NotClasses(SgnError):
    """The labels cannot be taken for classes unasked, but may suit another target."""


def as_labels(values: Any, name: str = "labels") -> np.ndarray:
    """One label per example, from a sequence, a column vector or one-hot rows."""
    if isinstance(values, str):
        raise SgnError(f"Give one label per example, or name a column as label_column={values!r}.")
    # NumPy would turn a list that mixes types, or holds huge integers, into text or floats.
    labels = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if labels.ndim == 2 and labels.shape[1] > 1:
        ones = labels == 1
        wrong = np.flatnonzero((ones.sum(axis=1) != 1) | ~(ones | (labels == 0)).all(axis=1))
        if len(wrong):
            raise NotClasses(
                f"The {name} have shape {labels.shape}, but are not one-hot (row {some(wrong)}). "
                "Give one class per example, or target='tags'."
            )
        return ones.argmax(axis=1)
    require(
        labels.ndim == 1 or labels.shape[1:] == (1,),
        f"The {name} must hold one class per example, but have shape {labels.shape}.",
    )
    return labels.reshape(-1)


def as_cells(values: Any, name: str = "labels") -> np.ndarray:
    """`as_labels` for any target. Lists become tuples, as do the names of a row's ones."""
    names = getattr(values, "columns", None)
    values = values.toarray() if hasattr(values, "toarray") else values
    rows = list(values) if isinstance(values, list | tuple) else np.asarray(values).tolist()
    if isinstance(values, str) or not any(map(is_list, rows)):
        return as_labels(values, name)
    lists = [list(row) for row in rows if is_list(row)]
    parts = [part for row in lists for part in row]
    require(not any(isinstance(part, dict) or is_list(part) for part in parts), NO_SPANS)
    width, *others = set(map(len, lists))
    if width == 1 and not others and not any(isinstance(row[0], str) for row in lists):
        return np.array([next(iter(row)) if is_list(row) else row for row in rows], object)
    # Two whole numbers could as well be the numbers of two tags, but not twice the same one.
    is_flags = width > 1 and not others and set(parts) <= {0, 1}
    require(
        is_flags or getattr(values, "ndim", 1) < 2,
        f"The {name} have {width} columns, so each must hold 0 and 1 for one tag. Several "
        "numbers a row need a run each.",
    )
    require(is_flags or 2 * sum(len(set(row)) < len(row) for row in lists) <= len(lists), NO_SPANS)
    names = list(map(str, range(width) if names is None else names))

    def listed(row: Any) -> tuple[str, ...]:
        return tuple(compress(names, row) if is_flags else map(cell_text, row))

    return np.fromiter((listed(row) if is_list(row) else row for row in rows), object, len(rows))


def given_labels(values: Any, options: ReadOptions, name: str = "labels") -> np.ndarray:
    """Those that come apart from their inputs. A one-hot DataFrame's columns name its classes."""
    if options.keeps_lists:
        return as_cells(values, name)
    found = as_labels(values, name)
    names = np.array(getattr(values, "columns", ()), dtype=object)
    return names[found] if len(names) > 1 and not options.reading.verbatim else found


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def typed_labels(texts: Sequence[str]) -> np.ndarray:
    """Labels that were written as text: integers if all are written as such, so not "007"."""
    spellings = set(texts) - {""}
    if all(_WHOLE_NUMBER.fullmatch(text) for text in spellings):
        return np.array([int(text) if text else None for text in texts], dtype=object)
    return np.array(texts, dtype=object)


def are_blank(labels: np.ndarray, unlabelled: Sequence[Any] = ()) -> np.ndarray:
    """Whether each label is missing, or is one of the values that stand for none."""
    values, inverse = _distinct(labels)
    marks = {_respelled(str(mark).strip()) for mark in unlabelled}
    blank = [value is None or _respelled(str(value)) in marks for value in values]
    return np.array(blank, dtype=bool)[inverse]


def label_texts(labels: np.ndarray) -> np.ndarray:
    values, inverse = _distinct(labels)
    return np.array([str(value) for value in values], dtype=object)[inverse]


def unmasked(labels: Any) -> Any:
    """NumPy would turn the integers of a pandas column that allows gaps into floats."""
    types = getattr(labels, "dtypes", None)
    types = [] if types is None else list(types) if labels.ndim == 2 else [types]
    return labels.astype(object) if any(not isinstance(t, np.dtype) for t in types) else labels


def require_few_classes(labels: np.ndarray) -> None:
    if len(labels) > MOST_CLASSES and len(names := _distinct(labels)[0]) > MOST_CLASSES:
        raise NotClasses(
            f"{len(labels):,} rows hold {len(names):,} different labels, such as "
            f"{some(map(repr, names[:3]))}, and the limit is {MOST_CLASSES:,} classes. If these "
            "are ids, name a column of classes in --label-column. If they are measurements, give "
            "--target number."
        )


def find_classes(
    labels: Sequence[np.ndarray], options: ReadOptions | None = None
) -> tuple[Label, ...]:
    """The distinct labels of several splits in natural order: 2 before 10, "a2" before "a10".

    Where `options` say so, the spellings of one label give one class, as most rows spell it.
    """
    by_text, rows = {}, defaultdict[str, int](int)
    for values, inverse in map(_distinct, labels):
        for value, count in zip(values, np.bincount(inverse).tolist(), strict=True):
            if value is not None:
                by_text[str(value)] = value
                rows[str(value)] += count
    if options and options.merges_spellings:
        alike, are_truths = defaultdict(list), all(spelling_key(t) in _TRUTHS for t in rows)
        for text in sorted(rows, key=lambda text: (-rows[text], len(text), text)):
            alike[_loose_key(text, are_truths)].append(text)
        _report_spellings([group for group in alike.values() if len(group) > 1], options)
        by_text = {first: by_text[first] for first, *_ in alike.values()}
    return tuple(sorted(by_text.values(), key=natural_order))


def positions_in(
    class_names: Sequence[Label], labels: np.ndarray, merges_spellings: bool | None = None
) -> np.ndarray:
    """Where each label stands in `class_names`, by its text form, or -1.

    Plain respellings count unless `merges_spellings` is false, and doubtful ones if it is true.
    """
    values, inverse = _distinct(labels)
    found = np.full(len(values), -1, np.int64)
    loose = partial(_loose_key, are_truths=len(class_names) == 2)
    keys: tuple[Callable[[str], str], ...] = (str, _respelled, spelling_key, loose)
    for key in keys[: {False: 2, None: 3, True: 4}[merges_spellings]]:
        if not (unknown := [at for at in np.flatnonzero(found < 0) if values[at] is not None]):
            break
        places = {key(str(name)): position for position, name in enumerate(class_names)}
        if key in (str, _respelled) or len(places) == len(class_names):
            found[unknown] = [places.get(key(str(values[at])), -1) for at in unknown]
    return found[inverse]


def natural_order(value: Label) -> tuple:
    text = str(value)
    if NUMBER.fullmatch(text):
        number = value if isinstance(value, int) else float(text.replace(",", "."))
        return (0, number, text)
    parts = re.split(r"([0-9]{1,300})", text.casefold())
    return (1, [int(part) if index % 2 else part for index, part in enumerate(parts)], text)


def spelling_key(label: str) -> str:
    """The same for labels that differ in case, in what joins their words, or in idle zeros."""
    text = re.sub("[\u200b\u200e\u200f\ufeff]", "", unicodedata.normalize("NFKC", label))
    text = text.casefold().strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[2]
    if number := re.fullmatch(r"(?:\+|(-))?0*([0-9]+)(?:[.,]([0-9]*?)0*)?", text):
        return f"{number[1] or ''}{number[2]}.{number[3] or ''}".removesuffix(".")
    return re.sub(r"(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\d)[\s_-]+(?=[^\W\d])|(?<=\w)[.,;]\Z", "", text)


def _loose_key(label: str, are_truths: bool) -> str:
    """Also evens out what may matter: accents, a plural, a question mark, and y for yes."""
    if (key := spelling_key(label)) in _TRUTHS:
        return _TRUTHS[key] if are_truths else key
    bare = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", key))
    return re.sub(r"(?<=[a-z]{3})(s|s?\s*\?+)\Z", "", bare)


def _report_spellings(groups: list[list[str]], options: ReadOptions) -> None:
    def is_plain(group: list[str]) -> bool:
        return group[0].lower() in ("no", "ok") or not any(map(_MAY_DIFFER.fullmatch, group))

    if groups:
        loose = [group for group in groups if len(set(map(spelling_key, group))) > 1]
        cited = some(" and ".join(map(repr, group)) for group in loose or groups)
        require(
            (not loose and any(map(is_plain, groups)))
            or options.label_spellings
            or not options.asks,
            f"The labels {cited} may be spellings of one class. If they are, give "
            "--label-spellings merge. If they are different classes, give --label-spellings keep.",
        )
        log.info(f"Spellings of one label count as one class: {cited}.")


def _respelled(text: str) -> str:
    """Evens out what programs change unasked: 1.0 for 1, TRUE for True, split accents."""
    if text.lower() in ("true", "false"):
        return text.lower()
    # Three zeros could be thousands.
    if _WHOLE_NUMBER.fullmatch(whole := re.sub(r"[.,]00?\Z", "", text)):
        return whole
    return unicodedata.normalize("NFC", text)


def _distinct(labels: np.ndarray) -> tuple[list[Label | None], np.ndarray]:
    """The distinct labels as plain values (None for blanks), and each label's place among them."""
    if labels.dtype != object:
        unique, inverse = np.unique(labels, return_inverse=True)
        return [_plain(value) for value in unique], inverse
    values = labels.tolist()
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        message = "Each example needs one label, but some are lists. For tags, give target='tags'."
        raise NotClasses(message) from None
    return [_plain(value) for value in places], np.fromiter(map(places.get, values), np.int64)


def _plain(value: Any) -> Label | None:
    if isinstance(value, np.floating):
        value = float(str(value))  # float32's 0.1 stays 0.1
    elif isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or type(value) in (int, bool):
        return value
    if not isinstance(value, str) and str(value) in ("<NA>", "NaT"):
        return None
    return str(value) if str(value).strip() else None
