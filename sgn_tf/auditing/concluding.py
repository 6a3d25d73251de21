"""A whole audit, in one direction: held-out scores, checks, the noise model, verdicts, files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from sgn_tf._util.publishing import discard, together
from sgn_tf.auditing.checked_model import with_model
from sgn_tf.auditing.checks.annotators import Poll, poll
from sgn_tf.auditing.checks.health import examine, health_of
from sgn_tf.auditing.earlier import require_same_audit, stored_round
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges import held_out_scores
from sgn_tf.auditing.result import LabelAudit
from sgn_tf.auditing.stored import Stored, key_of
from sgn_tf.auditing.traits import categories_of, vectors_of
from sgn_tf.data.dataset import Dataset
from sgn_tf.noise.lessons import surprise_of
from sgn_tf.noise.posterior import Posterior, infer_classes, true_class_stack
from sgn_tf.review.decisions.beside import carried_beside
from sgn_tf.review.decisions.decision import Decided
from sgn_tf.review.decisions.remembered import remember
from sgn_tf.review.identity import audit_id, audited_splits
from sgn_tf.review.outset import Outset
from sgn_tf.review.progress import Progress
from sgn_tf.review.rounds import Known, earlier_decisions, joined
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.review.verdicts import Verdicts, verdicts_from
from sgn_tf.runs.directory import RunDirectory

# A matrix of more classes would swamp `summary.json`.
_MOST_CLASSES_LISTED = 100


def conclude(
    evidence: Evidence,
    *,
    decided: Decided | None = None,
    stored: Stored | None = None,
    run: RunDirectory | None = None,
    saves: bool = True,
    request: Mapping[str, Any] | None = None,
    index: Any = None,
    overwrite: bool = False,
) -> LabelAudit:
    """With a `stored` first round, the judges are asked only about what has been `decided` since.

    `request` is kept with the evidence, and `index` names the rows of the user's DataFrame.
    """
    dataset, before = evidence.dataset, evidence.known
    if run and saves:
        run.require_room_for_audit()
        if stored is None and not overwrite:
            require_same_audit(run, dataset, is_own=bool(request))
    # The vectors may have come from features that are not at hand now.
    vectors = Outset.load(run.outset).vectors if stored and run and run.outset.exists() else None
    if stored is None:
        key = key_of(audit_id(dataset), before) if run else ""
        stored = first_round(evidence)._replace(
            key=key, request=dict(request or {}), remoteness=evidence.remoteness
        )
        if run and decided is not None and (last := stored_round(run, dataset)):
            stored = stored._replace(spot_check=last.spot_check, labels_from=last.labels_from)
    stored = _assuming(stored, evidence)
    findings = examine(evidence, stored.remoteness)
    known = before if decided is None else Known.of(dataset, decided)
    is_stray = findings.has("blank", "outlier")
    # A sample that a person may have decided must outlast any change in the scores.
    check, first = stored.spot_check, None
    if check is None:
        first = _inferred(dataset, stored, before)
        chances = verdicts_from(first[0], before, is_stray, first[1] is not None).probabilities
        check = SpotCheck.draw(chances, before, evidence.seed)
        stored = stored._replace(spot_check=check)
    latest = stored if known is before else _judged_again(evidence, stored, known)
    posterior, votes = first if first and known is before else _inferred(dataset, latest, known)
    is_copy = (before.verified & ~before.vouched).any() and not dataset.options.get("noise")
    if vectors is None and (run or decided or is_copy):
        vectors = vectors_of(evidence, findings.survey, [*stored.scores.values()])
    outset = Outset(
        rows=joined(dataset, "rows"),
        class_names=dataset.class_names,
        known=before,
        posterior=posterior,
        surprise=surprise_of([*latest.scores.values()], posterior),
        by_votes=votes is not None,
        is_stray=is_stray,
        is_spare=findings.is_spare,
        spot_check=check,
        vectors=vectors or (),
        categories=categories_of(dataset),
        carried=carried_beside(dataset.origin, len(before.labels)) if is_copy else None,
    )
    standing = Progress(outset).after(decided or {})
    verdicts = _described(standing.verdicts, dataset, latest, standing.posterior, votes)
    said = decided.warnings if decided else ()
    verdicts = replace(verdicts, review=standing.summary(), warnings=[*said, *verdicts.warnings])
    if facts := stored.request.get("model"):
        verdicts = with_model(verdicts, facts, outset, standing.known)
    health = health_of(findings, stored.unlabelled, votes)
    audit = LabelAudit(dataset, verdicts, run, health, decided or earlier_decisions(dataset), index)
    if run and saves:
        with run.locked(), together():
            remember(run, audit.summary["audit_id"], decided, said)
            stored.save(run.evidence)
            outset.save(run.outset)
            audit._save(run)
            discard(run.outdated)
    return audit


def first_round(evidence: Evidence) -> Stored:
    """Asks the judges."""
    dataset, model, known = evidence.dataset, evidence.model, evidence.known
    said, rows, spare = held_out_scores(evidence), len(known.labels), dataset.unlabelled
    inputs = [split.inputs for split in audited_splits(dataset)]
    stored = Stored(
        scores={name: v if v.shape[0] == rows else v[:rows] for name, v in said.items()},
        rows=joined(dataset, "rows"),
        groups=evidence.groups,
        labels_from=evidence.usual_labels_from,
        warnings=[*evidence.remarks, *(model.remarks(inputs) if model else ())],
    )
    stored = _assuming(stored, evidence)
    if spare and model:
        return stored._replace(unlabelled=model.probabilities(spare.inputs))
    if spare and said and all(v.shape[0] == rows + len(spare) for v in said.values()):
        stack = true_class_stack([*stored.scores.values()], _posterior(dataset, stored, known))
        logits = stack.logits([v[rows:] for v in said.values()])
        return stored._replace(unlabelled=softmax(logits, axis=1))
    return stored


def judged(dataset: Dataset, stored: Stored, known: Known) -> tuple[Verdicts, Poll | None]:
    """By the noise model alone, without checks or a review."""
    posterior, votes = _inferred(dataset, stored, known)
    found = verdicts_from(posterior, known, np.zeros(len(known.labels), bool), votes is not None)
    return _described(found, dataset, stored, posterior, votes), votes


def _inferred(dataset: Dataset, stored: Stored, known: Known) -> tuple[Posterior, Poll | None]:
    posterior, prior = _posterior(dataset, stored, known), None
    if dataset.train.votes is None:
        return posterior, None
    if posterior.knows:
        scores = [*stored.scores.values()]
        batches = true_class_stack(scores, posterior).batches(scores)
        prior = np.concatenate([probabilities for _, probabilities in batches])
    votes = poll(dataset, prior)
    return posterior.believing(votes.consensus) if votes else posterior, votes


def _described(
    found: Verdicts, dataset: Dataset, stored: Stored, posterior: Posterior, votes: Poll | None
) -> Verdicts:
    """With what the verdicts rest on."""
    names = list(dict.fromkeys(name.partition(",")[0] for name in stored.scores))
    basis = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "no model"
    if votes:
        basis = f"the votes, with {basis}" if names else "the votes"
    is_listed = dataset.num_classes <= _MOST_CLASSES_LISTED
    fitted = {
        "labels_from": stored.labels_from,
        "weights": dict(zip(stored.scores, posterior.stack.weights.tolist(), strict=False)),
        "noise_matrix": posterior.noise_matrix().round(4).tolist() if is_listed else None,
    }
    warnings = [*dataset.warnings, *stored.warnings, *found.warnings]
    return replace(found, basis=basis, noise_model=fitted, warnings=warnings)


def _assuming(stored: Stored, evidence: Evidence) -> Stored:
    """With the user's `labels_from`, if they gave one, and the twins that it needs."""
    stored = stored._replace(labels_from=evidence.labels_from or stored.labels_from)
    if stored.labels_from == "judgement" and stored.twins is None:
        return stored._replace(twins=evidence.twins)
    return stored


def _judged_again(evidence: Evidence, stored: Stored, known: Known) -> Stored:
    """By the judges that can learn the labels that a person gave."""
    if not evidence.can_learn or np.array_equal(known.taught, evidence.known.taught):
        return stored
    again, rows = held_out_scores(evidence.after(known)), len(known.labels)
    return stored._replace(scores={**stored.scores, **{n: again[n][:rows] for n in again}})


def _posterior(dataset: Dataset, stored: Stored, known: Known) -> Posterior:
    silent = np.broadcast_to(np.float32(0), (len(known.labels), dataset.num_classes))
    return infer_classes(
        [*stored.scores.values()] or [silent],
        known.first,
        stored.labels_from,
        groups=stored.groups,
        twins=stored.twins,
        verified=known.vouched,
    )
