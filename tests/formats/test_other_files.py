"""The formats of other libraries, and the details of corrected copies."""

import json

import pandas as pd
import pytest

from sgn_tf import SgnError
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.sources import read_unlabelled
from tests.formats import samples
from tests.formats.samples import CLASSES, LABELS, TEXTS, corrected, json_lines, labels, load, write


def test_libsvm_leaves_zeros_out(tmp_path):
    data = load(write(tmp_path / "a.txt", "+1 1:0.5 7:2\n-1 7:1.5\n+1 1:3.5 7:4 # a note\n"))
    assert labels(data) == [1, -1, 1]
    assert data.train.inputs.frame.to_numpy().tolist() == [[0.5, 2], [0, 1.5], [3.5, 4]]
    options = ReadOptions(schema=data.train.inputs.schema)
    new = read_unlabelled(write(tmp_path / "new", "0 7:9\n"), options)
    assert new.inputs.frame.to_numpy().tolist() == [[0, 9]]


def test_an_arff_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(SgnError, match=r"ARFF.*CSV"):
        load(write(tmp_path / "a.arff", "@relation r\n@attribute text string\n@data\n'a b'\n"))


def test_fiftyones_labels_are_places_among_its_classes(tmp_path):
    samples.write_pictures(tmp_path / "data")
    targets = {name[:3]: row % 3 for row, name in enumerate(samples.NAMES)}
    write(tmp_path / "labels.json", json.dumps({"classes": CLASSES, "labels": targets}))
    data = load(tmp_path)
    assert (samples.shades(data.train), labels(data)) == (list(range(12)), LABELS)


def test_records_with_keys_of_their_own_are_refused_before_they_are_spread(tmp_path):
    path = write(tmp_path / "a.jsonl", json_lines({f"k{r}": 1} for r in range(4000)))
    with pytest.raises(SgnError, match="few of its 4,000 keys"):
        load(path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_class_name_follows_its_number_and_a_backup_stays(tmp_path, suffix):
    frame = pd.DataFrame({"text": TEXTS, "label": [0, 1, 2] * 4, "name": LABELS}).eval(
        "old = label"
    )
    text = frame.to_csv(index=False) if suffix == ".csv" else json_lines(frame.to_dict("records"))
    source = write(tmp_path / f"a{suffix}", text)
    copy, _ = corrected(source, "copy.csv", {0: 1}, ignore_columns=["name", "old"])
    assert pd.read_csv(copy).iloc[0].tolist() == [TEXTS[0], 1, "dog", 0]


def test_a_copy_keeps_leading_spaces(tmp_path):
    frame = pd.DataFrame({"label": LABELS, "text": ["  " + TEXTS[0], *TEXTS[1:]]})
    copy, _ = corrected(write(tmp_path / "a.csv", frame.to_csv(index=False)), "copy.csv", {1: 0})
    assert pd.read_csv(copy)["text"].tolist() == frame["text"].tolist()


def test_a_new_class_is_a_list_among_lists(tmp_path):
    lines = ({"text": text, "label": [k]} for text, k in zip(TEXTS, LABELS, strict=True))
    copy, _ = corrected(write(tmp_path / "a.jsonl", json_lines(lines)), "b.json", {0: 3}, ["owl"])
    assert json.loads(copy.read_bytes())[0]["label"] == ["owl"]


def test_a_bag_of_words_in_libsvm_is_refused_before_it_is_filled_in(tmp_path):
    path = tmp_path / "words.svm"
    path.write_text("".join(f"{row % 2} {row + 1}:1\n" for row in range(4000)))
    with pytest.raises(SgnError, match="limit of 10,000,000 cells"):
        load(path)
