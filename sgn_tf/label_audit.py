"""`audit_labels`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgn_tf._util.errors import require, some
from sgn_tf._util.startup import start_tensorflow
from sgn_tf._util.validation import check_number
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.result import LabelAudit, conclude
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.options import OPTIONS, READING
from sgn_tf.formats.loading import read_dataset
from sgn_tf.runs.directory import RunDirectory

if TYPE_CHECKING:
    from sgn_tf.classifier import Classifier
    from sgn_tf.training.fitting import Fitted


def audit_labels(
    data: Any,
    model: Classifier | None = None,
    *,
    labels: Any = None,
    folds: int | None = None,
    run_dir: str | Path | None = None,
    **options: Any,
) -> LabelAudit:
    """Ranks every training and validation row by how likely its label is wrong.

    Args:
        data: A `Dataset`, or anything that `load_dataset` reads.
        model: A classifier that was trained on `data`. One that is not yet trained is trained
            first. The default is a new `Classifier()`.
        labels: The labels, if `data` holds inputs alone.
        folds: Judges each row by a model that never saw it, which takes this many more trainings.
        run_dir: Where the run and the audit's files go, as with `sgn audit`. Without it, nothing
            is written.
        **options: Those of `load_dataset`, such as `label_column`, and those of `Classifier.fit`,
            such as `epochs`.
    """
    start_tensorflow()
    from sgn_tf.classifier import Classifier, trained_model

    model = Classifier() if model is None else model
    require(
        isinstance(model, Classifier),
        f"The model must be a Classifier, not {type(model).__name__}. Give labels as labels=...",
    )
    check_number("folds", folds, 2, whole=True)
    fitted = trained_model(model)
    reading = {n: v for n, v in options.items() if n in ("test_data", *OPTIONS)}
    training = {n: v for n, v in options.items() if n not in reading or n == "seed"}
    unused = [name for name in training if name != "seed"] if fitted else []
    require(not unused, f"The model is already trained, so {some(unused)} cannot apply.")
    if isinstance(data, Dataset):
        unused = [name for name in reading if name != "seed"] + ["labels"] * (labels is not None)
        require(not unused, f"The dataset is already loaded, so {some(unused)} cannot apply.")
    else:
        # The same seed holds out the same validation rows as `fit` did.
        seed = fitted.plan.training.seed if fitted else 0
        rules = fitted.options.reading if fitted else READING
        data = read_dataset(data, labels, reading=rules, **{"seed": seed, **reading})
    if not fitted:
        fitted = trained_model(model.fit(data, run_dir=run_dir, **training))
    assert fitted
    data = data.read_as(fitted.options.reading)
    require(
        list(map(str, model.class_names)) == list(map(str, data.class_names)),
        f"The model was trained on the classes {some(map(repr, model.class_names), 10)}, but this "
        f"data has {some(map(repr, data.class_names), 10)}. Give a new Classifier, or none.",
    )
    return audit_with(fitted, data, folds, None if run_dir is None else RunDirectory(run_dir))


def audit_with(
    fitted: Fitted, data: Dataset, folds: int | None, run: RunDirectory | None
) -> LabelAudit:
    from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy

    evidence = Evidence(data.read_as(fitted.options.reading), fitted, folds)
    return conclude(evidence, run, Cluster(fitted.strategy or default_strategy()).is_chief)
