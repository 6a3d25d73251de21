"""What Label Studio, Hugging Face and Roboflow write."""

import io
import json

import pandas as pd
import pytest
from PIL import Image
from pyarrow import parquet

from sgn_tf._util.errors import SgnError
from sgn_tf.formats.base import DROP
from sgn_tf.formats.sources import read_unlabelled
from tests.formats import samples
from tests.formats.samples import (
    CLASSES,
    LABELS,
    NAMES,
    annotation,
    corrected,
    labels,
    load,
    shades,
    write,
    write_export,
)

ROWS = list(range(12))
FORMS = pytest.mark.parametrize("form", ["json", "csv", "min"])


@FORMS
def test_an_export_gives_its_images_and_never_its_timestamps(tmp_path, form):
    export = write_export(tmp_path, form)
    data = load(export)
    assert (shades(data.train), labels(data)) == (ROWS, LABELS)
    assert list(data.train.ids) == [str(100 + row) for row in ROWS]
    alone = write(tmp_path / "alone" / export.name, export.read_bytes())
    with pytest.raises(SgnError, match=r"Column 'image' .* not found in \S*alone"):
        load(alone, label_column="choice")
    assert shades(load(alone, image_root=tmp_path / "pictures").train) == ROWS


@FORMS
def test_an_export_of_texts(tmp_path, form):
    tasks = [t | {"data": {"text": x}} for t, x in zip(samples.tasks(), samples.TEXTS, strict=True)]
    assert load(write_export(tmp_path, form, tasks)).train.inputs.frame.to_dict("list") == {
        "text": samples.TEXTS
    }


@FORMS
def test_several_annotations_are_votes_and_survive_in_the_copy(tmp_path, form):
    tasks = samples.tasks()
    for row in (0, 1):
        tasks[row]["annotations"] += [annotation("ёж", by=2), annotation("ёж", by=3)]
    export = write_export(tmp_path, form, tasks)
    data = load(export)
    assert labels(data) == ["ёж", "ёж", *LABELS[2:]]
    assert data.train.votes[0] == (("1", "cat"), ("2", "ёж"), ("3", "ёж"))
    assert len(read_unlabelled(export).inputs) == 12
    for name in ("copy.json", "copy.csv"):
        again = load(corrected(export, name, {0: 1, 2: DROP})[0])
        assert labels(again) == ["dog", "ёж", *LABELS[3:]]
        assert [len(votes) for votes in again.train.votes[:3]] == [1, 3, 1]


def test_a_corrected_export_is_the_same_tasks(tmp_path):
    tasks = samples.tasks()
    tasks[5]["annotations"] = []
    tasks[6]["annotations"][0]["was_cancelled"] = True
    export = write_export(tmp_path, "json", tasks)
    assert load(export).unlabelled.rows.tolist() == [5, 6]
    output, _ = corrected(export, "copy.json", {0: 1, 1: DROP, 5: 0})
    copy = json.loads(output.read_bytes())
    assert copy[1:4] + copy[5:] == tasks[2:5] + tasks[6:]
    result = {"from_name": "choice", "to_name": "picture", "type": "choices"}
    for task, row, label in ((copy[0], 0, "dog"), (copy[4], 5, "cat")):
        assert task["data"] == tasks[row]["data"]
        assert [given["result"] for given in task["annotations"]] == [
            [result | {"value": {"choices": [label]}}]
        ]


def test_a_flat_export_becomes_tasks_that_can_be_imported(tmp_path):
    output, _ = corrected(write_export(tmp_path, "csv"), "copy.json", {0: 1})
    result = {"from_name": "choice", "to_name": "image", "type": "choices"}
    assert json.loads(output.read_bytes())[0] == {
        "id": 100,
        "data": samples.tasks()[0]["data"],
        "annotations": [
            {
                "ground_truth": False,
                "completed_by": 1,
                "result": [result | {"value": {"choices": ["dog"]}}],
            }
        ],
    }


def test_an_export_with_two_questions_or_none_asks_which(tmp_path):
    tasks = samples.tasks()
    for task in tasks:
        other = annotation("ab"[task["id"] % 2])["result"][0] | {"from_name": "quality"}
        task["annotations"][0]["result"].append(other)
    export = write_export(tmp_path, "json", tasks)
    with pytest.raises(SgnError, match=r"'choice', 'quality'.*--label-column"):
        load(export)
    assert load(export, label_column="quality").class_names == ("a", "b")
    write(export, export.read_text().replace('"type": "choices"', '"type": "rectanglelabels"'))
    with pytest.raises(SgnError, match=r"No annotation .* is a choice of class"):
        load(export)


