"""Writes the files that a release stores, for every later release to open.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/release/freeze.py tests/release/v1

Once a version's folder is checked in, it is never written again.
"""

import contextlib
import dataclasses
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import sgn_tf
from sgn_tf.cli.main import main

ROOT = "@ROOT@"  # stands for the folder in which the files lie
TABLE = "--data table.csv --id-column id"


def write_data():
    rng = np.random.default_rng(0)
    kind = np.arange(60) % 3
    table = {
        "id": [f"r{row}" for row in range(60)],
        "weight": np.where(np.arange(60) % 11, rng.normal(3 * kind).round(2), np.nan),
        "colour": np.array(["red", "green", "blue"])[(kind + (rng.random(60) < 0.2)) % 3],
        "postcode": rng.choice(["02139", "10115", "75001"], 60),
        "born": [f"{1 + row % 12}/{13 + row % 15}/{50 + row % 45}" for row in range(60)],
        "note": [f"seen on visit {row} and was doing well" for row in range(60)],
        "label": np.array(["cat", "dog", "NA"])[(kind + (np.arange(60) < 4)) % 3],
    }
    pd.DataFrame(table).to_csv("table.csv", index=False)
    for name, shade in (("cat", 60), ("dog", 190)):
        Path("photos", name).mkdir(parents=True)
        for number in range(6):
            pixels = rng.normal(shade, 20, (4, 4, 3)).clip(0, 255).astype("uint8")
            Image.fromarray(pixels).save(f"photos/{name}/{number}.png")


def sgn(line):
    assert main(line.split()) == 0, line


def write_runs():
    sgn(f"audit {TABLE} --epochs 10 --run-dir table-run")
    sgn("train --data photos --image-size 8 --epochs 2 --run-dir image-run")
    sgn(f"tune {TABLE} --method ce --epochs 2 --values momentum=0.5,0.9 --run-dir search")
    sgn("export table-run --output export")
    sgn("train --data digits --epochs 1 --method ce")
    name = json.loads(Path("table-run/audit/summary.json").read_text())["audit_id"]
    Path("decisions.csv").write_text(
        "row,id,label,decision,new_label,audit\n"
        f"0,r0,dog,relabel,cat,{name}\n1,r1,NA,drop,,{name}\n5,r5,NA,keep,,{name}\n"
    )
    sgn("audit --run-dir table-run --apply decisions.csv --output corrected.csv")

    import keras

    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    data = sgn_tf.load_dataset("table.csv", id_column="id")
    stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
    with contextlib.suppress(KeyboardInterrupt):
        sgn_tf.Classifier("elr").fit(data, epochs=4, run_dir="stopped-run", callbacks=[stop])
    return sgn_tf.Classifier("elr").fit(data, epochs=4)


def write_expectations(never_stopped):
    from sgn_tf.methods.base import METHODS

    def predicted(run, inputs):
        return sgn_tf.Classifier.load(run).predict_proba(inputs).astype(float).round(6).tolist()

    expected = {
        "table-run": predicted("table-run", "table.csv"),
        "image-run": predicted("image-run", "photos"),
        "stopped-run": never_stopped.predict_proba("table.csv").astype(float).round(6).tolist(),
        "default-folder": next(Path("runs").iterdir()).name,
        "methods": {name: dataclasses.asdict(method()) for name, method in METHODS.items()},
    }
    Path("expected.json").write_text(json.dumps(expected) + "\n")


def keep(folder, destination):
    """Copies all but logs, pictures and finished runs' checkpoints, without naming `folder`."""
    unneeded = shutil.ignore_patterns("runs", "tensorboard", ".lock", "curves.png", "trials.png")
    shutil.copytree(folder, destination, ignore=unneeded)
    for metrics in destination.rglob("metrics.json"):
        shutil.rmtree(metrics.parent / "checkpoints")
    for path in destination.rglob("*"):
        if path.suffix in (".json", ".gin", ".html"):
            path.write_text(path.read_text("utf-8").replace(str(folder), ROOT), "utf-8")


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_data()
        write_expectations(write_runs())
        keep(Path.cwd(), destination)
