import json
import subprocess
import sys

import numpy as np
import pytest

from sgn_tf._util.errors import SgnError
from sgn_tf.formats.loading import load_dataset
from sgn_tf.formats.sources import read_unlabelled

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.arange(60) % 3


def given_labels(data):
    return [data.class_names[position] for position in data.train.labels]


def test_digits_keep_their_test_split_whatever_the_seed_or_noise():
    clean, noisy = load_dataset("digits"), load_dataset("digits", noise="pair:0.4", seed=3)
    assert clean.class_names == tuple(range(10))
    assert clean.train.inputs.values.shape[1:] == (8, 8)
    assert len(clean.train) + len(clean.validation) + len(clean.test) == 1797
    assert len(clean.test) == pytest.approx(1797 / 5, abs=10)
    assert clean.test.fingerprint() == noisy.test.fingerprint()
    assert clean.train.clean_labels is None
    for split in (noisy.train, noisy.validation):
        assert np.mean(split.labels != split.clean_labels) == pytest.approx(0.4, abs=0.1)


def test_validation_is_stratified_seeded_and_in_order():
    labels = np.random.default_rng(0).permutation([0] * 200 + [1] * 50 + [2] * 3)
    inputs = np.arange(253.0)
    data, again, other = (
        load_dataset(inputs, labels, validation_fraction=0.2, seed=seed) for seed in (0, 0, 1)
    )
    assert np.bincount(data.validation.labels, minlength=3).tolist() == [40, 10, 0]
    assert sorted([*data.train.rows, *data.validation.rows]) == list(range(253))
    for split in (data.train, data.validation):
        assert (np.diff(split.rows) > 0).all()
        assert (split.inputs.values[:, 0] == split.rows).all()
        assert (split.labels == labels[split.rows]).all()
    assert data.validation.rows.tolist() == again.validation.rows.tolist()
    assert data.validation.rows.tolist() != other.validation.rows.tolist()
    assert load_dataset(inputs, labels, validation_fraction=0).validation is None


@pytest.mark.parametrize(
    "classes",
    [
        (-5, 2, 10),
        (-2, 2**63, 2**63 + 1),
        ("a2", "a10", "B"),
        ("2", "007", "10"),
        (0.5, 1.0, 1.5),
        (False, True),
        (3, "cat"),
    ],
)
def test_labels_come_back_as_given_in_natural_order(classes):
    labels = [classes[-row % len(classes)] for row in range(60)]
    data = load_dataset(X, labels, validation_fraction=0)
    assert repr(data.class_names) == repr(classes)
    assert given_labels(data) == labels


@pytest.mark.parametrize(
    "labels", [Y[:, None], np.eye(3)[Y], Y.astype("u1"), np.eye(3)[Y].tolist()]
)
def test_column_vectors_and_one_hot_rows(labels):
    data = load_dataset((X, labels), validation_fraction=0)
    assert json.dumps(data.class_names) == "[0, 1, 2]"
    assert given_labels(data) == Y.tolist()


def test_blank_labels_are_skipped_by_row():
    data = load_dataset(X[:6], ["a", None, "b", " ", np.nan, "a"], validation_fraction=0)
    assert data.class_names == ("a", "b")
    assert data.train.rows.tolist() == [0, 2, 5]
    assert data.skipped == tuple((str(row), f"blank label in row {row}") for row in (1, 3, 4))


def test_test_labels_match_by_text(caplog):
    data = load_dataset(X, Y, test_data=(X[:4], ["2", 1.0, 0, "seven"]))
    assert data.test.labels.tolist() == [2, 1, 0, -1]
    assert "'seven'" in caplog.text


