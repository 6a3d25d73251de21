"""What every check promises on every kind of input, and what each one finds."""

import functools

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from sgn_tf import audit_labels, load_dataset
from sgn_tf._util.lazy import resolved
from sgn_tf.auditing.auditor import Inferred
from sgn_tf.auditing.checks import CHECKS
from sgn_tf.auditing.checks import health as checked
from sgn_tf.auditing.checks.remoteness import remoteness
from sgn_tf.auditing.checks.survey import Survey
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.data.unlabelled import usable_unlabelled
from tests import faults


@pytest.fixture(scope="module")
def dataset_of(tmp_path_factory):
    @functools.cache
    def made(kind, is_sound=False):
        return faults.planted(kind, tmp_path_factory.mktemp(kind), is_sound=is_sound)

    return made


def health_of(dataset, remote=None, unlabelled_probabilities=None):
    findings = checked.examine(Evidence(dataset), remote)
    spare = None if (p := unlabelled_probabilities) is None else (p.argmax(1), p.max(1))
    inferred = Inferred(None, dataset.class_names, None, None, unlabelled=spare)
    return checked.health_of(findings, inferred)


def issues_of(dataset, remote=None):
    table = health_of(dataset, remote).tables["issues"]
    return set(zip(table["row"], table["issue"], table["other_row"], strict=True))


@pytest.mark.parametrize("kind", faults.MAKERS)
@pytest.mark.parametrize("name", CHECKS)
class TestContract:
    def test_faults_give_valid_issues_and_one_line(self, name, kind, dataset_of):
        dataset, check = dataset_of(kind), resolved(CHECKS[name])()
        audited = len(dataset.train) + len(dataset.validation)
        remote = np.where(np.arange(audited) == 7, 9.0, 0.0)
        survey = Survey(dataset, remote)
        issues = list(check.find(survey))
        assert issues and issues == list(check.find(Survey(dataset, remote)))
        assert len(set(issues)) == len(issues)
        for position, issue, score, other in issues:
            assert 0 <= position < audited and issue.isidentifier() and 0 < score <= 1
            assert other is None or (other != position and 0 <= other < audited + len(dataset.test))
        line = check.describe(issues, survey)
        assert line.endswith(".") and line.isprintable()

    def test_sound_data_gives_nothing_even_without_features(self, name, kind, dataset_of):
        check, survey = resolved(CHECKS[name])(), Survey(dataset_of(kind, is_sound=True))
        assert not list(check.find(survey))
        assert check.describe([], survey) is None


@pytest.mark.parametrize("kind", faults.MAKERS)
def test_the_planted_faults_are_found_and_no_others(kind, dataset_of):
    assert issues_of(dataset_of(kind)) == {
        (faults.EXACT, "duplicate", 0),
        (faults.EXACT_CONFLICT, "conflicting_duplicate", 1),
        (faults.NEAR, "duplicate", 2),
        (faults.NEAR_CONFLICT, "conflicting_duplicate", 3),
        (faults.BLANK, "blank", None),
        (faults.LEAKED[0], "test_leak", 0),
        (faults.LEAKED[1], "test_leak", 1),
    }
    assert health_of(dataset_of(kind)).summary["health"][0] == (
        "Duplicates: 4 rows (2 exact, 2 near), 2 with another label than the original."
    )


def answers(rows, columns=3):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("wxyz"), (rows, columns))).add_prefix("question ")
    return frame.assign(label=rng.integers(2, size=rows))


@pytest.mark.parametrize("columns", [1, 3, 5])
def test_a_table_that_rightly_repeats_gets_one_line_and_no_groups(columns):
    frame = answers(1200, columns)
    dataset = load_dataset(frame[:1000], test_data=frame[1000:])
    health = health_of(dataset)
    (line,) = health.summary["health"]
    repeats = frame[:1000].drop(columns="label").duplicated().sum()
    assert line.startswith(f"{repeats} of 1,000 rows repeat another.")
    assert not health.tables["issues"]["row"] and dataset.train.groups is None


def test_a_table_that_was_pasted_twice_does_not_repeat_rightly():
    frame = answers(200, columns=20)
    found = issues_of(load_dataset(pd.concat([frame, frame])))
    assert found == {(row + 200, "duplicate", row) for row in range(200)}


@pytest.mark.parametrize("columns", [3, 20])
def test_the_training_data_as_test_data_is_named(columns):
    frame = answers(300, columns)
    lines = health_of(load_dataset(frame, test_data=frame[::-1])).summary["health"]
    assert "the test data is the training data" in lines[-1]


