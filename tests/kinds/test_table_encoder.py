import json
import logging

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from sgn_tf._util.errors import SgnError
from sgn_tf.data.inputs import schema_of
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.sources import read_unlabelled
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.kinds.tables.coding import MOST_CATEGORIES
from sgn_tf.kinds.tables.encoder import TableEncoder
from sgn_tf.kinds.tables.inputs import Table
from sgn_tf.kinds.tables.numbers import fit_number

TRAINING = pd.DataFrame(
    {
        "city": ["Zürich", "", "Zürich", "", "", "Zürich"],
        "weight (kg)": [1.0, 2, 3, 4, 1e30, np.nan],
        "constant": [5.0] * 6,
    }
)


def read(encoder, table):
    return tf.function(encoder.reader(table), autograph=False)(tf.range(len(table))).numpy()


def exported(encoder, folder):
    serve = tf.function(
        lambda request: {"encoded": encoder.serve(request)},
        input_signature=[encoder.signature()],
        autograph=False,
    )
    tf.saved_model.save(tf.Module(), folder, signatures=serve)
    return tf.saved_model.load(folder)


def test_encoding_worked_by_hand():
    encoder = TableEncoder.fit(Table(TRAINING))
    step = 1.349 / 2  # the median is 3, and the quartiles are 2 and 4
    one, two = (score / np.sqrt(1 + score**2 / 16) for score in (step, 2 * step))
    expected = [  # weight, constant, weight missing, blank city, Zürich
        [-two, 0, 0, 0, 1],
        [-one, 0, 0, 1, 0],
        [0, 0, 0, 0, 1],
        [one, 0, 0, 1, 0],
        [4, 0, 0, 1, 0],
        [0, 0, 1, 0, 1],
    ]
    assert encoder.shape == (5,)
    np.testing.assert_allclose(read(encoder, Table(TRAINING)), expected, atol=1e-5)


@pytest.mark.parametrize("columns", [list(TRAINING), ["city"], ["weight (kg)"]])
def test_an_export_encodes_raw_values_as_the_reader_does(tmp_path, columns):
    stored = json.loads(json.dumps(TableEncoder.fit(Table(TRAINING[columns])).to_json()))
    assert stored.pop("kind") == "table"
    encoder = TableEncoder(**stored)
    new = {
        "constant": [np.nan, 6, 5, 5],
        "weight (kg)": [np.inf, -3e38, np.nan, 2.5],
        "city": ["Paris", " Zürich\u00a0", "Zu\u0308rich", ""],
    }
    request = {column["input"]: tf.constant(new[column["name"]]) for column in encoder.columns}
    model = exported(encoder, tmp_path)
    served = model.signatures["serving_default"](**request)["encoded"].numpy()
    table = read_unlabelled(
        pd.DataFrame(new), ReadOptions(schema=schema_of(encoder.served()))
    ).inputs
    assert np.isfinite(served).all()
    np.testing.assert_allclose(served, read(encoder, table), atol=1e-6)


def test_letter_case_counts_only_where_it_tells_categories_apart(tmp_path):
    known = ["AA", "Aa", "Zürich", "Οδός"]
    encoder = TableEncoder.fit(Table(pd.DataFrame({"kind": known * 3})))
    read_as = {
        "AA": "AA", "Aa": "Aa", "aa": None, "Bern": None,
        "zürich": "Zürich", "ZÜRICH ": "Zürich", "ZU\u0308RICH": "Zürich", "ΟΔΌΣ": "Οδός",
    }  # fmt: skip
    expected = [[meant == value for value in known] for meant in read_as.values()]
    new = pd.DataFrame({"kind": list(read_as)})
    table = read_unlabelled(new, ReadOptions(schema=schema_of(encoder.served()))).inputs
    np.testing.assert_array_equal(read(encoder, table), expected)
    model = exported(encoder, tmp_path)
    served = model.signatures["serving_default"](kind=tf.constant(list(read_as)))["encoded"]
    np.testing.assert_array_equal(served, expected)


def test_any_column_name_can_be_served(tmp_path):
    names = {
        "a b": "a_b_2", "a_b": "a_b", "Age": "Age", "age": "age_2", "größe": "groe",
        "年龄": "column", "性别": "column_2", "self": "self_2", "1st": "1st",
        "tensor_1st": "tensor_1st_2",
        "petal.width": "petal.width", "x-ray": "x-ray", "m/s": "m/s",
        "class": "class_2", "_x": "x",
    }  # fmt: skip
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, len(names))), columns=list(names))
    encoder = TableEncoder.fit(Table(frame))
    assert list(encoder.signature()) == list(names.values())
    model = exported(encoder, tmp_path)
    request = {names[name]: tf.constant(frame[name], tf.float32) for name in frame}
    served = model.signatures["serving_default"](**request)["encoded"]
    np.testing.assert_allclose(served, read(encoder, Table(frame)), atol=1e-6)


