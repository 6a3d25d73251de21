"""A whole audit, in one direction: held-out scores, checks, the noise model, verdicts, files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sgn_tf._util.lazy import resolved
from sgn_tf._util.publishing import discard, together
from sgn_tf.auditing.auditor import Auditor, Inferred
from sgn_tf.auditing.checks.annotators import Poll
from sgn_tf.auditing.checks.health import examine, health_of
from sgn_tf.auditing.earlier import require_same_audit, stored_round
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.result import LabelAudit
from sgn_tf.auditing.stored import Stored, key_of
from sgn_tf.auditing.traits import categories_of, vectors_of
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.warnings import warnings_so_far
from sgn_tf.noise.posterior import Posterior
from sgn_tf.review.decisions.beside import carried_beside
from sgn_tf.review.decisions.decision import Decided
from sgn_tf.review.decisions.remembered import remember
from sgn_tf.review.identity import audit_id, audited_splits, coded
from sgn_tf.review.outset import Outset
from sgn_tf.review.progress import Progress
from sgn_tf.review.rounds import Known, earlier_decisions, joined
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.review.verdicts import Verdicts, verdicts_from
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets import target_of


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
    auditor = _auditor(dataset)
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
    stored = stored._replace(labels_from=evidence.labels_from or stored.labels_from)
    stored = auditor.completed(evidence, stored)
    findings = examine(evidence, stored.remoteness)
    known = before if decided is None else auditor.heeded(before, Known.of(dataset, decided))
    is_stray = findings.has("blank", "outlier")
    # A sample that a person may have decided must outlast any change in the scores.
    check, first = stored.spot_check, None
    if check is None:
        first = auditor.infer(dataset, stored, before)
        chances = verdicts_from(first.posterior, before, is_stray, first.by_votes).probabilities
        check = SpotCheck.draw(chances, before, evidence.seed)
        stored = stored._replace(spot_check=check)
    latest = stored if known is before else auditor.ask_again(evidence, stored, known)
    inferred = first if first and known is before else auditor.infer(dataset, latest, known)
    if dataset.uncoded:  # suggestions and decisions may be labels that no row has
        given = (one.label for one in (decided or {}).values() if one.label is not None)
        dataset = replace(dataset, class_names=tuple(dict.fromkeys([*inferred.names, *given])))
    is_copy = (before.verified & ~before.vouched).any() and not dataset.options.get("noise")
    if vectors is None and (run or decided or is_copy):
        vectors = vectors_of(
            evidence, findings.survey, [] if dataset.uncoded else [*stored.scores.values()]
        )
    outset = Outset(
        rows=joined(dataset, "rows"),
        class_names=dataset.class_names,
        known=before,
        posterior=inferred.posterior,
        surprise=inferred.surprise(),
        by_votes=inferred.by_votes,
        is_stray=is_stray,
        is_spare=findings.is_spare,
        spot_check=check,
        vectors=vectors or (),
        categories=categories_of(dataset),
        carried=carried_beside(dataset.origin, len(before.labels)) if is_copy else None,
    )
    standing = Progress(outset).after(decided or {})
    verdicts = _described(standing.verdicts, dataset, latest, inferred, standing.posterior)
    said = decided.warnings if decided else ()
    verdicts = replace(verdicts, review=standing.summary(), warnings=[*said, *verdicts.warnings])
    if facts := stored.request.get("model"):
        verdicts = auditor.with_model(verdicts, facts, outset, standing.known)
    health = health_of(findings, inferred.among(~standing.known.verified))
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
    dataset, model = evidence.dataset, evidence.model
    inputs = [split.inputs for split in audited_splits(dataset)]
    stored = Stored(
        scores={},
        rows=joined(dataset, "rows"),
        groups=evidence.groups,
        labels_from=evidence.labels_from or evidence.usual_labels_from,
    )
    stored = _auditor(dataset).ask(evidence, stored)
    remarks = [*evidence.remarks, *(model.remarks(inputs) if model else ())]
    return stored._replace(warnings=[*remarks, *warnings_so_far()])


def judged(dataset: Dataset, stored: Stored, known: Known) -> tuple[Verdicts, Poll | None]:
    """By the noise model alone, without checks or a review."""
    inferred = _auditor(dataset).infer(dataset := coded(dataset), stored, known)
    is_stray = np.zeros(len(known.labels), bool)
    found = verdicts_from(inferred.posterior, known, is_stray, inferred.by_votes)
    return _described(found, dataset, stored, inferred, inferred.posterior), inferred.votes


def _auditor(dataset: Dataset) -> Auditor:
    return resolved(target_of(dataset).auditor)()


def _described(
    found: Verdicts, dataset: Dataset, stored: Stored, inferred: Inferred, posterior: Posterior
) -> Verdicts:
    """With what the verdicts rest on."""
    names = list(dict.fromkeys(name.partition(",")[0] for name in stored.scores))
    basis = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "no model"
    if inferred.by_votes:
        basis = f"the votes, with {basis}" if names else "the votes"
    fitted = dict(inferred.fitted(posterior))
    said = [*dataset.warnings, *stored.warnings, *warnings_so_far(), *found.warnings]
    warnings = list(dict.fromkeys(said))
    return replace(found, basis=basis, line=inferred.line, noise_model=fitted, warnings=warnings)
