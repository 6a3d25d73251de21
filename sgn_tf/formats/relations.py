"""How a sheet's columns bear on its labels: they repeat them, group them, or tell nothing."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sgn_tf._util.errors import require, some
from sgn_tf.data import leaks
from sgn_tf.data.cell_text import as_text
from sgn_tf.data.labels import spelling_key
from sgn_tf.kinds.tables.feature_choice import ID_NAME
from sgn_tf.kinds.tables.identifiers import FEWEST_ROWS

_NAME_OF_LABELS = re.compile(
    r"(?i).*label.*|(.*[\W_])?(class|target|pred(icted|iction)?|guess|truth|gold|clean|noisy"
    r"|(annotator|rater|coder)\d*)([\W_].*)?"
)
_WORDS_OF_VARIANTS = {"id", "name", "code", "text", "idx", "index", "old", "new"}
_FEWEST_GROUPS = 20
# Cohen's kappa between the labels of two rows that share a value.
_AGREEMENT_OF_GROUPS, _AGREEMENT_OF_IDS = 0.5, 0.2
_MOST_ROWS = 50_000
_MANY_CATEGORIES, _COMMONEST = 300, 30


class Relations:
    def __init__(
        self, labels: np.ndarray, label_column: str, where: str, amounts: np.ndarray | None = None
    ) -> None:
        """`labels` are text, and "" for a row that has none or is test data.

        `amounts` are those of the other rows, if the labels are numbers.
        """
        self._rows, self._amounts = np.flatnonzero(labels != ""), amounts
        self._label_column, self._where = label_column, where
        self._classes, self._names = _keys(pd.Series(labels[self._rows], dtype=object))
        self._are_words = not {*self._names} <= {"yes", "no", "true", "false"} and any(
            map(str.isalpha, "".join(self._names))
        )

    def label_copies(self, given: pd.DataFrame) -> list[str]:
        """The columns that plainly are the label: they spell it, or are named so and code it."""
        cells, classes, _ = self._sample(given)

        def is_copy(name: str) -> bool:
            if self._is_named(name) and leaks.is_evident(classes, len(self._names)):
                codes = _keys(cells[name])[0]
                if codes.max() <= classes.max() and leaks.missed(codes, classes) <= leaks.COPY:
                    return True
            return self._are_words and self._missed_by_name(cells[name], classes) <= most

        most = leaks.COPY * leaks.is_evident(classes)
        return list(filter(is_copy, cells)) if len(self._names) > 1 else []

    def ask_about_leaks(
        self, features: pd.DataFrame, kinds: Mapping[str, str], has_others: bool
    ) -> None:
        """`kinds` are those in whose flags the columns can be stated to be honest."""
        cells, classes, amounts = self._sample(features)
        if len(self._names) < 2:
            return
        columns = {name: cells[name].to_numpy() for name in cells}
        suspects = list(filter(self._is_named, cells))
        for name in cells:
            if kinds[name] == "text":  # a comment may mention the class
                columns[name] = self._mentions(cells[name])
            # An honest feature of two values can match two classes, whatever they are called.
            elif (len(self._names) > 2 or self._are_words) and (
                self._missed_by_name(cells[name], classes) <= leaks.OTHER_LABELS
            ):
                suspects.append(name)
        found = leaks.find_leaks(columns, classes, has_others, suspects, amounts)
        honest = {kinds[name]: [n for n in found if kinds[n] == kinds[name]] for name in found}
        others = "".join(
            f" To use {name!r} as the labels, give --label-column {shlex.quote(name)}."
            for name in found[:1]
            if name in suspects
        )
        require(
            not found,
            f"In {self._where}, the label can be told from {some(map(repr, found), 10)}, so wrong "
            "labels would look right. If that was made from the label, or is other labels, "
            f"give {_flag('ignore', found)}. If it is honest, and known before the label is, give "
            f"{' '.join(_flag(kind, names) for kind, names in honest.items())}.{others}",
        )

    def ask_about_groups(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        """Judges the columns in `kinds`. Copies of a row of `frame` are kept together anyway."""
        frame = frame.iloc[self._rows]
        found = [n for n in kinds if self._are_groups(n, frame[n], np.ones(len(frame), bool))]
        is_first = ~frame.duplicated().to_numpy() if found else None
        for name in found:
            require(
                not self._are_groups(name, frame[name], is_first),
                f"In {self._where}, rows with the same {name!r} tend to have the same label. If "
                "they belong together, as a patient's visits do, held-out rows would look easier "
                f"than new ones: give --group-column {shlex.quote(name)}. If new rows will have "
                f"the same values of it, give {_flag(kinds[name], [name])}.",
            )

    def tells_nothing(self, cells: pd.Series) -> bool:
        """Of a category of many values, which would make every model slow."""
        if cells.dtype.kind == "f" or len(self._names) < 2:
            return False
        counts = np.bincount(codes := cells.iloc[self._rows].factorize()[0])
        if (counts >= FEWEST_ROWS).sum() <= _MANY_CATEGORIES:
            return False
        commonest = np.where(np.isin(codes, np.argsort(-counts)[:_COMMONEST]), codes, -1)
        return not any(leaks.is_informative(own, self._classes, 3) for own in (codes, commonest))

    def _sample(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None]:
        chosen = leaks.sampled(np.arange(len(self._rows)), frame.shape[1])
        amounts = None if self._amounts is None else self._amounts[chosen]
        return frame.iloc[self._rows[chosen]], self._classes[chosen], amounts

    def _is_named(self, name: str) -> bool:
        own, label = ({*re.split(r"[\W_]+", n.lower())} for n in (name, self._label_column))
        is_variant = bool(own & label) and own ^ label <= _WORDS_OF_VARIANTS
        return is_variant or bool(_NAME_OF_LABELS.fullmatch(name))

    def _missed_by_name(self, cells: pd.Series, classes: np.ndarray) -> float:
        """Of taking the cells themselves for the labels."""
        if cells.dtype != object and not 1 / 3 <= cells.nunique() / len(self._names) <= 3:
            return np.inf
        codes, keys = _keys(cells)
        return leaks.share_of_mistakes(
            (self._names.get_indexer(keys)[codes] == classes).sum(), classes
        )

    def _mentions(self, texts: pd.Series) -> np.ndarray:
        """The first class that each text names, or else the text itself if texts recur."""
        if 2 * texts.nunique() < (texts != "").sum():
            return texts.to_numpy()
        known = set(self._names)
        words = (map(spelling_key, re.findall(r"[\w-]+", text[:300])) for text in texts)
        return np.array([next(filter(known.__contains__, own), "") for own in words], object)

    def _are_groups(self, name: str, cells: pd.Series, is_used: np.ndarray | None) -> bool:
        """Whether rows that share one of many values agree on the label far beyond chance."""
        is_number, is_id = cells.dtype.kind == "f", bool(ID_NAME.fullmatch(name))
        if is_number and (cells[:100] % 1 > 0).any():
            return False
        codes, values = (cells if is_number else cells.mask(cells == "")).factorize(sort=is_number)
        if len(values) < max(_FEWEST_GROUPS, 2 * len(self._names)):
            return False
        most = max(len(values) * _MOST_ROWS // len(codes), _FEWEST_GROUPS)
        rows = np.random.default_rng(0).permutation(
            np.flatnonzero(is_used & (codes >= 0) & (codes % (len(values) // most + 1) == 0))
        )
        rows = rows[np.argsort(codes[rows], kind="stable")]
        classes, is_pair = self._classes[rows], np.diff(codes[rows]) == 0
        if is_pair.sum() < max(_FEWEST_GROUPS, len(rows) / (10 if is_id else 4)) or is_pair.all():
            return False
        agrees, chance = np.diff(classes) == 0, ((np.bincount(classes) / len(rows)) ** 2).sum()
        pairs = is_pair.sum()
        if is_number and not is_id:  # the labels of a measurement also agree with the next value's
            chance, pairs = max(chance, agrees[~is_pair].mean()), min(pairs, (~is_pair).sum())
        excess, error = agrees[is_pair].mean() - chance, (chance * (1 - chance) / pairs) ** 0.5
        least = _AGREEMENT_OF_IDS if is_id else _AGREEMENT_OF_GROUPS
        return bool(excess > max(least * (1 - chance), 4 * error))


def _keys(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Factorises, whatever the spelling."""
    codes, values = (as_text(cells) if cells.dtype == object else cells).factorize(
        use_na_sentinel=False
    )
    merged, keys = pd.Index(
        [spelling_key(v) for v in as_text(pd.Series(values))], object
    ).factorize()
    return merged[codes], keys


def _flag(kind: str, names: Sequence[str]) -> str:
    return f"--{kind}-columns {shlex.quote(','.join(names))}"
