import os
import shutil

import numpy as np
import pytest
from PIL import Image

from sgn_tf._util.errors import SgnError
from sgn_tf.papers.datasets import read_paper_source
from tests import miniature


def read(root, layout="webvision", test_data=None):
    return read_paper_source(
        root and str(root),
        layout=layout,
        label_column="label",
        label_file=None,
        test_data=test_data and str(test_data),
    )


def assert_labels_match_pictures(examples, class_names):
    for path, label in zip(examples.inputs.full_paths(), examples.labels, strict=True):
        expected = miniature.picture(class_names.index(label), np.random.default_rng(0))
        colour = np.array(Image.open(path)).mean((0, 1))
        np.testing.assert_allclose(colour, expected.mean((0, 1)), atol=4)


@pytest.fixture
def webvision(tmp_path):
    return miniature.webvision(tmp_path / "web vision", per_class=2, imagenet=True)


@pytest.fixture
def clothing(tmp_path):
    return miniature.clothing1m(tmp_path / "clothing")


def test_webvision_keeps_the_first_fifty_classes(webvision):
    source = read(webvision)
    assert len(source.class_names) == 50
    assert source.class_names[1] == "n01440765 kind 1"
    assert [len(source.train), len(source.validation), len(source.test)] == [100, 50, 50]
    assert source.train.ids[0] == "google/q0001/0.jpg"
    assert source.validation.rows.min() > source.train.rows.max()
    for split in (source.train, source.validation, source.test):
        assert_labels_match_pictures(split, source.class_names)


def test_webvision_with_only_its_two_lists_in_the_root(webvision, tmp_path):
    for name in ("train_filelist_google.txt", "val_filelist.txt"):
        (webvision / "info" / name).rename(webvision / name)
    shutil.rmtree(webvision / "info")
    imagenet = (webvision / "imagenet").rename(tmp_path / "elsewhere")
    assert read(webvision).test is None
    source = read(webvision, test_data=imagenet)
    assert source.class_names == tuple(range(50))
    assert len(source.test) == 50
    assert_labels_match_pictures(source.test, source.class_names)


def test_imagenet_from_a_list(webvision):
    listing = webvision / "imagenet/val.txt"
    files = sorted((webvision / "imagenet/val").glob("*/*"))
    listing.write_text("".join(f"{f.parent.name}/{f.name} {y}\n" for y, f in enumerate(files)))
    source = read(webvision, test_data=listing)
    assert len(source.test) == 50
    assert_labels_match_pictures(source.test, source.class_names)


def test_an_incomplete_imagenet_is_refused(webvision):
    shutil.rmtree(webvision / "imagenet/val" / miniature.synset(3))
    with pytest.raises(SgnError, match=f"lacks the classes {miniature.synset(3)}"):
        read(webvision)


@pytest.mark.parametrize("subfolder", ["", "annotations"])
def test_clothing1m_takes_each_split_s_labels_from_the_right_file(clothing, subfolder):
    (clothing / subfolder).mkdir(exist_ok=True)
    for listing in list(clothing.glob("*.txt")):
        listing.rename(clothing / subfolder / listing.name)
    source = read(clothing, "clothing1m")
    assert source.class_names == miniature.CLOTHING_CLASSES
    assert [len(source.train), len(source.validation), len(source.test)] == [32, 14, 14]
    assert list(source.validation.rows) == list(range(32, 46))
    for split in (source.train, source.validation, source.test):
        assert_labels_match_pictures(split, source.class_names)


def test_lists_saved_on_windows_read_the_same(webvision):
    expected = read(webvision).train
    listing = webvision / "info/train_filelist_google.txt"
    text = listing.read_text().replace(" ", "\t").replace("\n", " \r\n\r\n")
    listing.write_bytes(text.encode("utf-8-sig"))
    train = read(webvision).train
    assert (list(train.ids), list(train.labels)) == (list(expected.ids), list(expected.labels))


def test_few_images_are_touched(webvision, monkeypatch):
    listing = webvision / "info/train_filelist_google.txt"
    listing.write_text(listing.read_text() * 100)
    touched, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: touched.append(path) or stat(path, **more))
    assert len(read(webvision).train) == 10_000
    assert 0 < sum("google/q" in str(path) for path in touched) < 100


@pytest.mark.parametrize(
    ("layout", "needed"),
    [("webvision", "train_filelist_google.txt"), ("clothing1m", "noisy_label_kv.txt")],
)
@pytest.mark.parametrize("root", [None, "absent", "."])
def test_without_data_it_says_what_to_fetch(tmp_path, layout, needed, root):
    with pytest.raises(SgnError, match=f"{needed}.*https://.*--data ROOT"):
        read(root and tmp_path / root, layout)


def test_missing_images_are_named(webvision):
    shutil.rmtree(webvision / "val_images_256")
    with pytest.raises(SgnError, match=r"val_filelist\.txt lists .* missing: .*val_images_256/val"):
        read(webvision)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("noisy_label_kv.txt", "images/a.jpg", r"Line 61 of .*noisy_label_kv\.txt"),
        ("noisy_label_kv.txt", "images/a.jpg -1", "Line 61 of"),
        ("clean_label_kv.txt", "images/a.jpg 14", "label 14, but .* names 14 classes"),
        ("clean_val_key_list.txt", "images/a.jpg", r"'images/a\.jpg', which has no label"),
        ("category_names_eng.txt", "Vest", "names a class twice"),
    ],
)
def test_bad_lines_are_named(clothing, name, line, message):
    with (clothing / name).open("a") as file:
        print(line, file=file)
    with pytest.raises(SgnError, match=message):
        read(clothing, "clothing1m")
