"""What a model thinks of each given label, in memory that does not grow with the classes."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import atomic_path

_MOST_RIVALS = 5


class Opinions(NamedTuple):
    labels: np.ndarray  # [N] given classes
    rivals: np.ndarray  # [N, R] the likeliest other classes, best first
    leads: np.ndarray  # [N, R] their logits less the given label's

    @classmethod
    def of(cls, logit_batches: Iterable[np.ndarray], labels: np.ndarray) -> Opinions:
        parts, start = [], 0
        for logits in logit_batches:
            given = labels[start : start + len(logits), None]
            leads = logits - np.take_along_axis(logits, given, axis=1)
            np.put_along_axis(leads, given, -np.inf, axis=1)
            classes = np.broadcast_to(np.arange(logits.shape[1]), logits.shape)
            parts.append(cls.best(given[:, 0], classes, leads, logits.shape[1] - 1)[1:])
            start += len(logits)
        return cls(labels, *map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def best(
        cls, labels: np.ndarray, classes: np.ndarray, leads: np.ndarray, most: int
    ) -> Opinions:
        """Of candidate `classes` in any order, of which each row has `most` with finite leads."""
        count = min(_MOST_RIVALS, most)
        places = np.argpartition(-leads, count - 1, axis=1)[:, :count]
        order = np.argsort(-np.take_along_axis(leads, places, axis=1), axis=1, kind="stable")
        places = np.take_along_axis(places, order, axis=1)
        return cls(labels, *(np.take_along_axis(part, places, 1) for part in (classes, leads)))

    @classmethod
    def joined(cls, parts: Sequence[Opinions]) -> Opinions:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, positions: np.ndarray) -> Opinions:
        return Opinions(*(part[positions] for part in self))

    def leads_of(self, classes: np.ndarray) -> np.ndarray:
        """For `classes` [N, C]. One that is not among the rivals gets the last rival's lead."""
        found = np.where(classes == self.labels[:, None], 0, self.leads[:, -1:])
        for rival, lead in zip(self.rivals.T[:-1], self.leads.T, strict=False):
            found = np.where(classes == rival[:, None], lead[:, None], found)
        return found

    def with_leads(self, leads: np.ndarray) -> Opinions:
        return Opinions.best(self.labels, self.rivals, leads, leads.shape[1])

    def mixed(self, other: Opinions, share: float) -> Opinions:
        """The weighted mean of the logits, with this share from `other`."""
        classes = np.hstack([self.rivals, other.rivals])
        leads = (1 - share) * self.leads_of(classes) + share * other.leads_of(classes)
        width = self.rivals.shape[1]
        for rival in self.rivals.T:
            leads[:, width:][other.rivals == rival[:, None]] = -np.inf
        return Opinions.best(self.labels, classes, leads, width)

    def about(self, labels: np.ndarray) -> Opinions:
        """The same logits, measured from other labels."""
        if np.array_equal(labels, self.labels):
            return self
        classes = np.column_stack([self.labels, self.rivals])
        leads = np.pad(self.leads, [(0, 0), (1, 0)]) - self.leads_of(labels[:, None])
        leads[classes == labels[:, None]] = -np.inf
        return Opinions.best(labels, classes, leads, self.rivals.shape[1])

    def dense(self, num_classes: int) -> np.ndarray:
        """Logits [N, K]."""
        logits = np.repeat(self.leads[:, -1:], num_classes, axis=1)
        np.put_along_axis(logits, self.rivals, self.leads, axis=1)
        np.put_along_axis(logits, self.labels[:, None], 0, axis=1)
        return logits

    @property
    def disagrees(self) -> np.ndarray:
        return self.leads[:, 0] > 0

    @property
    def predicted(self) -> np.ndarray:
        return np.where(self.disagrees, self.rivals[:, 0], self.labels)

    @property
    def sureness(self) -> np.ndarray:
        """The gap between the two largest logits, whichever label was given."""
        largest = np.sort(np.pad(self.leads[:, :2], [(0, 0), (0, 1)]), axis=1)
        return largest[:, -1] - largest[:, -2]

    @property
    def spread(self) -> float:
        """The median gap between a row's largest logit and its fifth, given six classes or more.

        Unlike sureness, it stays wide where noise makes two classes about as likely.
        """
        ranked = np.sort(np.pad(self.leads, [(0, 0), (0, 1)]), axis=1)
        return float(np.median(ranked[:, -1] - ranked[:, 1]))


def save_opinions(path: Path, opinions: Mapping[str, Opinions]) -> None:
    arrays = {
        f"{key}/{name}": values
        for key, split in opinions.items()
        for name, values in split._asdict().items()
    }
    with atomic_path(path) as partial:
        np.savez(partial, allow_pickle=False, **arrays)


def load_opinions(path: Path) -> dict[str, Opinions]:
    """Empty if the run kept none."""
    if not path.exists():
        return {}
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            keys = {name.partition("/")[0] for name in stored}
            return {k: Opinions(*(stored[f"{k}/{f}"] for f in Opinions._fields)) for k in keys}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise SgnError(f"Cannot read {path}: {error}.") from error
