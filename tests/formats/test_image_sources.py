import pandas as pd
import pytest
from PIL import Image

from sgn_tf._util.errors import SgnError
from sgn_tf.formats.loading import load_dataset
from sgn_tf.formats.sources import read_unlabelled
from sgn_tf.kinds.tables.inputs import Table


def make(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(root / path, "PNG")
    return root


def labelled(data, split):
    return {id: data.class_names[label] for id, label in zip(split.ids, split.labels, strict=True)}


def test_a_scraped_folder(tmp_path, caplog):
    make(tmp_path, "cat/1.JPG", "cat/more/猫.png", "dög/1", "loose.png")
    make(tmp_path, ".git/1.png", "cat/._1.JPG", "cat/Thumbs.db", "__MACOSX/cat/1.JPG")
    (tmp_path / "cat/2.jpg").touch()
    (tmp_path / "dög/loop").symlink_to(tmp_path)
    (tmp_path / "dög/gone.jpg").symlink_to(tmp_path / "nowhere")
    data = load_dataset(tmp_path)
    assert labelled(data, data.train) == {
        "cat/1.JPG": "cat",
        "cat/more/猫.png": "cat",
        "dög/1": "dög",
    }
    assert data.train.rows.tolist() == [0, 2, 3]
    assert dict(data.skipped) == {
        "loose.png": "not in a class folder",
        "cat/2.jpg": "empty file",
        "dög/gone.jpg": "missing file",
    }
    assert "Skipped 3 " in caplog.text


@pytest.mark.parametrize("wrapper", ["", "archive/"])
def test_split_folders(tmp_path, wrapper):
    paths = ["Train/10/a.png", "Train/2/a.png", "VALID/2/a.png", "test/10/a.png"]
    data = load_dataset(make(tmp_path, *(wrapper + path for path in paths)))
    assert data.class_names == (2, 10)
    assert labelled(data, data.validation) == {wrapper + "VALID/2/a.png": 2}
    assert data.validation.rows.tolist() == [2]
    assert labelled(data, data.test) == {wrapper + "test/10/a.png": 10}
    apart = load_dataset(tmp_path / wrapper / "Train", test_data=tmp_path / wrapper / "test")
    assert labelled(apart, apart.test) == {"10/a.png": 10}


@pytest.mark.parametrize("train", ["train/a.png", "train/steam/a.png"])
def test_train_can_be_a_class(tmp_path, train):
    assert load_dataset(make(tmp_path, "bus/a.png", train)).class_names == ("bus", "train")


def test_an_unlabelled_test_folder_is_no_test_split(tmp_path):
    data = load_dataset(make(tmp_path, "train/a/1.png", "train/b/1.png", "test/1.png"))
    assert data.test is None
    assert data.skipped == (("test/1.png", "not in a class folder"),)


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([], "holds no files"),
        (["1.png", "labels.npz"], "no class folders.*labels.npz"),
        (["train/1.png", "test/1.png"], "train has no class folders"),
        (["cat/1.png"], "only one class"),
    ],
)
def test_folders_without_classes(tmp_path, paths, message):
    with pytest.raises(SgnError, match=message):
        load_dataset(make(tmp_path, *paths))


def test_a_manifest(tmp_path):
    make(tmp_path, "img/a.png", "img/b.png", "img/é.png")
    manifest = tmp_path / "labels.csv"
    manifest.write_text(
        "Path,label,clean\nimg/a.png,x,y\nimg/gone.png,x,x\n,x,x\n"
        "img\\b.png,y,y\nimg/e\u0301.png,y,x\nimg/a.png,,x\n",
        encoding="utf-8",
    )
    data = load_dataset(manifest, clean_label_column="clean")
    assert data.train.inputs.paths.tolist()[:2] == ["img/a.png", "img/b.png"]
    assert data.train.rows.tolist() == [0, 3, 4]
    assert (data.train.labels.tolist(), data.train.clean_labels.tolist()) == ([0, 1, 1], [1, 1, 0])
    assert [reason for _, reason in data.skipped] == [
        "missing file",
        "blank path in row 2",
        "blank label in row 5",
    ]
    moved = manifest.rename(make(tmp_path / "elsewhere", "other.png") / "labels.csv")
    with pytest.raises(SgnError, match=r"img/a.png \(missing file\).*start from"):
        load_dataset(moved)


def test_a_path_column_of_other_things_is_a_feature():
    frame = pd.DataFrame({"path": ["/home", "/cart"] * 2, "label": [0, 1, 0, 1]})
    assert isinstance(load_dataset(frame).train.inputs, Table)


