"""`sgn evaluate` and `sgn check`, and what a pipeline or a notebook needs, around one model."""

import contextlib
import io
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.special import expit
from sklearn import metrics as sk

from sgn_tf import Classifier, SgnError, check_labels, load_dataset
from sgn_tf._util.progress import progress_bar
from sgn_tf.cli.main import main
from sgn_tf.formats.sources import read_unlabelled
from sgn_tf.serving.client import of_records, probabilities

RARE = "<b>$left$"


def customers(rows, seed):
    """Few leave, and none is likelier to leave than to stay."""
    rng = np.random.default_rng(seed)
    risk, paper = rng.normal(size=rows), rng.random(rows) < 0.5
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    leaves = rng.random(rows) < expit(1.2 * risk + 0.5 * paper - 3.3)
    return pd.DataFrame(
        {
            "key": [f"k{seed}-{row}" for row in range(rows)],
            "risk": risk.round(2),
            "paper": np.where(paper, "Yes", "No"),
            "city": rng.choice(["Oslo", "Bern", "Zürich"], rows),
            "joined": days.strftime("%d/%m/%Y"),
            "fee": [f"${fee:,}" for fee in rng.integers(900, 1200, rows)],
            "churn": np.where(leaves, RARE, "stayed"),
        }
    )


def sgn(line, status=0):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main([*line.split(), "--json"]) == status
    return json.loads(output.getvalue())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("judging")):
        splits = np.where(np.arange(2400) % 4, "train", "test")
        customers(2400, 0).assign(split=splits).to_csv("all.csv", index=False)
        customers(600, 1).to_csv("new.csv", index=False)
        with contextlib.redirect_stderr(io.StringIO()) as report:
            flags = "--label-column churn --id-column key --epochs 4 --run-dir run"
            result = sgn(f"train --data all.csv {flags}")
        model = Classifier.load("run")
        yield result, report.getvalue(), model, Classifier.load(model.export("served").parent)


def test_training_finds_the_rare_class_and_says_how(trained):
    result, report, model, _ = trained
    assert result == json.loads(Path("run/metrics.json").read_text()) | {"run_dir": "run"}
    assert result["test_per_class"][0]["recall"] > 0.2 and result["test_auroc"] > 0.7
    assert f"{RARE} is predicted where its probability is above" in " ".join(report.split())
    plain = model.predict_proba("all.csv")[::4].argmax(axis=1)
    stays = pd.read_csv("all.csv")["churn"][::4] == "stayed"
    assert result["most_probable"]["test_accuracy"] == np.mean(plain == stays)
    assert Path("run/evaluation.png").stat().st_size and "\r" not in report
    found, labels = model.predict_proba("new.csv")[:, 0], pd.read_csv("new.csv")["churn"]
    assert found.mean() == pytest.approx(np.mean(labels == RARE), abs=0.03)
    assert 3 * np.mean(found > 0.5) < np.mean(model.predict("new.csv") == RARE)


def test_run_export_graph_and_commands_give_the_same_labels(trained):
    result, _, model, served = trained
    new = pd.read_csv("new.csv")
    predicted = model.predict(new)
    assert served.predict(new).tolist() == predicted.tolist()
    assert main(["predict", "served", "new.csv", "--output", "found.csv"]) == 0
    assert pd.read_csv("found.csv")["label"].tolist() == predicted.tolist()

    graph = tf.saved_model.load("served/1")
    days = (pd.to_datetime(new["joined"], dayfirst=True) - pd.Timestamp(0)).dt.days
    numbers = {
        "risk": new["risk"],
        "joined": days,
        "fee": new["fee"].str.replace(r"\D", "", regex=True),
    }
    request = {name: tf.constant(cells.astype("float32")) for name, cells in numbers.items()}
    request["city"], words = tf.constant(new["city"].tolist()), new["paper"].tolist()
    for name, paper in (
        ("serving_default", np.float32(new["paper"] == "Yes")),
        ("as_written", words),
    ):
        labels = graph.signatures[name](**request, paper=tf.constant(paper))["label"].numpy()
        assert [label.decode() for label in labels] == predicted.tolist()
    words[:3] = " TRUE", "", "perhaps"
    reply = graph.signatures["as_written"](**request, paper=tf.constant(words))
    assert np.isnan(reply["probabilities"][:3, 0]).tolist() == [False, False, True]

    figures = sgn("evaluate served new.csv")
    assert figures == json.loads(Path("new-evaluation/evaluation.json").read_text())
    assert figures["confusion"] == sk.confusion_matrix(new["churn"], predicted).tolist()
    assert figures["per_class"][0]["f1"] == sk.f1_score(new["churn"] == RARE, predicted == RARE)
    assert served.evaluate("all.csv")["confusion"] == result["test_confusion"]


