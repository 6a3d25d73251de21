"""What every target must do, from a file to an export and a corrected copy."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import sgn_tf
from sgn_tf._util.lazy import resolved
from sgn_tf.cli.main import main
from sgn_tf.data.options import ReadOptions
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.targets import TARGETS, target_from, target_of
from sgn_tf.training.fitted import Fitted
from tests.audits import apply
from tests.targets.samples import LABELS, TYPED, write_sample

COLUMNS = ["--id-column", "id", "--number-columns", "a,b,c"]
OPTIONS = {"id_column": "id", "number_columns": ["a", "b", "c"]}


def sgn(*words):
    return main(list(map(str, words)))


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def texts(dataset, labels):
    return list(map(str, target_of(dataset).format(labels)))


@pytest.fixture(scope="module", params=TARGETS)
def case(request, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("target")
    data, new, run = folder / "data.csv", folder / "new.csv", folder / "run"
    truth = write_sample(data, name)[1]
    write_sample(new, name, rows=150, seed=1)
    assert sgn("audit", "--data", data, *COLUMNS, "--epochs", 2, "--run-dir", run) == 0
    dataset = sgn_tf.load_dataset(data, validation_fraction=0, **OPTIONS)
    return SimpleNamespace(
        name=name, folder=folder, data=data, new=new, run=run, truth=truth, dataset=dataset
    )


def test_every_target_has_a_sample():
    assert set(LABELS) == set(TYPED) == set(TARGETS)


def test_reading_finds_the_target_and_gives_the_labels_back(case):
    target, labels = target_of(case.dataset), case.dataset.train.labels
    assert target.name == case.name
    assert texts(case.dataset, labels) == table(case.data)["label"].tolist()[:-1]
    assert len(case.dataset.unlabelled) == 1
    cells = target.tidied(np.array(target.format(labels), object), ReadOptions())
    np.testing.assert_array_equal(target.parse(cells), labels)
    assert target_from(json.loads(json.dumps(target.to_json())), target.names) == target
    assert np.bincount(target.strata(labels)).all()


def test_synthetic_noise_changes_some_labels_and_keeps_the_clean_ones(case):
    noisy = sgn_tf.load_dataset(case.data, validation_fraction=0, noise="symmetric:0.4", **OPTIONS)
    given, clean = noisy.train.labels, case.dataset.train.labels
    np.testing.assert_array_equal(noisy.train.clean_labels, clean)
    assert 0.2 < (given != clean).reshape(len(given), -1).any(axis=1).mean() < 0.5


def test_the_audit_lists_the_wrong_rows_first_and_flags_few_others(case):
    rows = table(case.run / "audit" / "labels.csv")
    flagged = rows[rows.flagged == "true"]
    is_wrong = flagged.row.astype(int) % 10 == 0
    assert (rows.row[:30].astype(int) % 10 == 0).sum() >= 27
    assert (~is_wrong).sum() <= 3
    assert (flagged.suggested_label != flagged.label).all()
    assert table(case.run / "audit" / "unlabelled.csv").id.tolist() == ["r299"]


def expect_few_tags_to_fail(case, request):
    if case.name == "tags":
        reason = "In so few rows, one tag's slips are ranked first but only disputed."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


def test_plainly_wrong_rows_are_flagged(case, request):
    expect_few_tags_to_fail(case, request)
    assert json.loads((case.run / "audit" / "summary.json").read_text())["flagged"] >= 20


def test_features_are_judged_by_alike_labels(tmp_path):
    """No two prices are equal, and yet the town tells much of them and the tax everything."""
    random = np.random.default_rng(0)
    town, area = random.integers(0, 320, 4000), random.uniform(20, 200, 4000)
    frame = pd.DataFrame(
        {"town": [f"t{k}" for k in town], "area": area, "label": area * (town + 90)}
    )
    columns = sgn_tf.load_dataset(frame, target="number").columns
    assert ("town", "category") in [column[:2] for column in columns]
    with pytest.raises(sgn_tf.SgnError, match="can be told from 'tax'"):
        sgn_tf.load_dataset(frame.assign(tax=frame.label * 0.19), target="number")


def test_a_test_row_without_tags_stays_a_test_row():
    tags, split = ["a;b", "a", "", "b"] * 10, ["train"] * 32 + ["test"] * 8
    frame = pd.DataFrame({"x": np.sin(np.arange(40)), "label": tags, "split": split})
    frame["clean"] = [*tags[:-1], ""]
    dataset = sgn_tf.load_dataset(frame, target="tags", clean_label_column="clean")
    assert target_of(dataset).values(dataset.test.labels)[4:] == [["a", "b"], ["a"], [], []]


def test_tags_in_an_archive_stay_columns(tmp_path):
    x = write_sample(tmp_path / "data.csv", "tags", rows=60)[0]
    np.savez(tmp_path / "data.npz", x_train=x, y_train=(y := np.int8(x > 0)))
    sgn_tf.audit_labels(tmp_path / "data.npz", embeddings=x, run_dir=tmp_path / "run")
    assert apply(tmp_path / "run", "row,new_label\n0,2;0\n", tmp_path / "copy.npz") == 0
    np.testing.assert_array_equal(np.load(tmp_path / "copy.npz")["y_train"], [[1, 0, 1], *y[1:]])


def test_the_estimator_keeps_the_column_of_a_tag_that_no_row_has(tmp_path):
    x = write_sample(tmp_path / "data.csv", "tags", rows=100)[0]
    y = np.insert(x > 0, 1, False, axis=1).astype(int)
    model = sgn_tf.SGNClassifier(epochs=1).fit(x, y)
    assert (model.predict(x) == y).mean() > 0.98
    assert model.predict_proba(x).shape == y.shape


def test_several_whole_numbers_a_row_are_not_taken_for_tags():
    counts = np.arange(80).reshape(40, 2) % 7
    with pytest.raises(sgn_tf.SgnError, match="not one-hot"):
        sgn_tf.load_dataset(np.sin(counts), counts)


def test_a_run_and_its_export_give_the_same_answers(case, tmp_path):
    assert sgn("export", case.run, "--output", tmp_path / "export") == 0
    found = []
    for number, model in enumerate([case.run, tmp_path / "export"]):
        assert sgn("predict", model, case.new, "--output", tmp_path / f"{number}.csv") == 0
        found.append(pd.read_csv(tmp_path / f"{number}.csv"))
    pd.testing.assert_frame_equal(*found, rtol=1e-4)
    assert len(found[0]) == 150
    goal = target_of(case.dataset).goal[0]
    own, exported = (
        sgn_tf.Classifier.load(path).evaluate(case.new)[goal]
        for path in (case.run, tmp_path / "export")
    )
    assert own == pytest.approx(exported, rel=1e-3)
    assert f"validation_{goal}" in json.loads((case.run / "metrics.json").read_text())


def test_new_rows_are_checked_without_training(case, tmp_path):
    assert sgn("check", case.run, case.new, "--output", tmp_path) == 0
    first = table(tmp_path / "labels.csv").row.astype(int)[:15]
    assert (first % 10 == 0).sum() >= 12


def test_decisions_give_a_copy_in_which_nothing_else_has_changed(case, tmp_path, capsys):
    typed, shown, unknown = TYPED[case.name]
    header = "row,decision,new_label\n"
    assert apply(case.run, f"{header}1,relabel,{unknown}\n", tmp_path / "copy.csv") == 2
    assert "fir" in capsys.readouterr().err
    lines = f"{header}0,relabel,{typed}\n1,drop,\n2,keep,\n299,relabel,{typed}\n"
    assert apply(case.run, lines, tmp_path / "copy.csv") == 0
    expected = table(case.data)
    expected.loc[[0, 299], "label"] = shown
    assert table(tmp_path / "copy.csv").equals(expected.drop(1).reset_index(drop=True))


def test_fine_tuning_would_start_from_fewer_wrong_labels(case, request):
    fitted = Fitted.load(RunDirectory(case.run))
    dataset = sgn_tf.load_dataset(case.data, **OPTIONS)
    finisher = resolved(fitted.plan.target.finisher)(fitted.plan, dataset)
    labels, is_wrong = dataset.train.labels, dataset.train.rows % 10 == 0
    likeliest = finisher.likeliest_labels(fitted)
    assert (likeliest.shape, likeliest.dtype) == (labels.shape, labels.dtype)
    is_changed = (likeliest != labels).reshape(len(labels), -1).any(axis=1)
    assert is_changed[~is_wrong].sum() <= 3
    expect_few_tags_to_fail(case, request)
    assert is_changed[is_wrong].mean() > 0.7


def test_a_spot_check_measures_the_noise(case, tmp_path):
    rows = table(case.run / "audit" / "spot_check.csv").row.astype(int)
    decisions = tmp_path / "decisions.csv"
    pd.DataFrame({"row": rows, "new_label": [case.truth[r] for r in rows]}).to_csv(decisions)
    assert sgn("audit", "--run-dir", case.run, "--decisions", decisions) == 0
    summary = json.loads((case.run / "audit" / "summary.json").read_text())
    low, high = summary["noise_range"]
    assert summary["spot_check_done"]
    assert low <= 30 / 299 <= high < 0.2
    assert summary["review"]["found"] == sum(rows % 10 == 0)


@pytest.mark.parametrize("name", [name for name in TARGETS if name != "class"])
@pytest.mark.parametrize("flags", [["--method", "coteaching"], ["--compare"]])
def test_what_is_defined_only_for_classes_says_so_before_training(name, flags, tmp_path, capsys):
    write_sample(data := tmp_path / "data.csv", name, rows=60)
    assert sgn("train", "--data", data, *COLUMNS, *flags, "--run-dir", tmp_path / "run") == 2
    error = capsys.readouterr().err
    assert "defined" in error and f"--target {name}" in error and flags[-1] in error
    assert not (tmp_path / "run" / "run.json").exists()


@pytest.mark.parametrize("target", [None, "tags", "number"])
@pytest.mark.parametrize(
    "label",
    [
        lambda r: ["O"] * (2 + r % 7) + ["B-PER"] + ["O"] * (r % 5),
        lambda r: [[r, 4 + r, "PER"]],
        lambda r: [{"x": r, "y": 2, "width": 3, "height": 4, "label": "car"}],
    ],
    ids=["tokens", "spans", "boxes"],
)
def test_labels_of_tokens_or_boxes_are_named(label, target, tmp_path):
    records = ({"text": f"Ada went to town {r} times", "label": label(r)} for r in range(30))
    (path := tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(sgn_tf.SgnError, match="tokens, spans or boxes"):
        sgn_tf.load_dataset(path, target=target)