def test_unlabelled_images_in_every_form(tmp_path):
    folder = make(tmp_path / "new", "a.png", "deep/b.png")
    (folder / "notes.txt").write_text("hello")
    found = read_unlabelled(folder)
    assert found.ids.tolist() == ["a.png", "deep/b.png"]
    assert [item.id for item in found.skipped] == ["notes.txt"]
    paths = list(found.inputs.full_paths())
    (tmp_path / "new.csv").write_text("path\nnew/a.png\nnew/deep/b.png\n")
    for source in (paths, tmp_path / "new.csv", pd.DataFrame({"path": paths})):
        assert list(read_unlabelled(source).inputs.full_paths()) == paths
    assert read_unlabelled(folder / "a.png").ids.tolist() == ["a.png"]
    assert list(load_dataset(paths, ["x", "y"]).train.inputs.full_paths()) == paths


def test_test_images_never_become_a_class(tmp_path):
    def tree(name, *folders):
        return make(tmp_path / name, *(f"{f}{k}/1.png" for f in folders for k in ("cat", "dog")))

    data = load_dataset(tree("sets", "training_set/", "test_set/"))
    assert data.class_names == ("cat", "dog")
    assert list(data.test.ids) == ["test_set/cat/1.png", "test_set/dog/1.png"]
    with pytest.raises(SgnError, match="into a folder named train"):
        load_dataset(tree("beside", "", "test/"))
    with pytest.raises(SgnError, match="no test folder"):
        load_dataset(tree("plain", ""), test_data=tree("untested", "train/", "val/"))


def classes_by_split(data):
    splits = (data.train, data.validation, data.test)
    return [split and sorted(labelled(data, split).values()) for split in splits]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("training_set/training_set/{}", "test_set/test_set/{}"),
        ("archive/Training Data/{}", "archive/Testing Data/{}"),
        ("TrainImages/{}", "TestImages/{}"),
        ("train/train/{}", "test1/{}"),
        ("train2017/images/{}", "test2017/images/{}"),
        ("train_augmented/{}", "public_test/{}"),
        ("training_project/train/{}", "training_project/test/{}"),
        ("{}/train", "{}/test"),
    ],
)
def test_splits_are_never_classes(tmp_path, train, test):
    make(tmp_path, *(f"{place.format(k)}/1.png" for place in (train, test) for k in ("a", "b")))
    data = load_dataset(tmp_path)
    assert classes_by_split(data) == [["a", "b"], None, ["a", "b"]]
    assert list(data.test.ids) == [f"{test.format(k)}/1.png" for k in "ab"]
    assert list(load_dataset(tmp_path, test_data=tmp_path).test.ids) == list(data.test.ids)


@pytest.mark.parametrize(
    "names", [("bullet_train", "test_tube"), ("train1", "train2"), ("invalid", "valid_id")]
)
def test_classes_may_sound_like_splits(tmp_path, names):
    assert load_dataset(make(tmp_path, *(f"{n}/1.png" for n in names))).class_names == names


def test_folders_that_may_be_no_classes_are_asked_about(tmp_path):
    with pytest.raises(SgnError, match="test1, train look like splits"):
        load_dataset(make(tmp_path / "pets", "train/1.png", "test1/1.png"))
    make(tmp_path / "data", "cat/1.png", "dog/1.png", "test/1.png")
    assert load_dataset(tmp_path / "data", unlabelled="test").class_names == ("cat", "dog")
    assert load_dataset(tmp_path / "data", class_label="test").class_names[2] == "test"
    with pytest.raises(SgnError, match=r"--class-label test.*--unlabelled test"):
        load_dataset(tmp_path / "data")
    sites = make(tmp_path / "sites", *(f"{a}/{b}/1.png" for a in "xy" for b in ("cat", "dog")))
    assert load_dataset(sites, class_label="x").class_names == ("x", "y")
    with pytest.raises(SgnError, match=r"or those inside them.*--class-label x"):
        load_dataset(sites)


def test_a_class_without_a_usable_file_is_not_lost_unasked(tmp_path):
    make(tmp_path, "cat/1.png", "cat/2.png", "dog/1.png", "dog/2.png", "sea lion/1.heic")
    (tmp_path / "sea lion/1.heic").write_text("no picture")
    with pytest.raises(SgnError, match=r"sea lion/1.heic \(\w.*--unlabelled 'sea lion'"):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, unlabelled="sea lion").class_names == ("cat", "dog")
