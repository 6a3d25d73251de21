"""Contenders that read the held-out scores of the product's last run, and so take seconds."""

import json

import numpy as np

from sgn_tf.auditing.stored import Stored
from sgn_tf.noise.posterior import infer_classes
from sgn_tf.noise.prior import Prior
from sgn_tf.noise.stacking import fit_stack
from sgn_tf.review.verdicts import SAFE


def posterior_of(case, evidence):
    """Today's code, under a prior that never saw this dataset. It hears no votes or checks."""
    stored, rows, labels = _loaded(case, evidence)
    prior, path = stored.labels_from, evidence.with_name("priors.json")
    held_out = json.loads(path.read_text()) if path.exists() else {}
    if values := held_out.get(evidence.stem.partition("-")[0]):
        prior = Prior.of(values[prior])
    found = infer_classes(
        [*stored.scores.values()], labels, prior, groups=stored.groups, twins=stored.twins
    )
    return found, rows, labels, stored


def noise_model(case, evidence):
    found, rows, labels, _ = posterior_of(case, evidence)
    wrong, rivals = 1 - found.chance_of(labels), found.rivals_of(labels)
    corrected = np.where(found.knows & (found.chance_of(rivals) > SAFE), rivals, labels)
    answers = _by_row(case, rows, wrong, corrected)
    return answers | {"probability": answers["score"] * found.knows, "range": (found.floor, np.nan)}


def plain(case, evidence):
    """Ranks by the stacked probability of the label, and flags where another class is likelier."""
    stored, rows, labels = _loaded(case, evidence)
    scores = [*stored.scores.values()]
    q = np.concatenate([q for _, q in fit_stack(scores, labels).batches(scores)])
    return _by_row(case, rows, 1 - q[np.arange(len(q)), labels], q.argmax(axis=1))


def _loaded(case, evidence):
    if (stored := Stored.load(evidence)) is None:
        raise SystemExit(f"{evidence} is missing. Run the contender sgn_tf first.")
    rows = stored.rows if case.votes is None else np.argsort(np.argsort(stored.rows))
    return stored, rows, np.unique(case.labels[rows], return_inverse=True)[1]


def _by_row(case, rows, scores, corrected):
    answers = {"score": np.zeros(len(case.labels)), "corrected": case.labels.copy()}
    answers["score"][rows] = scores
    answers["corrected"][rows] = np.unique(case.labels[rows])[corrected]
    return answers