def test_columns_are_matched_or_refused_by_name():
    encoder = TableEncoder.fit(Table(TRAINING))
    shuffled = TRAINING.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1.0)
    np.testing.assert_array_equal(read(encoder, Table(shuffled)), read(encoder, Table(TRAINING)))
    with pytest.raises(SgnError, match="missing from the table: 'city'"):
        encoder.reader(Table(TRAINING.drop(columns="city")))
    with pytest.raises(SgnError, match="reads tables"):
        encoder.reader(Arrays(np.zeros((2, 3))))


def served(encoder, folder, **cells):
    request = {name: tf.constant(cells[name], s.dtype) for name, s in encoder.signature().items()}
    model = exported(encoder, folder)
    return model.signatures["serving_default"](**request)["encoded"].numpy()


def test_the_vocabulary_keeps_the_commonest_values_and_counts_the_others(caplog, monkeypatch):
    caplog.set_level("INFO", "sgn_tf")
    monkeypatch.setattr(logging.getLogger("sgn_tf"), "propagate", True)
    values = [f"v{number}" for number in range(MOST_CATEGORIES + 7)] * 3 + [
        "v999",
        "twice",
        "twice",
    ]
    encoder = TableEncoder.fit(Table(pd.DataFrame({"code": values})))
    assert encoder.shape == (MOST_CATEGORIES,)
    assert encoder.columns[0]["vocabulary"][0] == "v999"
    assert "'code' has 10,007 values" in caplog.text
    assert "in 21 rows" in caplog.text


def test_thousands_of_categories_are_read_alike_everywhere(tmp_path):
    known = [f"S{number:04}" for number in range(3000)]
    encoder = TableEncoder.fit(Table(pd.DataFrame({"sku": known * 3, "size": 1.0})))
    new = Table(pd.DataFrame({"sku": ["S2999", "s0200", "S0000", "S3000"], "size": 1.0}))
    expected = np.zeros((4, 3001))
    expected[[0, 1, 2], [3000, 201, 1]] = 1
    np.testing.assert_array_equal(read(encoder, new), expected)
    np.testing.assert_array_equal(encoder.matrix(new).toarray(), expected)
    np.testing.assert_array_equal(served(encoder, tmp_path, **new.frame.to_dict("list")), expected)


def test_timestamps_keep_their_digits_and_other_numbers_their_signature(tmp_path):
    steps = np.arange(300.0)
    frame = pd.DataFrame({"ms": 1.7e12 + 100.5 * steps, "code": 1e6 + steps % 3, "n": steps / 7})
    encoder = TableEncoder.fit(Table(frame))
    assert [s.dtype for s in encoder.signature().values()] == [tf.float64, tf.float32, tf.float32]
    rows = read(encoder, Table(frame))
    np.testing.assert_allclose(rows[:, 0], rows[:, 2], atol=0.01)
    np.testing.assert_allclose(served(encoder, tmp_path, **frame.to_dict("list")), rows, atol=1e-6)


def test_a_date_gives_its_weekday_month_and_hour_by_the_calendar(tmp_path):
    edges = ["1900-02-28", "1900-03-01", "2000-02-29", "2000-03-01", "2023-12-31", "2100-03-01"]
    hours = np.random.default_rng(0).integers(-70 * 8766, 80 * 8766, 2000)
    moments = pd.to_datetime(edges).append(pd.to_datetime(hours, unit="h"))
    days = np.append((moments - pd.Timestamp(0)) / pd.Timedelta(days=1), np.nan)
    column = {"name": "at", "kind": "number", "input": "at", **fit_number(days, is_date=True)}
    encoder, table = TableEncoder(columns=[column]), Table(pd.DataFrame({"at": days}))
    rows = read(encoder, table)
    turns = [(moments.day_of_week - 3) / 7, (moments.month - 3) / 12, moments.hour / 24]
    expected = [wave(2 * np.pi * turn) for turn in turns for wave in (np.sin, np.cos)]
    np.testing.assert_allclose(rows[:-1, 2:], np.transpose(expected), atol=0.01)
    np.testing.assert_array_equal(rows[-1], [0, 1, 0, 0, 0, 0, 0, 0])
    np.testing.assert_allclose(served(encoder, tmp_path, at=days), rows, atol=1e-6)
    assert fit_number(np.arange(19_000.0, 19_010), is_date=True)["cycles"] == ["weekday"]
