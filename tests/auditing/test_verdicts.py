"""Probabilities, verdicts and the report, where the truth is known by construction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from sgn_tf import audit_labels
from sgn_tf.auditing.judges.network import has_memorised
from sgn_tf.cli.main import main
from sgn_tf.learners.fitting import fit_learner
from sgn_tf.learners.patches import Patches
from sgn_tf.learners.problem import Problem
from sgn_tf.noise.posterior import UNDECIDED
from sgn_tf.review.rounds import Known
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.review.verdicts import SAFE


def world(noise, rows=4000, gap=2.0):
    """Overlapping classes, noisy labels, and the best possible probabilities of those labels."""
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=rows)
    chances = softmax(gap * (gap * np.eye(3)[true] + rng.normal(size=(rows, 3))), axis=1)
    labels = np.where(rng.random(rows) < noise, (true + rng.integers(1, 3, rows)) % 3, true)
    return true, labels, (1 - noise) * chances + noise * (1 - chances) / 2


def audited(labels, probabilities, **options):
    """As a table, whose columns need not settle the class."""
    table = pd.DataFrame({"size": np.sin(np.arange(len(labels))), "label": labels})
    audit = audit_labels(table, probabilities=probabilities, **options)
    return audit, audit.to_frame().sort_index()


def nothing_known(labels):
    return Known(labels, labels, np.full(len(labels), UNDECIDED), np.zeros(len(labels), bool))


def answers(rows, truth):
    return pd.DataFrame({"row": rows, "new_label": truth[rows]})


def test_hard_rows_with_right_labels_are_disputed_and_not_flagged():
    true, _, chances = world(0)
    audit, rows = audited(true, chances)
    missed = chances.argmax(axis=1) != true
    assert missed.mean() > 0.12
    assert rows.flagged.mean() < 0.003
    assert np.mean((rows.verdict != "right") == missed) > 0.98
    assert audit.noise_range[0] == 0 and audit.noise_rate < 0.02
    assert audit.summary["held_out_accuracy"] == pytest.approx(1 - missed.mean(), abs=0.005)


def test_of_the_rows_with_a_probability_near_p_about_p_are_wrong():
    true, labels, chances = world(0.2, 10_000)
    (audit, rows), wrong = audited(labels, chances), labels != true
    bins = rows.assign(wrong=wrong).groupby(pd.cut(rows.probability, 10), observed=True)
    assert (bins.wrong.sum() - bins.probability.sum()).abs().sum() / len(rows) < 0.04
    assert audit.noise_range[0] < wrong.mean() < audit.noise_range[1]
    assert audit.noise_rate == pytest.approx(wrong.mean(), abs=0.04)
    assert (rows.flagged == (rows.score > 0)).all()
    assert (rows.flagged == (rows.verdict == "wrong")).all()
    left = np.mean(rows.suggested_label.where(rows.flagged, rows.label) != true)
    assert left < min(0.55 * wrong.mean(), np.mean(chances.argmax(axis=1) != true))


def as_pictures(labels, probabilities):
    """As inputs that show their class."""
    inputs = np.random.default_rng(2).normal(size=(len(labels), 64))
    audit = audit_labels(inputs, labels=labels, probabilities=probabilities)
    return audit, audit.to_frame().sort_values("row")


def test_held_out_mistakes_on_pictures_are_not_flagged_without_a_network():
    true, _, chances = world(0, 600)
    assert np.mean(chances.argmax(axis=1) != true) > 0.12
    assert as_pictures(true, chances)[1].flagged.mean() < 0.01


def test_the_report_gives_no_single_rate_and_states_its_assumption():
    _, labels, chances = world(0.1, gap=1)
    audit = audited(labels, chances)[0]
    first, disputed = str(audit).splitlines()[0], np.mean(chances.argmax(axis=1) != labels)
    assert first.startswith(f"At least {audit.noise_range[0]:.1%}") and audit.summary["weak_model"]
    assert float(first.split()[-1][:-2]) == pytest.approx(100 * disputed, abs=1)
    assert "--labels-from outcome" in str(audit)
    other = audited(labels, chances, labels_from="judgement")[0]
    assert other.summary["noise_model"]["labels_from"] == "judgement"
    assert other.noise_rate != audit.noise_rate


def test_a_flag_follows_from_the_suggestions_probability_alone():
    true, labels, chances = world(0.25)
    rows = audited(labels, chances)[1].assign(true=true).query("suggested_label != label")
    assert (rows.flagged == (rows.suggestion_probability > SAFE)).all() and rows.flagged.any()
    assert (rows.suggestion_probability <= rows.probability + 1e-9).all()
    right = np.mean(rows.suggested_label == rows.true)
    assert rows.suggestion_probability.mean() == pytest.approx(right, abs=0.07)


def test_a_blank_or_an_outlier_is_never_safe_to_correct():
    rng, true = np.random.default_rng(0), np.arange(900) % 3
    x = 6 * np.eye(3, 8)[true] + rng.normal(size=(900, 8))
    x[:20] *= 6
    labels = np.where((np.arange(900) < 20) | (rng.random(900) < 0.15), (true + 1) % 3, true)
    table = pd.DataFrame(x).assign(label=labels)
    table.iloc[20:25, :8] = np.nan
    chances = 0.85 * np.eye(3)[true] + 0.05
    audit = audit_labels(table, probabilities=chances, embeddings=x)
    issues, rows = audit.to_frame("issues"), audit.to_frame().sort_index()
    stray = issues.row[issues.issue.isin(["blank", "outlier"])]
    assert (labels != true)[stray].sum() > 10 and not rows.flagged[stray].any()
    assert rows.flagged.drop(stray)[(rows.label != true).drop(stray)].mean() > 0.9


@pytest.mark.parametrize("varies", [False, True])
def test_a_model_that_knows_nothing_flags_nothing_and_says_so(varies, tmp_path):
    labels, rng = np.sort(world(0, 600)[1]), np.random.default_rng(1)
    features = rng.normal(size=(600, 4)) * varies
    audit = audit_labels(labels=labels, embeddings=features, run_dir=tmp_path)
    assert set(audit.to_frame().verdict) == {"unjudged"}
    assert "knows too little" in audit.summary["warnings"][0]
    assert "The share of wrong labels is unknown" in str(audit)
    assert "nan" not in (tmp_path / "audit" / "labels.csv").read_text()

    truth = np.where(np.arange(600) % 5, labels, (labels + 1) % 3)
    decisions = answers(audit.to_frame("spot_check").row, truth)
    low, high = audit_labels(labels=labels, embeddings=features, decisions=decisions).noise_range
    assert 0.05 < low < 0.2 < high < 0.4


def test_unjudged_rows_are_still_listed_by_the_judges_guesses():
    labels = np.arange(400) % 2
    ones = np.random.default_rng(0).uniform(0.3, 0.7, 400)
    ones += 0.01 * (2 * labels - 1) - np.where(labels, ones[1::2].mean(), ones[::2].mean()) + 0.5
    _, rows = audited(labels, np.column_stack([1 - ones, ones]))
    assert set(rows.verdict) == {"unjudged"} and rows.score.max() < 0
    for label, part in rows.assign(ones=ones).groupby("label"):
        assert part.score.corr(part.ones, "spearman") == pytest.approx(1 - 2 * label, abs=0.01)


@pytest.mark.parametrize(
    ("rows", "rate", "hidden"), [(700, 0.2, 0), (9000, 0.02, 0), (5000, 0.2, 1)]
)
def test_the_spot_checks_interval_holds_the_truth_whatever_the_judges_miss(rows, rate, hidden):
    rng = np.random.default_rng(0)
    wrong, everyone = rng.random(rows) < rate, np.ones(rows, bool)
    chances, known = (
        expit(rng.normal(size=rows) - 4 + 6 * wrong * (not hidden)),
        nothing_known(rng.choice(3, rows, p=[0.6, 0.37, 0.03])),
    )
    found = [SpotCheck.draw(chances, known, seed).measure(everyone, wrong) for seed in range(200)]
    estimates, lows, highs = np.transpose(found)
    assert np.mean((lows <= wrong.sum()) & (wrong.sum() <= highs)) >= 0.93
    assert estimates.mean() == pytest.approx(wrong.sum(), rel=0.07)
    assert np.mean(highs - lows) < 0.19 * rows


@pytest.mark.parametrize("sizes", [[5000, 300], [9000, 400, 90, 12], [60] * 20 + [3] * 80])
def test_the_spot_check_sees_rare_classes(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    check = SpotCheck.draw(np.zeros(len(labels)), nothing_known(labels), 0)
    drawn = np.bincount(labels[check.positions], minlength=len(sizes))
    assert len(set(check.positions)) == drawn.sum() == 100 and check.sizes.sum() == len(labels)
    assert drawn[20:].sum() >= 30 if len(sizes) > 20 else drawn.min() >= 4


def test_a_spot_check_of_every_row_is_exact_and_skipped_rows_widen_it():
    wrong, decided = np.arange(50) < 10, np.ones(50, bool)
    check = SpotCheck.draw(np.zeros(50), nothing_known(np.zeros(50, int)), 0)
    assert check.measure(decided, wrong) == (10, 10, 10)
    assert check.measure(np.arange(50) < 45, wrong)[1:] == (10, 15)
    assert check.measure(np.arange(50) < 30, wrong)[1:] == (10, 30)
    assert check.measure(~decided, wrong) is None


def test_a_spot_check_reveals_mistakes_that_the_model_shares():
    labels, _, chances = world(0)
    truth = np.where(chances[np.arange(4000), labels] < 0.8, (labels + 1) % 3, labels)
    first, before = audited(labels, chances)
    sample = first.to_frame("spot_check")
    assert len(sample) == sample.row.nunique() == 100 and first.noise_rate < 0.02

    second, after = audited(labels, chances, decisions=answers(sample.row, truth))
    wrong = truth != labels
    assert second.summary["spot_check_done"] and "95% interval" in str(second)
    assert second.noise_range[0] < wrong.mean() < second.noise_range[1]
    assert (
        np.mean((after.probability - wrong) ** 2) < np.mean((before.probability - wrong) ** 2) / 3
    )
    assert sorted(after.row[after.verdict == "verified"]) == sample.row.tolist()
    assert not after.flagged[sample.row].any()
    assert (after.suggested_label[sample.row] == truth[sample.row]).all()
    pd.testing.assert_frame_equal(second.to_frame("spot_check"), sample)

    partial = audited(labels, chances, decisions=answers(sample.row[:30], truth))[0]
    assert not partial.summary["spot_check_done"] and "by the spot check" not in str(partial)


def test_flags_that_a_person_rejects_make_the_others_less_sure():
    _, labels, chances = world(0.2)
    before = audited(labels, chances)[1]
    rejected = before.row[before.flagged][:40]
    after = audited(labels, chances, decisions=answers(rejected, labels))[1]
    assert after.flagged.sum() < before.flagged.sum() / 4


def test_a_models_corrections_do_not_make_the_next_audit_call_the_data_clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    true, labels, chances = world(0.25, 1500)
    np.save("x.npy", np.log(chances))
    pd.DataFrame({"id": [f"r{r}" for r in range(1500)], "label": labels}).to_csv(
        "t.csv", index=False
    )
    audit = "audit --id-column id --embeddings x.npy --data"
    assert main(f"{audit} t.csv --run-dir first".split()) == 0
    rows = pd.read_csv("first/audit/labels.csv")
    rows[rows.flagged].rename(columns={"suggested_label": "new_label"}).to_csv("d.csv", index=False)
    assert main(["audit", "--run-dir", "first", "--apply", "d.csv", "--output", "new.csv"]) == 0

    again = audit_labels("new.csv", id_column="id", embeddings="x.npy")
    left = np.mean(pd.read_csv("new.csv").label != true)
    assert left > 0.08
    assert again.noise_rate == pytest.approx(left, abs=0.04)
    assert again.summary["verdicts"]["verified"] == 0
    assert f"{rows.flagged.sum()} of these labels were corrected by a model" in str(again)


def test_verified_rows_are_never_flagged_or_sampled():
    true, labels, chances = world(0.2, 1000, gap=3)
    table = pd.DataFrame({"checked": np.arange(1000) < 500, "label": labels})
    audit = audit_labels(table, probabilities=chances, verified_column="checked")
    rows = audit.to_frame().sort_index()
    assert set(rows.verdict[:500]) == {"verified"} and rows.probability[:500].max() == 0
    assert rows.flagged[500:][labels[500:] != true[500:]].mean() > 0.5
    assert audit.to_frame("spot_check").row.min() >= 500


def test_a_network_has_memorised_if_it_disputes_only_unseen_labels():
    def disputes(share, rows):
        return np.arange(rows) < share * rows

    assert has_memorised(disputes(0.01, 300), disputes(0.3, 30))
    assert not has_memorised(disputes(0.25, 300), disputes(0.3, 30))


def test_patches_tell_textures_apart_where_pixels_cannot():
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    waves = np.sin(rng.uniform(0.5, 1, (120, 1)) * np.arange(40) + rng.uniform(0, 7, (120, 1)))
    pictures = np.where(labels[:, None, None], waves[:, :, None], waves[:, None, :])
    pictures = np.float32(pictures + rng.normal(0, 0.3, pictures.shape))

    def accuracy(x):
        return np.mean(fit_learner(Problem(x, labels, 2), "linear").held_out.argmax(1) == labels)

    assert accuracy(Patches.fit(pictures).describe(pictures)) > 0.97
    assert accuracy(pictures[:, :30, :30].reshape(120, -1)) < 0.8
