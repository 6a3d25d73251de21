"""A stored run finds its examples again, whatever has become of the readers' rules."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sgn_tf import Classifier, SgnError, load_dataset
from sgn_tf.cli.main import main
from sgn_tf.formats import FORMATS
from sgn_tf.formats.loading import read_dataset
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.migrations.records import upgrade_run
from sgn_tf.runs.reading import Reading
from tests.audits import write_images

TABLE = "--data table.csv --id-column id"
ANSWERS = "--class-label NA --first-year 1930"
GUESSES = (
    "formats.roles.new_features",
    "targets.classes.target.require_few_classes",
    "targets.classes.reading.require_few_classes",
    "targets.classes.reading.find_classes",
    "formats.cells.sought_name",
    "kinds.tables.dates.DateReader._first_year",
    "targets.classes.reading.ask_about_classes",
    "formats.parquet._require_small",
    "kinds.tables.column_values.Parser._scaled",
    "kinds.tables.column_values.are_codes",
    "data.splits.first_of_each_class",
)


class Greedy:
    def accepts(self, source, options):
        return source.name == "table.csv"


def sgn(line):
    return main(line.split())


def change_the_rules(monkeypatch):
    def refuse(*given, **named):
        raise SgnError("A later rule refuses this.")

    for name in GUESSES:
        monkeypatch.setattr(f"sgn_tf.{name}", refuse)
    monkeypatch.setattr("sgn_tf.formats.sources.FORMATS", {"new": f"{__name__}:Greedy"} | FORMATS)


@pytest.mark.parametrize(("release", "is_new"), [("v1", False), ("v2", False), ("v2", True)])
def test_no_guess_or_refusal_reaches_a_stored_run(stored, is_new, monkeypatch):
    if is_new:
        assert not sgn(
            f"audit {TABLE} {ANSWERS} --method ce --epochs 1 --run-dir table-run --overwrite"
        )
    name = json.loads(Path("table-run/audit/summary.json").read_text())["audit_id"]
    change_the_rules(monkeypatch)
    monkeypatch.setattr("sgn_tf.formats.cells.sought_name", lambda options: "row")  # of decisions
    assert not sgn("train --run-dir table-run")
    assert not sgn("audit --run-dir table-run --decisions decisions.csv")
    assert not sgn("audit --run-dir table-run --apply decisions.csv --output again.csv")
    assert not sgn("train --run-dir table-run")  # now beside an audit of today's format
    assert json.loads(Path("table-run/audit/summary.json").read_text())["audit_id"] == name


def test_another_file_or_option_is_not_read_as_the_run_was(stored, capsys):
    line = f"train --data table.csv {ANSWERS} --method ce --epochs 1 --run-dir new"
    assert not sgn(f"{line} --ignore-columns id,colour")
    assert sgn(f"{line} --ignore-columns id") == 2
    pd.read_csv("table.csv", dtype=str, na_filter=False).assign(more=np.arange(60) % 7).to_csv(
        "table.csv", index=False
    )
    assert sgn(f"{line} --ignore-columns id,colour") == 2
    assert capsys.readouterr().err.count("the training data changed") == 2


def test_a_dataframe_with_another_column_is_other_data(tmp_path):
    frame = pd.DataFrame({"x": np.arange(40) / 7, "label": np.arange(40) // 3 % 2})
    Classifier("ce").fit(frame, epochs=1, run_dir=tmp_path)
    with pytest.raises(SgnError, match="the training data changed"):
        Classifier("ce").fit(frame.assign(y=np.arange(40) % 7), epochs=1, run_dir=tmp_path)


def test_a_model_of_the_first_release_gets_its_numbers_from_a_dataset_too(stored):
    data = load_dataset(
        "table.csv", id_column="id", validation_fraction=0, class_label="NA", first_year=1930
    )
    expected = json.loads(Path("expected.json").read_text())["table-run"]
    np.testing.assert_allclose(
        Classifier.load("table-run").predict_proba(data), expected, atol=2e-4
    )


def test_an_upgraded_text_run_is_written_back_whole(tmp_path):
    source = RunDirectory(Path(__file__).with_name("v2") / "text-run")
    (copy := RunDirectory(tmp_path)).write_record(source.read_record())
    assert copy.read_record() == source.read_record()


def as_first_read(source, class_names, columns=(), **options):
    """By the record that the first release wrote for it."""
    record = json.loads((Path(__file__).with_name("v1") / "stopped-run/run.json").read_text())
    record["data"]["options"] |= {"id_column": None, **options}
    record |= {
        "class_names": class_names,
        "preprocessing": {"kind": "table", "columns": list(columns)},
    }
    upgrade_run(record, Path("absent"))
    return read_dataset(source, reading=Reading(**record["data"]["reading"]), **options)


def days(*dates):
    return np.array(dates, "datetime64[D]").astype(float).tolist()


@pytest.mark.parametrize(
    ("cells", "column", "expected"),
    [
        (["F", "N", "F"], {"kind": "number"}, [0, 0, 0]),
        (["02139", "94103", "02139"], {"kind": "number"}, [2139, 94103, 2139]),
        (["<5", "7", "8"], {"kind": "number"}, [np.nan, 7, 8]),
        (["89 kg", "70 kg", "61 kg"], {"kind": "category"}, None),
        (["[1, 2]", "[3, 4]", "[1, 2]"], {"kind": "category"}, None),
        (["train", "test", "train"], {"kind": "category"}, None),
        (["a", "b", "a"], {"kind": "category"}, None),  # which repeats the label
        (
            ["24-01-31", "24-02-01", "23-12-76"],
            {"kind": "number", "spelling": "day first"},
            days("2031-01-24", "2001-02-24", "1976-12-23"),
        ),
    ],
)
def test_the_first_releases_cells_keep_their_meaning(cells, column, expected, tmp_path):
    pd.DataFrame({"v": cells, "label": ["a", "b", "a"]}).to_csv(tmp_path / "t.csv", index=False)
    data = as_first_read(tmp_path / "t.csv", ["a", "b"], [{"name": "v", **column}])
    np.testing.assert_equal(data.train.inputs.frame["v"].tolist(), expected or cells)


def test_the_first_releases_folders_and_tables_of_file_names_stay_what_they_were(tmp_path):
    paths = write_images(tmp_path / "all", ("seg_train/a", "seg_train/b", "seg_test/a"), 2)
    assert load_dataset(tmp_path / "all").class_names == ("a", "b")
    names = ["seg_test", "seg_train"]
    assert as_first_read(tmp_path / "all", names).class_names == tuple(names)
    table = tmp_path / "all/t.csv"
    pd.DataFrame({"image": paths, "size": [2.5, 1, 7] * 2, "label": [0, 1] * 3}).to_csv(table)
    data = as_first_read(table, [0, 1], [{"name": "size", "kind": "number"}])
    assert list(data.train.inputs.frame) == ["size"]


def test_the_first_releases_floats_for_integers_with_gaps_stay_its_classes():
    labels = pd.Series([1, 2, None] * 4, dtype="Int64")
    data = as_first_read((np.arange(12.0)[:, None], labels), [1.0, 2.0])
    assert ascii(data.class_names) == "(1.0, 2.0)" and len(data.unlabelled) == 4


def test_the_first_release_split_copies_apart():
    values, labels = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    doubled = as_first_read((np.tile(values[:100], (2, 1)), labels), [0, 1])
    assert doubled.validation.rows.tolist() == load_dataset(values, labels).validation.rows.tolist()
