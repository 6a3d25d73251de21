"""No file of an export holds a training row, an identifier or a path."""

import json
import logging
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import sgn_tf
from sgn_tf import Classifier, load_dataset
from sgn_tf.classifier import trained_model
from sgn_tf.kinds.tables.identifiers import is_identifier, may_identify
from sgn_tf.kinds.tables.numbers import fit_number
from sgn_tf.kinds.text.ngrams import Ngrams
from sgn_tf.kinds.text.strings import hashed
from sgn_tf.runs.exports import KERAS_MODEL, METADATA
from sgn_tf.serving import export_model, load_export
from sgn_tf.serving.client import answers
from tests import miniature
from tests.serving.samples import rows_read_back, write_photos
from tests.texts import tickets

ROWS = 600
IDENTIFIERS = [
    "dr.quill@example.org", "Zoë <zoë@example.fr>", "+44 20 7946 0958", "(202) 555-0143",
    "202-555-0143", "07700 900123", "01 99 00 12 34", "078-05-1120", "4111 1111 1111 1111",
    "DE89 3704 0044 0532 0130 00", "203.0.113.77",
]  # fmt: skip


def contents(version):
    """The bytes of every file, with archives unpacked."""
    found = [path.read_bytes() for path in version.rglob("*") if path.is_file()]
    with zipfile.ZipFile(version / KERAS_MODEL) as archive:
        return b"".join(found + [archive.read(name) for name in archive.namelist()])


def holds(version, value):
    """As text or as a hash."""
    text = contents(version)
    if value.isdigit():  # a few digits also turn up inside a random id, or a function's number
        text = re.sub(rb"(?<=[0-9_.])%b|%b(?=[0-9])" % (value.encode(), value.encode()), b"", text)
    spelled = (value.encode(), json.dumps(value)[1:-1].encode())
    return any(form in text for form in (*spelled, hashed(value).numpy().tobytes()))