def test_every_row_on_either_side_of_a_leak_is_named():
    frame = answers(100, columns=20)
    dataset = load_dataset(frame.iloc[[*range(100), 0]], test_data=frame.iloc[[0, 1, 1]])
    leaks = {(row, other) for row, issue, other in issues_of(dataset) if issue == "test_leak"}
    assert leaks == {(0, 0), (100, 0), (1, 1), (1, 2)}


def clusters(sizes, width=20):
    rng = np.random.default_rng(1)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return 2 * rng.normal(size=(len(sizes), width))[labels] + rng.normal(
        size=(len(labels), width)
    ), labels


def outliers_in(x, labels, as_features=np.asarray):
    dataset = load_dataset(x, labels, validation_fraction=0)
    found = issues_of(dataset, remoteness(as_features(x), labels))
    return {row for row, issue, _ in found if issue == "outlier"}


@pytest.mark.parametrize(("width", "as_features"), [(20, np.asarray), (600, sparse.csr_array)])
def test_rows_of_no_class_are_outliers_but_wrong_labels_and_small_classes_are_not(
    width, as_features
):
    x, labels = clusters([150, 150, 150, 6], width)
    x[:4] = 2 * np.random.default_rng(2).normal(size=(4, width))
    x[4:30] = x[3]  # copies do not vouch for one another
    labels[100:120] = 1
    found = outliers_in(x, labels, as_features)
    assert found >= set(range(30)) and len(found) < 40
    assert not found & {*range(450, 456)} and len(found & {*range(100, 120)}) < 3


def test_the_most_remote_rows_of_sound_data_are_not_listed():
    assert len(outliers_in(*clusters([300, 300, 300]))) < 3


def test_junk_images_stand_out_without_a_model():
    rng = np.random.default_rng(0)
    images = [np.asarray(faults.photograph(rng)) for _ in range(200)]
    images[0] = rng.integers(256, size=(48, 48, 3), dtype=np.uint8)
    images[1] = np.asarray(Image.linear_gradient("L").resize((48, 48)).convert("RGB"))
    images[2] = rng.integers(4, size=(48, 48, 3), dtype=np.uint8)  # a covered lens
    found = issues_of(load_dataset(np.array(images), np.arange(200) % 2))
    assert found == {(0, "outlier", None), (1, "outlier", None), (2, "blank", None)}


def test_dim_images_are_not_blank_where_all_are_dim():
    rng = np.random.default_rng(0)
    images = np.array([faults.photograph(rng) for _ in range(40)]) // 32
    assert not issues_of(load_dataset(images, np.arange(40) % 2))


def test_unlabelled_rows_get_suggestions_with_the_surest_first():
    frame = pd.DataFrame({"name": list("abcdef"), "size": [1.5, 2, 3, 4, 5, 6]})
    frame["label"] = ["cat", None, "dog", "cat", None, "dog"]
    dataset = load_dataset(frame, id_column="name", validation_fraction=0)
    health = health_of(dataset, unlabelled_probabilities=np.array([[0.6, 0.4], [0.1, 0.9]]))
    assert health.tables["unlabelled"] == {
        "row": [4, 1],
        "id": ["e", "b"],
        "suggested_label": ["dog", "cat"],
        "confidence": [0.9, 0.6],
    }


def test_an_audit_of_embeddings_alone_writes_and_reports_their_issues(tmp_path):
    x, labels = clusters([100, 100])
    x[150], x[9] = x[5].round(3), 20
    audit = audit_labels(labels=labels, embeddings=x, run_dir=tmp_path)
    issues = pd.read_csv(tmp_path / "audit/issues.csv")
    assert list(issues) == ["row", "id", "issue", "score", "other_id", "other_row"]
    assert issues[["row", "issue"]].values.tolist()[:2] == [
        [150, "conflicting_duplicate"],
        [9, "outlier"],
    ]
    assert issues["other_id"][0] == 5 and "Duplicates: 1 row (0 exact, 1 near)" in repr(audit)
    assert audit.to_frame().set_index("row")["outlier_score"].idxmax() == 9


def test_unlabelled_blanks_and_copies_of_test_rows_are_listed_and_never_learned_from():
    rng = np.random.default_rng(0)
    x, test = (rng.integers(256, size=(rows, 16, 16, 3), dtype=np.uint8) for rows in (60, 10))
    x[50], x[51], x[52] = 7, test[3], x[0]
    labels = ["cat", "dog"] * 25 + [""] * 10
    dataset = load_dataset(x, labels, test_data=(test, ["cat", "dog"] * 5))
    assert issues_of(dataset) == {(50, "blank", None), (51, "test_leak", 3)}
    health = health_of(dataset, None, np.full((10, 2), 0.5))
    assert health.tables["unlabelled"]["row"] == list(range(52, 60))
    assert "1 of 10 test rows" in health.summary["health"][0]
    assert usable_unlabelled(dataset, 100).rows.tolist() == list(range(52, 60))
