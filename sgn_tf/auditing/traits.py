"""What the audited rows have in common: their inputs' likeness, annotators and categories."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from sgn_tf.auditing.checks.survey import Survey
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.likeness import kernel_vectors, word_vectors
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.votes import ballots_of, voted_parts
from sgn_tf.learners.fitting import MOST_LOGITS
from sgn_tf.learners.problem import Matrix
from sgn_tf.noise.stacking import Scores
from sgn_tf.review.categories import Categories
from sgn_tf.review.identity import audited_splits


def vectors_of(evidence: Evidence, survey: Survey, scores: Sequence[Scores]) -> list[Matrix]:
    """From the best that there is: words and features, or a sketch, or else the judges' scores."""
    texts = [text for split in audited_splits(evidence.dataset) for text in split.inputs.texts()]
    views, features = [word_vectors(texts)] if texts else [], evidence.features
    if features is not None and not (texts and sparse.issparse(features)):
        views.append(kernel_vectors(features))
    if not views and evidence.has_inputs and (sketch := survey.copies.sketch):
        views.append(kernel_vectors(sketch.vectors[: survey.audited]))
    if not views and scores and np.prod(scores[0].shape) <= MOST_LOGITS:
        views.append(kernel_vectors(np.sqrt(softmax(scores[0][:], axis=1))))
    return views


def categories_of(dataset: Dataset) -> Categories:
    """A row belongs to the annotators who voted for its label."""
    splits = audited_splits(dataset)
    labels = np.concatenate([split.labels for split in splits])
    columns = {}
    if parts := voted_parts(dataset):
        ballots = ballots_of(parts, dataset.class_names)
        agree = ballots.classes == labels[ballots.items]
        columns["annotator"] = ballots.names, ballots.items[agree], ballots.annotators[agree]
    records = [split.categories for split in splits if split.categories is not None]
    shared = set.intersection(*(set(r.dtype.names or ()) for r in records)) if records else ()
    for name in sorted(shared) if len(records) == len(splits) else ():
        places, values = pd.factorize(np.concatenate([part[name] for part in records]), sort=True)
        columns.setdefault(name, (values.tolist(), np.arange(len(labels)), places))
    return Categories.of(len(labels), columns)
