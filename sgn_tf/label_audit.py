"""`audit_labels`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from sgn_tf._util.errors import require, some
from sgn_tf._util.paths import existing_path
from sgn_tf._util.startup import start_tensorflow
from sgn_tf._util.validation import check_choice, check_number
from sgn_tf.auditing.concluding import conclude
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.result import LabelAudit
from sgn_tf.data.dataset import Dataset
from sgn_tf.data.labels import as_cells
from sgn_tf.data.options import OPTIONS
from sgn_tf.data.warnings import recorded_warnings
from sgn_tf.formats.loading import read_dataset
from sgn_tf.noise.consensus import with_consensus
from sgn_tf.noise.prior import LABELS_FROM
from sgn_tf.own_model import own_evidence, request_of
from sgn_tf.review.decisions.decision import Decided
from sgn_tf.review.decisions.given import decisions_in
from sgn_tf.review.rounds import with_verified
from sgn_tf.runs.directory import RunDirectory


@recorded_warnings()
def audit_labels(
    data: Any = None,
    model: Any = None,
    *,
    labels: Any = None,
    folds: int | None = None,
    run_dir: str | Path | None = None,
    probabilities: Any = None,
    embeddings: Any = None,
    decisions: Any = None,
    labels_from: str | None = None,
    probability_columns: Sequence[Any] | None = None,
    held_out: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> LabelAudit:
    """Gives every training and validation label a probability of being wrong, and a verdict.

    Args:
        data: A `Dataset`, or anything that `load_dataset` reads. With `labels`, and either
            `probabilities` or `embeddings`, it can be left out.
        model: A `Classifier` that was trained on `data`, or that is to be; the default is a new
            one. Or any scikit-learn classifier, of which copies are cross-validated.
        labels: The labels, if `data` holds inputs alone.
        folds: Judges each row by a `model` that never saw it, which takes this many more trainings.
        run_dir: Where the run and the audit's files go, as with `sgn audit`. Without it, nothing
            is written.
        probabilities: Held-out probabilities from your own model, with a column for each class:
            an array, a DataFrame or a file. Nothing is then trained.
        embeddings: Your own features, a row for each of `data`: an array or an `.npy` file.
        decisions: A review's decisions, which verify labels and complete the spot check: a file, a
            DataFrame or a list of them.
        labels_from: "judgement" if someone chose the labels by looking at the inputs, or "outcome"
            if they record what happened. The default is the first for pictures and texts.
        probability_columns: The class of each column of `probabilities`, in their order.
        held_out: Confirms that `probabilities` are held out, though they contradict no label.
        overwrite: Replaces another audit in `run_dir`, and its run if a model is trained.
        **options: Those of `load_dataset`, such as `label_column`, and those of `Classifier.fit`,
            such as `epochs`.
    """
    check_number("folds", folds, 2, whole=True)
    check_choice("labels_from", labels_from or LABELS_FROM[0], LABELS_FROM)
    is_estimator = hasattr(model, "get_params") and hasattr(model, "fit")
    is_given = probabilities is not None or embeddings is not None
    run = None if run_dir is None else RunDirectory(run_dir)
    reading = {n: v for n, v in options.items() if n in ("test_data", *OPTIONS)}
    training = {n: v for n, v in options.items() if n not in reading or n == "seed"}
    if isinstance(data, Dataset):
        unused = [name for name in reading if name != "seed"]
        if labels is not None:
            unused.append("labels")
        require(not unused, f"The dataset is already loaded, so {some(unused)} cannot apply.")
    require(
        data is not None or (labels is not None and is_given),
        "Give the data to audit, or else labels=... with probabilities=... or embeddings=....",
    )
    require(
        probabilities is not None or (probability_columns is None and not held_out),
        "probability_columns and held_out go with probabilities.",
    )
    index = index_of(data, labels, probabilities)
    if not (is_given or is_estimator):
        with holding(run):
            evidence = _trained(data, labels, model, run, reading, training, decisions, overwrite)
            evidence.retrainings, evidence.labels_from = folds, labels_from
            request = None if evidence.model else request_of(evidence.dataset, None)
            return concluded(evidence, decisions, run, overwrite, index, request)

    require(
        model is None or is_estimator,
        "A Classifier reads the data, not probabilities or embeddings.",
    )
    require(probabilities is None or model is None, "Give probabilities or a model, not both.")
    unused = [name for name in training if name != "seed"]
    if folds and not is_estimator:
        unused.append("folds")
    require(not unused, f"No network is trained, so {some(unused)} cannot apply.")
    has_inputs = data is not None and not sparse.issparse(data)
    if isinstance(data, Dataset):
        dataset = data
    else:
        inputs = data if has_inputs else pd.DataFrame(index=range(len(as_cells(labels))))
        needed = has_inputs and not is_given
        reading = {"validation_fraction": 0, "needs_features": needed, **reading}
        dataset = read_dataset(inputs, labels, **reading)
    stated = {"column_names": probability_columns, "held_out": held_out}
    evidence = own_evidence(dataset, probabilities, embeddings, model, data, index, **stated)
    evidence.retrainings, evidence.has_inputs = folds, has_inputs and evidence.has_inputs
    evidence.labels_from = labels_from
    with holding(run):
        return concluded(
            evidence, decisions, run, overwrite, index, request_of(dataset, embeddings)
        )


def holding(run: RunDirectory | None) -> AbstractContextManager[None]:
    """Keeps other processes out of the run. In a cluster the chief locks each step by itself."""
    return run.reserved() if run and "TF_CONFIG" not in os.environ else nullcontext()


def is_chief(evidence: Evidence) -> bool:
    if evidence.model is None:
        return True
    from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy

    return Cluster(evidence.model.strategy or default_strategy()).is_chief


def _trained(
    data: Any,
    labels: Any,
    model: Any,
    run: RunDirectory | None,
    reading: dict[str, Any],
    training: dict[str, Any],
    decisions: Any,
    overwrite: bool,
) -> Evidence:
    start_tensorflow()
    from sgn_tf.classifier import Classifier, trained_model

    model = Classifier() if model is None else model
    require(
        isinstance(model, Classifier),
        f"The model must be a Classifier or a scikit-learn classifier, not {type(model).__name__}. "
        "Give labels as labels=...",
    )
    fitted = trained_model(model)
    unused = [name for name in training if name != "seed"] if fitted else []
    require(not unused, f"The model is already trained, so {some(unused)} cannot apply.")
    if not isinstance(data, Dataset):
        # The same seed holds out the same validation rows as `fit` did.
        seed = fitted.plan.training.seed if fitted else 0
        stored = fitted.reading if fitted else None
        target = stored.target["name"] if stored and stored.target else model._target
        named = {"target": target} if target else {}
        if run and not fitted and not overwrite:
            stored = run.reading()
        data = read_dataset(data, labels, reading=stored, **{"seed": seed, **named, **reading})
    if data.train.votes is not None and not data.train.inputs.has_features:
        return Evidence(data, has_inputs=False)  # the votes judge alone
    if not fitted:
        _decided(decisions, data)  # a fault in them is named before the training, not after it
        fitted = trained_model(
            model.fit(data, run_dir=run and run.path, overwrite=overwrite, **training)
        )
    assert fitted
    data = data.read_as(fitted.reading)
    if run and run.finished and not overwrite:  # a trained model may come with another's folder
        run.check_same_run(None, with_consensus(with_verified(data), quietly=True).to_json())
    require(
        list(map(str, model.class_names)) == list(map(str, data.class_names)),
        f"The model was trained on the classes {some(map(repr, model.class_names), 10)}, but this "
        f"data has {some(map(repr, data.class_names), 10)}. Give a new Classifier, or none.",
    )
    return Evidence(data, fitted)


def concluded(
    evidence: Evidence,
    decisions: Any,
    run: RunDirectory | None,
    overwrite: bool,
    index: Any,
    request: Any = None,
) -> LabelAudit:
    decided = _decided(decisions, evidence.dataset, None if overwrite else run)
    given = {"decided": decided, "request": request, "index": index, "overwrite": overwrite}
    return conclude(evidence, run=run, saves=is_chief(evidence), **given)


def _decided(decisions: Any, dataset: Dataset, run: RunDirectory | None = None) -> Decided | None:
    if decisions is None:
        return decisions_in([], dataset, run)
    with tempfile.TemporaryDirectory() as folder:
        files: list[Path] = []
        for one in decisions if isinstance(decisions, list | tuple) else [decisions]:
            if hasattr(one, "to_csv"):  # read as a file is, so that the two cannot differ
                one.to_csv(path := Path(folder, f"decisions-{len(files) + 1}.csv"), index=False)
            files.append(path if hasattr(one, "to_csv") else existing_path(one))
        return decisions_in(files, dataset, run)


def index_of(*candidates: Any) -> Any:
    """The index of the first that is a DataFrame or a Series."""
    data = candidates[0]
    parts: Sequence[Any] = (*data, *candidates[1:]) if isinstance(data, tuple) else candidates
    found = [part.index for part in parts if hasattr(part, "iloc")]
    # A table of probabilities may list a file's rows in another order.
    return found[0] if found and not isinstance(data, str | os.PathLike | Dataset) else None
