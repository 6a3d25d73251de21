"""Columns and labels that say something about a row."""

import hashlib

import numpy as np
import pandas as pd
import pytest

from sgn_tf import SgnError, load_dataset
from sgn_tf.formats import loading
from sgn_tf.formats.loading import read_dataset
from tests.audits import write_images

ROWS = np.arange(24)
TABLE = pd.DataFrame({"x": ROWS / 7, "label": np.array(["a", "b"])[ROWS % 2]})
SPLITS = ["Train", "training", "val.", "ｄｅｖ", "TEST", "test_set"] * 4


@pytest.fixture
def saved(tmp_path):
    def saved(frame):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return saved


@pytest.mark.parametrize("options", [{}, {"split_column": "Part"}])
def test_a_column_of_splits_divides_the_rows(saved, options):
    data = load_dataset(saved(TABLE.assign(part=SPLITS)), **options)
    for place, split in enumerate((data.train, data.validation, data.test)):
        assert split.rows.tolist() == ROWS[place == ROWS % 6 // 2].tolist()
        assert split.inputs.frame.to_dict("list") == {"x": (split.rows / 7).tolist()}
    assert data.has_own_validation


def test_an_ignored_column_of_splits_divides_nothing(saved):
    path = saved(TABLE.assign(part=SPLITS))
    assert load_dataset(path, ignore_columns="part").test is None


def test_a_manifest_has_splits_too(saved, tmp_path):
    paths = write_images(tmp_path)
    frame = pd.DataFrame({"path": paths, "label": [path[:3] for path in paths]})
    data = load_dataset(saved(frame.assign(split=["train", "train", "test"] * 4)))
    assert data.test.ids.tolist() == paths[2::3]


def test_a_column_of_marks_names_one_split():
    data = load_dataset(TABLE.assign(is_valid=ROWS >= 20), split_column="is_valid")
    assert data.validation.rows.tolist() == [20, 21, 22, 23]


def test_test_rows_are_scored_by_their_clean_labels_and_may_have_none(saved):
    frame = TABLE.assign(split=np.where(ROWS < 22, "train", "test"), truth="b")
    assert load_dataset(frame, clean_label_column="truth").test.labels.tolist() == [1, 1]
    frame.loc[22:, "label"] = ""
    data = load_dataset(saved(frame))
    assert (data.test, data.unlabelled.rows.tolist()) == (None, [22, 23])


def test_unclear_splits_are_named():
    frame = TABLE.assign(split=[*SPLITS[:-1], "extra"])
    with pytest.raises(SgnError, match=r"--split-column.*--ignore-columns"):
        load_dataset(frame)
    with pytest.raises(SgnError, match="but has 'extra'"):
        load_dataset(frame, split_column="split")
    with pytest.raises(SgnError, match=r"No row of column 'split' .* is for training"):
        load_dataset(TABLE.assign(split="test"), split_column="split")


def test_a_few_training_rows_of_held_out_groups_are_skipped():
    rows = np.arange(60)
    frame = pd.DataFrame({"x": np.sin(rows), "patient": rows % 57, "label": rows // 2 % 2})
    frame["split"] = np.where(rows < 45, "train", "test")
    data = load_dataset(frame, group_column="patient", validation_fraction=0)
    assert data.train.rows.tolist() == [*range(3, 45)] and len(data.test) == 15
    assert ["its group is held out" in entry.reason for entry in data.skipped] == [True] * 3


def test_a_class_without_training_rows_and_a_divided_group_are_named(caplog):
    frame = TABLE.assign(split=SPLITS, patient=ROWS // 3)
    frame.loc[2, "label"] = "c"
    with pytest.raises(SgnError, match=r"4 groups have rows both.*--ignore-columns split"):
        load_dataset(frame, group_column="patient")
    assert load_dataset(frame, group_column="patient", ignore_columns="split").test is None
    assert load_dataset(frame, ignore_columns="patient").test
    assert "none for training, so the model cannot learn them: 'c'" in caplog.text


def test_groups_and_verified_rows_come_from_columns_that_are_no_features(saved):
    frame = TABLE[:6].assign(who=["p", "q", "p", "", "", "q"], ok=["TRUE", "", "no", "1", "x", "0"])
    train = load_dataset(saved(frame), group_column="who", verified_column="ok").train
    assert pd.factorize(train.groups)[0].tolist() == [0, 1, 0, 2, 3, 1]
    assert train.verified.tolist() == [True, False, False, True, True, False]
    assert list(train.inputs.frame) == ["x"]
    with pytest.raises(SgnError, match="true, false or nothing, but has 'p'"):
        load_dataset(frame, verified_column="who")


def test_arrays_have_unlabelled_rows_too():
    data = load_dataset(ROWS / 7, [0.0, 1.0, -1.0, np.nan] * 6, unlabelled=[-1, "none"])
    assert (data.class_names, len(data.unlabelled)) == ((0, 1), 12)


@pytest.mark.parametrize("dtype", ["Int64", "category", "int64[pyarrow]"])
def test_integer_labels_with_gaps_stay_integers(dtype):
    labels = pd.Series([0, 1, None] * 8, dtype="Int64").astype(dtype)
    assert repr(load_dataset(TABLE[["x"]], labels).class_names) == "(0, 1)"
    assert repr(load_dataset((TABLE[["x"]], labels)).class_names) == "(0, 1)"


def test_ids_as_labels_are_refused_past_the_limit_of_classes(saved):
    ids = np.arange(10_001)
    for arguments in ([ids / 7, ids], [saved(pd.DataFrame({"path": "absent.png", "label": ids}))]):
        with pytest.raises(SgnError, match=r"limit is 10,000 classes.*--label-column"):
            load_dataset(*arguments)


def test_the_digest_is_of_the_file_before_it_was_read(saved, monkeypatch):
    path, read_source = saved(TABLE), loading.read_source
    before = hashlib.sha256(path.read_bytes()).hexdigest()

    def read_and_edit(*arguments):
        source = read_source(*arguments)
        saved(TABLE[::-1])
        return source

    monkeypatch.setattr(loading, "read_source", read_and_edit)
    assert load_dataset(path).origin_digest == before


def test_verified_rows_change_the_fingerprint():
    def fingerprint(verified):
        return load_dataset(TABLE.assign(ok=verified), verified_column="ok").train.fingerprint()

    assert fingerprint(False) == load_dataset(TABLE).train.fingerprint() != fingerprint(ROWS < 5)


@pytest.mark.parametrize("options", [{}, {"id_column": "id"}])
def test_a_caller_with_its_own_features_needs_only_labels(saved, options):
    path = saved(TABLE[["label"]].assign(id=ROWS))
    data = read_dataset(path, needs_features=False, validation_fraction=0, **options)
    assert data.train.inputs.values.ravel().tolist() == ROWS.tolist()
