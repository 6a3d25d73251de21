"""What a release stored opens in this one, and gives the same answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sgn_tf import Classifier, audit_labels, load_dataset
from sgn_tf.cli.main import main

EXPECTED = json.loads(Path(__file__).with_name("v1").joinpath("expected.json").read_text())
TABLE = "--data table.csv --id-column id"

pytestmark = pytest.mark.usefixtures("stored")


def sgn(line):
    assert main(line.split()) == 0


def assert_as_released(probabilities, run):
    np.testing.assert_allclose(probabilities, EXPECTED[run], atol=2e-4)


@pytest.mark.parametrize(("run", "inputs"), [("table-run", "table.csv"), ("image-run", "photos")])
def test_a_finished_run_predicts_as_it_did(run, inputs):
    assert_as_released(Classifier.load(run).predict_proba(inputs), run)


@pytest.mark.parametrize("model", ["export", "table-run", "exported-again"])
def test_an_export_predicts_as_its_run_did(model):
    if model == "exported-again":
        sgn("export table-run --output exported-again")
    sgn(f"predict {model} table.csv --output found.csv")
    found = pd.read_csv("found.csv", keep_default_na=False)
    expected = np.array(EXPECTED["table-run"])
    assert found["id"].tolist() == [f"r{row}" for row in range(60)]
    assert found["label"].tolist() == np.array(["cat", "dog", "NA"])[expected.argmax(1)].tolist()
    np.testing.assert_allclose(found["confidence"], expected.max(axis=1), atol=2e-4)


@pytest.mark.parametrize(
    "line",
    [
        "train --run-dir image-run",
        "train --data photos --image-size 8 --epochs 2 --run-dir image-run",
        f"train {TABLE} --epochs 10 --run-dir table-run",
        f"tune {TABLE} --method ce --epochs 2 --values momentum=0.5,0.9 --run-dir search",
    ],
)
def test_the_same_command_reuses_a_finished_run(line):
    before = {path: path.read_bytes() for path in Path().rglob("metrics.json")}
    sgn(line)
    assert {path: path.read_bytes() for path in Path().rglob("metrics.json")} == before


@pytest.mark.parametrize("from_python", [False, True])
def test_a_stopped_run_ends_as_if_it_had_never_stopped(from_python):
    begun = Path("stopped-run/history.jsonl").read_text()
    if from_python:
        data = load_dataset("table.csv", id_column="id")
        Classifier("elr").fit(data, epochs=4, run_dir="stopped-run")
    else:
        sgn("train --run-dir stopped-run")
    assert Path("stopped-run/history.jsonl").read_text().startswith(begun)
    assert_as_released(Classifier.load("stopped-run").predict_proba("table.csv"), "stopped-run")


def test_a_search_goes_on_and_gives_its_winner(capsys):
    Path("search/best.gin").unlink()
    sgn("tune --run-dir search")
    assert "Best of 2 trials: momentum=0.5" in capsys.readouterr().out
    sgn("predict search table.csv --output found.csv")
    assert len(pd.read_csv("found.csv")) == 60


@pytest.mark.parametrize("audits_again", [False, True])
def test_decisions_apply_as_they_did(audits_again):
    if audits_again:
        sgn("audit --run-dir table-run")
    sgn("audit --run-dir table-run --apply decisions.csv --output again.csv")
    again, released = (pd.read_csv(name, dtype=str) for name in ("again.csv", "corrected.csv"))
    pd.testing.assert_frame_equal(again[released.columns], released)


def test_a_stored_model_audits_its_data():
    audit = audit_labels("table.csv", Classifier.load("table-run"), id_column="id")
    released = json.loads(Path("table-run/audit/summary.json").read_text())
    assert audit.summary.keys() >= released.keys()
    assert audit.summary["audit_id"] == released["audit_id"]
    assert set(audit.to_frame()["id"]) == {f"r{row}" for row in range(60)}


def test_the_same_command_finds_the_same_default_folder():
    sgn("train --data digits --epochs 1 --method ce")
    assert [path.name for path in Path("runs").iterdir()] == [EXPECTED["default-folder"]]
