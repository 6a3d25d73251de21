"""The target whose label is a set of tags: booleans [N, T]."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from sgn_tf._util.display import short_name
from sgn_tf._util.errors import SgnError, require, some, unknown_name
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Label
from sgn_tf.data.labels import NO_SPANS, find_classes, positions_in, typed_labels
from sgn_tf.data.options import ReadOptions
from sgn_tf.data.words import MISSING, NO_LABEL
from sgn_tf.learners.problem import Learned, Model
from sgn_tf.targets.base import Arrays, Record, Tensor
from sgn_tf.targets.slots import Agreed, Rows, SlotTarget, Suspicion
from sgn_tf.targets.tags import cells as reading
from sgn_tf.targets.tags.cells import EMPTY, JOINT, NO_TAGS
from sgn_tf.targets.tags.learners import fit_learners
from sgn_tf.targets.tags.metrics import best_f1, plot_tags, tag_metrics, tag_report
from sgn_tf.targets.tags.noise import any_of, consensus, infer_tags
from sgn_tf.targets.tags.stacking import fit_mixing, fit_stack, shares_of, stacked

MOST_TAGS = 1_000
_FEWEST_IN_STRATUM = 10


@dataclass(frozen=True, kw_only=True)
class Tags(SlotTarget):
    name = "tags"
    goal = ("f1", True)
    title, slot_noun = "Tags:", "tag"
    methods: ClassVar = {"sgn": "sgn_tf.targets.tags.network:TagSGN"}

    # How the source writes a label: as a list, or as text with this joint, or this for no tags.
    as_lists: bool = False
    joint: str = JOINT
    no_tags: str = ""

    @classmethod
    def is_plain(cls, cells: np.ndarray, options: ReadOptions) -> bool:
        return reading.are_tags(cells)

    @classmethod
    def tidied(cls, cells: np.ndarray, options: ReadOptions) -> np.ndarray:
        return reading.tidied(cells, options)

    @classmethod
    def of(cls, cells: np.ndarray, options: ReadOptions) -> Self:
        rows, kept = Counter(cells.tolist()), options.class_label
        texts = [str(cell) for cell in rows if reading.listed(cell) is None]
        joint = reading.joint_of([text for text in texts if text not in kept])
        doubtful = [t for t in texts if t.lower() in MISSING or re.fullmatch(NO_LABEL, t.lower())]
        doubtful = [t for t in doubtful if t not in kept and reading.tags_in(t, JOINT)]
        require(
            not (doubtful and options.asks),
            f"Labels such as {some(map(repr, doubtful))} may mean 'not labelled'. If they do, name "
            "each in --unlabelled. If they are tags, name each in --class-label. For a row without "
            f"tags, write {NO_TAGS}.",
        )
        tags = {cell: reading.tags_in(cell, joint, kept) for cell in rows}
        repeating = sum(rows[cell] for cell, own in tags.items() if len({*own}) < len(own))
        require(2 * repeating <= len(cells), NO_SPANS)
        known = set(chain(*tags.values()))
        if texts:
            known = {part for tag in known for part in reading.pieces(tag, known)}
        require(
            len(known) <= MOST_TAGS,
            f"The labels hold {len(known):,} different tags, such as "
            f"{some(map(short_name, sorted(known)), 3)}, and the limit is {MOST_TAGS:,}. Remove "
            "the rarest, or name another --label-column.",
        )
        if joined := [tag for tag in known if JOINT in tag]:
            raise SgnError(f"Reports join tags by {JOINT!r}, so rename the tag {joined[0]!r}.")
        used = [tag for cell in cells for tag in tags[cell] if tag in known]
        empty = [
            cell for cell in rows if isinstance(cell, str) and cell != EMPTY and not tags[cell]
        ]
        lists = sum(rows[c] for c, own in tags.items() if own and reading.listed(c) is not None)
        require(
            len({frozenset(own) for own in tags.values()}) > 1,
            f"Every row has the same tags ({some(known) or 'none'}), so there is nothing to learn.",
        )
        return cls(
            names=find_classes([typed_labels(used)], options),
            as_lists=2 * lists > sum(rows[cell] for cell, own in tags.items() if len(own) > 1),
            joint=joint,
            no_tags=empty[0] if empty else "",
        )

    def parse(self, cells: np.ndarray) -> np.ndarray:
        labels, unknown = self._read(cells)
        if unknown:
            named = some(map(short_name, unknown), 10)
            log.warning(f"No training row has these tags, so they are left out: {named}.")
        return labels

    def decided(self, text: str) -> Label:
        labels, unknown = self._read(np.array([text], object))
        if unknown:
            raise unknown_name("tag", unknown[0], list(map(str, self.names)))
        return self.format(labels)[0]

    def slots_in(self, text: str) -> tuple[str, ...]:
        return tuple(map(str, self.values(self._read_one(self.decided(text))[None])[0]))

    def spliced(self, label: Label, slots: Sequence[str], source: Label | bool) -> Label:
        is_taken = [str(name) in slots for name in self.names]
        taken = source if isinstance(source, bool) else self._read_one(source)
        return self.format(np.where(is_taken, taken, self._read_one(label))[None])[0]

    def _read_one(self, label: Label) -> np.ndarray:
        """A formatted one."""
        tags = str(label).split(JOINT)
        return np.array([str(name) in tags for name in self.names])

    def _read(self, cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Labels, and the tags in the cells that are none of `names`."""
        names, places = set(map(str, self.names)), dict[Any, int]()
        rows = [places.setdefault(cell, len(places)) for cell in cells.tolist()]
        pairs = [
            (place, part)
            for cell, place in places.items()
            for tag in reading.tags_in(cell, self.joint, names)
            for part in ((tag,) if tag in names else reading.pieces(tag, names))
        ]
        owners, tags = np.array(pairs, object).reshape(-1, 2).T
        found = positions_in(self.names, tags, merges_spellings=True)
        labels = np.zeros((len(places), self.width), bool)
        labels[owners[found >= 0].astype(int), found[found >= 0]] = True
        return labels[rows], list(dict.fromkeys(tags[found < 0]))

    def format(self, labels: np.ndarray) -> list[Label]:
        return [JOINT.join(map(str, tags)) or NO_TAGS for tags in self.values(labels)]

    def values(self, labels: np.ndarray) -> list[list[Label]]:
        return [list(compress(self.names, row)) for row in labels.tolist()]

    def cell(self, label: Label) -> Any:
        tags = self.values(self.parse(np.array([label], object)))[0]
        return tags if self.as_lists else self.joint.join(map(str, tags)) or self.no_tags

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """By each row's rarest tag, of those that are common enough to be dealt out."""
        sizes = labels.sum(axis=0)
        order = np.argsort(sizes, kind="stable")[np.sum(sizes < _FEWEST_IN_STRATUM) :]
        rarest = np.column_stack([labels[:, order], np.ones(len(labels), bool)]).argmax(axis=1)
        return np.unique(rarest, return_inverse=True)[1]

    @property
    def subject(self) -> str:
        return f"{self.width:,} tags"

    def describe(self, labels: np.ndarray) -> str:
        return self.describe_all(labels, 12)

    def describe_all(self, labels: np.ndarray, most: int) -> str:
        sizes, bare = labels.sum(axis=0), np.sum(~labels.any(axis=1))
        order = np.argsort(-sizes, kind="stable")
        named = some((f"{short_name(self.names[k])} ({sizes[k]:,})" for k in order), most)
        mean = sizes.sum() / len(labels)
        return f"{self.subject}, {mean:.1f} a row, and {bare:,} rows with none: {named}"

    def facts(self, labels: np.ndarray) -> Record:
        sizes = zip(self.names, labels.sum(axis=0).tolist(), strict=True)
        return {"tags": [{"label": name, "rows": rows} for name, rows in sizes]}

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.float32)

    def progress(self, outputs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return {"f1": best_f1(outputs, labels)}

    def rule(self, predictions: np.ndarray, labels: np.ndarray, optimize: str | None) -> Record:
        """Calibrated probabilities reach their best F1 at a threshold of half that F1."""
        if not len(labels) or optimize == "accuracy":
            return {"thresholds": 0.5}
        if optimize == "balanced-accuracy":
            return {"thresholds": shares_of(labels).tolist()}
        return {"thresholds": best_f1(predictions, labels) / 2 or 0.5}

    def decode(self, predictions: np.ndarray, metrics: Record) -> np.ndarray:
        return predictions > np.float32(metrics.get("thresholds", 0.5))

    def columns(self, predictions: np.ndarray, metrics: Record, full: bool) -> Arrays:
        headers = [f"probability of {n}" if n in ("id", "label") else str(n) for n in self.names]
        return dict(zip(headers, predictions.T, strict=True)) if full else {}

    def reply(self, predictions: Tensor, metrics: Record) -> dict[str, Tensor]:
        from sgn_tf.targets.tags.network import joined_tags

        label = joined_tags(self.decode(predictions, metrics), self.names)
        return {"label": label, self.served_as: predictions}

    def metrics(self, predictions: np.ndarray, labels: np.ndarray, metrics: Record) -> Record:
        return tag_metrics(self.decode(predictions, metrics), labels, self.names)

    def shown(self, figure: float) -> str:
        return f"{figure:.1%}"

    def report(self, figures: Record, rows: str) -> list[Any]:
        return tag_report(figures, rows)

    def plot(
        self, predictions: np.ndarray, labels: np.ndarray, metrics: Record, path: Path
    ) -> None:
        plot_tags(predictions, self.decode(predictions, metrics), labels, path)

    def editor(self) -> Record:
        names = list(map(str, self.names))
        return {"kind": "toggles", "names": names, "joint": JOINT, "none": NO_TAGS}

    def consensus(
        self, items: np.ndarray, annotators: np.ndarray, votes: np.ndarray, count: int
    ) -> Agreed:
        return consensus(items, annotators, votes, count)

    def learn(self, rows: Rows) -> dict[str, Learned]:
        return fit_learners(rows, self.strata(rows.labels))

    def teach(self, scores: Arrays, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's held-out log-odds, and its probability of being wrong."""
        odds = stacked(scores, fit_stack(scores, labels))
        return odds, infer_tags(odds, labels, np.zeros(len(labels), bool)).cells

    def arrays_of(self, model: Model) -> Arrays:
        from sgn_tf.targets.tags.network import arrays_of

        return arrays_of(model)

    def mix(self, scores: Arrays, labels: np.ndarray, outputs: np.ndarray) -> Arrays:
        return fit_mixing(scores, labels, outputs)

    def without_network(self, scores: Arrays, mixing: Arrays) -> np.ndarray:
        return expit(stacked(scores, mixing))

    def combine(self, outputs: Tensor, scores: Mapping[str, Tensor], mixing: Arrays) -> Tensor:
        from sgn_tf.targets.tags.network import probabilities

        return probabilities(outputs, scores, mixing)

    def suspect(
        self, scores: Arrays, labels: np.ndarray, known: np.ndarray, labels_from: str = "outcome"
    ) -> Suspicion:
        scores = scores or {"": np.zeros(labels.shape, np.float32)}
        odds = stacked(scores, fit_stack(scores, labels))
        is_verified = (known == 0).all(axis=1)
        cells, is_judged = infer_tags(odds, labels, is_verified, labels_from == "judgement")
        cells = np.where(np.isnan(known), cells, known)
        worst, names = cells.max(axis=1), np.array(self.names, object)
        # Every change that is likelier right than wrong, or else the likeliest one.
        changed = (cells > 0.5) | ((cells == worst[:, None]) & (cells > 0))
        missing, extra = ((cells * side).sum(axis=0, dtype=float) for side in (~labels, labels))
        line = (
            f"The judges predict the given tags of unseen rows with a micro-F1 of "
            f"{best_f1(odds, labels):.1%}. They expect {missing.sum():,.0f} missing tags and "
            f"{extra.sum():,.0f} extra ones."
        )
        if unjudged := names[~is_judged].tolist():
            named = some(map(short_name, unjudged))
            line += f" They know too little to judge {len(unjudged):,} of the tags: {named}."
        return Suspicion(
            slots=cells,
            wrong=any_of(cells),
            suggested=labels ^ changed,
            gains=worst,
            disputed=np.any((odds > 0) != labels, axis=1),
            knows=bool(is_judged.any()),
            floor=float(np.mean(worst * (worst > 0.5))) / 2,
            line=line,
            fitted={
                "labels_from": labels_from,
                "missing": dict(zip(map(str, names), missing.round(1).tolist(), strict=True)),
                "extra": dict(zip(map(str, names), extra.round(1).tolist(), strict=True)),
                "unjudged_tags": unjudged,
            },
        )
