from dataclasses import replace

import numpy as np
import pytest

from sgn_tf.cli.advice import accuracy_table, describe_lead, describe_noise
from sgn_tf.estimates.comparison import Lead
from sgn_tf.targets.classes.target import Classes
from tests.audits import made_up_verdicts


@pytest.mark.parametrize("rows", [15, 150])
def test_the_interval_holds_the_true_lead_19_times_in_20(rows):
    # Both right, only the first, only the second, neither: the true lead is 0.1.
    outcomes = np.random.default_rng(0).choice(4, (1000, rows), p=[0.55, 0.15, 0.05, 0.25])
    leads = [Lead.of(row < 2, row % 2 == 0) for row in outcomes]
    assert 0.93 < np.mean([lead.low <= 0.1 <= lead.high for lead in leads]) < 0.995
    assert np.mean([lead.value for lead in leads]) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("lead", "verdict"),
    [
        (Lead(0.1, 0.02, 0.18), "sgn helped"),
        (Lead(0.05, -0.02, 0.12), "cannot tell"),
        (Lead(-0.1, -0.18, -0.02), "did harm"),
    ],
)
def test_the_verdict_follows_the_interval(lead, verdict):
    assert verdict in describe_lead("sgn", lead, 100)


def test_disputed_labels_are_never_called_clean():
    found = made_up_verdicts([0], [0], [False], [False], noise_rate=0.01, noise_range=(0, 0.3))
    text = describe_noise(found)
    assert "and perhaps 30.0%: the models dispute 20.0%" in text and "1.0%" not in text
    unjudged = describe_noise(replace(found, probabilities=np.array([np.nan])))
    assert "unknown" in unjudged and "%" not in unjudged


def test_a_blend_shows_its_network_too():
    run = {"test_accuracy": 0.9, "network": {"test_accuracy": 0.8}}
    assert accuracy_table({"sgn": run}, Classes()).split()[-4:] == [
        "its",
        "network",
        "alone",
        "80.0%",
    ]


def test_a_run_without_held_out_rows_has_no_table():
    assert "no accuracy" in accuracy_table({"sgn": {"epochs": 3}}, Classes())
