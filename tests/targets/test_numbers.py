"""Numeric targets: reading them, the noise model, ratings, the loss and a whole run."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score
from sklearn.utils import estimator_checks

from sgn_tf import Regressor, SgnError, SGNRegressor, load_dataset
from sgn_tf.data.options import ReadOptions
from sgn_tf.methods.base import Batch
from sgn_tf.targets.numbers.learning import SPREAD
from sgn_tf.targets.numbers.network import NumberSGN
from sgn_tf.targets.numbers.target import Numbers
from sgn_tf.targets.slots import MODEL


def read(cells, **options):
    cells = np.array(cells, object)
    target = Numbers.of(cells, ReadOptions(**options))
    return target, target.parse(cells)


def suspected(labels, predicted, log_spread=None, labels_from="outcome"):
    """By one learner, whose held-out predictions are given in the labels' units."""
    target = read(labels)[0]
    scores = {"learner": target.scale.forward(predicted)[:, None]}
    if log_spread is not None:
        scores["learner" + SPREAD] = log_spread[:, None]
    return target.suspect(scores, labels, target.known_slots(len(labels)), labels_from)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([1, 2.5, " 3 ", "1e3", "−4"], [1, 2.5, 3, 1000, -4]),
        (["1,5", "1.200,25", "2.000", 1.234], [1.5, 1200.25, 2000, 1.234]),
        (["$95", "$1,200", "(40)", "30 USD"], [95, 1200, -40, 30]),
        (["950", "1,200"], [950, 1200]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["1 star", "4 Stars"], [1, 4]),
        (["1 200,50 €", "3,5 €"], [1200.5, 3.5]),
    ],
)
def test_labels_are_read_as_typed_and_written_back(cells, values):
    target, labels = read(cells)
    assert labels.tolist() == values
    shown = target.format(labels)
    assert target.parse(np.array([target.cell(x) for x in shown], object)).tolist() == values
    assert [target.decided(str(x)) for x in shown] == values


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "2", "call us"], "1 of 3 is not: 'call us'"),
        (["1", "<5", "10+"], "2 of 3 are not: '<5', '10\\+'"),
        (["1", ("a", "b")], "should be numbers"),
        (["4", "4.0", 4], "constant: all 3 labels are 4"),
        (["12k", "900"], "several scales"),
        (["$5", "€6"], "several scales"),
        (["1,200", "3,450"], "--decimal-mark"),
    ],
)
def test_a_refusal_names_its_cause(cells, cause):
    with pytest.raises(SgnError, match=cause):
        read(cells)


@pytest.mark.parametrize("form", ["1 {:03d},50 €", "{}.37"])
def test_prices_that_recur_are_no_classes_even_with_a_word_among_them(form):
    prices = [form.format(n % 30 * 7) for n in range(120)]
    table = pd.DataFrame({"size": np.arange(120) % 11 / 2, "label": prices})
    assert load_dataset(table).train.labels.dtype == float
    table.loc[3, "label"] = "on request"
    with pytest.raises(SgnError, match="1 of 120 is not: 'on request'"):
        load_dataset(table)


def test_later_labels_keep_the_unit_and_blanks_are_no_labels():
    with pytest.raises(SgnError, match="were in kg, unlike '3 lb'"):
        read(["1 kg", "2 kg"])[0].parse(np.array(["5", "3 lb"], object))
    cells = np.array(["", "N/A", None, np.nan, 0, "0"], object)
    assert Numbers.tidied(cells, ReadOptions()).tolist() == [None] * 4 + [0, "0"]


def test_a_label_is_judged_by_the_spread_of_its_row():
    rng = np.random.default_rng(0)
    centre, spread = rng.uniform(-5, 5, 1500), np.tile([0.1, 1.5], 750)
    labels = rng.normal(centre, spread)
    swapped = rng.permutation(1500)[:150]
    labels[swapped] = rng.permutation(labels)[:150]
    centre[:2], labels[:2] = 0, 2
    found = suspected(labels, centre, np.log(spread))
    assert found.gains[0] > 0.9 and found.wrong[1] < 0.2
    assert found.fitted["unrelated"] == pytest.approx(0.1, abs=0.025)
    assert np.isin(np.flatnonzero(found.gains > 0.55), swapped).mean() > 0.85
    assert 0.03 < found.floor < 0.1
    right = np.setdiff1d(np.arange(2, 1500), swapped)
    for rows in (right[right % 2 == 0], right[right % 2 == 1]):
        assert 0.85 < 1 - found.disputed[rows].mean() < 0.97


