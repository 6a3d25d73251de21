"""The shipped recipes hold the papers' values, and flags and bindings override them."""

import argparse
import shlex
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from sgn_tf import SgnError, methods
from sgn_tf.cli.config import read_gin
from sgn_tf.cli.flags import add_training_flags, read_recipe
from sgn_tf.cli.lookup import CONFIGS
from sgn_tf.methods.base import METHODS
from sgn_tf.runs.settings import Training

# The SGN paper's Tables 5 and 6, in its own layout.
CIFAR10 = """
het 0.5,4     20,4      20,1      10,2      20,2      0.1,2     0.5,2
nan 0.2       0.5       0.75      0.75      0.5       0.1       0.2
gce 0.1       0.9       0.9       0.9       0.9       0.9       0.1
ls  0.7       0.9       0.9       0.9       0.5       0.3       0.9
ln  0.1,0.5   0.5,0.5   1.0,0.5   1.0,0.5   0.5,0.5   0.5,0.5   0.5,0.5
elr 1,0.9     3,0.7     7,0.9     7,0.9     3,0.7     7,0.99    7,0.99
sop 0.1,100   10,1      10,10     10,10     1,100     1,100     10,10
nal 10,0.99   10,0.99   10,0.98   10,0.98   50,0.99   10,0.99   50,0.99
sgn 0.999     0.997     0.991     0.991     0.997     0.997     0.997
"""
CIFAR100 = """
het 0.5,4     10,4      10,4      10,1      20,2      20,1      20,1
nan 0.1       0.2       0.2       0.2       0.1       0.2       0.1
gce 0.5       0.5       0.5       0.5       0.7       0.7       0.5
ls  0.1       0.9       0.7       0.7       0.9       0.7       0.9
ln  0.1,0.5   1.0,0.5   1.0,0.5   1.0,0.5   0.5,0.5   0.5,1.0   0.5,1.0
elr 7,0.9     7,0.9     7,0.9     7,0.9     7,0.9     7,0.9     7,0.9
sop 10,10     1,10      1,10      1,10      1,10      1,10      1,10
nal 50,0.99   10,0.99   10,0.99   50,0.99   50,0.99   50,0.99   50,0.99
sgn 0.997     0.997     0.995     0.993     0.995     0.999     0.997
"""
CIFAR_N = """
het 20,1      10,4      0.1,1     20,1      10,4      10,1
nan 0.5       0.75      0.5       0.5       0.75      0.2
gce 0.5       0.9       0.7       0.9       0.9       0.5
ls  0.9       0.5       0.9       0.5       0.7       0.9
ln  1.0,1.0   0.5,0.5   1.0,0.5   0.5,0.5   0.5,0.5   0.5,0.5
elr 3,0.7     7,0.99    7,0.9     3,0.7     7,0.99    7,0.9
sop 1,10      10,10     10,10     10,10     1,100     1,10
nal 10,0.99   50,0.99   50,0.99   50,0.99   10,0.99   50,0.99
sgn 0.999     0.995     0.997     0.995     0.993     0.993
"""
NOISES = [None, *(f"symmetric:0.{n}" for n in (2, 4, 6)), *(f"asymmetric:0.{n}" for n in (2, 3, 4))]
LABEL_SETS = ["aggre_label", "random1", "random2", "random3", "worst"]
TABLES = {
    CIFAR10: [("cifar10", {"load_dataset.noise": noise}) for noise in NOISES],
    CIFAR100: [("cifar100", {"load_dataset.noise": noise}) for noise in NOISES],
    CIFAR_N: [
        *(("cifar10n", {"load_dataset.label_column": name}) for name in LABEL_SETS),
        ("cifar100n", {}),
    ],
}
FIELDS = {
    "het": ("temperature", "factors"),
    "nan": ("sigma",),
    "gce": ("q",),
    "ls": ("alpha",),
    "ln": ("temperature", "diagonal"),
    "elr": ("weight", "momentum"),
    "sop": ("u_learning_rate", "v_learning_rate"),
    "nal": ("weight", "momentum"),
    "sgn": ("alpha",),
}
BUILT_IN = [name for name, kind in METHODS.items() if kind.__module__.startswith("sgn_tf.")]


def shipped(name, method="sgn", flags=None):
    return read_gin(CONFIGS / f"{name}.gin", [], {"Classifier.method": method, **(flags or {})})


def recipe_of(line):
    parser = argparse.ArgumentParser()
    add_training_flags(parser)
    return read_recipe(parser.parse_args(shlex.split(line)))[0]


def settings(recipe):
    return asdict(Training(**recipe.training)) | recipe.model | asdict(recipe.method)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", sorted(path.stem for path in CONFIGS.glob("*.gin")))
def test_every_recipe_suits_every_method_and_survives_being_stored(name):
    for method in BUILT_IN:
        recipe = shipped(name, method)
        assert recipe.request.method.name == method
        Path("stored.gin").write_text(recipe.to_gin())
        assert read_gin(Path("stored.gin"), [], {}) == recipe


