"""The accuracy suite and the fit of the prior, on tiny generated data."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy import cases, compare, fit_prior, labellers, reviews
from benchmarks.accuracy.__main__ import main
from sgn_tf.noise.prior import LABELS_FROM, Prior, shipped_prior
from tests.support import clusters


@pytest.fixture
def folder(tmp_path):
    x, true = clusters(200)
    noisy = labellers.uniform(true, 0.2, np.random.default_rng(0))
    split = np.where(np.arange(200) < 150, "train", "test")
    table = pd.DataFrame(x).add_prefix("x").assign(split=split, clean=true, noisy=noisy)
    for name in ("wilms_histology", "car"):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


def test_a_case_runs_resumes_and_is_compared(folder, capsys):
    line = f"{folder} --part sealed --datasets wilms_histology --cache {folder}/cache --output"
    main([*line.split(), f"{folder}/all.csv"])
    first = (folder / "all.csv").read_text()
    main([*line.split(), f"{folder}/all.csv"])
    assert (folder / "all.csv").read_text() == first
    results = pd.read_csv(folder / "all.csv").set_index("contender")
    table = pd.read_csv(folder / "car.csv")[:150]
    np.testing.assert_allclose(results["wrong"], np.mean(table.noisy != table.clean), atol=1e-5)
    assert list(results.index) == ["sgn_tf", "plain", "cleanlab"]
    assert (results["left"] < results["wrong"] / 2).all()

    main([*line.split(), f"{folder}/quick.csv", "--contenders", "noise_model"])
    quick = pd.read_csv(folder / "quick.csv").iloc[0]
    assert quick["brier"] == pytest.approx(results["brier"]["sgn_tf"], abs=1e-4)
    capsys.readouterr()
    compare.main([f"{folder}/all.csv", f"{folder}/quick.csv"])
    assert f"| noise_model in quick | {100 * quick['wrong']:.1f} |" in capsys.readouterr().out

    reviews.main([*line.split(), f"{folder}/reviews.csv"])
    reviewed = pd.read_csv(folder / "reviews.csv").iloc[0]
    assert reviewed["found"] > 0.8 and reviewed["width"] < reviewed["width_part"]


def test_about_a_quarter_of_the_datasets_are_sealed_and_none_is_in_two_parts():
    parts = cases.DATASETS.assign(
        part=[*map(cases.part_of, cases.DATASETS.name, cases.DATASETS.kind)]
    )
    assert 0.2 < np.mean(parts.part == "sealed") < 0.35
    assert parts.groupby("name").part.nunique().max() == 1


def test_the_fit_writes_priors_like_the_shipped_ones(folder, monkeypatch):
    twice = pd.DataFrame([["car", "table", True], ["nursery", "table", True]])
    (folder / "nursery.csv").write_text((folder / "car.csv").read_text())
    for name, value in {"DATASETS": twice, "PICTURES": {}, "STEPS": 200}.items():
        monkeypatch.setattr(fit_prior, name, value)
    fit_prior.main(f"{folder} --audits 8 --cache {folder}/cache --output {folder}/p.json".split())
    written = json.loads((folder / "p.json").read_text())
    arrays = fit_prior.simulated(folder, "car", 1, folder / "cache/simulated")
    audit = fit_prior.Audit("car", arrays, False)
    for labels_from in LABELS_FROM:
        prior = Prior.of(written[labels_from])
        assert prior.names == shipped_prior(labels_from).names
        assert np.mean(prior.probabilities(*audit.numbers).argmax(axis=1) == audit.answers) > 0.9
    assert json.loads((folder / "cache/priors.json").read_text()).keys() == {"car", "nursery"}
