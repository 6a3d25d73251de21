"""The product with its defaults, through its public names alone, so that any release can run."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from sgn_tf._util.startup import start_tensorflow


def audited(case, evidence):
    """What the audit and its model say. The audit's held-out scores are kept in `evidence`."""
    start_tensorflow()
    from sgn_tf import Classifier, audit_labels
    from sgn_tf.training.tensorflow.memory import graphs_released

    data, reading = case.inputs.copy().assign(label=case.labels), {}
    if case.votes is not None:
        data = case.votes.sort_values("item").join(case.inputs, on="item")
        reading = {"id_column": "item", "annotator_column": "annotator"}
    with graphs_released(), tempfile.TemporaryDirectory() as run:
        model = Classifier(backbone=case.backbone)
        audit = audit_labels(data.reset_index(drop=True), model, run_dir=run, **reading)
        tested = _tested(model, case) if len(case.test_inputs) else {}
        shutil.copy(next(Path(run).glob("**/evidence.npz")), evidence)
    rows = audit.to_frame()
    # A row that could not be read keeps its label, and ranks last.
    rows = rows.set_index(rows["id" if reading else "row"].astype(int)).reindex(case.inputs.index)
    labels = np.where(rows["label"].isna(), case.labels, rows["label"]).astype(int)
    return {
        "score": rows["score"].fillna(rows["score"].min()).to_numpy(),
        "probability": rows["probability"].to_numpy(float),
        "labels": labels,
        "corrected": np.where(rows["flagged"].eq(True), rows["suggested_label"], labels),
        "outlier_score": rows.get("outlier_score"),
        "range": audit.noise_range,
        **tested,
    }


def sgn_alone(case, _evidence):
    return _network(case, "sgn")


def ce_alone(case, _evidence):
    """The same network, kept as it was when it predicted the noisy validation labels best."""
    return _network(case, "ce", patience=10)


def _network(case, method, patience=None):
    start_tensorflow()
    import keras

    from sgn_tf import Classifier
    from sgn_tf.training.tensorflow.memory import graphs_released

    stop = keras.callbacks.EarlyStopping(patience=patience, restore_best_weights=True)
    with graphs_released():
        model = Classifier(method, backbone=case.backbone or "mlp")
        model.fit(case.inputs, case.labels, learners=False, callbacks=[stop] if patience else [])
        return _tested(model, case)


def _tested(model, case):
    """By the most probable class, which is all that the peers give."""
    found = model.predict_proba(case.test_inputs)
    return {"predicted": np.array(model.class_names)[found.argmax(axis=1)], "probabilities": found}
