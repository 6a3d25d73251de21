"""Gathers the predictions by which labels are judged."""

from dataclasses import replace

import numpy as np

from sgn_tf._util.errors import require
from sgn_tf._util.progress import log
from sgn_tf.auditing.combining import Verdicts, verdicts_of
from sgn_tf.auditing.record import audited_splits
from sgn_tf.classifier import Classifier
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.training.fitting import Fitted, fit
from sgn_tf.training.tensorflow.memory import graphs_released


def judge(dataset: Dataset, classifier: Classifier, *, folds: int | None = None) -> Verdicts:
    """Verdicts on the training rows, followed by the validation rows."""
    fitted = classifier._fitted
    splits, classes, scale = (
        audited_splits(dataset),
        dataset.num_classes,
        fitted.metrics["logit_scale"],
    )
    if folds:
        parts = [_out_of_fold(dataset, classifier, folds)]
        parts += [_opinions(fitted, split) for split in splits[1:]]
        basis = f"{folds}-fold cross-validation"
        return verdicts_of(Opinions.joined(parts), None, classes, basis, scale)
    final = Opinions.joined([_opinions(fitted, split) for split in splits])
    kept = [fitted.early_opinions.get(split.fingerprint()) for split in splits]
    found = [opinions for opinions in kept if opinions is not None]
    if len(found) < len(splits):
        return verdicts_of(final, None, classes, "the trained model", scale)
    basis = "the model early in training and at its end"
    return verdicts_of(final, Opinions.joined(found), classes, basis, scale)


def _opinions(fitted: Fitted, examples: Examples) -> Opinions:
    """On the scale of training, as the early opinions are."""
    scale = fitted.metrics["logit_scale"]
    return Opinions.of((batch / scale for batch in fitted.logits(examples.inputs)), examples.labels)


def _out_of_fold(dataset: Dataset, classifier: Classifier, folds: int) -> Opinions:
    plan, train = classifier._fitted.plan, dataset.train
    require(2 * folds <= len(train), f"{len(train):,} rows are too few for {folds:,} folds.")
    shuffled = np.random.default_rng([plan.training.seed, 3]).permutation(len(train))
    # Dealt out class by class, so that every fold gets its share of each.
    dealt = shuffled[np.argsort(train.labels[shuffled], kind="stable")]
    held_out, parts = [dealt[fold::folds] for fold in range(folds)], []
    for fold, rows in enumerate(held_out):
        log.info(f"Fold {fold + 1} of {folds}")
        rest = train.take(np.setdiff1d(dealt, rows))
        with graphs_released():
            fitted = fit(
                replace(plan.settings, fit=replace(plan.training, calibrate=False)),
                replace(dataset, train=rest, test=None),
                strategy=classifier._strategy,
                run=None,
                overwrite=False,
                callbacks=(),
            )
            parts.append(_opinions(fitted, train.take(rows)))
    return Opinions.joined(parts).take(np.argsort(np.concatenate(held_out)))
