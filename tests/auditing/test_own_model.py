"""Audits by the user's own probabilities, embeddings or scikit-learn classifier."""

import json
import subprocess
import sys
from contextvars import Context

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from sgn_tf import SgnError, audit_labels
from sgn_tf.cli.main import main
from sgn_tf.runs.directory import RunDirectory
from tests.servers import decide, served

NAMES = np.array(["Cat", "dog", "owl"])
TRUE = np.arange(300) % 3
FLIPPED = np.arange(300) % 10 == 4
LABELS = NAMES[(TRUE + FLIPPED) % 3]
X = 6 * np.eye(3)[TRUE] + np.random.default_rng(0).normal(size=(300, 3))
P = 0.85 * softmax(X, axis=1) + 0.05
IDS = [f"r{row}" for row in range(300)]


def assert_finds_the_flips(audit):
    rows = audit.to_frame().sort_values("row")
    assert np.sum(rows.flagged.to_numpy() != FLIPPED[rows.row]) <= 2
    assert np.mean(rows.suggested_label[rows.flagged] == NAMES[TRUE[rows.row[rows.flagged]]]) > 0.9


@pytest.mark.parametrize(
    "given",
    [
        {"probabilities": P},
        {"probabilities": pd.DataFrame(P)},
        {"probabilities": pd.DataFrame(P, columns=["P_cat", "P_Dog", "P_owl"]).iloc[:, ::-1]},
        {"embeddings": X},
        {"embeddings": sparse.csr_matrix(X)},
        {"embeddings": X, "model": LinearSVC()},
        {"data": X, "model": LogisticRegression(class_weight={"Cat": 2})},
        {"data": sparse.csr_matrix(X), "model": KNeighborsClassifier(), "folds": 3},
    ],
)
def test_each_form_finds_the_wrong_labels(given):
    audit = audit_labels(labels=LABELS, **given)
    assert_finds_the_flips(audit)
    assert not any("in-sample" in text for text in audit.summary["warnings"])


def test_one_column_stands_for_the_second_of_two_classes():
    labels = LABELS == "owl"
    one, both = (
        audit_labels(labels=labels, probabilities=p) for p in (P[:, 2], np.c_[1 - P[:, 2], P[:, 2]])
    )
    assert one.summary["flagged"] == both.summary["flagged"] > 10


def test_a_pipeline_reads_the_frame_whose_index_the_result_keeps():
    table = pd.DataFrame({"coat": NAMES[TRUE], "n": X[:, 0], "label": LABELS, "truth": NAMES[TRUE]})
    table = table.assign(coat=table.coat.map({"Cat": "a", "dog": "b", "owl": "c"})).set_axis(IDS)
    encoder = make_column_transformer((OneHotEncoder(), ["coat"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression())
    audit = audit_labels(table, model, clean_label_column="truth", category_columns=["coat"])
    assert_finds_the_flips(audit)
    rows = audit.to_frame()
    assert (table.loc[rows.index, "label"] == rows.label).all() and rows.index[0] == IDS[
        rows.row.iloc[0]
    ]
    assert not hasattr(model[-1], "coef_")


def test_groups_stay_whole_in_the_folds():
    rng, groups = np.random.default_rng(0), np.arange(300) // 5
    x = rng.normal(size=(60, 4))[groups] + rng.normal(0, 0.05, (300, 4))
    table = pd.DataFrame(x).add_prefix("x").assign(label=rng.integers(2, size=60)[groups], g=groups)
    audit = audit_labels(table, KNeighborsClassifier(1), group_column="g")
    assert audit.summary["held_out_accuracy"] < 0.7


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"probabilities": P[:, :2]}, "a column for each of the 3 classes"),
        ({"probabilities": P.T}, r"shape \(3, 300\)"),
        ({"probabilities": P[:-1]}, "299 rows, but the data has 300"),
        ({"probabilities": X}, "softmax"),
        ({"probabilities": np.where(FLIPPED[:, None], np.nan, P)}, "row 4, 14"),
        ({"probabilities": P[:, [1, 0, 2]]}, "in this order: 'Cat', 'dog', 'owl'"),
        (
            {"probabilities": pd.DataFrame(P, columns=["cat", "dog", "emu"])},
            "named after each class",
        ),
        ({"probabilities": P, "epochs": 3}, "epochs cannot apply"),
        ({"probabilities": P, "model": LinearSVC()}, "not both"),
        ({"embeddings": X[:, 0]}, "one row of numbers"),
        ({"embeddings": np.where(X > 8, np.inf, X)}, "infinite"),
        ({"embeddings": X, "model": LinearSVC(C=-1)}, "LinearSVC cannot be fitted"),
        ({}, "Give the data"),
    ],
)
def test_what_does_not_fit_is_named(given, cause):
    with pytest.raises(SgnError, match=cause):
        audit_labels(labels=LABELS, **given)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = np.where(np.arange(300) == 7, "", LABELS)
    pd.DataFrame({"id": IDS, "label": labels}).to_csv("labels.csv", index=False)
    table = pd.DataFrame(P, columns=NAMES).assign(id=IDS).sample(frac=1, random_state=0)
    table.to_csv("p.csv", index=False, sep=";", decimal=",")
    np.save("p.npy", P)
    np.save("x.npy", X)