@pytest.mark.parametrize(
    "cells",
    [
        {},
        {"risk": "0.5", "paper": True, "joined": "2024-03-04", "fee": 1000},
        {"risk": None, "paper": "no", "joined": pd.Timestamp("2024-03-04 12:00"), "city": None},
        {"risk": 1e6, "paper": "", "joined": "4 March 2024", "city": " oslo"},
        {"risk": np.float32(1), "paper": 0, "joined": "03/25/2024", "city": "Atlantis"},
    ],
)
def test_a_dict_is_read_as_a_table_is(trained, cells, caplog):
    row = customers(1, 2).iloc[0].to_dict() | cells
    for model in trained[2:]:
        served = model._served
        caplog.clear()
        expected = probabilities(
            served, read_unlabelled(pd.DataFrame([row]), served.options).inputs
        )
        warnings = caplog.messages
        caplog.clear()
        np.testing.assert_array_equal(of_records(served, row, served.options), expected)
        assert caplog.messages == warnings


def test_dicts_come_alone_in_a_list_or_by_column(trained):
    model, frame = trained[3], customers(12, 3)
    expected = model.predict_proba(frame)
    for given in (frame.to_dict("records"), frame.to_dict("list"), frame[:3].to_dict("records")):
        found = model.predict_proba(given)
        np.testing.assert_allclose(found, expected[: len(found)], atol=1e-6)
    for row in (frame.iloc[0], frame.iloc[0].to_dict()):
        np.testing.assert_allclose(model.predict_proba(row), expected[:1], atol=1e-6)
    with pytest.raises(SgnError, match=r"missing.*'paper'"):
        model.predict({"risk": 1})
    with pytest.raises(SgnError, match="load its run"):
        model.export("again")


def test_a_check_is_reviewed_and_applied_like_an_audit(trained):
    true = customers(600, 4)
    flipped = (np.arange(600) % 4 == 0) & (true["churn"] == "stayed")
    given = true.assign(churn=true["churn"].mask(flipped, RARE))
    given.loc[[1, 2], "churn"] = "paused"
    given.to_csv("week.csv", index=False)
    first = sgn("check served week.csv --output week --fail-above 5%", status=3)
    assert first["unknown_classes"] == {"paused": 2} and first["unlike_training"] == {}
    assert first["rows"] == 598 and 0.05 < first["noise_range"][0] < flipped.mean()
    assert first["true_accuracy"] is None and Path("week/review.html").exists()
    assert "another --output" in sgn("check served new.csv --output week", status=2)["error"]

    rows = pd.read_csv("week/spot_check.csv")["row"]
    true["churn"][rows].rename("new_label").to_csv("decided.csv", index_label="row")
    second = sgn("audit --run-dir week --decisions decided.csv --fail-above 0.5")
    low, high = second["true_accuracy_interval"]
    assert second["accuracy"] < low < trained[2].evaluate(true)["accuracy"] < high
    sgn("audit --run-dir week --apply decided.csv --output fixed.csv")
    given.loc[rows, "churn"] = true["churn"][rows]
    pd.testing.assert_frame_equal(pd.read_csv("fixed.csv"), given)


def test_swapped_labels_are_held_against_what_validation_found(trained):
    rows = customers(300, 7).replace({"churn": {RARE: "stayed", "stayed": RARE}})
    summary = check_labels(trained[3], rows).summary
    assert 0.5 < summary["noise_range"][0] < 1 - summary["held_out_accuracy"]
    assert "the training labels share a mistake" in summary["warnings"][0]


def test_right_labels_are_not_blamed_for_a_rule_that_the_model_has_learned():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["a", "b", "c"])
    by_rule, true = table.a + rng.normal(0, 0.1, 1500) > 0, table.a + table.b > 0
    model = Classifier().fit(table[:600].assign(label=by_rule[:600]), epochs=1)
    right = check_labels(model, table[600:].assign(label=true[600:])).summary
    assert right["accuracy"] < 0.8
    assert right["flagged"] <= 9 and right["noise_range"][0] < 0.01
    flipped = by_rule ^ (rng.random(1500) < 0.25)
    assert check_labels(model, table[600:].assign(label=flipped[600:])).noise_range[0] > 0.15