@pytest.mark.parametrize("table", TABLES, ids=["cifar10", "cifar100", "cifar-n"])
def test_tables_5_and_6(table):
    for method, *cells in map(str.split, table.strip().splitlines()):
        for cell, (name, flags) in zip(cells, TABLES[table], strict=True):
            found = asdict(shipped(name, method, flags).method)
            expected = [float(value) for value in cell.split(",")]
            assert [found[field] for field in FIELDS[method]] == expected, (method, name, flags)


COLUMNS = ("cifar10", "clothing1m", "webvision")
SGN_SETTINGS = {
    "backbone": ("wrn-28-2", "resnet-50", "inception-resnet-v2"),
    "image_size": (None, 224, 227),
    "crop_margin": (None, 256 - 224, 256 - 227),
    "epochs": (600, 10, 600),
    "batch_size": (128, 32, 64),
    "optimizer": ("sgd",) * 3,
    "learning_rate": (0.01, 0.001, 0.02),
    "warmup_epochs": (0, 0, 1),
    "drop_epochs": ((), [5], ()),
    "momentum": (0.9,) * 3,
    "nesterov": (True, False, False),
    "weight_decay": (5e-4, 5e-3, 5e-4),
    "decay_normalization": (True, False, False),
    "augmentation": ("crop-flip",) * 3,
    "examples_per_class": (None, 265_664 // 14, None),
    "alpha": (0.999, 0.7, 0.999),
    "ema_decay": (0.9999,) * 3,
    "smoothing": (0.001, 0.1, 0.01),
    "temperature": (1, 1, 0.3),
    "mixup": (0,) * 3,
    "likelihood": ("tfp",) * 3,
}


def test_sgn_trains_as_in_the_paper():
    found = [settings(shipped(name)) for name in COLUMNS]
    assert {key: tuple(own.get(key) for own in found) for key in SGN_SETTINGS} == SGN_SETTINGS
    plain = shipped("webvision")
    assert shipped("webvision_mixup") == replace(plain, method=replace(plain.method, mixup=0.8))


@pytest.mark.parametrize("name", ["cifar10", "cifar100", "cifar10n", "cifar100n"])
def test_the_baselines_share_sgns_training_on_cifar(name):
    reference = shipped("cifar10")
    assert reference.training["crop_padding"] == 2
    for method in ("ce", *FIELDS):
        epochs = 600 if method in ("sgn", "elr", "sop", "nal") else 300
        recipe = shipped(name, method)
        assert recipe.training == reference.training | {"epochs": epochs}
        assert recipe.model == reference.model


def test_flags_override_bindings_which_override_the_file_and_the_tables():
    base = "--config cifar10 --noise symmetric:0.40"
    for more, epochs, alpha in [
        ("", 600, 0.991),
        ("--gin fit.epochs=7 --gin SGN.alpha=0.5", 7, 0.5),
        ("--epochs 3 --gin fit.epochs=7 --gin SGN.alpha=None", 3, None),
        ("--epochs 3 --gin SGN/fit.epochs=7", 3, 0.991),
    ]:
        recipe = recipe_of(f"{base} {more}")
        assert (recipe.training["epochs"], recipe.method.alpha) == (epochs, alpha)
    recipe = recipe_of("--gin Classifier.method=gce --method SOP --seed 5")
    assert (recipe.method, recipe.training["seed"], recipe.data["seed"]) == (methods.SOP(), 5, 5)


def test_only_the_demonstration_adds_noise_unasked():
    assert recipe_of("").data["noise"] == "symmetric:0.4"
    assert "noise" not in recipe_of("--data digits").data


@pytest.mark.parametrize("value", ["adam", "'adam'", """'"adam"'"""])
def test_a_binding_needs_no_second_pair_of_quotes(value):
    assert recipe_of(f"--gin fit.optimizer={value}").training["optimizer"] == "adam"


def test_a_recipe_from_a_windows_editor_includes_its_neighbours_and_the_shipped_ones():
    Path("mine").mkdir()
    texts = {
        "mine/run.gin": "include 'configs/cifar10.gin'\ninclude 'size.gin'\ninclude 'rate.gin'",
        "mine/size.gin": "SIZE = 48\nfit.batch_size = %SIZE\n",
        "rate.gin": "fit.learning_rate = 0.5\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    expected = shipped("cifar10").training | {"batch_size": 48, "learning_rate": 0.5}
    assert recipe_of("--config mine/run.gin").training == expected


def test_settings_that_cannot_apply_are_pointed_out(caplog):
    caplog.set_level("INFO", "sgn_tf")
    recipe_of("--config cifar10 --noise symmetric:0.5")
    assert "no SGN settings for cifar10 with symmetric:0.5" in caplog.text
    with pytest.raises(SgnError, match=r"GCE.q=0.5 has no effect.* --method gce"):
        recipe_of("--config cifar10 --gin GCE.q=0.5")
    with pytest.raises(SgnError, match=r"sets SGN\.alpha twice"):
        recipe_of("--config cifar10 --gin SGN.alpha=0.5 --gin SGN.alpha=0.6")