@pytest.mark.parametrize(
    "flags", ["--probabilities p.csv", "--probabilities p.npy", "--embeddings x.npy"]
)
def test_the_command_leads_to_a_second_round(flags, files, capsys):
    assert main(f"audit --data labels.csv --id-column id {flags}".split()) == 0
    again = capsys.readouterr().out.rpartition("run: sgn ")[2].split()
    audit = RunDirectory(again[2]).audit
    rows = pd.read_csv(audit / "labels.csv")
    assert sorted(rows.row[rows.probability > 0.5]) == np.flatnonzero(FLIPPED).tolist()
    outliers = pd.read_csv(audit / "issues.csv").query("issue == 'outlier'").row
    assert set(rows.row[rows.flagged]) == set(np.flatnonzero(FLIPPED)) - set(outliers)
    assert pd.read_csv(audit / "unlabelled.csv").suggested_label.tolist() == ["dog"]

    sample = pd.read_csv(audit / "spot_check.csv")
    with served(again[2]) as review:
        decide(review.address, dict(zip(sample.row, NAMES[TRUE[sample.row]], strict=True)))
    assert main(again) == 0
    summary = json.loads((audit / "summary.json").read_text())
    assert summary["spot_check_done"] and summary["verdicts"]["verified"] == 100
    assert summary["noise_range"][0] < 0.1 < summary["noise_range"][1]
    assert "then run:" not in capsys.readouterr().out


def test_given_probabilities_need_no_tensorflow(files):
    line = "audit --data labels.csv --probabilities p.npy --run-dir run"
    program = (
        f"import sys\nfrom sgn_tf.cli.main import main\nassert main({line.split()}) == 0\n"
        "assert main(['audit', '--run-dir', 'run']) == 0\n"
        "assert not {'keras', 'tensorflow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_second_audit_is_refused_while_the_first_still_judges(tmp_path):
    class Intruding(KNeighborsClassifier):
        def fit(self, x, y):
            with pytest.raises(SgnError, match="Another process"):
                Context().run(audit_labels, labels=LABELS, probabilities=P, run_dir=tmp_path)
            return super().fit(x, y)

    assert (
        "Intruding"
        in audit_labels(X, Intruding(), labels=LABELS, run_dir=tmp_path).summary["basis"]
    )


def test_a_users_own_files_are_not_replaced(tmp_path):
    (tmp_path / "skipped.csv").write_text("mine")
    with pytest.raises(SgnError, match="would replace its skipped"):
        audit_labels(labels=LABELS, probabilities=P, run_dir=tmp_path)
    assert (tmp_path / "skipped.csv").read_text() == "mine"
