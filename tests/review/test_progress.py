"""A review that learns: its order, what it says is left, and what a corrected copy carries."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

from sgn_tf import audit_labels
from sgn_tf._util.errors import SgnError
from sgn_tf.noise.lessons import _pulls
from sgn_tf.review.corrections import write_copy
from sgn_tf.review.decisions import Decision
from sgn_tf.review.progress import Progress
from sgn_tf.review.spot_check import SpotCheck
from sgn_tf.runs.directory import RunDirectory

ROWS, NAMES = 1500, np.array(["ant", "bee", "cat", "dog"])
READING = {"id_column": "id", "ignore_columns": ["source"], "text_columns": ["text"]}


class World:
    """One vendor errs at random. Everyone files a cat that "purrs" under ant, and so do models."""

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        true, self.source = rng.integers(4, size=ROWS), rng.choice(["a", "b", "vendor"], ROWS)
        self.purrs = (true == 2) & (rng.random(ROWS) < 0.3)
        usual = np.where(self.purrs, 0, true)
        slips = (self.source == "vendor") & (rng.random(ROWS) < 0.3)
        self.true = NAMES[true].tolist()
        self.labels = NAMES[np.where(slips, (usual + rng.integers(1, 4, ROWS)) % 4, usual)].tolist()
        self.wrong = np.not_equal(self.true, self.labels)
        self.chances = softmax(1.5 * np.eye(4)[usual] + rng.normal(size=(ROWS, 4)), axis=1)
        words = [" ".join(f"w{n}" for n in row) for row in rng.integers(300, size=(ROWS, 6))]
        texts = np.where(self.purrs, "it purrs ", "").astype(object) + words
        texts[1400:] = texts[1300:1400]
        columns = {"text": texts, "source": self.source, "label": self.labels}
        self.data, self.run = folder / "data.csv", RunDirectory(folder / "run")
        pd.DataFrame(columns, [f"r{row}" for row in range(ROWS)]).to_csv(
            self.data, index_label="id"
        )
        self.audit = self.audited(self.data, run_dir=self.run.path)
        self.progress = Progress.open(self.run)

    def audited(self, data, **options):
        rows = pd.read_csv(data).id.str[1:].astype(int)
        return audit_labels(data, probabilities=self.chances[rows], **READING, **options)

    def decide(self, rows):
        return {int(row): Decision(self.true[row], True, self.labels[row]) for row in rows}

    def review(self, batches):
        decided = self.decide(self.progress.spot_check)
        for _ in range(batches):
            decided |= self.decide(self.progress.after(decided).order[:50])
        return decided


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"))


def test_the_fit_is_scikit_learns_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(80, 6)), rng.uniform(0.1, 1, 80)
    answers = x[:, 0] + rng.normal(size=80) > 0
    expected = LogisticRegression(fit_intercept=False, tol=1e-8).fit(x, answers, counts).coef_[0]
    found = x.T @ _pulls(sparse.csr_array(x), np.zeros(80), answers, counts)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_review_finds_the_mistakes_that_the_model_shares_and_suggests_their_class(world):
    decided, first = world.review(4), world.progress.after({})
    unlearned = [*world.progress.spot_check, *first.order[:200]]
    assert world.wrong[list(decided)].sum() > 1.4 * world.wrong[np.unique(unlearned)].sum()
    assert world.purrs[list(decided)].sum() > 3 * world.purrs[np.unique(unlearned)].sum()

    shown = [*np.flatnonzero(world.purrs)[:30], *range(30)]
    standing = world.progress.after(world.decide([*world.progress.spot_check, *shown]))
    unseen = world.purrs[standing.rows] & ~standing.known.verified & (standing.known.labels == 0)
    suggested = standing.verdicts.suggested[unseen]
    assert np.mean(suggested == 2) > 0.7


def test_the_figures_count_the_decisions_and_the_report_says_the_same(world):
    decided = world.review(2)
    standing, rows = world.progress.after(decided), list(decided)
    figures = standing.summary()
    assert standing.curve.tolist() == np.cumsum(world.wrong[rows]).tolist()
    assert figures["found_last_100"] == world.wrong[rows[-100:]].sum()
    assert sorted([*standing.order, *rows]) == list(range(ROWS))
    assert figures["expected_next_100"] == pytest.approx(
        world.wrong[standing.order[:100]].sum(), 0.3
    )

    file = pd.DataFrame({"row": rows, "new_label": [world.true[row] for row in rows]})
    again = world.audited(world.data, decisions=file)
    assert again.summary["review"] == figures
    assert again.summary["expected_next_100"] == figures["expected_next_100"]
    assert f"found {figures['found']} wrong labels in 200 rows" in str(again)
    by_row = world.audited(world.data, decisions=file.sort_values("row"))
    assert by_row.summary["review"] == figures | {"found_last_100": None}


def test_the_interval_holds_and_narrows_although_suspects_are_decided_first(world):
    outset, found = world.progress._outset, []
    chances = 1 - outset.posterior.chance_of(outset.known.labels)
    decided = np.isin(outset.rows, world.progress.after({}).order[:200])
    wrong = world.wrong[outset.rows]
    for seed in range(100):
        check = SpotCheck.draw(chances, outset.known, seed)
        for count in (5, 30, 100):
            done = decided | np.isin(np.arange(ROWS), check.in_order(outset.rows)[:count])
            _, low, high = check.measure(done, wrong, check.asked(done, outset.rows))
            found.append((low <= wrong.sum() <= high, high - low))
    holds, widths = np.reshape(found, (100, 3, 2)).mean(axis=0).T
    assert holds.min() >= 0.93 and widths[0] > 1.5 * widths[1] > 2.25 * widths[2]
    assert world.progress.after({}).remaining is None


@pytest.mark.parametrize("by_person", [True, False])
def test_dropped_spare_copies_are_no_wrong_labels(world, by_person):
    spare = [row for row in range(1300, 1500) if not world.wrong[row]][::2]
    assert np.isin(spare, world.progress.spot_check).any()
    decided = world.decide(world.progress.spot_check)
    dropped = decided | {row: Decision(None, by_person, world.labels[row]) for row in spare}
    before, after = (world.progress.after(one) for one in (decided, dropped))
    assert after.verdicts.noise_range == before.verdicts.noise_range
    assert after.summary()["found"] == before.summary()["found"]
    assert not np.isin(spare, after.order).any()


def test_errors_gather_at_the_vendor_and_a_rows_neighbours_share_its_words(world):
    standing = world.progress.after(decided := world.review(2))
    worst, *others = world.progress.gathering(standing)["source"]
    rows = np.flatnonzero(world.source == "vendor")
    assert worst[:3] == ("vendor", len(rows), np.isin(rows, list(decided)).sum())
    assert worst.found + sum(other.found for other in others) == world.wrong[list(decided)].sum()
    nearest = world.progress.nearest(1300, world.progress.after(world.decide([1400])))
    assert nearest[0] == (1400, world.true[1400], pytest.approx(1), True) and len(nearest) == 5


def test_a_corrected_copy_carries_the_lessons_and_the_spot_check(world, tmp_path):
    decided = world.review(2)
    write_copy(world.run, decided, copy := tmp_path / "copy.csv")
    before, again = world.progress.after(decided), world.audited(copy)
    left = world.wrong.sum() - world.wrong[list(decided)].sum()
    assert again.summary["spot_check_done"] and again.noise_range[0] < left / ROWS
    assert again.summary["review"]["remaining"] == before.summary()["remaining"]
    assert again.noise_range[1] > left / ROWS
    assert again.summary["expected_next_100"] == pytest.approx(before.expected_curve[99], abs=3)

    pd.read_csv(copy)[:-5].to_csv(copy, index=False)
    assert not world.audited(copy).summary["spot_check_done"]
    row = int(before.order[0])
    unchecked = {row: Decision(next(n for n in NAMES if n != world.labels[row]), False, None)}
    assert world.progress.carried(decided | unchecked) is None


def test_probabilities_alone_are_enough_to_learn_from(world):
    audit = audit_labels(labels=world.labels, probabilities=world.chances)
    rows = audit.to_frame().row[:150]
    decisions = pd.DataFrame({"row": rows, "new_label": [world.true[row] for row in rows]})
    again = audit_labels(labels=world.labels, probabilities=world.chances, decisions=decisions)
    following = again.to_frame().row[:100]
    assert again.summary["expected_next_100"] == pytest.approx(world.wrong[following].sum(), abs=12)


def test_decisions_that_were_left_out_are_named_in_every_later_summary(world, tmp_path):
    lines = {"id": ["r1", "r2", "gone"], "label": world.labels[1:4], "decision": "keep"}
    pd.DataFrame(lines | {"audit": "other"}).to_csv(file := tmp_path / "d.csv", index=False)
    for decisions in (file, None):
        world.audited(world.data, decisions=decisions, run_dir=tmp_path / "run")
        warnings = json.loads((tmp_path / "run/audit/summary.json").read_text())["warnings"]
        assert any(text.startswith("d.csv comes from another audit") for text in warnings)


def test_a_run_without_a_stored_outset_names_the_command_that_makes_one(tmp_path):
    with pytest.raises(SgnError, match="sgn audit --run-dir"):
        Progress.open(RunDirectory(tmp_path))
