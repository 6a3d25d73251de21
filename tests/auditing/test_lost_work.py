"""An audit replaces nothing that a person made, and appears whole."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from sgn_tf import SgnError, audit_labels
from sgn_tf.auditing import concluding
from sgn_tf.cli.main import main

TRUE = np.arange(150) % 3
X = 4 * np.eye(3)[TRUE] + np.random.default_rng(0).normal(size=(150, 3))
TABLE = pd.DataFrame(X).add_prefix("x").assign(label=(TRUE + (np.arange(150) % 10 == 4)) % 3)
OWN = "audit --data t.csv --probabilities p.npy --run-dir run"
AGAIN = "audit --run-dir run"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    np.save("p.npy", softmax(X, axis=1))
    Path("a.csv").write_text("row,decision\n0,keep\n1,keep\n2,keep\n")
    Path("b.csv").write_text("row,new_label,origin\n0,1,bulk\n1,2,\n3,0,\n")


def sgn(line):
    return main(line.split())


def files():
    return {path: path.read_bytes() for path in Path("run").rglob("[!.]*.*")}


def verified():
    rows = pd.read_csv("run/audit/labels.csv").query("verdict == 'verified'")
    return dict(zip(rows.row, rows.suggested_label, strict=True))


def test_an_audit_of_other_data_needs_overwrite(capsys):
    assert sgn(OWN) == sgn(f"{OWN} --decisions a.csv") == 0
    before = files()
    TABLE.assign(label=np.r_[1, TABLE.label[1:]]).to_csv("t.csv", index=False)
    assert sgn(OWN) == 2 and files() == before
    assert "Give them again with --decisions" in capsys.readouterr().err
    assert sgn(f"{OWN} --decisions b.csv") == 2 and files() == before
    assert "holds a different audit" in capsys.readouterr().err
    assert sgn(f"{OWN} --overwrite") == sgn(AGAIN) == 0 and not verified()


def test_later_rounds_start_from_earlier_decisions():
    assert sgn(OWN) == sgn(f"{AGAIN} --decisions a.csv") == sgn(f"{AGAIN} --decisions b.csv") == 0
    before = files()
    assert verified() == {0: 0, 1: 2, 2: 2, 3: 0}
    for line in (AGAIN, OWN):
        assert sgn(line) == 0 and files() == before


def test_a_trained_runs_audit_outlasts_another_model_and_more_epochs():
    assert sgn("audit --data t.csv --epochs 1 --run-dir run --decisions a.csv") == 0
    before, sample = files(), Path("run/audit/spot_check.csv").read_text()
    assert sgn(OWN) == 2 and files() == before
    assert sgn("train --run-dir run --more-epochs 1") == 0
    with patch.object(concluding, "first_round", wraps=concluding.first_round) as judged:
        assert sgn(AGAIN) == sgn(AGAIN) == 0 and set(verified()) == {0, 1, 2}
    assert judged.call_count == 1
    assert Path("run/audit/spot_check.csv").read_text() == sample


def test_a_run_on_a_corrected_copy_is_audited_with_its_verified_rows():
    assert sgn(OWN) == sgn(f"{AGAIN} --apply a.csv --output new.csv") == 0
    assert sgn("train --data new.csv --epochs 1 --run-dir second") == 0
    assert sgn("audit --run-dir second") == 0
    assert json.loads(Path("second/audit/summary.json").read_text())["verdicts"]["verified"] == 3


def test_a_list_that_was_edited_in_place_is_kept_and_decides_only_its_changes():
    assert sgn(OWN) == 0
    rows = pd.read_csv(path := Path("run/audit/labels.csv"))
    rows.loc[rows.row == 4, "label"] = 1
    rows.to_csv(path, index=False)
    edited = path.read_text()
    assert sgn(f"{AGAIN} --decisions {path}") == sgn(AGAIN) == 0 and verified() == {4: 1}
    assert [kept.read_text() for kept in Path("run").rglob("*kept*")] == [edited]
    audit_labels("t.csv", probabilities="p.npy").to_csv("a.csv")
    assert Path("a.kept-1.csv").read_text().startswith("row,decision")


@pytest.mark.parametrize("failure", [SgnError("No space left on device."), KeyboardInterrupt()])
def test_a_second_round_that_fails_leaves_the_first_whole(monkeypatch, failure):
    def fail(*_):
        raise failure

    assert sgn(OWN) == 0
    before = files()
    monkeypatch.setattr("sgn_tf.review.page.document._modules", fail)
    assert sgn(f"{AGAIN} --decisions a.csv") in (2, 130) and files() == before
