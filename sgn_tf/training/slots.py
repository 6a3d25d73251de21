"""The learners and the blend of a `SlotTarget`'s run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.inputs import Inputs
from sgn_tf.learners.problem import Learned, stacked_rows
from sgn_tf.runs.directory import Record
from sgn_tf.targets.slots import SlotTarget
from sgn_tf.training.blending import Blend
from sgn_tf.training.fitted import Fitted
from sgn_tf.training.plan import Plan
from sgn_tf.training.scoring import unseen_splits


class SlotFinisher:
    def __init__(self, plan: Plan, dataset: Dataset) -> None:
        assert isinstance(plan.target, SlotTarget)
        self._plan, self._dataset, self._target = plan, dataset, plan.target
        self._taught: dict[str, Learned] = {}
        self._learns_validation = bool(dataset.validation) and not dataset.has_own_validation

    def likeliest_labels(self, frozen: Fitted) -> np.ndarray:
        train = self._dataset.train
        if not (scores := frozen.held_out(train)):
            return train.labels
        known = self._target.known_slots(len(train), train.verified)
        found = self._target.suspect(scores, train.labels, known, "judgement")
        labels, is_gain = train.labels.copy(), found.gains > 0.5
        labels[is_gain] = found.suggested[is_gain]
        return labels

    def teach(self) -> Any:
        """By the training rows alone, so that the validation rows can still judge the network."""
        self._taught = self._learn([train := self._dataset.train], self._learns_validation)
        scores = {name: found.held_out for name, found in self._taught.items()}
        return self._target.teach(scores, train.labels) if scores else None

    def check(self, outputs: Callable[[Inputs], Iterator[np.ndarray]]) -> Record:
        return {"logit_scale": 1.0}

    def finish(self, fitted: Fitted) -> Fitted:
        dataset, target = self._dataset, self._target
        splits = [split for split in (dataset.train, dataset.validation) if split]
        learned, scores = self._served(splits) if self._plan.training.learners else ({}, {})
        # Without validation rows, a few of the others tell the outputs' width.
        judged = dataset.validation or dataset.train.sample(2)
        outputs = np.concatenate([*fitted.network_logits(judged.inputs)])
        labels = np.concatenate([split.labels for split in splits])
        mixing = target.mix(scores, labels, outputs[: len(dataset.validation or ())])
        spans = slice(len(dataset.train)), slice(len(dataset.train), None)
        blend = Blend(
            {name: target.arrays_of(found.model) for name, found in learned.items()},
            {name: np.asarray(values) for name, values in mixing.items()},
            {
                split.fingerprint(): {name: own[span] for name, own in scores.items()}
                for split, span in zip(splits, spans, strict=False)
            },
        )
        fitted = replace(fitted, blend=blend)
        if not scores or (predictions := target.without_network(scores, mixing)) is None:
            unseen = unseen_splits(fitted, dataset) or [dataset.train]
            predictions = np.concatenate([*map(fitted.held_out_probabilities, unseen)])
            labels = np.concatenate([split.labels for split in unseen])
        metrics = fitted.metrics | dict(
            target.rule(predictions, labels, self._plan.training.optimize)
        )
        metrics["network_share"] = float(mixing["network_share"])
        if learned:
            own = ("validation_", "test_")
            metrics["network"] = {k: v for k, v in fitted.metrics.items() if k.startswith(own)}
        return replace(fitted, metrics=metrics)

    def _served(self, splits: list[Examples]) -> tuple[dict[str, Learned], dict[str, np.ndarray]]:
        """The learners, and their held-out scores. None learns a source's own validation split."""
        if self._learns_validation:
            learned = self._learn(splits)
            return learned, {name: found.held_out for name, found in learned.items()}
        learned = self._taught or self._learn(splits[:1])
        rest = [self._plan.architecture.features(split.inputs) for split in splits[1:]]
        return learned, {
            name: np.concatenate([found.held_out, *map(found.model.logits, rest)])
            for name, found in learned.items()
        }

    def _learn(self, splits: Sequence[Examples], is_draft: bool = False) -> dict[str, Learned]:
        groups = [split.groups for split in splits if split.groups is not None]
        return self._target.learned(
            stacked_rows(self._plan.architecture.features(split.inputs) for split in splits),
            np.concatenate([split.labels for split in splits]),
            np.concatenate(groups) if groups else None,
            not splits[0].inputs.show_their_class,
            self._plan.training.seed,
            self._taught,
            is_draft,
        )