def test_a_moved_decimal_point_in_skewed_prices_is_put_back():
    rng = np.random.default_rng(1)
    centre = np.exp(rng.normal(6, 1.2, 800))
    true = (centre * np.exp(rng.normal(0, 0.1, 800))).round(2)
    labels = true * np.append([100, 100, 10, 10, 0.1, 1000] * 2, np.ones(788))
    found = suspected(labels, centre)
    assert read(labels)[0].knee
    assert np.flatnonzero(found.gains > 0.55).tolist() == list(range(12))
    assert found.suggested[:12].tolist() == true[:12].tolist()


def test_slips_of_the_commonest_label_do_not_make_each_other_usual():
    rng = np.random.default_rng(12)
    true = np.where(rng.random(1500) < 0.5, 40, rng.normal(40, 12, 1500).round().clip(10))
    labels = true * np.append([10, 100] * 25, np.ones(1450))
    found = suspected(labels, rng.normal(40 + (true - 40) / 5, 2))
    assert (found.gains[:50] > 0.55).all() and np.mean(found.gains[50:] > 0.55) < 0.005
    assert np.mean(found.suggested[:50] == true[:50]) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_claims_among_zeros_are_no_slips(seed):
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0, 1, 300)
    labels = (rng.random(300) < 0.3 * risk) * rng.lognormal(6, 1, 300)
    assert np.mean(suspected(labels, 200 * risk).gains > 0.55) < 0.015


def test_stars_get_whole_suggestions():
    rng = np.random.default_rng(2)
    centre = rng.uniform(0.5, 5.5, 1000).clip(1, 5)
    true = rng.normal(centre, 0.3).round().clip(1, 5)
    labels = np.append(rng.integers(1, 6, 100), true[100:])
    found = suspected(labels, centre)
    flagged = found.gains > 0.55
    assert flagged.sum() > 30 and np.mean(labels[flagged] != true[flagged]) > 0.9
    assert set(found.suggested) <= {1, 2, 3, 4, 5}


def test_a_persons_rating_is_the_more_suspect_the_further_out_it_lies():
    """Many rows are neutral, and their common rating is no sign of a careless rater."""
    rng = np.random.default_rng(7)
    true = np.where(rng.random(2000) < 0.4, 0, rng.normal(0, 1, 2000))
    labels = (true + rng.normal(0, 0.9, 2000) * (true != 0)).round().clip(-4, 4)
    centre = rng.normal(true / 2, 0.3)
    is_off = np.abs(labels - true) > 1
    judged, recorded = (
        average_precision_score(is_off, suspected(labels, centre, None, source).wrong)
        for source in ("judgement", "outcome")
    )
    assert judged > recorded
    assert judged > average_precision_score(is_off, np.abs(labels - centre)) - 0.05


def test_weak_predictions_neither_flag_labels_nor_call_them_clean():
    rng = np.random.default_rng(9)
    centre = rng.normal(size=2000)
    weak, strong = (suspected(rng.normal(centre, spread), centre) for spread in (3, 0.1))
    assert not (weak.gains > 0.55).any()
    assert strong.wrong.mean() < 0.01 < 0.04 < weak.wrong.mean() < 0.1


def test_swaps_are_flagged_although_by_chance_none_lies_at_the_far_end():
    rng = np.random.default_rng(10)
    centre = rng.uniform(-1, 1, 600)
    labels = rng.normal(centre, 0.03)
    labels[:60] = centre[:60] - np.sign(centre[:60]) * rng.uniform(0.3, 0.9, 60)
    flagged = suspected(labels, centre).gains > 0.55
    assert flagged[:60].mean() > 0.8 and not flagged[60:].any()


def test_an_interval_from_a_dozen_validation_rows_still_covers_about_nine_in_ten():
    rng, target, covered = np.random.default_rng(11), Numbers(), []
    for _ in range(30):
        outputs = np.column_stack([rng.normal(size=512), np.zeros(512)]).astype(np.float32)
        labels = rng.normal(outputs[:, 0], 0.2)
        mixing = target.mix({}, labels[:12], outputs[:12])
        _, low, high = target.blended(outputs[12:], {}, mixing).T
        covered.append(np.mean((low <= labels[12:]) & (labels[12:] <= high)))
    assert 0.85 < np.mean(covered) < 0.95


def test_the_report_writes_large_misses_in_full():
    labels = np.random.default_rng(8).normal(1e6, 1e5, 200)
    usual = np.median(np.abs(labels - read(labels)[0].scale.back(0)))
    assert suspected(labels, labels + 1e4).line.endswith(f"by under {usual:,.0f}.")


