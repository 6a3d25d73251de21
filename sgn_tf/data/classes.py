"""Warns of classes that the user may not have meant."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

import numpy as np

from sgn_tf._util.errors import some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Label
from sgn_tf.data.labels import lookalikes
from sgn_tf.data.words import MISSING, UNKNOWN

_NUMBER = re.compile(r"-?[0-9]{1,300}(?:[.,][0-9]+)?")
_HIGH_MARKS = (99, 255, 999, 9999)
_JOINTS = (r"\s*[,;|]\s*", r"\s*[/+&]\s*|\s+and\s+", r"\s+")


def warn_of_classes(names: Sequence[Label], train: Examples, validation: Examples | None) -> None:
    texts = [str(name) for name in names]
    if groups := lookalikes(names):
        log.warning(
            "Some labels differ only in case, spaces or spelling, and count as separate classes: "
            f"{some(groups, 10)}. If they mean the same, spell them alike."
        )
    if marks := _marks_of_none(texts):
        flags = " ".join(f"--unlabelled={shlex.quote(mark)}" for mark in marks[:5])
        log.warning(
            f"Labels that may mean 'no label' count as classes: {some(map(repr, marks))}. If they "
            f"mean that, give {flags}."
        )
    if joined := _joined(texts):
        log.warning(
            f"Some labels seem to join other labels: {some(map(repr, joined))}. Each counts as a "
            "class of its own, since a row has one class. To set such rows aside, name their "
            "labels in --unlabelled."
        )
    _warn_of_small_classes(names, train, validation)


def _warn_of_small_classes(
    names: Sequence[Label], train: Examples, validation: Examples | None
) -> None:
    trained = np.bincount(train.labels, minlength=len(names))
    counts = trained + (np.bincount(validation.labels, minlength=len(names)) if validation else 0)
    if np.count_nonzero(counts) > max(counts.sum() / 2, 10):
        log.warning(
            f"{counts.sum():,} rows hold {np.count_nonzero(counts):,} different labels. Is this "
            "the right label column? --label-column names another."
        )
    elif len(alone := np.flatnonzero((counts == 1) & (trained == 1))):
        log.warning(
            "Each of these labels occurs only once, and still is a class: "
            f"{some(repr(names[k]) for k in alone.tolist())}."
        )
    if len(absent := np.flatnonzero(trained == 0)):
        log.warning(
            "These classes have no training rows, so the model cannot learn them: "
            f"{some(repr(names[k]) for k in absent.tolist())}. Give them some, or name them "
            "in --unlabelled."
        )


def _marks_of_none(texts: Sequence[str]) -> list[str]:
    marks = [t for t in texts if t.strip().lower() in MISSING or re.fullmatch(UNKNOWN, t.lower())]
    numbers = sorted((float(t.replace(",", ".")), t) for t in texts if _NUMBER.fullmatch(t))
    if len(texts) < 3 or not numbers:  # -1 and 1 are the usual names of two classes
        return marks
    (lowest, name), *above = numbers
    if lowest < 0 and all(value >= 0 for value, _ in above):
        marks.append(name)
    *below, (highest, name) = numbers
    if highest in _HIGH_MARKS and all(4 * value < highest for value, _ in below):
        marks.append(name)
    return marks


def _joined(texts: Sequence[str]) -> list[str]:
    """The labels that are lists of others, however they are written."""

    def bare(text: str) -> str:
        return re.sub(r"[\[\](){}'\"]", "", text).strip().lower()

    known = set(map(bare, texts))

    def is_joined(text: str) -> bool:
        lists = (set(re.split(joint, bare(text))) for joint in _JOINTS)
        return any(len(parts) > 1 and parts <= known for parts in lists)

    # Among half stars, 1,5 is no list.
    return [t for t in texts if is_joined(t) and not re.fullmatch("[0-9],5", t)]