def with_row_7(value):
    return np.where(np.arange(60)[:, None] == 7, value, X)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:50]), {}, "60 inputs, but 50 labels"),
        ((X, Y * 0), {}, "only one class, 0"),
        ((with_row_7(np.nan), Y), {}, "NaN or infinite values in row 7"),
        ((with_row_7(1e300), Y), {}, "row 7"),
        ((X, np.arange(len(X)) * 7 + 100), {}, "measurements"),
        ((X, X), {}, "not one-hot"),
        ((X,), {}, "no labels"),
        (([[1, 2], [3]], [0, 1]), {}, "same shape"),
        ((X[:0], Y[:0]), {}, "no examples"),
        ((X, Y), {"validation_fraction": 1}, "validation_fraction"),
        ((X, Y), {"seed": -1}, "seed"),
        ((X, Y), {"noise": "pair:2"}, "from 0 to 1"),
        ((X, Y), {"clean_label_column": "truth"}, "no columns, so 'truth'"),
        ((X, Y), {"test_data": (X, Y + 5)}, "match none"),
        ((X, Y), {"test_data": (X[:, :2], Y)}, r"shape \(3,\).*shape \(2,\)"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, options, message):
    with pytest.raises(SgnError, match=message):
        load_dataset(*arguments, **options)


def test_options_reload_an_npz_from_any_directory(tmp_path, monkeypatch):
    np.savez(tmp_path / "data.npz", x_train=X, y_train=Y, x_test=X[:9], y_test=Y[:9])
    monkeypatch.chdir(tmp_path)
    data = load_dataset("data.npz", noise="symmetric:0.5", seed=4)
    monkeypatch.chdir(tmp_path.parent)
    again = load_dataset(**json.loads(json.dumps(data.options)))
    assert again.train.fingerprint() == data.train.fingerprint()
    assert again.origin == tmp_path.resolve() / "data.npz"
    assert again.test.labels.tolist() == Y[:9].tolist()
    assert "data" not in load_dataset(X, Y).options
    np.testing.assert_array_equal(read_unlabelled(again.origin).inputs.values, X)


def test_a_sources_own_validation_split_is_kept_and_gets_noise_too(tmp_path):
    np.savez(tmp_path / "data.npz", X_train=X, y_train=Y, X_val=X[:9], y_val=Y[:9])
    data = load_dataset(tmp_path / "data.npz", noise="pair:1")
    assert data.train.labels.tolist() == ((Y + 1) % 3).tolist()
    assert data.validation.labels.tolist() == ((Y[:9] + 1) % 3).tolist()
    assert data.validation.clean_labels.tolist() == Y[:9].tolist()
    with pytest.raises(SgnError, match="needs x_test and y_test"):
        load_dataset(X, Y, test_data=tmp_path / "data.npz")
    assert data.validation.rows.tolist() == list(range(60, 69))


def test_bad_npz_files(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, x_train=X, y_train=Y.astype(object))
    with pytest.raises(SgnError, match=r"y_train in .* is an object array"):
        load_dataset(path)
    with pytest.raises(SgnError, match=r"Did you mean .*data\.npz"):
        load_dataset(tmp_path / "dta.npz")
    np.savez(path, images=X)
    with pytest.raises(SgnError, match="needs x_train and y_train, but holds images"):
        load_dataset(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(SgnError, match=r"as an \.npz file"):
        load_dataset(path)


def test_tf_datasets_batched_or_not():
    import tensorflow as tf

    for labels in (Y, np.eye(3)[Y], Y[:, None]):
        pairs = tf.data.Dataset.from_tensor_slices((X, labels))
        for source in (pairs, pairs.batch(7), pairs.batch(3, drop_remainder=True)):
            data = load_dataset(source, validation_fraction=0)
            np.testing.assert_array_equal(data.train.inputs.values, X)
            assert given_labels(data) == Y.tolist()
    with pytest.raises(SgnError, match="never ends"):
        load_dataset(pairs.repeat())


def test_importing_the_readers_loads_no_heavy_library():
    script = (
        "import sys, sgn_tf.formats.loading;"
        "print(*{'tensorflow', 'pandas', 'sklearn', 'PIL', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
