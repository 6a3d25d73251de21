"""`check_labels`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import Advised, require
from sgn_tf._util.lazy import resolved
from sgn_tf._util.validation import check_choice
from sgn_tf.auditing.checked_model import model_facts
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.result import LabelAudit
from sgn_tf.classifier import Classifier, served_model
from sgn_tf.data.profile import profile_of
from sgn_tf.data.warnings import recorded_warnings
from sgn_tf.label_audit import concluded, holding, index_of
from sgn_tf.noise.prior import LABELS_FROM
from sgn_tf.own_model import request_of
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.serving.client import probabilities
from sgn_tf.serving.judging import rows_to_check
from sgn_tf.serving.servable import Servable


@recorded_warnings()
def check_labels(
    model: Classifier | Servable | str | Path,
    data: Any,
    labels: Any = None,
    *,
    output: str | Path | None = None,
    decisions: Any = None,
    labels_from: str | None = None,
    same_units: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> LabelAudit:
    """Audits labelled rows that a model never saw, without training.

    Args:
        model: A trained `Classifier`, or the path of a run or an export.
        data: Anything that `load_dataset` reads, or a list of dicts. If it has a test split, only
            that is checked.
        labels: The labels, if `data` holds inputs alone.
        output: The folder for the audit's files. Without it, nothing is written.
        decisions: A review's decisions. With the spot check, they give the true accuracy.
        labels_from: As in `audit_labels`.
        same_units: Confirms numbers far from those of training.
        overwrite: Replaces an audit of other rows in `output`.
        **options: `label_column`, `id_column` and the other data flags of `sgn check`. The
            defaults are those of training.
    """
    check_choice("labels_from", labels_from, LABELS_FROM)
    folder = None if output is None else RunDirectory.for_check(output)
    model = Classifier.load(model) if isinstance(model, str | Path) else model
    require(
        isinstance(model, Classifier | Servable),
        "The model comes first: a Classifier, or the path of a run or an export. It cannot be a "
        f"{type(model).__name__}.",
    )
    served = served_model(model) if isinstance(model, Classifier) else model
    dataset = rows_to_check(served, data, labels, options)
    rows, spare = dataset.train, dataset.unlabelled
    found = probabilities(served, rows.inputs, same_units)
    profile = profile_of(rows.inputs, served.inputs, served.target.confidence(found))
    facts = resolved(served.target.auditor)().model_facts(dataset, found, served.metrics)
    facts |= model_facts(served.metrics, profile)
    if spare:
        found = np.concatenate([found, probabilities(served, spare.inputs, same_units=True)])
    evidence = Evidence(dataset, probabilities=found, labels_from=labels_from)
    request, index = request_of(dataset, None) | {"model": facts}, index_of(data, labels)
    try:
        with holding(folder):
            return concluded(evidence, decisions, folder, overwrite, index, request)
    except Advised as error:
        advice = "Choose another --output, or pass --overwrite to replace that audit."
        raise Advised(error.cause, advice) from error
