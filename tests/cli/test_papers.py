"""The papers' recipes through `train`, on miniatures of their datasets."""

import json

import keras
import numpy as np
import pytest

from sgn_tf.cli.main import main
from tests import miniature

SCORES = {f"{split}_{top}accuracy" for split in ("validation", "test") for top in ("", "top5_")}
WEBVISION = ("train_filelist_google.txt", "https://data.vision.ee.ethz.ch", "--data ROOT")
CLOTHING1M = ("noisy_label_kv.txt", "https://github.com/Cysu/noisy_label", "--data ROOT")
CIFAR_N = ("CIFAR-10_human.pt", "https://github.com/UCSC-REAL", "--label-file")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(flags):
    return main(["train", "--run-dir", "run", "--no-compare", *flags.split()])


def read(path):
    """The JSON in a file, or in the last line of a history."""
    text = path.read_text()
    return json.loads(text.splitlines()[-1] if path.suffix == ".jsonl" else text)


def results(flags, folder):
    assert train(flags) == 0
    return [read(folder / "run" / name) for name in ("run.json", "history.jsonl", "metrics.json")]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--config configs/webvision.gin", WEBVISION),
        ("--config configs/webvision.gin --data nowhere", ("no folder nowhere", *WEBVISION)),
        ("--config configs/webvision_mixup.gin --data .", ("lacks train_filelist", *WEBVISION)),
        ("--config clothing1m", CLOTHING1M),
        ("--config clothing1m --data nowhere", ("no folder nowhere", *CLOTHING1M)),
        ("--config cifar10n", CIFAR_N),
        ("--config cifar10n --label-file nowhere.pt", ("no file nowhere.pt", *CIFAR_N)),
    ],
)
def test_missing_data_comes_with_directions(flags, advice, tmp_path, capsys):
    assert train(flags) == 2
    message = capsys.readouterr().err
    assert [part for part in advice if part not in message] == []
    assert not list(tmp_path.iterdir())


def test_webvision_trains_every_kind_of_block_of_the_real_network(tmp_path, monkeypatch):
    monkeypatch.setattr("sgn_tf.models.inception._REPEATS", (1, 1, 1))
    miniature.webvision(tmp_path / "root")
    flags = "--config configs/webvision.gin --data root --epochs 1 --batch-size 8 --image-size 75"
    record, epoch, metrics = results(flags, tmp_path)
    assert record["settings"]["model"]["backbone"] == "inception-resnet-v2"
    assert len(record["class_names"]) == epoch["examples"] == 50
    assert SCORES & set(metrics) == {"validation_accuracy", "validation_top5_accuracy"}
    assert (tmp_path / "run/model.weights.h5").stat().st_size > 4 * 12_000_000
    for large in ("model.weights.h5", "checkpoints/latest.npz"):
        (tmp_path / "run" / large).unlink()


def test_clothing1m_trains_on_balanced_epochs_and_names_a_damaged_image(
    tmp_path, monkeypatch, capsys
):
    def instead_of_the_download(*, weights, input_shape, **_):
        assert weights == "imagenet"
        layers = [keras.layers.Conv2D(4, 3, 8), keras.layers.BatchNormalization()]
        pooling = keras.layers.GlobalAveragePooling2D()
        return keras.Sequential([keras.Input(input_shape), *layers, pooling])

    monkeypatch.setattr(keras.applications, "ResNet50", instead_of_the_download)
    image = miniature.clothing1m(tmp_path / "root") / "images/0/05/7,5.jpg"
    flags = "--config clothing1m --data root --epochs 1 --batch-size 8"
    flags += " --gin fit.examples_per_class=2 --gin SGN.likelihood=closed-form"
    whole = image.read_bytes()
    image.write_bytes(whole[:100])
    assert train(flags) == 2
    assert "Cannot read images/0/05/7,5.jpg" in capsys.readouterr().err

    image.write_bytes(whole)
    record, epoch, metrics = results(flags, tmp_path)
    assert record["class_names"] == list(miniature.CLOTHING_CLASSES)
    assert epoch["examples"] == 2 * 14
    assert set(metrics) >= SCORES and set(metrics["best_validation_epoch"]) >= SCORES


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfds")
    return folder, miniature.cifar(folder)[1]


def test_the_cifar10_recipe_trains_on_a_prepared_dataset(prepared, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(prepared[0]))
    flags = "--config cifar10 --method gce --noise symmetric:0.4 --backbone cnn4 --epochs 1"
    record, _, metrics = results(flags, tmp_path)
    assert record["settings"]["method"] == {"name": "gce", "q": 0.9}
    assert set(metrics) >= SCORES


def test_the_cifar10n_recipe_trains_on_the_chosen_labels(prepared, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TFDS_DATA_DIR", str(prepared[0]))
    clean = prepared[1]
    sets = {"clean_label": clean, "aggre_label": (clean + 1) % 10, "worse_label": clean}
    miniature.torch_save("CIFAR-10_human.pt", sets)
    miniature.torch_save("shuffled.pt", {name: np.roll(y, 1) for name, y in sets.items()})
    flags = "--config cifar10n --label-column aggregate --method ls --backbone mlp --epochs 20"
    flags += " --batch-size 16 --gin fit.augmentation=none"
    assert train(f"{flags} --label-file shuffled.pt") == 2
    assert "wrong order" in capsys.readouterr().err

    record, _, metrics = results(f"{flags} --label-file CIFAR-10_human.pt", tmp_path)
    assert record["settings"]["method"] == {"name": "ls", "alpha": 0.9}
    # Every aggregate label names the next class, and the test labels are true.
    assert metrics["validation_accuracy"] > 0.6 and metrics["test_accuracy"] < 0.2
    assert train("") == 0
    assert "is finished" in capsys.readouterr().err
