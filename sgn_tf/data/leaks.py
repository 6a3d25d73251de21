"""Finds features that give the label away. Beside those, no label looks wrong.

The check guesses each row's label from the other rows that agree with it in a few columns. Its
mistakes are counted as a share of those that a guess of the commonest class would make.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, compress

import numpy as np

from sgn_tf._util.errors import require, some

COPY, _NEAR_COPY, OTHER_LABELS = 0.02, 0.06, 0.6
# In nats, beyond those that a table of the guesses holds. Chance gives it once in 160,000 times.
_LEAST_SURPRISE = 12.0
# An honest rule, such as that of a game's endings, needs a far larger table of guesses.
_MOST_VALUES_PER_CLASS = 10
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 500_000, 2_000, 20_000
_MOST_PAIRED, _MOST_COUNTED, _BINS = 25, 30, 8
# Of the distance between clumps. Honest clusters are seldom 17 standard deviations apart.
_JITTER = 0.04
_TIED = 0.15  # the rows that a rounded score leaves on a cut, counted as mistakes
_ROUNDING, _FEWEST_AMOUNTS = 0.005, 30
_WIDEST_ARRAY = 500  # wider ones hold pixels or embeddings

Columns = Mapping[str, np.ndarray]  # numbers with NaN, or text with "", for gaps


def sampled(rows: np.ndarray, columns: int) -> np.ndarray:
    """Enough of `rows` to judge by, in no order."""
    most = np.clip(_MOST_CELLS // (columns + 1), _FEWEST_ROWS, _MOST_ROWS)
    return np.random.default_rng(0).permutation(rows)[:most]


def find_leaks(
    columns: Columns,
    classes: np.ndarray,
    has_others: bool,
    suspects: Collection[str] = (),
    amounts: np.ndarray | None = None,
) -> list[str]:
    """The columns that tell `classes` alone or together, unless they are all that there is.

    `has_others` says that there are more features. Of `suspects`, a loose match is enough.
    `amounts` are the labels themselves, if they are numbers or rows of ticks.
    """
    plain = {name: _without_jitter(cells, classes) for name, cells in columns.items()}
    codes = {name: own for name, cells in plain.items() if (own := codes_of(cells)).any()}
    found = [name for name in codes if _tells(plain[name], classes, name in suspects)]
    if amounts is not None and amounts.ndim > 1:
        found += _flags({name: own for name, own in codes.items() if own.max() == 1}, amounts)
    elif amounts is not None:
        found += [name for name in codes if _follows(columns[name], amounts)]
        found += _terms({name: columns[name] for name in codes if name not in found}, amounts)
    found += _together({name: codes[name] for name in codes if name not in found}, classes)
    found += _highest({name: columns[name] for name in codes if name not in found}, classes)
    if found:  # with those that the label tells in turn, such as the last of a one-hot set
        found += [name for name, own in codes.items() if missed(classes, own) <= COPY]
    for name in codes:
        rest = (columns[other] for other in codes if other != name)
        if _is_cut(columns[name], classes) and (
            has_others or any(is_informative(cells, classes) for cells in rest)
        ):
            found.append(name)
    is_all = not has_others and codes.keys() <= {*found} and not {*found} & {*suspects}
    return [] if is_all else [name for name in columns if name in found]


def ask_about_array(
    values: np.ndarray, classes: np.ndarray, amounts: np.ndarray | None, honest: Collection[str]
) -> None:
    """An array's columns have no names by which one could be left out of later arrays."""
    if values.ndim == 2 and values.shape[1] <= _WIDEST_ARRAY:
        rows = sampled(np.arange(len(classes)), values.shape[1])
        classes, amounts = classes[rows], None if amounts is None else amounts[rows]

        def may_be_copy(cells: np.ndarray) -> bool:
            """A made-up label is often a function of the inputs, so nothing else counts here."""
            is_few = codes_of(_without_jitter(cells, classes, COPY)).max() <= classes.max()
            return is_few or (
                amounts is not None and amounts.ndim == 1 and _follows(cells, amounts)
            )

        columns = {str(at): cells for at, cells in enumerate(values[rows].T.astype(float))}
        judged = {
            n: cells for n, cells in columns.items() if n not in honest and may_be_copy(cells)
        }
        places = find_leaks(judged, classes, len(judged) < len(columns), amounts=amounts)
        require(
            not places,
            f"Column {some(places)} of the inputs (counting from 0) gives the label away, so no "
            "label would look wrong. If it was made from the label, remove it. If it is an honest "
            f"feature, give --number-columns {','.join(places)}.",
        )


def codes_of(cells: np.ndarray) -> np.ndarray:
    if cells.dtype != object:
        return np.unique(cells, return_inverse=True)[1]
    places: dict[str, int] = {}  # quicker than sorting texts
    return np.array([places.setdefault(cell, len(places)) for cell in cells], int)


