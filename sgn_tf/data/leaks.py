"""Finds features that give the label away. Beside one, no label looks wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sgn_tf._util.errors import some
from sgn_tf._util.progress import log

# Each is a share of the mistakes that a guess of the commonest class would make.
_COPY, _SUSPECT, _COPY_BY_NAME, _OTHER_LABELS = 0.02, 0.06, 0.1, 0.6
# In nats. Twenty rows of two classes match a column by chance once in a million times.
_LEAST_SURPRISE = 13.0
_LEAST_ROWS_PER_VALUE = 3
_MOST_VALUES_PER_CLASS = 10
_MOST_CELLS, _FEWEST_ROWS = 500_000, 2_000
_BINS = 8
_WIDEST_ARRAY = 500  # wider ones hold pixels or embeddings


class Leaks(NamedTuple):
    certain: list[str]  # to be left out
    suspect: list[str]
    decisive: list[str]  # numbers that part the classes without a mistake, as honest ones can


class _Match(NamedTuple):
    """Of guessing each row's label from the other rows that share its value."""

    missed: float  # relative to guessing the commonest class
    values: int  # that recur


def sampled(rows: np.ndarray, columns: int) -> np.ndarray:
    """Enough of `rows` to judge by, in no order."""
    return np.random.default_rng(0).permutation(rows)[
        : max(_MOST_CELLS // (columns + 1), _FEWEST_ROWS)
    ]


def find_leaks(columns: Mapping[str, np.ndarray], labels: np.ndarray, others: bool) -> Leaks:
    """`columns` are numbers with NaN, or text with "", for gaps, and `labels` are text.

    `others` says that there are more features, which are taken to be informative.
    """
    names, classes = np.unique(labels, return_inverse=True)
    found, by_subclass, indicators = Leaks([], [], []), [], {}
    if len(names) < 2:
        return found
    is_evident = _surprise(classes) >= _LEAST_SURPRISE
    for name, values in columns.items():
        by_name = _missed_by_name(values, names, classes)
        matches = list(_matches(values, classes)) if is_evident else []
        if by_name <= _COPY_BY_NAME * is_evident or any(
            missed <= _COPY and count <= len(names) for missed, count in matches
        ):
            found.certain.append(name)
        elif any(m <= _COPY and n <= _MOST_VALUES_PER_CLASS * len(names) for m, n in matches):
            by_subclass.append(name)
        elif is_evident and (
            by_name <= _OTHER_LABELS
            or any(m <= (_SUSPECT if n <= len(names) else _COPY) for m, n in matches)
        ):
            found.suspect.append(name)
        elif is_evident and (marked := _class_marked(values, classes)) is not None:
            indicators[name] = marked
        elif is_evident and values.dtype.kind == "f" and _parts_the_classes(values, classes):
            found.decisive.append(name)
    # One such column can be honest, as feathers are for birds. One for each class is the label.
    if len(set(indicators.values())) >= max(len(names) - 1, 2):
        found.certain.extend(indicators)
    # A finer class may be what the labels are meant to follow. It is, if nothing else tells them.
    rest = [values for name, values in columns.items() if name not in found.certain + by_subclass]
    if by_subclass:
        is_needed = not others and not any(_is_informative(v, classes) for v in rest)
        (found.suspect if is_needed else found.certain).extend(by_subclass)
    if found.certain and not others and not any(len(np.unique(values)) > 1 for values in rest):
        return Leaks([], found.certain + found.suspect, found.decisive)
    return found


def warn_of_leaks(leaks: Leaks) -> None:
    if leaks.certain:
        log.warning(
            f"Columns that repeat the label are not used as features: "
            f"{some(map(repr, leaks.certain), 10)}. They would make every label look right. Name "
            "them in --ignore-columns, or, if they are honest, in --category-columns or "
            "--number-columns."
        )
    if leaks.suspect:
        log.warning(
            f"Columns that may give the label away are used as features: "
            f"{some(map(repr, leaks.suspect), 10)}. If they were made from it or are other labels, "
            "wrong labels will go unnoticed: name them in --ignore-columns. If they are honest, "
            "name them in --category-columns or --number-columns."
        )


def warn_of_leaks_in_array(values: np.ndarray, labels: np.ndarray) -> None:
    """An array's columns have no names by which one could be left out of later arrays."""
    if values.ndim == 2 and 1 < values.shape[1] <= _WIDEST_ARRAY:
        rows = sampled(np.arange(len(labels)), values.shape[1])
        columns = {str(at): values[rows, at].astype(float) for at in range(values.shape[1])}
        if places := find_leaks(columns, labels[rows].astype(str), others=False).certain:
            log.warning(
                f"Column {some(places)} of the inputs (counting from 0) repeats the label, and "
                "makes every label look right. Remove it, unless it is an honest feature."
            )


def _filled(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values) if values.dtype.kind == "f" else values != ""


def _surprise(classes: np.ndarray) -> float:
    counts = np.unique(classes, return_counts=True)[1]
    return float(-(counts * np.log(counts / len(classes))).sum())


def _matches(values: np.ndarray, classes: np.ndarray) -> Iterator[_Match]:
    """By the values; by those that are filled in; and by whether they are."""
    filled = _filled(values)
    if values.dtype.kind != "f":  # sorting numbers is much quicker
        places: dict[str, int] = {}
        values = np.array([places.setdefault(value, len(places)) for value in values])
    views = [(values, classes)]
    if not filled.all():
        views.append((filled, classes))
        part = classes[filled]
        if len(np.unique(part)) > classes.max() and _surprise(part) >= _LEAST_SURPRISE:
            views.append((values[filled], part))
    for seen, given in views:
        _, codes, counts = np.unique(seen, return_inverse=True, return_counts=True)
        if len(counts) * _LEAST_ROWS_PER_VALUE <= len(seen):
            pairs, together = np.unique(codes * (given.max() + 1) + given, return_counts=True)
            best = np.zeros(len(counts), int)
            np.maximum.at(best, pairs // (given.max() + 1), together)
            yield _Match(_missed(best[counts > 1].sum(), given), int((counts > 1).sum()))


def _missed(right: int, classes: np.ndarray) -> float:
    return (len(classes) - right) / (len(classes) - np.bincount(classes).max())


def _missed_by_name(values: np.ndarray, names: np.ndarray, classes: np.ndarray) -> float:
    """Of taking the cells themselves for the labels. Honest numbers can equal them by chance."""
    if values.dtype.kind == "f":
        return np.inf
    lower = [name.lower() for name in names]
    same = (cell.lower() == lower[k] for cell, k in zip(values, classes.tolist(), strict=True))
    return _missed(sum(same), classes)


def _class_marked(values: np.ndarray, classes: np.ndarray) -> int | None:
    """The class in whose rows alone the column has one of its two values."""
    marks = np.unique(values) if len(np.unique(values[:20])) <= 2 else ()
    for mark in marks if len(marks) == 2 else ():
        is_marked = _filled(values) & (values == mark)
        marked = int(np.bincount(classes[is_marked], minlength=1).argmax())
        if (is_marked != (classes == marked)).sum() <= _COPY * is_marked.sum():
            return marked
    return None


def _parts_the_classes(values: np.ndarray, classes: np.ndarray) -> bool:
    return np.count_nonzero(np.diff(classes[np.argsort(values)])) == classes.max()


def _is_informative(values: np.ndarray, classes: np.ndarray) -> bool:
    """By a chi-squared test, at a level that hundreds of useless columns seldom reach."""
    if values.dtype.kind == "f":
        values = np.searchsorted(np.sort(values), values) * _BINS // len(values)
    codes, count = np.unique(values, return_inverse=True)[1], classes.max() + 1
    pairs, seen = np.unique(codes * count + classes, return_counts=True)
    expected = np.bincount(codes)[pairs // count] * np.bincount(classes)[pairs % count] / len(codes)
    freedom = codes.max() * classes.max()
    return bool((seen**2 / expected).sum() - len(codes) > freedom + 5 * (2 * freedom) ** 0.5 + 10)
