"""The user's probabilities and embeddings meet the right rows and classes."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from sgn_tf import SgnError, audit_labels, load_dataset
from sgn_tf.auditing.given import UNCONFIRMED, read_embeddings, read_probabilities
from sgn_tf.cli.main import main

RNG = np.random.default_rng(0)
TRUE = RNG.permutation(np.repeat(range(4), [300, 240, 30, 30]))
GIVEN = np.where(RNG.random(600) < 0.1, RNG.permutation(TRUE), TRUE)
X = 4 * np.eye(4)[TRUE] + RNG.normal(size=(600, 4))
P = softmax(2 * X, axis=1)
NAMES = np.array(["Billing", "Delivery", "eSIM", "Refund"])
SHUFFLED = RNG.permutation(600)
KEYS = pd.Index([f"k{row}" for row in range(600)])


def dataset(names=NAMES, labels=GIVEN, **options):
    table = pd.DataFrame({"x": X[:, 0], "id": KEYS, "label": np.array(names)[labels]})
    return load_dataset(table, validation_fraction=0, **options)


def read(*arguments, **options):
    return pytest.approx(read_probabilities(*arguments, **options)[0], abs=1e-5)


@pytest.mark.parametrize("names", [NAMES, ["c1", "c2", "c9", "c10"], [1, 2, 9, 10]])
def test_columns_may_be_sorted_as_text_or_as_we_sort_them(names):
    data = dataset(names)
    assert read(P, data) == P
    assert read(P[:, np.argsort(list(map(str, names)))], data) == P


def test_an_order_that_the_labels_do_not_show_is_asked_for():
    guesses = RNG.dirichlet(np.ones(4), 600)
    with pytest.raises(SgnError, match=r"Delivery,Refund,eSIM.*Delivery,eSIM,Refund"):
        read(guesses, dataset())
    assert read(guesses[:, ::-1], dataset(), column_names=NAMES[::-1]) == guesses


@pytest.mark.parametrize("is_named", [False, True])
def test_two_small_classes_that_are_exchanged_stop_the_audit_with_both_flags(is_named):
    data, turned = dataset(list("abcd")), P[:, [0, 1, 3, 2]]
    given = pd.DataFrame(turned, columns=list("abcd")) if is_named else turned
    with pytest.raises(SgnError, match="'d' for 'c'") as error:
        read(given, data)
    first, second = (x.split(",") for x in re.findall(r"columns=([\w,]+)", str(error.value)))
    assert read(given, data, column_names=first) == P
    assert read(given, data, column_names=second) == turned


@pytest.mark.parametrize("is_named", [False, True])
def test_a_class_without_rows_speaks_for_none_of_the_others(is_named):
    other = np.where(np.arange(600) == 0, 1, RNG.random(600) / 10)
    given = np.insert(P * (1 - other[:, None]), 2, other, axis=1)
    if is_named:
        given = pd.DataFrame(given, columns=list("abxcd")).assign(confidence=0.5)
    found, (remark,) = read_probabilities(given, dataset(list("abcd")))
    assert ("'x'" if is_named else "column 3") in remark
    assert found[0] == pytest.approx(0.25) and (found.argmax(1) == P.argmax(1))[1:].all()


@pytest.mark.parametrize(
    ("index", "order", "theirs"),
    [
        (KEYS, SHUFFLED, KEYS[SHUFFLED]),
        (pd.RangeIndex(600), SHUFFLED, SHUFFLED),
        (pd.Index(SHUFFLED), SHUFFLED.argsort(), None),  # the data was shuffled afterwards
        (pd.Index(SHUFFLED), np.arange(600), None),  # a new frame for shuffled data
        (pd.RangeIndex(600), np.arange(600), KEYS),
    ],
)
def test_rows_are_paired_by_their_index_or_their_order(index, order, theirs):
    assert read(pd.DataFrame(P[order], theirs, NAMES), dataset(), index) == P
    vectors = pd.Series(list(X[order]), theirs)
    assert (read_embeddings(vectors, dataset(), index) == read_embeddings(X, dataset())).all()


def test_rows_are_paired_by_ids_or_else_the_pairing_is_asked_for():
    given = pd.DataFrame(P, KEYS, NAMES).iloc[SHUFFLED]
    assert read(given, dataset(id_column="id")) == P
    with pytest.raises(SgnError, match="--id-column id"):
        read(given.rename_axis("id").reset_index(), dataset())
    with pytest.raises(SgnError, match="index of the probabilities lacks 'k3'"):
        read(given.rename({"k3": "other"}), dataset(), KEYS)
    with pytest.raises(SgnError, match=r"loc\[data.index\].*to_numpy"):
        read_embeddings(pd.DataFrame(RNG.normal(size=(600, 9))), dataset(), pd.Index(SHUFFLED))


@pytest.mark.parametrize("model", [RandomForestClassifier(random_state=0), KNeighborsClassifier(1)])
def test_probabilities_of_the_training_rows_stop_the_audit(model):
    seen = model.fit(X, GIVEN).predict_proba(X)
    with pytest.raises(SgnError, match=r"look in-sample.*held_out=True"):
        audit_labels(labels=GIVEN, probabilities=seen)
    assert "in-sample" not in str(audit_labels(labels=GIVEN, probabilities=seen, held_out=True))


@pytest.mark.parametrize("cell", ["", "#N/A"])
def test_a_gap_in_a_file_of_probabilities_is_named(tmp_path, cell):
    frame = pd.DataFrame(P, columns=NAMES).astype(object)
    frame.iloc[7, 1] = cell
    frame.to_csv(tmp_path / "p.csv", index=False)
    with pytest.raises(SgnError, match="probabilities of row 7 "):
        read_probabilities(tmp_path / "p.csv", dataset())


def test_few_contradictions_pass_only_with_a_sign_that_they_are_held_out():
    sure = np.eye(4)[TRUE] * 0.98 + 0.005
    memorised = sure.copy()
    memorised[:10] = np.eye(4)[TRUE[:10]] * 0.6 + 0.1
    with pytest.raises(SgnError, match="look in-sample"):
        read_probabilities(memorised, dataset(labels=TRUE))
    firm, hesitant = sure.copy(), sure.copy()
    firm[0] = np.roll(sure[0], 1)
    hesitant[:3] = 0.4 * sure[:3] + 0.6 * np.roll(sure[:3], 1, axis=1)
    for honest in (firm, hesitant):
        assert read_probabilities(honest, dataset(labels=TRUE))[1] == []


def test_right_labels_in_scikit_learns_order_get_no_flags():
    labels = pd.Series(NAMES[TRUE], KEYS)
    given = pd.DataFrame(P[:, NAMES.argsort()], KEYS).iloc[SHUFFLED]
    assert audit_labels(labels=labels, probabilities=given).summary["flagged"] <= 3


def test_the_printed_flags_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"label": NAMES[GIVEN]}).to_csv("t.csv", index=False)
    np.save("p.npy", np.eye(4)[GIVEN][:, ::-1])
    words = ["audit", "--data", "t.csv", "--probabilities", "p.npy"]
    for flag in (r"--probability-columns=[\w,]+", "--held-out"):
        assert main(words) == 2
        words += shlex.split(re.findall(flag, capsys.readouterr().err)[0])
    assert main(words) == 0


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(30, min_samples_leaf=3, random_state=0), KNeighborsClassifier()],
)
def test_a_model_that_only_leans_to_its_training_labels_is_found_out_too(model):
    labels = np.where(np.arange(600) % 5, TRUE, TRUE[SHUFFLED])
    with pytest.raises(SgnError, match="look in-sample"):
        read_probabilities(model.fit(X, labels).predict_proba(X), dataset(labels=labels))
    held_out = cross_val_predict(model, X, labels, cv=2, method="predict_proba")
    assert read(held_out, dataset(labels=labels)) == held_out


def test_the_report_says_that_being_held_out_cannot_be_proved():
    for is_confirmed in (False, True):
        audit = audit_labels(labels=GIVEN, probabilities=P, held_out=is_confirmed)
        assert (UNCONFIRMED in audit.summary["warnings"]) != is_confirmed


def test_a_timid_model_that_firmly_contradicts_a_few_labels_is_taken_as_held_out():
    timid = 0.75 * np.eye(4)[TRUE] + 0.25 / 4
    labels = np.where(np.arange(600) % 100, TRUE, (TRUE + 1) % 4)
    assert read(timid, dataset(labels=labels)) == timid