@pytest.mark.parametrize("shape", ["mostly zero", "two peaks", "skewed", "chance"])
def test_right_labels_of_an_odd_shape_are_left_alone(shape):
    rng = np.random.default_rng(3)
    risk = rng.uniform(0, 1, 1500)
    labels, centre = {
        "mostly zero": ((rng.random(1500) < 0.3 * risk) * rng.lognormal(6, 1, 1500), 200 * risk),
        "two peaks": (10 * (rng.random(1500) < risk) + rng.normal(0, 0.5, 1500), 10 * risk),
        "skewed": (5 * risk + rng.exponential(1, 1500), 5 * risk + 1),
        "chance": (rng.normal(0, 1, 1500), risk),
    }[shape]
    assert np.mean(suspected(labels, centre).gains > 0.55) < 0.015


def test_a_models_interval_judges_even_a_few_rows_and_a_verified_label_is_right():
    target = read(np.linspace(0, 100, 50))[0]
    predictions = np.array([20.0, 40, 60, 50])[:, None] + [0, -3, 3]
    labels, verified = np.array([21.0, 410, 58, 500]), np.array([0, 0, 0, 1], bool)
    found = target.suspect({MODEL: predictions}, labels, target.known_slots(4, verified))
    assert (found.gains > 0.55).tolist() == [False, True, False, False]
    assert found.suggested[1] == 41


def test_a_consensus_discounts_a_harsh_and_a_careless_rater():
    rng = np.random.default_rng(4)
    true = rng.normal(50, 10, 300)
    items, raters = np.repeat(np.arange(300), 4), np.argsort(rng.random((300, 6)))[:, :4].ravel()
    bias, deviation = np.array([0, 0, 0, 6, -6, 0]), np.array([1, 1, 1, 1, 1, 12])
    votes = rng.normal(true[items] + bias[raters], deviation[raters])
    votes[:4] = 37.123456
    labels, accuracies = read(votes)[0].consensus(items, raters, votes, 301)
    plain = np.median(votes.reshape(300, 4), axis=1)
    assert np.abs(labels[1:300] - true[1:]).mean() < 0.6 * np.abs(plain - true)[1:].mean()
    assert labels[0] == 37.123456
    assert accuracies[5] < 0.6 < 0.9 < accuracies[:5].min()


@pytest.mark.parametrize("likelihood", ["tfp", "closed-form"])
def test_the_loss_is_a_weighted_shifted_normal_density(likelihood):
    z, mean, factor, shift = np.float32(np.random.default_rng(5).normal(size=(4, 6, 1)))
    batch = Batch(None, z, extras={"shift": shift})
    step = NumberSGN(likelihood=likelihood).loss({"mean": mean, "factor": factor}, batch, None)
    deviation = 0.1 + (1 + factor) ** 2
    expected = -deviation * stats.norm.logpdf(z, mean + shift, deviation)
    np.testing.assert_allclose(step.losses, expected[:, 0], rtol=1e-4)


@pytest.fixture(scope="module")
def houses():
    """Skewed prices, of which a tenth of the first 400 are swapped and four are slips."""
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"size": rng.normal(size=700), "town": rng.choice(["a", "b"], 700)})
    usual = np.exp(12 + table["size"] + (table["town"] == "a")).to_numpy()
    true = (usual * np.exp(rng.normal(0, 0.1, 700))).round()
    labels = np.concatenate([true[39::-1], true[40:44] * 100, true[44:400]])
    return table[:400], labels, table[400:], true[400:]


def test_the_estimator_learns_past_wrong_prices_and_is_stored(houses):
    table, labels, new, true = houses
    model = SGNRegressor(epochs=5).fit(table, labels)
    predicted, (low, high) = model.predict(new), model.predict_interval(new).T
    assert np.median(np.abs(predicted / true - 1)) < 0.12
    assert 0.82 < np.mean((low <= true) & (true <= high)) < 0.97
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(new), predicted, 1e-5)


def test_the_network_alone_learns_past_them_too(houses):
    table, labels, new, true = houses
    model = Regressor(NumberSGN(likelihood="closed-form")).fit(table, labels, learners=False)
    assert np.median(np.abs(model.predict(new) / true - 1)) < 0.2


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimators_unfitted,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_estimators_empty_data_messages,
        estimator_checks.check_requires_y_none,
    ],
)
def test_scikit_learns_checks_that_train_nothing(check):
    check("SGNRegressor", SGNRegressor(epochs=1))
