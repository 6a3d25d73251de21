"""The `Auditor` of a `SlotTarget`, whose `Suspicion` becomes a choice between two labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf.auditing.auditor import Inferred
from sgn_tf.auditing.checked_model import unlike_warnings
from sgn_tf.auditing.checks.annotators import Poll, ranked
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges.network import retrained
from sgn_tf.auditing.stored import Stored
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.votes import ballots_of, voted_parts
from sgn_tf.noise.posterior import Posterior
from sgn_tf.noise.stacking import Stack
from sgn_tf.review.identity import audited_splits
from sgn_tf.review.outset import Outset
from sgn_tf.review.rounds import Known, joined
from sgn_tf.review.verdicts import Verdicts
from sgn_tf.targets import target_of
from sgn_tf.targets.base import Arrays
from sgn_tf.targets.reading import agreed
from sgn_tf.targets.slots import MODEL, SlotTarget, Suspicion

_IN_DOUBT = 0.2  # from this probability of being wrong, a slot is listed


class SlotAuditor:
    def heeded(self, before: Known, after: Known) -> Known:
        is_same = list(after.partial) == list(before.partial)
        return before if is_same else replace(before, partial=after.partial)

    def ask(self, evidence: Evidence, stored: Stored) -> Stored:
        (dataset, target), model = _uncoded(evidence.dataset), evidence.model
        stored = stored._replace(scores=_scores(evidence, dataset, target))
        if not (model and dataset.unlabelled):
            return stored
        predictions = model.probabilities(dataset.unlabelled.inputs)
        return stored._replace(unlabelled=target.decode(predictions, model.metrics))

    def completed(self, evidence: Evidence, stored: Stored) -> Stored:
        return stored

    def ask_again(self, evidence: Evidence, stored: Stored, known: Known) -> Stored:
        return stored

    def infer(self, dataset: Dataset, stored: Stored, known: Known) -> Inferred:
        read, target = _uncoded(dataset)
        labels, codes = joined(read, "labels"), known.labels
        scores = {name: np.asarray(own) for name, own in stored.scores.items()}
        checked = _checked(target, labels, known)
        found = _nothing(labels)
        if scores:
            found = target.suspect(scores, labels, checked, stored.labels_from)
        places = {name: place for place, name in enumerate(dataset.class_names)}

        def placed(others: np.ndarray) -> np.ndarray:
            return np.array([places.setdefault(x, len(places)) for x in target.format(others)])

        suggested, spare = placed(found.suggested), stored.unlabelled
        unlabelled = None if spare is None else (placed(spare), np.full(len(spare), np.nan))
        wrong = found.wrong.astype(float) * ~known.verified
        posterior = Posterior(
            np.column_stack([codes, suggested]),
            np.column_stack([1 - wrong, np.minimum(found.gains, wrong) * (suggested != codes)]),
            known.verified,
            np.where(found.disputed, -1, codes),
            Stack(np.empty(0), np.zeros(len(places))),
            bool(found.knows),
            float(found.floor),
        )
        return Inferred(
            posterior,
            tuple(places),
            lambda: logit(wrong.clip(1e-6, 1 - 1e-6)),
            lambda _: found.fitted,
            _poll(read, target),
            unlabelled=unlabelled,
            line=found.line,
            columns=found.columns,
            tables=_slots_in_doubt(target, labels, np.where(np.isnan(checked), found.slots, 0)),
        )

    def model_facts(
        self, dataset: Dataset, predictions: np.ndarray, metrics: Mapping[str, Any]
    ) -> dict[str, Any]:
        target = target_of(dataset)
        figures = target.metrics(predictions, dataset.train.labels, metrics)
        return {"metrics": figures, "line": target.report(figures, "rows as they are labelled")[0]}

    def with_model(
        self, verdicts: Verdicts, facts: Mapping[str, Any], outset: Outset, known: Known
    ) -> Verdicts:
        figures = {name: facts[name] for name in ("metrics", "unlike_training")}
        warnings = unlike_warnings(facts) + verdicts.warnings
        return replace(verdicts, line=facts["line"], warnings=warnings, model=figures)


def _uncoded(dataset: Dataset) -> tuple[Dataset, SlotTarget]:
    target = target_of(dataset)
    assert dataset.uncoded and isinstance(target, SlotTarget)
    return dataset.uncoded, target


def _checked(target: SlotTarget, labels: np.ndarray, known: Known) -> np.ndarray:
    """`SlotTarget.known_slots`."""
    checked = target.known_slots(len(labels), known.verified)
    if known.partial:
        positions, decided, slots = zip(*known.partial, strict=True)
        places = {str(name): place for place, name in enumerate(target.names)}
        changes = target.parse(np.array(decided, object)) != labels[list(positions)]
        for at, names, is_changed in zip(positions, slots, changes, strict=True):
            own = [places[name] for name in names]
            checked[at, own] = is_changed[own]
    return checked


def _slots_in_doubt(target: SlotTarget, labels: np.ndarray, wrong: np.ndarray) -> dict[str, Arrays]:
    """A verdict for each row and slot, where labels have several. The most suspect come first."""
    if not target.slot_noun:
        return {}
    listed = np.argwhere(wrong >= _IN_DOUBT)
    rows, slots = listed[np.argsort(-wrong[tuple(listed.T)], kind="stable")].T
    table = {
        "position": rows,
        target.slot_noun: np.array(target.names, object)[slots],
        "given": labels[rows, slots],
        "probability": wrong[rows, slots],
    }
    return {f"{target.slot_noun}s": table}


def _scores(evidence: Evidence, dataset: Dataset, target: SlotTarget) -> Arrays:
    labels, model, splits = joined(dataset, "labels"), evidence.model, audited_splits(dataset)
    require(
        evidence.estimator is None,
        "A scikit-learn model can judge only classes. Give its features as embeddings=....",
    )
    if evidence.probabilities is not None:
        return {MODEL: evidence.probabilities[: len(labels)]}
    if model and evidence.retrainings:
        rows, parts = [], []
        for again, unseen in retrained(model, evidence, evidence.retrainings):
            rows.append(unseen)
            parts.append(again.probabilities(dataset.train.inputs.take(unseen)))
        own = np.concatenate(parts)[np.argsort(np.concatenate(rows))]
        return {MODEL: np.concatenate([own, *map(model.held_out_probabilities, splits[1:])])}
    if model and all(held_out := [model.held_out(split) or {} for split in splits]):
        return {name: np.concatenate([part[name] for part in held_out]) for name in held_out[0]}
    if evidence.features is None:
        return {}
    log.info("Cross-validating quick models.")
    given = evidence.features, labels, evidence.groups, evidence.is_tabular, evidence.seed
    return {name: found.held_out for name, found in target.learned(*given).items()}


def _nothing(labels: np.ndarray) -> Suspicion:
    zeros = np.zeros(len(labels))
    return Suspicion(
        slots=np.zeros_like(labels, float).reshape(len(labels), -1),
        wrong=zeros,
        suggested=labels,
        gains=zeros,
        disputed=zeros > 0,
        knows=False,
        floor=0,
        line="No model could be fitted to these rows.",
    )


def _poll(dataset: Dataset, target: SlotTarget) -> Poll | None:
    if not (parts := voted_parts(dataset)):
        return None
    ballots, found = ballots_of(parts, ()), agreed(target, parts)
    table, weakest = ranked(ballots, found.accuracies, "Least reliable")
    line = (
        f"Annotators: {len(ballots.names):,} gave {len(ballots.items):,} votes, whose consensus "
        f"is each row's label.{weakest}"
    )
    cast = np.bincount(ballots.items, minlength=len(found.labels))
    return Poll(found.labels, {"votes": cast}, table, line, None)
