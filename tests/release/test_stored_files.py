"""What a release stored opens in this one, and gives the same answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sgn_tf import Classifier, audit_labels, load_dataset
from sgn_tf.cli.main import main
from tests.release.conftest import ANSWERED

TABLE = "--data table.csv --id-column id"
SEARCH = f"tune {TABLE} --method ce --epochs 2 --values momentum=0.5,0.9 --run-dir search"

pytestmark = pytest.mark.usefixtures("stored")
of_each_release = pytest.mark.parametrize("release", ["v1", "v2"])


def sgn(line):
    assert main(line.split()) == 0


def read(path):
    return json.loads(Path(path).read_text())


def cells(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def assert_as_released(probabilities, run):
    np.testing.assert_allclose(probabilities, read("expected.json")[run], atol=2e-4)


def assert_labelled_as_released(path, run):
    found, expected = cells(path), np.array(read("expected.json")[run])
    names = np.array(read(f"{run}/run.json")["class_names"], str)
    assert found["label"].tolist() == names[expected.argmax(axis=1)].tolist()
    np.testing.assert_allclose(found["confidence"].astype(float), expected.max(axis=1), atol=2e-4)


@pytest.mark.parametrize(
    ("release", "run", "inputs"),
    [
        ("v1", "table-run", "table.csv"),
        ("v1", "image-run", "photos"),
        ("v2", "table-run", "table.csv"),
        ("v2", "image-run", "photos"),
        ("v2", "text-run", "texts.csv"),
        ("v2", "frozen-run", "new-images.npz"),
    ],
)
def test_a_finished_run_predicts_as_it_did(run, inputs):
    assert_as_released(Classifier.load(run).predict_proba(inputs), run)


@of_each_release
@pytest.mark.parametrize("model", ["export", "table-run"])
def test_an_export_predicts_as_its_run_did(model):
    sgn(f"predict {model} table.csv --output found.csv")
    assert_labelled_as_released("found.csv", "table-run")
    assert cells("found.csv")["id"].tolist()[:60] == [f"r{row}" for row in range(60)]


def test_a_run_is_exported_again():
    sgn("export table-run --output again")
    sgn("predict again table.csv --output found.csv")
    assert_labelled_as_released("found.csv", "table-run")


@pytest.mark.parametrize(
    ("release", "line"),
    [
        ("v1", "train --run-dir image-run"),
        ("v1", "train --data photos --image-size 8 --epochs 2 --run-dir image-run"),
        ("v1", f"train {TABLE} --epochs 10 --run-dir table-run"),
        ("v1", SEARCH),
        ("v2", "train --run-dir image-run"),
        ("v2", "train --run-dir text-run"),
        ("v2", "train --data images.npz --backbone backbone.keras --epochs 5 --run-dir frozen-run"),
        ("v2", f"train {TABLE} --epochs 10 --run-dir table-run"),
        ("v2", f"{SEARCH} --gin fit.learners=False"),
    ],
)
def test_the_same_command_reuses_a_finished_run(line):
    before = {path: path.read_bytes() for path in Path().rglob("metrics.json")}
    sgn(line)
    assert {path: path.read_bytes() for path in Path().rglob("metrics.json")} == before


@of_each_release
@pytest.mark.parametrize("from_python", [False, True])
def test_a_stopped_run_ends_as_if_it_had_never_stopped(release, from_python):
    begun = Path("stopped-run/history.jsonl").read_text()
    if from_python:
        data = load_dataset("table.csv", **ANSWERED)
        method, settings = ("elr", {}) if release == "v1" else ("sgn", {"learners": False})
        Classifier(method).fit(data, epochs=4, run_dir="stopped-run", **settings)
    else:
        sgn("train --run-dir stopped-run")
    assert Path("stopped-run/history.jsonl").read_text().startswith(begun)
    assert_as_released(Classifier.load("stopped-run").predict_proba("table.csv"), "stopped-run")


@of_each_release
def test_a_search_goes_on_and_gives_its_winner():
    winner = Path("search/best.gin").read_text()
    Path("search/best.gin").unlink()
    sgn("tune --run-dir search")
    assert Path("search/best.gin").read_text() == winner
    sgn("predict search table.csv --output found.csv")
    assert len(cells("found.csv")) == len(read("expected.json")["table-run"])


@of_each_release
@pytest.mark.parametrize("audits_again", [False, True])
def test_decisions_apply_as_they_did(release, audits_again):
    if audits_again:
        sgn("audit --run-dir table-run")
    sgn("audit --run-dir table-run --apply decisions.csv --output again.csv")
    separator = "," if release == "v1" else ";"
    again, released = (cells(name, sep=separator) for name in ("again.csv", "corrected.csv"))
    pd.testing.assert_frame_equal(again[released.columns], released)
    if release == "v2":
        beside, released = (cells(f"{name}.csv.decisions.csv") for name in ("again", "corrected"))
        pd.testing.assert_frame_equal(beside[released.columns], released)


@pytest.mark.parametrize("release", ["v2"])
@pytest.mark.parametrize("run", ["table-run", "given-run"])
def test_a_second_round_keeps_the_audits_name_and_its_spot_check(run):
    name, drawn = read(f"{run}/audit/summary.json")["audit_id"], f"{run}/audit/spot_check.csv"
    released = cells(drawn)["row"].tolist()
    sgn(f"audit --run-dir {run} --decisions decisions.csv")
    summary = read(f"{run}/audit/summary.json")
    assert summary["audit_id"] == name and cells(drawn)["row"].tolist() == released
    assert summary["spot_check_done"] or run == "given-run"  # the decisions are of the other's rows
    suggested = cells(f"{run}/audit/labels.csv").set_index("id")["suggested_label"]
    relabelled = cells("decisions.csv").query("decision == 'relabel'")
    assert suggested[relabelled["id"]].tolist() == relabelled["new_label"].tolist() != []


@pytest.mark.parametrize("release", ["v2"])
def test_a_corrected_copy_keeps_its_verified_rows():
    from sgn_tf.review.rounds import joined, with_verified

    data = with_verified(load_dataset("corrected.csv", ignore_columns="species", **ANSWERED))
    decided = set(cells("corrected.csv.decisions.csv")["id"]) & set(joined(data, "ids"))
    assert set(joined(data, "ids")[joined(data, "verified")]) == decided != set()


@of_each_release
def test_a_stored_model_audits_its_data():
    audit = audit_labels("table.csv", Classifier.load("table-run"), id_column="id")
    released = read("table-run/audit/summary.json")
    assert audit.summary["audit_id"] == released["audit_id"]
    assert set(audit.to_frame()["id"]) == set(read("table-run/audit/rows.json")["ids"])


def test_a_summary_keeps_its_keys():
    released = read("table-run/audit/summary.json")
    sgn("audit --run-dir table-run")
    assert read("table-run/audit/summary.json").keys() >= released.keys()
