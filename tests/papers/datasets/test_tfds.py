import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sgn_tf import load_dataset
from sgn_tf._util.errors import SgnError
from sgn_tf.kinds.images.inputs import ImageFiles
from sgn_tf.papers.datasets import read_paper_source
from sgn_tf.papers.datasets import tfds as reader
from tests import miniature


def read(data, **options):
    defaults = {"layout": None, "label_column": "label", "label_file": None, "test_data": None}
    return read_paper_source(data, **defaults | options)


@pytest.fixture(autouse=True)
def no_cloud_paths(monkeypatch):
    """TensorFlow reads gs:// outside Python's sockets, so TFDS's paths are watched as well."""
    from etils.epath import gpath

    tfds = reader.import_tfds()
    remote = []
    backend = gpath._GPath._backend

    def watched(path):
        if "://" in os.fspath(path):
            remote.append(path)
            raise OSError("This test has no network.")
        return backend.fget(path)

    monkeypatch.setattr(gpath._GPath, "_backend", property(watched))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", False)
    yield remote
    assert remote == []


@pytest.fixture(scope="module")
def prepared_photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    kinds = reader.import_tfds().features
    features = {
        "photo": kinds.Image(),
        "label": kinds.ClassLabel(num_classes=3),
        "group": kinds.ClassLabel(names=["even", "odd"]),
    }

    def examples(labels):
        return [
            {"photo": miniature.picture(0, rng, (10 + y, 20 + at)), "label": y, "group": y % 2}
            for at, y in enumerate(labels)
        ]

    splits = {"train": examples([0, 1, 2] * 2), "validation": examples([1, 2])}
    miniature.prepare_tfds(folder, "photos", features, splits | {"test": examples([-1, -1])})
    return folder


@pytest.fixture
def photos(prepared_photos, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(prepared_photos))


def test_importing_the_readers_leaves_tensorflow_alone():
    code = "import sys, sgn_tf.papers.datasets; sys.exit('tensorflow' in ' '.join(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_keeps_the_order_and_names_of_tfds(cifar, prepared_cifar):
    source = read("tfds:cifar10")
    builder = reader.import_tfds().builder_from_directory(prepared_cifar[0] / "cifar10/3.0.2")
    for split, examples in (("train", source.train), ("test", source.test)):
        expected = next(builder.as_dataset(split).batch(1000).as_numpy_iterator())
        np.testing.assert_array_equal(examples.inputs.values, expected["image"])
        assert list(examples.labels) == [f"class {label}" for label in expected["label"]]
    assert source.class_names == tuple(f"class {label}" for label in range(10))
    assert source.validation is None
    assert os.environ["NO_GCE_CHECK"].lower() == "true"


def test_images_of_varying_size_stay_on_disk(photos, monkeypatch):
    source = read("tfds:photos")
    assert source.class_names == (0, 1, 2)
    assert list(source.validation.rows) == [6, 7]
    assert source.test is None
    for split in (source.train, source.validation):
        heights = [np.array(Image.open(path)).shape[0] for path in split.inputs.full_paths()]
        assert heights == [10 + label for label in split.labels]

    monkeypatch.setattr(reader.PreparedDataset, "_unpack", None)
    assert read("tfds:photos").train.inputs.fingerprint() == source.train.inputs.fingerprint()


def test_a_split_too_large_for_memory_stays_on_disk(cifar, monkeypatch):
    decoded = read("tfds:cifar10").train
    monkeypatch.setattr(reader, "_MOST_BYTES_IN_MEMORY", 100_000)
    train = read("tfds:cifar10").train
    assert isinstance(train.inputs, ImageFiles)
    pixels = [np.array(Image.open(path)) for path in train.inputs.full_paths()]
    np.testing.assert_array_equal(pixels, decoded.inputs.values)
    assert list(train.labels) == list(decoded.labels)


def test_another_label_feature(photos):
    assert sorted(read("tfds:photos", label_column="Group").train.labels) == [
        *["even"] * 4,
        *["odd"] * 2,
    ]


