"""Texts are told from categories, ids and paths, and read whole from every source."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sgn_tf import load_dataset
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.sources import read_unlabelled
from tests.texts import tickets

ROWS = range(120)
AWKWARD = [
    'She said, "no".\nThen; left',
    "<b>x</b> & y",
    "=1+1 is two",
    "مرحبا بكم جميعا",
    "NA",
    "12",
]


def texts_of(examples):
    return examples.inputs.frame["text"].tolist()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("note", tickets(120)[0], "text"),
        ("note", tickets(40)[0] * 3, "text"),
        ("note", [f"我的卡丢了怎么办{chr(0x4E00 + row)}" for row in ROWS], "text"),
        ("message", [f"thanks {chr(0x430 + row % 32)}{'a' * (row % 3)}" for row in ROWS], "text"),
        ("payment", ["Bank transfer (automatic)", "Paid by credit card"] * 60, "category"),
        ("code", [f"AB {row % 50} 7X{row % 50} Q9" for row in ROWS], "category"),
        ("who", [f"Ann {chr(65 + row % 26)}{'x' * (row // 26)}" for row in ROWS], None),
    ],
)
def test_a_column_beside_a_number(name, cells, kind):
    frame = pd.DataFrame({name: cells, "size": np.sin(ROWS), "label": [0, 0, 1] * 40})
    assert load_dataset(frame).train.inputs.schema.get(name) == kind


def test_a_few_short_phrases_are_text_if_there_is_nothing_else():
    cells = ["cancel order", "new password", "where is it", "thanks a lot", "help"] * 24
    frame = pd.DataFrame({"said": cells, "label": [0, 0, 1] * 40})
    assert load_dataset(frame).train.inputs.schema == {"said": "text"}
    assert load_dataset(frame, category_columns="said").train.inputs.schema == {"said": "category"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_texts_are_read_as_they_were_written(suffix, tmp_path):
    texts = [*AWKWARD, "", *tickets(23)[0]]
    frame, path = pd.DataFrame({"text": texts, "label": [0, 1] * 15}), tmp_path / f"t.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)
    assert texts_of(load_dataset(path, validation_fraction=0).train) == texts


def test_class_folders_of_text_files(tmp_path):
    text = "Déjà vu – “twice”\nin a café"
    encodings = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
    for label in ("bad", "good"):
        (tmp_path / label).mkdir()
        for encoding in encodings:
            (tmp_path / label / f"{encoding}.TXT").write_text(text, encoding, newline="\r\n")
    (tmp_path / "good/empty.txt").touch()
    (tmp_path / "good/report.pdf").write_bytes(b"%PDF")
    data = load_dataset(tmp_path, validation_fraction=0)
    assert data.class_names == ("bad", "good")
    assert sorted(texts_of(data.train)) == ["", *[text] * 8]
    assert data.skipped == (("good/report.pdf", "not a .txt file"),)


def test_text_files_beside_images_are_not_the_data_and_paths_are_no_texts(tmp_path):
    paths = [tmp_path / label / f"my photo {n}.png" for label in "ab" for n in range(2)]
    for shade, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        Image.effect_noise((8, 8), 20 + shade).save(path)
        path.with_suffix(".txt").write_text("0 0.5 0.5 0.1 0.1")
    listed = load_dataset(list(map(str, paths)), list("aabb"))
    assert load_dataset(tmp_path).train.inputs.schema is listed.train.inputs.schema is None
    sentences = ["See report.pdf", "and/or this.", "Go to http://a.example/b.png now", "ok"]
    assert texts_of(load_dataset(sentences, list("aabb"), validation_fraction=0).train) == sentences


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Dear all,\nit broke.", ["Dear all,\nit broke."]),
        ("Text\nit broke\nfine", ["it broke", "fine"]),
    ],
)
def test_one_file_is_one_text_unless_it_has_the_header(content, texts, tmp_path):
    (tmp_path / "new.txt").write_text(content)
    found = read_unlabelled(tmp_path / "new.txt", ReadOptions(schema={"text": "text"}))
    assert texts_of(found) == texts