def test_the_test_rows_get_an_audit_of_their_own(trained):
    sgn("audit --run-dir run")
    own, test = (pd.read_csv(f"run/{name}/labels.csv")["row"] for name in ("audit", "test_audit"))
    assert sorted(test) == [*range(0, 2400, 4)] and len({*own, *test}) == 2400
    summary = json.loads(Path("run/test_audit/summary.json").read_text())
    assert summary["accuracy"] == trained[0]["test_accuracy"]
    assert summary["noise_range"][0] < 0.02 and summary["unlike_training"] == {}


def test_rows_unlike_those_of_training_are_named_and_text_stays_text(trained):
    rows = customers(300, 5).assign(city="Bern", risk=lambda frame: frame["risk"] - 1.5)
    rows.loc[:5, "churn"] = RARE
    audit = check_labels(trained[3], rows, labels_from="judgement")
    unlike = audit.summary["unlike_training"]
    assert unlike["column 'risk'"] == pytest.approx(-1.5, abs=0.3) and "column 'fee'" not in unlike
    assert unlike["the share of 'Bern' in column 'city'"] > 1 and "unlike those" in str(audit)
    assert "&#x27;Bern&#x27;" in audit._repr_html_()
    assert "&lt;b&gt;$left$" in trained[3]._repr_html_() and RARE not in trained[3]._repr_html_()


def test_rows_of_one_class_have_undefined_figures(trained):
    customers(40, 6).assign(churn="stayed").to_csv("one.csv", index=False)
    assert sgn("evaluate run one.csv")["auroc"] is None
    for rows in (1, 40):
        assert check_labels(trained[3], pd.read_csv("one.csv")[:rows]).summary["flagged"] == 0


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("risk,churn\n", "no rows"),
        ("risk,churn\n1,stayed\n", "missing from"),
        (customers(5, 0).drop(columns="churn").to_csv(), "label column 'churn'"),
        (customers(5, 0).assign(churn="x").to_csv(), "No label is one of"),
        (customers(5, 0).assign(churn="").to_csv(), "No example has"),
        (None, "(?:reads tables|No label is)"),
    ],
    ids=range(7),
)
def test_unusable_data_is_named(trained, data, message):
    Path("bad.csv").write_text(data or "", "utf-8")
    source = (np.ones((4, 3)), ["stayed"] * 4) if data is None else "bad.csv"
    for judge in (Classifier.evaluate, check_labels):
        with pytest.raises(SgnError, match=message):
            judge(trained[3], source)


def test_mistaken_arguments_are_named(trained):
    assert "belongs to a run" in sgn("check run new.csv --output run", status=2)["error"]
    assert "neither a run" in sgn("evaluate new.csv run", status=2)["error"]
    Path("photos/cat").mkdir(parents=True)
    Path("photos/labels.csv").touch()
    assert "another --output" in sgn("check run new.csv --output photos", status=2)["error"]
    Path("photos/labels.csv").unlink()
    with pytest.raises(SgnError, match="this model reads no images"):
        trained[3].evaluate("photos")
    with pytest.raises(SgnError, match="no id column 'absent'"):
        check_labels(trained[3], "new.csv", id_column="absent")
    with pytest.raises(SgnError, match="was trained on"):
        check_labels(trained[3], "all.csv", ignore_columns="split")
    with pytest.raises(SystemExit):
        main(["check", "run", "new.csv", "--fail-above", "5"])


def test_the_latest_rows_are_held_out(trained):
    frame = pd.read_csv("new.csv")
    days = pd.to_datetime(frame["joined"], dayfirst=True).to_numpy()
    data = load_dataset("new.csv", label_column="churn", time_column="joined")
    assert days[data.train.rows].max() < days[data.validation.rows].min()
    assert data.has_own_validation and "joined" not in data.train.inputs.schema
    rows = sgn("inspect --data new.csv --label-column churn --time-column joined")["rows"]
    assert rows["validation"] == len(data.validation) == pytest.approx(60, abs=4)
    with pytest.raises(SgnError, match="must hold different dates or numbers"):
        load_dataset("new.csv", label_column="churn", time_column="city")


def test_progress_comes_in_plain_lines_without_a_terminal(capsys, caplog):
    caplog.set_level(logging.INFO, "sgn_tf")
    with progress_bar("Reading", 4, "row") as bar:
        bar.delay = bar.mininterval = 0
        bar.update(1)
        bar.update(3)
    assert capsys.readouterr().err.startswith("Reading: 25%, 00:00\nReading: 100%, 00:00\n")