def patients():
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 9)), columns=list("abcdefghi"))
    labels = (frame.a * frame.b > 0).astype(int)
    return frame.assign(
        ward=rng.choice(["north", "south"], ROWS),
        contact=rng.choice(IDENTIFIERS, ROWS),
        pair=[f"Couple {number}x" for number in row // 2],
        name=[f"Family {number}x" for number in row // 6],
        patient=[f"Patient {number}x" for number in row // 20],
        group=row // 20,
        label=labels,
    )


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    patients().to_csv(root / "patients.csv", index=False)
    kinds = {"category_columns": ["contact", "pair", "name", "patient"]}
    data = load_dataset(root / "patients.csv", group_column="group", **kinds)
    model = Classifier().fit(data, epochs=1, run_dir=root / "run")
    return trained_model(model), data, model.export(root / "export"), root


def test_a_tables_export_holds_no_row_and_no_path(table):
    fitted, data, version, root = table
    assert "kernel" in fitted.blend.learners
    assert rows_read_back(version, fitted.features(data.train.inputs)) == 0
    for path in (str(root), sgn_tf.__path__[0], tf.__path__[0]):
        assert path.encode() not in contents(version)


def test_a_tables_export_names_nobody(table):
    version = table[2]
    assert holds(version, "north") and holds(version, "south")
    assert not any(holds(version, v) for v in [*IDENTIFIERS, *(f"Couple {n}x" for n in range(9))])
    assert b"Family" not in contents(version) and b"Patient" not in contents(version)


def test_a_median_is_nobodys_number():
    phones = np.random.default_rng(0).integers(2 * 10**9, 9 * 10**9, 301).astype(float)
    fitted = fit_number(phones, is_date=False)
    assert 1000 < abs(fitted["centre"] - np.median(phones)) < fitted["scale"] / 100


def test_an_export_knows_the_categories_that_it_does_not_list(table, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sgn_tf"), "propagate", True)
    fitted, data, version, _ = table
    served = [answer.probabilities for answer in answers(load_export(version), data.train.inputs)]
    np.testing.assert_allclose(served, fitted.probabilities(data.train.inputs), atol=1e-4)
    assert "Column 'contact'" in caplog.text and "Column 'name'" not in caplog.text


def test_the_export_of_an_older_run_leaves_out_its_rows(table, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sgn_tf"), "propagate", True)
    fitted, data, *_ = table
    rows, learners = fitted.features(data.train.inputs), dict(fitted.blend.learners)
    kernel = dict(learners["kernel"])
    learners["kernel"] = {"centres": np.resize(rows, kernel.pop("landmarks").shape), **kernel}
    architecture = fitted.plan.architecture
    columns = [
        {**c, "vocabulary": [IDENTIFIERS[0], "north"]} if c["name"] == "ward" else c
        for c in architecture.encoder.columns
    ]
    architecture = replace(architecture, encoder=replace(architecture.encoder, columns=columns))
    plan = replace(fitted.plan, architecture=architecture)
    older = replace(fitted, plan=plan, blend=replace(fitted.blend, learners=learners))
    version = export_model(older, tmp_path / "cleaned")
    assert rows_read_back(version, rows) == 0 and not holds(version, IDENTIFIERS[0])
    left_out = json.loads((version / METADATA).read_text())["left_out"]
    assert left_out == ["the learner 'kernel'", "the identifiers in the column 'ward'"]
    assert all(part in caplog.text for part in left_out)

    # The same search finds them where they are.
    monkeypatch.setattr("sgn_tf.serving.saved_model.shareable", lambda own, _: (own, []))
    version = export_model(older, tmp_path / "whole")
    assert rows_read_back(version, rows) == len(rows) and holds(version, IDENTIFIERS[0])


@pytest.mark.parametrize("kind", ["arrays", "photographs", "texts"])
def test_other_inputs_leave_no_row_and_no_path(kind, tmp_path):
    if kind == "arrays":
        x = np.random.default_rng(0).normal(size=(ROWS, 12))
        data, model = load_dataset(x, x[:, 0] * x[:, 1] > 0), Classifier()
    elif kind == "texts":
        texts, labels = tickets(ROWS)
        signed = [f"{text} {IDENTIFIERS[row % 3]}" for row, text in enumerate(texts)]
        data, model = load_dataset(signed, labels), Classifier()
    else:
        write_photos(tmp_path / "photos", each=10)
        miniature.preset(tmp_path / "preset")
        data = load_dataset(tmp_path / "photos")
        model = Classifier(backbone=tmp_path / "preset", image_size=32)
    version = model.fit(data, epochs=1, learners=True).export(tmp_path / "export")
    fitted = trained_model(model)
    assert any("landmarks" in arrays for arrays in fitted.blend.learners.values())
    assert rows_read_back(version, fitted.features(data.train.inputs)) == 0
    assert str(tmp_path).encode() not in contents(version)
    if kind == "texts":
        assert holds(version, "password")
        assert not any(holds(version, word) for word in ("quill", "7946", "0958"))


def test_ngrams_keep_the_form_of_identifiers_and_do_not_span_their_rows():
    texts = [f"{chr(0x4E00 + row)}请写信给user{row // 5}x@example.org" for row in range(60)]
    ngrams = Ngrams.fit(np.array(texts, object)[:, None])
    assert hashed("example").numpy() in ngrams.keys
    assert hashed("user3x").numpy() not in ngrams.keys
    assert ngrams.directions.shape[1] == 30


@pytest.mark.parametrize("value", IDENTIFIERS)
def test_identifiers_are_told(value):
    assert is_identifier(value) and may_identify(value) and is_identifier(f"ask {value}.")


@pytest.mark.parametrize(
    "value",
    ["100000-200000", "15000 - 24999", "2021-01-01", "01.02.2021", "2.7.11.1", "4006381333931",
     "0<=X<200", "02139", "3@2.50", "120.0.6099.109", "0.0001-0.0005"],
)  # fmt: skip
def test_ordinary_categories_are_kept(value):
    assert not is_identifier(value)
