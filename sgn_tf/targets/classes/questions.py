"""Stops at labels that may be no classes: marks for no label, tags, votes and numbers."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Label
from sgn_tf.data.labels import NUMBER, NotClasses, are_blank, label_texts
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.words import MISSING, NO_LABEL

_LONGEST_LABEL = 1000
_LOW_MARKS, _HIGH_MARKS = (-1, -9, -99, -100, -999, -9999), (99, 255, 999, 9999)
_LIST_MARK = r"\s*[,;|#\n]\s*"
_JOINTS = (_LIST_MARK, r"\s*[/+&]\s*|\s+(?:and|or|-)\s+", r"[\s_-]+")
_FEW_NUMBERS = 20  # as half stars are
_FEW_ROWS = 5
_AS_CLASSES = "If each different label is a class, give --target class."


def ask_about_classes(
    names: Sequence[Label], counts: np.ndarray, test: Examples | None, options: ReadOptions
) -> None:
    """`counts` has the rows of each of `names`."""
    longest = max(map(str, names), key=len)
    require(
        len(longest) <= _LONGEST_LABEL,
        f"A label has {len(longest):,} characters, and the limit is {_LONGEST_LABEL:,}: "
        f"{longest[:40]!r}... Mend it, or name the right column in --label-column.",
    )
    texts = [str(name) for name in names]
    found = np.array(
        list(dict.fromkeys([*texts, *(label_texts(test.labels) if test else ())])), object
    )
    unsettled = set(found[~are_blank(found, options.class_label)].tolist())
    marks = [mark for mark in _marks_of_none(found.tolist()) if mark in unsettled]
    variety = f"{counts.sum():,} rows hold {len(names):,} different labels ({some(texts, 3)})"
    is_kept = np.array([text not in marks for text in texts])
    kept = list(compress(texts, is_kept))
    if not options.target and (joined := [text for text in _joined(kept) if text in unsettled]):
        raise NotClasses(
            f"Some cells hold several labels, such as {some(map(repr, joined), 3)}. If those are "
            "tags, give --target tags. Votes need --vote-columns. To set such rows aside, name "
            f"their labels in --unlabelled. {_AS_CLASSES}"
        )
    if not options.target and kept and _are_measurements(kept, counts[is_kept]):
        raise NotClasses(
            f"The labels look like measurements: {variety}. To predict them, give --target number. "
            f"{_AS_CLASSES}"
        )
    require(
        not marks or len(found) - len(marks) < 2,  # without them, nothing would be left to learn
        f"Labels such as {some(map(repr, marks))} may mean 'no label'. If they do, give "
        f"{_flags('unlabelled', marks)}. If they are classes, give {_flags('class-label', marks)}.",
    )
    if not options.target and len(names) > max(counts.sum() / 2, 10):
        raise NotClasses(
            f"{variety}. If these are ids or texts, name the right --label-column. {_AS_CLASSES}"
        )


def warn_of_small_classes(
    names: Sequence[Label], train: Examples, validation: Examples | None
) -> None:
    trained = np.bincount(train.labels, minlength=len(names))
    counts = trained + (np.bincount(validation.labels, minlength=len(names)) if validation else 0)
    if len(small := np.flatnonzero((counts == 1) | (trained == 0))):
        log.warning(
            "These classes have one row, or none for training, so the model cannot learn them: "
            f"{some(repr(names[k]) for k in small.tolist())}."
        )


def _flags(name: str, values: Sequence[str]) -> str:
    return " ".join(f"--{name}={shlex.quote(value)}" for value in values[:10])


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _marks_of_none(texts: Sequence[str]) -> list[str]:
    marks = [t for t in texts if t.strip().lower() in MISSING or re.fullmatch(NO_LABEL, t.lower())]
    marks += [text for text in texts if re.fullmatch(r"_+|\[\]|\{\}|\(\)", text)]
    if numbers := sorted((_number(text), text) for text in texts if NUMBER.fullmatch(text)):
        (lowest, name), *above = numbers
        if lowest in _LOW_MARKS and all(value >= 0 for value, _ in above):
            marks.append(name)
        *below, (highest, name) = numbers
        if highest in _HIGH_MARKS and all(4 * value < highest for value, _ in below):
            marks.append(name)
    return marks


def _joined(texts: Sequence[str]) -> list[str]:
    """The labels that list others, or list something that elsewhere stands in another place."""
    bare = {text: re.sub(r"[\[\](){}'\"]", "", text).strip().lower() for text in texts}
    known, places = set(bare.values()), defaultdict(set)
    for text in known:
        for place, part in enumerate(re.split(_LIST_MARK, text)):
            places[part].add(place)
    moving = {part for part, own in places.items() if part and len(own) > 1}

    def is_joined(text: str) -> bool:
        lists = [re.split(joint, text) for joint in _JOINTS]
        # A few of ImageNet's lists of synonyms share a word.
        is_list = len(lists[0]) > 1 and 10 * len(moving) > len(places) and moving & {*lists[0]}
        return bool(is_list) or any(len(parts) > 1 and {*parts} <= known for parts in lists)

    # Among half stars, 1,5 is no list.
    if all(re.fullmatch("-?[0-9]+(,[05]0?)?", text) for text in texts):
        return []
    return [text for text in texts if is_joined(bare[text]) or re.match(r"\{.*:.*,.*:", text)]


def _are_measurements(texts: Sequence[str], counts: np.ndarray) -> bool:
    """Many numbers are classes if they count from 0 or 1, or are codes that each recur."""
    bare = [re.sub(r"^[$€£¥₹]\s*|\s*[%$€£¥₹]$", "", text) for text in texts]
    is_number = np.array([bool(re.fullmatch(r"-?\d[\d.,\s'’]*", text)) for text in bare])
    # A few words, such as "on request", do not make classes of prices.
    if is_number.sum() > max(_FEW_NUMBERS, 0.9 * len(texts)):
        if any(compress(map(str.__ne__, bare, texts), is_number)):
            return True
        texts, counts = list(compress(texts, is_number)), counts[is_number]
    if not all(NUMBER.fullmatch(text) and not re.match("0[0-9]", text) for text in texts):
        return False
    numbers = np.array(list(map(_number, texts)))
    are_whole = (np.rint(numbers) == numbers).all()
    if len(texts) <= _FEW_NUMBERS:
        return not are_whole and len(texts) > max(counts.sum() / 2, 2)
    step = 1 if are_whole else np.diff(np.unique(numbers)).min(initial=1)
    density = step * len(texts) / (np.ptp(numbers) + step)
    are_counted = are_whole and 0 <= numbers.min() <= 1 and density >= 0.9
    return not are_counted and bool(density >= 0.5 or np.mean(counts < _FEW_ROWS) >= 0.1)
