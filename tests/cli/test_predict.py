import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import sgn_tf
from sgn_tf.cli.main import main
from sgn_tf.formats import pieces, sheets
from sgn_tf.runs.exports import GRAPH, METADATA
from tests.audits import read_rows, write_rows
from tests.serving.samples import PARCELS, parcels, write_photos
from tests.support import blobs

RUN_AND_EXPORT = pytest.mark.parametrize("form", ["run", "export"])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds KIND-run and KIND-export for images, a table and arrays, with their data."""
    root = tmp_path_factory.mktemp("predict")
    write_photos(root / "photos")
    parcels().to_csv(root / "parcels.csv", index=False)
    values, labels = blobs()
    np.savez(root / "blobs.npz", x_train=values, y_train=10 * labels - 10)
    for kind, data, options in (
        ("images", "photos", ["--backbone", "mlp", "--image-size", "8"]),
        ("table", "parcels.csv", [f"--{n.replace('_', '-')}={v}" for n, v in PARCELS.items()]),
        ("array", "blobs.npz", []),
    ):
        run, export = str(root / f"{kind}-run"), str(root / f"{kind}-export")
        flags = ["--data", str(root / data), "--method", "ce", "--epochs", "4", *options]
        assert main(["train", *flags, "--run-dir", run]) == 0
        assert main(["export", run, "--output", export]) == 0
    return root


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(model, source, *flags):
    assert main(["predict", str(model), str(source), "--output", "out.csv", *flags]) == 0
    header, *rows = read_rows(Path("out.csv"))
    assert header == ["id", "label", "confidence"]
    return rows


def assert_as_the_classifier(rows, run, inputs):
    classifier = sgn_tf.Classifier.load(run)
    expected = classifier.predict_proba(inputs)
    assert [row[1] for row in rows] == [
        str(classifier.class_names[at]) for at in expected.argmax(1)
    ]
    np.testing.assert_allclose([float(row[2]) for row in rows], expected.max(axis=1), atol=1e-4)


@RUN_AND_EXPORT
def test_a_folder_a_file_and_a_manifest_agree(root, form):
    model, photos = root / f"images-{form}", root / "photos"
    rows = predict(model, photos)
    assert [row[0] for row in rows] == sorted(
        path.relative_to(photos).as_posix() for path in photos.glob("*/*")
    )
    assert_as_the_classifier(rows, root / "images-run", [photos / row[0] for row in rows])

    ((name, label, confidence),) = predict(model, photos / rows[-1][0])
    assert (name, label) == ("4.png", rows[-1][1])
    assert float(confidence) == pytest.approx(float(rows[-1][2]), abs=1e-5)

    lines = [[f"00{at}", photos / rows[at][0]] for at in (9, 2)]
    listed = predict(
        model, write_rows(Path("list.csv"), [["key", "path"], *lines]), "--id-column=key"
    )
    assert [row[:2] for row in listed] == [["009", rows[9][1]], ["002", rows[2][1]]]


def test_unusable_files_are_listed_and_the_rest_labelled(root, capsys):
    shutil.copytree(root / "photos" / "cat", "new")
    Path("new/0.jpg").write_text("not a picture")
    assert len(predict(root / "images-export", "new")) == 4
    assert "Skipped 1; the reasons are in out.skipped.csv" in capsys.readouterr().out
    assert read_rows(Path("out.skipped.csv"))[1:] == [
        ["0.jpg", "not an image in a supported format"]
    ]
    Path("new/0.jpg").unlink()
    predict(root / "images-export", "new")
    assert read_rows(Path("out.skipped.csv")) == [["id", "reason"]]


@RUN_AND_EXPORT
def test_columns_are_matched_by_name(root, form, capsys):
    model, frame = root / f"table-{form}", parcels()
    rows = predict(model, root / "parcels.csv")
    assert [row[0] for row in rows] == list(frame["parcel"])
    assert {row[1] for row in rows} == {"007", "NA", "large"}
    assert_as_the_classifier(rows, root / "table-run", frame)

    changed = frame.drop(columns="label").assign(note="new").iloc[:, ::-1]
    changed.rename(columns=str.upper).to_csv("changed.csv", sep=";", decimal=",", index=False)
    assert predict(model, "changed.csv") == rows

    frame.drop(columns=["Length", "class"]).to_csv("narrow.csv", index=False)
    assert main(["predict", str(model), "narrow.csv"]) == 2
    assert "narrow.csv: 'Length', 'class'" in capsys.readouterr().err
    assert not Path("narrow-predictions.csv").exists()


@RUN_AND_EXPORT
def test_categories_in_another_letter_case_are_predicted_alike(root, form, capsys):
    model, frame = root / f"table-{form}", parcels(12)
    frame.to_csv("usual.csv", index=False)
    frame.assign(**{"class": frame["class"].str.upper()}).to_csv("upper.csv", index=False)
    assert predict(model, "upper.csv") == predict(model, "usual.csv")
    assert "warning" not in capsys.readouterr().err


def test_a_misspelt_id_column_is_refused(root, capsys):
    parcels(12).to_csv("usual.csv", index=False)
    assert main(["predict", str(root / "table-export"), "usual.csv", "--id-column", "nr"]) == 2
    assert "'nr'" in capsys.readouterr().err


def test_cells_unlike_those_of_training_are_named(root, capsys):
    frame = parcels(12)
    frame.to_csv("usual.csv", index=False)
    predict(root / "table-export", "usual.csv")
    assert "warning" not in capsys.readouterr().err
    frame.loc[:1, "class"] = "Bergen"
    frame.loc[0, "Length"] = np.nan
    frame["weight (kg)"] = 15_000
    frame.to_csv("odd.csv", index=False)
    assert main(["predict", str(root / "table-export"), "odd.csv"]) == 2
    assert "--same-units" in capsys.readouterr().err
    assert len(predict(root / "table-export", "odd.csv", "--same-units")) == 12
    warnings = capsys.readouterr().err
    assert "'Length' has no value in 1 of 12 rows" in warnings
    assert "'weight (kg)' has values around 15000" in warnings
    assert "'class' has values that the model does not know, in 2 of 12 rows: 'Bergen'" in warnings


@pytest.mark.parametrize("is_sum", [True, False])
def test_a_last_row_named_total_is_skipped_if_it_is_a_sum(root, is_sum):
    frame = parcels(6)[["parcel", *parcels(6).columns.drop(["parcel", "label"])]]
    frame.to_csv("plain.csv", index=False)
    expected = predict(root / "table-export", "plain.csv")
    frame.loc[6, ["parcel", "Length"]] = "Total", frame["Length"].agg("sum" if is_sum else "min")
    frame.to_csv("totals.csv", index=False)
    rows = predict(root / "table-export", "totals.csv")
    assert rows[:6] == expected
    assert [row[0] for row in rows[6:]] == ([] if is_sum else ["Total"])
    if is_sum:
        assert read_rows(Path("out.skipped.csv"))[1:] == [["Total", "totals in row 6"]]
    # Arrays have no ids, so they keep an answer for every row.
    assert len(sgn_tf.Classifier.load(root / "table-run").predict("totals.csv")) == 7


def test_a_row_alone_is_read_as_it_is_among_others(root):
    """Alone, its gap is an empty column and its category a number."""
    frame = parcels(30)
    frame.loc[0, "class"] = "12"
    frame.to_parquet("all.parquet")
    frame[:1].drop(columns="parcel").to_csv("one.csv", index=False)
    (alone,), (among, *_) = (predict(root / "table-export", n) for n in ("one.csv", "all.parquet"))
    assert alone[:2] == ["0", among[1]]
    assert float(alone[2]) == pytest.approx(float(among[2]), abs=1e-5)


@RUN_AND_EXPORT
def test_an_npz_gives_x_or_else_x_train(root, form):
    values, _ = blobs()
    rows = predict(root / f"array-{form}", root / "blobs.npz")
    assert {row[1] for row in rows} == {"-10", "0", "10"}
    assert_as_the_classifier(rows, root / "array-run", values)
    np.savez("both.npz", x=values[1:3].astype(float), x_train=values)
    both = predict(root / f"array-{form}", "both.npz")
    assert [row[:2] for row in both] == [["0", rows[1][1]], ["1", rows[2][1]]]


def test_without_an_output_the_first_rows_are_shown(root, capsys):
    assert main(["predict", str(root / "table-export" / "1"), str(root / "parcels.csv")]) == 0
    first, *others, last = capsys.readouterr().out.splitlines()
    _, label, confidence = read_rows(Path("parcels-predictions.csv"))[1]
    assert (first, len(others)) == (f"p0: {label} ({float(confidence):.1%})", 9)
    assert last == "Wrote 90 predictions to parcels-predictions.csv."


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("photos images-run", "The model comes first"),
        ("images-export parcels.csv", "This model reads images"),
        ("images-export blobs.npz", "This model reads images"),
        ("table-export blobs.npz", "the columns Length, weight (kg)"),
        ("table-export photos", "is a folder"),
        ("array-export parcels.csv", "arrays of shape (6,)"),
        ("array-export wide.npz", "these have shape (7,)"),
        ("table-export parcels.csv --output parcels.csv", "would replace the input"),
        ("array-export blobs.npz --output parcels.csv", "did not write"),
        ("table-export parcels.csv --output out.xlsx", "a .csv file"),
    ],
)
def test_mistakes_are_named(root, monkeypatch, capsys, arguments, named):
    monkeypatch.chdir(root)
    np.savez("wide.npz", x=np.ones((2, 7)))
    before = {path: path.read_bytes() for path in root.glob("*.*")}
    assert main(["predict", *arguments.split()]) == 2
    assert named in capsys.readouterr().err
    assert {path: path.read_bytes() for path in root.glob("*.*")} == before


@pytest.mark.parametrize(
    ("file", "contents", "named"),
    [
        (GRAPH, "cut", "Cannot load the export"),
        ("variables/variables.data-00000-of-00001", "cut", "Cannot load the export"),
        (METADATA, "{", "Cannot read"),
        (METADATA, json.dumps({"format_version": 2}), "Cannot read"),
        (METADATA, json.dumps({"format_version": 99}), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_export_is_refused(root, capsys, file, contents, named):
    shutil.copytree(root / "array-export", "copy")
    Path("copy", "1", file).write_text(contents)
    assert main(["predict", "copy", str(root / "blobs.npz")]) == 2
    assert named in capsys.readouterr().err


def test_all_probabilities_have_a_column_each(root, capsys):
    plain = predict(root / "table-export", root / "parcels.csv")
    command = ["predict", str(root / "table-export"), str(root / "parcels.csv"), "--output=out.csv"]
    for _ in range(2):  # it replaces its own output
        assert main([*command, "--all-probabilities"]) == 0
    header, *rows = read_rows(Path("out.csv"))
    assert header == ["id", "label", "confidence", "007", "large", "NA"]
    assert [row[:3] for row in rows] == plain
    expected = sgn_tf.Classifier.load(root / "table-run").predict_proba(parcels())
    np.testing.assert_allclose(np.array(rows)[:, 3:].astype(float), expected, atol=1e-4)
    rows[-1][1] = "corrected"
    write_rows(Path("out.csv"), [header, *rows])
    assert main(command) == 2
    assert "edited since" in capsys.readouterr().err and read_rows(Path("out.csv"))[1:] == rows
    assert main([*command, "--overwrite"]) == 0 and read_rows(Path("out.csv"))[1:] == plain


def test_a_table_in_pieces_gets_the_same_answers_and_each_warning_once(root, monkeypatch, capsys):
    frame = parcels()
    frame.loc[::7, "class"] = "Bergen"
    frame.to_csv("large.csv.gz", index=False)
    whole = predict(root / "table-export", "large.csv.gz")
    capsys.readouterr()
    monkeypatch.setattr(sheets, "_BYTES_WORTH_STREAMING", 0)
    monkeypatch.setattr(pieces, "_CELLS_PER_PIECE", 0)
    monkeypatch.setattr(pieces, "_FEWEST_ROWS", 30)
    rows = predict(root / "table-export", "large.csv.gz")
    assert [row[:2] for row in rows] == [row[:2] for row in whole]
    assert capsys.readouterr().err.count("of 30 rows: 'Bergen'") == 1


def test_ids_are_sought_in_the_image_root(root):
    source = write_rows(Path("ids.csv"), [["id"], ["0"], ["3"]])
    rows = predict(root / "images-export", source, "--image-root", str(root / "photos" / "dog"))
    assert [row[0] for row in rows] == ["0", "3"]
    files = [root / "photos/dog/0.jpg", root / "photos/dog/3.png"]
    assert_as_the_classifier(rows, root / "images-run", files)


def test_a_class_that_the_terminal_cannot_show_is_escaped(root, monkeypatch):
    shutil.copytree(root / "array-export", "copy")
    path = Path("copy", "1", METADATA)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"class_names": ["я", "ю", "ж"]}))
    monkeypatch.setattr("sys.stdout", screen := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["predict", "copy", str(root / "blobs.npz")]) == 0
    screen.flush()
    assert b"\\u044" in screen.buffer.getvalue()
    assert read_rows(Path("blobs-predictions.csv"))[1][1] in "яюж"


def test_python_predicts_on_whatever_it_fits(root):
    classifier, (values, labels) = sgn_tf.Classifier.load(root / "array-run"), blobs()
    expected = classifier.predict_proba(values)
    pairs, alone = map(tf.data.Dataset.from_tensor_slices, ((values, labels), values))
    one_hot = (values, np.eye(3)[labels])
    for source in ((values, labels), one_hot, pairs, pairs.batch(50), alone, alone.batch(50)):
        np.testing.assert_array_equal(classifier.predict_proba(source), expected)
    assert len(classifier.predict((values[0], values[1]))) == 2


def test_one_example_without_a_batch_axis_is_refused(root, capsys):
    image = np.zeros((8, 8, 3), np.uint8)
    for kind, example in (("images", image), ("images", image[..., 0]), ("array", blobs()[0][0])):
        with pytest.raises(sgn_tf.SgnError, match="batch axis"):
            sgn_tf.Classifier.load(root / f"{kind}-run").predict(example)
    np.savez("one.npz", x=image)
    assert main(["predict", str(root / "images-export"), "one.npz"]) == 2
    assert "batch axis" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda x: x, ""),
        (lambda x: x[:1], ""),
        (lambda x: x / 255, "about 25. times smaller"),
        (lambda x: x * 100, "about (9.|10.) times larger"),
        (lambda x: x + np.array([0, 0, 273, 0, 0, 0]), "feature 2 is around 27"),
    ],
)
def test_arrays_in_another_unit_are_named(root, capsys, change, named):
    np.savez("new.npz", x=change(blobs()[0]))
    assert main(["predict", str(root / "array-export"), "new.npz"]) == 2 * bool(named)
    warnings = capsys.readouterr().err
    assert re.search(named, warnings)
    assert ("far from those of training" in warnings) == bool(named)