def missed(codes: np.ndarray, classes: np.ndarray) -> float:
    """Of guessing the commonest class of each code. A row whose code is its own is missed."""
    pairs, together = np.unique(codes * (classes.max() + 1) + classes, return_counts=True)
    best = np.zeros(codes.max() + 1, int)
    np.maximum.at(best, pairs // (classes.max() + 1), together)
    return share_of_mistakes(best[np.bincount(codes) > 1].sum(), classes)


def share_of_mistakes(right: int, classes: np.ndarray) -> float:
    return (len(classes) - right) / max(len(classes) - np.bincount(classes).max(), 1)


def is_evident(classes: np.ndarray, values: int = 0) -> bool:
    """Whether a column of so many values could not match `classes` by chance."""
    counts = np.unique(classes, return_counts=True)[1]
    surprise = -(counts * np.log(counts / len(classes))).sum() - values * np.log(len(counts) or 1)
    return values <= _MOST_VALUES_PER_CLASS * len(counts) and surprise >= _LEAST_SURPRISE


def is_informative(cells: np.ndarray, classes: np.ndarray, deviations: float = 5) -> bool:
    """By a chi-squared test, at a level that hundreds of useless columns seldom reach."""
    if cells.dtype.kind == "f":
        cells = np.searchsorted(np.sort(cells), cells) * _BINS // len(cells)
    codes, count = codes_of(cells), classes.max() + 1
    pairs, seen = np.unique(codes * count + classes, return_counts=True)
    expected = np.bincount(codes)[pairs // count] * np.bincount(classes)[pairs % count] / len(codes)
    freedom = codes.max() * classes.max()
    excess = (seen**2 / expected).sum() - len(codes) - freedom
    return bool(excess > deviations * ((2 * freedom) ** 0.5 + 2))


def _is_match(codes: np.ndarray, classes: np.ndarray, most: float = COPY) -> bool:
    return is_evident(classes, codes.max() + 1) and missed(codes, classes) <= most


def _tells(cells: np.ndarray, classes: np.ndarray, is_suspect: bool) -> bool:
    """By its values, by whether it is filled in, or by the values in the rows where it is."""
    filled = ~np.isnan(cells) if cells.dtype.kind == "f" else cells != ""
    views = [(cells, classes)]
    if not filled.all():
        views.append((filled, classes))
        if len(np.unique(classes[filled])) == len(np.unique(classes)):
            views.append((cells[filled], classes[filled]))
    for seen, given in views:
        codes = codes_of(seen)
        usual = _NEAR_COPY if codes.max() <= classes.max() else COPY
        if _is_match(codes, given, OTHER_LABELS if is_suspect else usual):
            return True
    return False


def _together(codes: Columns, classes: np.ndarray) -> list[str]:
    """Adds whatever column helps, to none or to the best pair, and keeps those that are needed."""

    def joint(names: Sequence[str], start: np.ndarray = 0 * classes) -> np.ndarray:
        for name in names:
            start = codes_of(start * (codes[name].max() + 1) + codes[name])
        return start

    few = [name for name, own in codes.items() if is_evident(classes, own.max() + 1)]
    few.sort(key=lambda name: (missed(codes[name], classes) - 1) / (codes[name].max() + 1))
    pairs = ((pair, joint(pair)) for pair in combinations(few[:_MOST_PAIRED], 2))
    scores = {pair: missed(own, classes) for pair, own in pairs if is_evident(classes, own.max())}
    for start in ((), min(scores, key=scores.__getitem__, default=())):
        chosen, seen = [*start], joint(start)
        least = missed(seen, classes)
        for name in few:
            finer = joint([name], seen)
            if is_evident(classes, finer.max() + 1) and (now := missed(finer, classes)) < least:
                chosen, seen, least = [*chosen, name], finer, now
        if chosen and _is_match(seen, classes):
            for name in chosen[:_MOST_PAIRED][::-1]:
                if _is_match(joint(rest := [n for n in chosen if n != name]), classes):
                    chosen = rest
            return chosen
    return []


def _highest(columns: Columns, classes: np.ndarray) -> Iterator[str]:
    """Counts of votes or probabilities, side by side, of which the highest is the label."""
    names = [n for n, cells in columns.items() if cells.dtype.kind == "f" and (cells >= 0).all()]
    for start in range(len(names) - classes.max() if classes.max() < _MOST_COUNTED else 0):
        block = np.stack([columns[name] for name in names[start : start + classes.max() + 1]])
        are_counts = (np.rint(block) == block).all() and not block.min(axis=1).any()
        if are_counts or np.allclose(block.sum(axis=0), 1, atol=0.02):
            is_clear = (block == block.max(axis=0)).sum(axis=0) == 1
            if is_clear.mean() > 0.5 and _is_match(block.argmax(0)[is_clear], classes[is_clear]):
                yield from names[start : start + len(block)]


def _is_cut(cells: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the classes are ranges of a score. Honest clusters leave a gap between them."""
    if cells.dtype.kind != "f" or not is_evident(classes, classes.max() + 1):
        return False
    order = np.argsort(cells)
    gaps = np.diff(cells[order])[np.diff(classes[order]) != 0]
    if len(gaps) == classes.max() and gaps.min() > 0:
        return bool(gaps.min() <= 5 * np.ptp(cells) / len(np.unique(cells)))
    if np.isnan(cells).any() or len(np.unique(cells)) <= _MOST_VALUES_PER_CLASS * len(set(classes)):
        return False
    # The score may have been rounded since, and a few labels edited. Then the cuts must be crowded.
    places = np.bincount(classes[order], np.arange(len(cells))) / np.bincount(classes).clip(1)
    own, values = places[classes[np.lexsort((places[classes], cells))]], cells[order]
    cuts = np.flatnonzero(np.diff(right := np.sort(own)))
    spans = values[(cuts + 5).clip(max=len(cells) - 1)] - values[(cuts - 5).clip(0)]
    usual = 10 * np.ptp(np.percentile(cells, [5, 95])) / len(cells)
    is_crowded = len(cuts) and np.median(spans) <= 2 * usual
    is_fine = share_of_mistakes((~np.isin(values, values[cuts])).sum(), classes) <= _TIED
    return bool(
        is_crowded and is_fine and share_of_mistakes((own == right).sum(), classes) <= _NEAR_COPY
    )


def _without_jitter(cells: np.ndarray, classes: np.ndarray, jitter: float = _JITTER) -> np.ndarray:
    """Many numbers that lie in a few tight clumps become the middles of those."""
    if cells.dtype.kind != "f" or len(cells) < _FEWEST_AMOUNTS:
        return cells
    most = _MOST_VALUES_PER_CLASS * (classes.max() + 1)
    if len(values := np.unique(cells[~np.isnan(cells)])) <= most:
        return cells
    widest = -np.sort(-(gaps := np.diff(values)))[:most]
    starts = np.flatnonzero(gaps >= widest[np.argmax(widest[:-1] / widest[1:])]) + 1
    middles = values[(np.r_[0, starts] + np.r_[starts, len(values)]) // 2]
    found = middles[np.searchsorted(values[starts], cells, "right")] + 0 * cells  # keeps the gaps
    is_tight = np.nanmedian(np.abs(cells - found)) <= jitter * np.diff(middles).min()
    return found if is_tight and 2 * len(middles) < len(values) else cells


def _follows(cells: np.ndarray, amounts: np.ndarray) -> bool:
    """Whether sorting by a column sorts the labels, as a price does that in another currency."""
    if cells.dtype.kind != "f" or (is_filled := ~np.isnan(cells)).sum() < _FEWEST_AMOUNTS:
        return False
    own = amounts[is_filled][np.argsort(cells[is_filled], kind="stable")]
    ranks = sum(np.searchsorted(np.sort(own), own, side) for side in ("left", "right"))
    right = np.sort(ranks)
    mistakes = min(np.abs(ranks - right).mean(), np.abs(ranks - right[::-1]).mean())
    return bool(mistakes < _NEAR_COPY * np.abs(right - np.median(right)).mean())


def _flags(codes: Columns, ticks: np.ndarray) -> list[str]:
    """The columns of two values that repeat a tag each, if most of the tags have one."""
    ticks = ticks[:, ticks.any(axis=0)].astype(np.float32)
    if len(codes) < (least := max(ticks.shape[1] / 2, 2)):
        return []
    flags, counts = np.array(list(codes.values()), np.float32), ticks.sum(axis=0)
    differ = flags @ (1 - ticks) + (1 - flags) @ ticks
    fewer = np.minimum(counts, len(ticks) - counts)
    is_copy = (np.minimum(differ, len(ticks) - differ) < _NEAR_COPY * fewer) & (fewer > 2)
    is_most = is_copy.any(axis=0).sum() >= least and len(ticks) >= _FEWEST_AMOUNTS
    return list(compress(codes, is_copy.any(axis=1))) if is_most else []


def _terms(columns: Columns, amounts: np.ndarray) -> list[str]:
    """The columns of which the labels are the sum, difference, product or ratio."""
    for scale in (np.asarray, np.log):
        with np.errstate(divide="ignore", invalid="ignore"):
            y = scale(amounts)
            found = {n: scale(cells) for n, cells in columns.items() if cells.dtype.kind == "f"}
        names = [name for name, cells in found.items() if np.isfinite(cells).all()]
        fits = 0 < len(names) <= min(len(y) - _FEWEST_AMOUNTS, _WIDEST_ARRAY)
        if fits and np.isfinite(y).all():
            x = np.stack([found[name] - found[name].mean() for name in names], axis=1)
            signs = np.linalg.lstsq(x, y - y.mean())[0].round().clip(-1, 1)
            if np.std(y - x @ signs) < _ROUNDING * np.std(y):
                return [name for name, sign in zip(names, signs, strict=True) if sign]
    return []
