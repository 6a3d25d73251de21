"""Each fault that a user can mend exits 2 with one short message that names it."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from sgn_tf.cli.main import main
from tests.support import blobs

CAUSES = {
    "--data missing.npz": "missing.npz",
    "--data ''": "no file or folder named ''",
    "--data one_class.npz": "only one class",
    "--data lengths.npz": "119",
    "--data nan.npz": "NaN or infinite values in row 17",
    "--data good.npz --test-data missing.npz": "missing.npz",
    "--label-column kind": "--label-column needs --data",
    "--method sng": "Unknown method 'sng'. Did you mean 'sgn'?",
    "--backbone resnet50": "Did you mean 'resnet-50'?",
    "--data good.npz --backbone cnn4": "cnn4 reads images",
    "--noise symmetric:40": "must be from 0 to 1, not 40",
    "--noise symmetric:-0.1": "must be from 0 to 1",
    "--noise symmetric": "KIND:RATE",
    "--noise gaussian:0.1": "Unknown kind of noise 'gaussian'",
    "--epochs 0": "epochs must be",
    "--batch-size 1": "batch_size must be",
    "--seed -1": "seed must be",
    "--gin SNG.alpha=0.9": "SNG",
    "--gin SGN.alpa=0.9": "alpa",
    "--gin fit.epoch=3": "'epoch'",
    "--gin SGN.alpha=1.5": "SGN.alpha must be",
    "--gin SGN.alpha": "Write Owner.name = value",
    "--gin SGN.ema_prediction=false": "must be True or False; got 'false'",
    "--gin train.compare=no": "train.compare must be True or False",
    "--gin fit.epochs=%EPOCHS": "macro that is not defined",
    "--gin fit.drop_epochs=[1": "Write Owner.name = value",
    "--gin fit.optimizer=lion": "Unknown optimizer 'lion'",
    "--gin load_dataset.data=7": "load_dataset.data must be text",
    "--gin load_dataset.layout=imagenet": "Unknown layout 'imagenet'",
    "--gin Classifier.strategy=mirrored": "strategy",
    "--config cifar11": "cifar10.gin",
    "--config broken.gin": "broken.gin, line 2",
    "--config includes_broken.gin": "broken.gin, line 2",
    "--config includes_missing.gin": "No such recipe: missing.gin",
    "--config circle.gin": "includes itself",
    "--config utf16.gin": "as UTF-8 text",
    "--plugin missing.py": "missing.py",
    "--run-dir good.npz": "Cannot use good.npz as a run directory",
    "--run-dir gs://bucket/run": "not an address",
    "--method ce --epochs 3 --gin fit.learning_rate=1e30": "Try a lower learning rate",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = blobs()
    np.savez("good.npz", x_train=x, y_train=y)
    np.savez("one_class.npz", x_train=x, y_train=0 * y)
    np.savez("lengths.npz", x_train=x, y_train=y[1:])
    x[17, 2] = np.nan
    np.savez("nan.npz", x_train=x, y_train=y)
    Path("broken.gin").write_text("fit.epochs = 1\nfit.optimizer = adam\n")
    for name in ("broken", "missing"):
        Path(f"includes_{name}.gin").write_text(f"include '{name}.gin'\n")
    Path("circle.gin").write_text("include 'circle.gin'\n")
    Path("utf16.gin").write_text("fit.epochs = 1\n", encoding="utf-16")


@pytest.mark.parametrize("flags", CAUSES)
def test_the_cause_is_named(flags, capsys):
    assert main(["train", *shlex.split(flags)]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith("error: ") and CAUSES[flags] in message
    assert len(message) < 400
    assert not list(Path().rglob("metrics.json"))
