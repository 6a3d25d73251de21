"""A run that holds training rows is exported without them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sgn_tf import Classifier
from sgn_tf.cli.main import main
from sgn_tf.runs.exports import METADATA
from tests.serving.samples import rows_read_back

pytestmark = [pytest.mark.usefixtures("stored"), pytest.mark.parametrize("release", ["v2"])]


@pytest.mark.parametrize(
    ("run", "inputs"), [("table-run", "table.csv"), ("frozen-run", "new-images.npz")]
)
def test_the_kernels_are_left_out_and_the_others_make_up_for_them(run, inputs, capsys):
    with np.load(f"{run}/blend.npz") as blend:
        rows = blend["learners/kernel/centres"]
    assert main(["export", run, "--output", "again"]) == 0
    assert "leaves out the learner 'kernel'" in capsys.readouterr().err
    assert "the learner 'kernel'" in json.loads(Path("again/1", METADATA).read_text())["left_out"]
    assert rows_read_back(Path("again/1"), rows) == 0
    assert main(["predict", "again", inputs, "--all-probabilities", "--output", "found.csv"]) == 0
    found = pd.read_csv("found.csv").iloc[:, 3:].to_numpy()
    assert np.abs(found - Classifier.load(run).predict_proba(inputs)).mean() < 0.03


def test_the_search_finds_the_rows_in_the_releases_own_export():
    with np.load("table-run/blend.npz") as blend:
        rows = blend["learners/kernel/centres"]
    assert rows_read_back(Path("export/1"), rows) == len(rows)


def test_ngrams_cannot_be_left_out_so_their_export_must_be_private(capsys):
    assert main(["export", "text-run", "--output", "again"]) == 2
    assert "give --private" in capsys.readouterr().err and not Path("again").exists()
    assert main(["export", "text-run", "--output", "again", "--private"]) == 0