def test_a_single_split_is_read_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    kinds = reader.import_tfds().features
    features = {"image": kinds.Image(shape=(2, 2, 1)), "label": kinds.ClassLabel(num_classes=2)}
    examples = [{"image": np.full((2, 2, 1), y + 1, np.uint8), "label": y} for y in (0, -1, 1)]
    miniature.prepare_tfds(tmp_path, "single", features, {"test": examples})
    source = read("tfds:single")
    assert source.test is None
    assert sorted(source.train.labels) == [0, 1]
    assert list(source.train.inputs.values[:, 0, 0, 0]) == list(source.train.labels + 1)


def test_test_data_from_another_dataset(cifar, tmp_path):
    root = miniature.clothing1m(tmp_path / "clothing")
    assert len(read(str(root), layout="clothing1m", test_data="tfds:cifar10").test) == 20


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("tfds:", {}, "Expected tfds:NAME"),
        ("tfds:no_such_set", {}, "neither prepared in .* nor in the TFDS catalogue"),
        ("tfds:robotics:photos", {}, "tfds:robotics:photos"),
        ("tfds:photos", {"label_column": "grop"}, "Did you mean 'group'"),
        ("tfds:photos", {"label_file": "labels.pt"}, "only with the layout cifar10n"),
        ("tfds:photos", {"test_data": "folder"}, "--test-data"),
        ("tfds:photos", {"layout": "webvison"}, "Did you mean 'webvision'"),
    ],
)
def test_faults_are_named(photos, data, options, message):
    with pytest.raises(SgnError, match=message):
        read(data, **options)


def test_a_failed_download_says_how_to_work_offline(tmp_path, monkeypatch):
    def fail(self, *, download_config):
        assert not download_config.try_download_gcs
        raise ConnectionError("no route")

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(reader.import_tfds().core.DatasetBuilder, "download_and_prepare", fail)
    with pytest.raises(SgnError, match=r"(?s)tfds:mnist .* no route.*TFDS_DATA_DIR"):
        read("tfds:mnist")


def test_damaged_records_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    miniature.cifar(tmp_path, count=10)
    (records,) = tmp_path.glob("cifar10/*/*train.tfrecord*")
    records.write_bytes(records.read_bytes()[:5000])
    with pytest.raises(SgnError, match="damaged"):
        read("tfds:cifar10")


def test_an_unwritable_cache_is_named(photos):
    Path(os.environ["SGN_CACHE_DIR"]).touch()
    with pytest.raises(SgnError, match="SGN_CACHE_DIR"):
        read("tfds:photos")


def test_the_watch_on_cloud_paths_sees_what_tfds_would_do(no_cloud_paths):
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils.is_dataset_on_gcs("mnist")
    assert no_cloud_paths
    no_cloud_paths.clear()


def test_another_set_of_labels_keeps_the_names_and_the_test_split(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "sgn_tf")
    kinds = reader.import_tfds().features
    plain = {"image": kinds.Image(shape=(4, 4, 3)), "label": kinds.ClassLabel(names=["cat", "dog"])}
    rows = [{"image": np.full((4, 4, 3), n, np.uint8), "label": n % 2} for n in range(8)]
    splits = {
        "train": [row | {"worse_label": 1 - row["label"]} for row in rows],
        "test": [row | {"worse_label": -1} for row in rows[:4]],
    }
    features = plain | {"worse_label": kinds.ClassLabel(num_classes=2)}
    miniature.prepare_tfds(tmp_path, "crowd", features, splits)
    miniature.prepare_tfds(tmp_path, "original", plain, {"train": rows, "test": rows[:6]})
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))

    load_dataset("tfds:crowd")
    assert "--label-column: worse_label" in caplog.text
    for test_data, size in ((None, 4), ("tfds:original", 6)):
        data = load_dataset("tfds:crowd", label_column="worse_label", test_data=test_data)
        assert data.class_names == ("cat", "dog") and len(data.test) == size
        for split, flip in ((data.train, 1), (data.test, 0)):
            assert split.labels.tolist() == ((split.inputs.values[:, 0, 0, 0] + flip) % 2).tolist()