def test_a_hub_repository_has_its_splits_and_class_names(tmp_path):
    root = tmp_path / "repository"
    samples.write_hub_file(root / "data/train-00000-of-00001.parquet", range(6))
    samples.write_hub_file(root / "data/validation-00000-of-00001.parquet", range(6, 9))
    test = samples.write_hub_file(root / "data/test-00000-of-00001.parquet", range(9, 12))
    data = load(root)
    assert [shades(s) for s in (data.train, data.validation, data.test)] == [
        ROWS[:6],
        ROWS[6:9],
        ROWS[9:],
    ]
    assert labels(data, "test") == LABELS[9:] and list(data.test.ids) == NAMES[9:]
    output, options = corrected(root, "copy.parquet", {0: 1})
    again = load(output, **options)
    assert labels(again) == ["dog", *LABELS[1:6]] and shades(again.test) == ROWS[9:]
    assert parquet.read_table(output)["label"].to_pylist()[:2] == [1, 1]
    samples.write_hub_file(test, range(9, 12), codes=[-1] * 3)
    assert (load(root).test, load(root).class_names) == (None, tuple(CLASSES))
    samples.write_hub_file(root / "french/train-00000-of-00001.parquet")
    with pytest.raises(SgnError, match="several tables"):
        load(root)


def test_images_in_the_cells_of_a_frame(tmp_path):
    cells = [{"bytes": samples.png(row), "path": None} for row in ROWS]
    cells[1], cells[2] = None, {"bytes": b"junk", "path": None}
    cells[3] = Image.open(io.BytesIO(samples.png(3)))
    data = load(pd.DataFrame({"picture": cells, "label": LABELS}))
    assert shades(data.train) == [0, *ROWS[3:]]
    assert [name for name, _ in data.skipped] == ["1", "2"]


def test_captions_leave_the_class_folders_in_charge(tmp_path):
    paths = [f"{label}/{name}" for label, name in zip(LABELS, NAMES, strict=True)]
    samples.write_pictures(tmp_path, paths)
    write(tmp_path / "metadata.jsonl", samples.json_lines({"file_name": p, "x": 1} for p in paths))
    assert load(tmp_path).class_names == tuple(CLASSES)
    records = ({"file_name": path, "label": row % 2} for row, path in enumerate(paths))
    write(tmp_path / "metadata.jsonl", samples.json_lines(records))
    assert load(tmp_path).class_names == (0, 1)


def test_a_roboflow_export_has_its_splits(tmp_path):
    root = tmp_path / "export"
    for split, rows in (("train", range(6)), ("valid", range(6, 9)), ("test", range(9, 12))):
        samples.write_roboflow(root / split, rows)
    data = load(root)
    assert (shades(data.validation), labels(data, "test")) == (ROWS[6:9], LABELS[9:])
    output, options = corrected(root, "copy.csv", {0: 1})
    assert output.read_text("utf-8").splitlines()[:2] == [
        "filename,cat,dog,ёж,split",
        "export/train/p00.png,0,1,0,train",
    ]
    assert shades(load(output, **options).test) == ROWS[9:]


def test_rows_with_no_class_or_several_have_no_label(tmp_path, caplog):
    caplog.set_level("INFO", "sgn_tf")
    samples.write_pictures(tmp_path)
    flags = ["0,1,0", "0,0,1"] * 4 + ["0,1,1", "0,0,0", "1,0,0", "0,1,0"]
    lines = map(",".join, zip(NAMES, flags, strict=True))
    data = load(write(tmp_path / "_classes.csv", "\n".join(["filename,Unlabeled,a,b", *lines])))
    assert (data.class_names, data.unlabelled.rows.tolist()) == (("a", "b"), [8, 9, 10])
    assert "row 8 has several classes" in caplog.text
    write(tmp_path / "_classes.csv", "filename,a,b\n" + "".join(f"{n},1,1\n" for n in NAMES))
    with pytest.raises(SgnError, match="most rows several classes"):
        load(tmp_path / "_classes.csv")


def test_dummy_features_are_not_taken_for_labels():
    frame = pd.get_dummies(LABELS).assign(target=["x", "y"] * 6)
    with pytest.raises(SgnError, match="label column"):
        load(frame)
