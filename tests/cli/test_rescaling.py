"""A recipe at another length keeps its schedule's proportions, and a user's values stay."""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sgn_tf.cli.config import read_gin
from sgn_tf.cli.flags import add_training_flags, read_recipe
from sgn_tf.cli.lookup import CONFIGS
from sgn_tf.cli.main import main
from sgn_tf.cli.rescaling import rescaled
from tests.methods.eager import BUILT_IN

# The training rows of each published dataset, and their classes.
SIZES = {"clothing1m": (1_000_000, 14), "webvision": (65_944, 50), "webvision_mixup": (65_944, 50)}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def data(rows=45_000, classes=10):
    return SimpleNamespace(train=SimpleNamespace(labels=np.arange(rows) % classes))


def scaled(line, rows=45_000):
    parser = argparse.ArgumentParser()
    add_training_flags(parser)
    return rescaled(read_recipe(parser.parse_args(line.split()))[0], data(rows))


@pytest.mark.parametrize("name", sorted({p.stem for p in CONFIGS.glob("*.gin")} - {"demo"}))
def test_every_recipe_stays_at_its_own_length_and_scales_to_any_other(name):
    dataset = data(*SIZES.get(name, ()))
    for method in BUILT_IN:
        recipe = read_gin(CONFIGS / f"{name}.gin", [], {"Classifier.method": method})
        assert rescaled(recipe, dataset) is recipe
        own = recipe.method
        bound = [n for n in own.follows_length if getattr(own, n) != getattr(type(own)(), n)]
        assert {f"{type(own).__name__}.{n}" for n in bound} <= recipe.lengths.keys()
        for epochs in (1, 1_000_000):
            other = replace(recipe, training=recipe.training | {"epochs": epochs})
            assert rescaled(other, dataset).request.fit.epochs == epochs  # and every check passes


def test_as_much_is_left_of_the_label_and_of_the_first_weights(caplog):
    caplog.set_level(logging.INFO, "sgn_tf")
    short = scaled("--config cifar10 --noise symmetric:0.4 --epochs 8").method
    assert short.alpha**8 == pytest.approx(0.991**600)
    assert short.ema_decay ** (8 * 352) == pytest.approx(0.9999 ** (600 * 352))
    assert "SGN.alpha from 0.991 to 0.5076" in caplog.text


@pytest.mark.parametrize(
    ("flags", "rows", "fewer_steps"),
    [("", 4_500, 10), ("--batch-size 512", 45_000, 4), ("", 50_000, 1), ("", 44_990, 1)],
)
def test_the_teacher_follows_the_steps_and_alpha_the_epochs(flags, rows, fewer_steps):
    method = scaled(f"--config cifar10 {flags}", rows).method
    assert (method.alpha, method.ema_decay) == (0.999, pytest.approx(0.9999**fewer_steps, 1e-9))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("cifar100 --method dividemix --epochs 30", {"warmup_epochs": 3, "drop_epochs": [15]}),
        ("cifar10 --method dividemix --epochs 3", {"warmup_epochs": 1, "ramp_epochs": 0.16}),
        ("cifar10 --method elr+ --epochs 20", {"ema_ramp_steps": 4000, "momentum": 1 / np.e}),
        ("cifar10 --method coteaching --epochs 400", {"ramp_epochs": 20}),
        ("cifar10 --method nal --epochs 300", {"momentum": 0.9801, "weight": 10}),
        ("cifar10 --method nal --epochs 8", {"momentum": 0.9}),
        ("cifar10 --method sop --epochs 300", {"initial_scale": 1e-4}),
        ("cifar10 --method sop --epochs 3", {"initial_scale": 0.1}),
    ],
)
def test_the_baselines_schedules(flags, expected):
    recipe = scaled(f"--config {flags}")
    found = {**recipe.training, **vars(recipe.method)}
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "flags", "alpha", "decay"),
    [
        ("", "--epochs 60 --gin SGN.ema_decay=0.9999", 0.999**10, 0.9999),
        ("SGN.alpha = 0.999", "--gin fit.epochs=60", 0.999, 0.9999**10),
        ("fit.epochs = 60\nSGN.alpha = 0.9", "", 0.9, 0.9999**10),
        ("N = 60\nfit.epochs = %N", "", 0.999**10, 0.9999**10),
        ("fit.epochs = 120\nSGN.alpha = 0.9", "--epochs 60", 0.81, 0.9999**10),
        ("", "--epochs 60 --gin SGN.alpha=None", None, 0.9999**10),
    ],
)
def test_a_value_is_scaled_only_from_a_length_that_its_own_file_states(text, flags, alpha, decay):
    Path("mine.gin").write_text(f"include 'configs/cifar10.gin'\n{text}\n")
    recipe = scaled(f"--config mine.gin {flags}")
    assert recipe.training["epochs"] == 60
    assert (recipe.method.alpha, recipe.method.ema_decay) == pytest.approx((alpha, decay), abs=1e-9)


def test_a_short_recipe_learns_and_a_stored_run_keeps_what_it_began_with(capsys):
    line = "train --config cifar10 --data digits --backbone mlp --epochs 8 --noise symmetric:0.4"
    line += " --gin SGN.likelihood=closed-form --gin fit.augmentation=none --run-dir"

    def accuracy(run, *more):
        assert main([*line.split(), run, *more]) == 0
        return json.loads(Path(run, "metrics.json").read_text())["test_accuracy"]

    assert accuracy("new") > 0.8
    assert "scaled to the length of this run" in capsys.readouterr().err
    assert accuracy("old", "--gin", "SGN.alpha=0.991", "--gin", "SGN.ema_decay=0.9999") < 0.3
    assert accuracy("old") < 0.3 < accuracy("new")
    assert main(["train", "--run-dir", "new"]) == 0
    said = capsys.readouterr().err
    assert said.count("is finished") == 3 and said.count("as it began, not scaled") == 1
