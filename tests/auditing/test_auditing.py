"""`audit_labels` on data in memory."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from sgn_tf._util.errors import SgnError
from sgn_tf.classifier import Classifier
from sgn_tf.cli.main import main
from sgn_tf.label_audit import audit_labels
from tests.audits import apply, previews_by_row, read_rows
from tests.support import blobs

X, CLEAN = blobs(90)
FLIPPED = [4, 50, 89]
Y = 10 * ((CLEAN + np.isin(np.arange(90), FLIPPED)) % 3)
SETTINGS = {"epochs": 10, "batch_size": 16, "seed": 5}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model, run = Classifier("sgn"), tmp_path_factory.mktemp("arrays") / "run"
    return model, audit_labels(X, model, labels=Y, run_dir=run, **SETTINGS), run


def test_arrays(trained, tmp_path, monkeypatch):
    model, audit, _ = trained
    frame = audit.to_frame()
    assert sorted(frame.row) == list(range(90))
    assert sorted(frame.row[:3]) == FLIPPED
    assert frame.label.tolist() == Y[frame.row].tolist()
    assert frame.suggested_label[:3].tolist() == (10 * CLEAN[frame.row[:3]]).tolist()
    assert f"Flagged {frame.flagged.sum()} of 90" in str(audit)

    monkeypatch.chdir(tmp_path)
    again = audit_labels((X, Y), model)
    assert not list(tmp_path.iterdir())
    again.to_csv("labels.csv")
    pd.testing.assert_frame_equal(pd.read_csv("labels.csv"), frame)


def test_a_tf_data_dataset_gives_the_audit_of_its_arrays(trained):
    model, audit, _ = trained
    batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch(32)
    pd.testing.assert_frame_equal(audit_labels(batches, model).to_frame(), audit.to_frame())


def test_decisions_on_data_in_memory_give_a_list_of_rows(trained, tmp_path, capsys):
    _, audit, run = trained
    accepted = audit.to_frame()[:3].rename(columns={"suggested_label": "new_label"})
    accepted.to_csv(tmp_path / "decisions.csv")
    assert apply(run, tmp_path / "decisions.csv", tmp_path / "new.csv") == 0
    assert read_rows(tmp_path / "new.csv")[1:] == [[f"{r}", f"{10 * (r % 3)}"] for r in range(90)]
    assert main(["audit", "--run-dir", str(run)]) == 2
    assert "Audit it from Python" in capsys.readouterr().err


def test_a_data_frame(tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").set_axis(pd.Index(range(500, 590), name="key"))
    frame["day"] = pd.to_datetime(["2024-01-31", None] * 45)
    frame["kind"] = pd.Series(Y, frame.index, "Int64").mask(frame.index == 507)
    before = frame.copy()
    audit = audit_labels(frame, label_column="kind", id_column="key", **SETTINGS)
    assert (len(audit), audit.summary["skipped"]) == (89, 1)
    assert sorted(audit.to_frame().id[:3]) == [str(500 + row) for row in FLIPPED]
    audit.to_html(tmp_path / "review.html")
    previews = previews_by_row(tmp_path / "review.html")
    for row, (*numbers, day) in previews.items():
        np.testing.assert_allclose(np.array(numbers, float), X[row], rtol=1e-6)
        assert day == ("" if row % 2 else "2024-01-31")
    pd.testing.assert_frame_equal(frame, before)


def test_a_model_of_other_classes_is_refused(trained):
    with pytest.raises(SgnError, match="trained on the classes 0, 10, 20, but this data has 1, 11"):
        audit_labels((X, Y + 1), trained[0])


def test_labels_in_place_of_the_model_are_explained():
    with pytest.raises(SgnError, match="labels="):
        audit_labels(X, Y)
