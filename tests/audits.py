"""Audits with made-up verdicts, which need no training, and helpers for their files."""

import csv
import json
import re

import numpy as np
from PIL import Image

from sgn_tf.auditing.result import LabelAudit
from sgn_tf.cli.main import main
from sgn_tf.formats.loading import load_dataset
from sgn_tf.review.verdicts import RIGHT, WRONG, Verdicts
from sgn_tf.runs.directory import RunDirectory

AWKWARD = ["<script>", "</script>", "=1+1", "007", "7", "NA", 'é, "b"', "<!--"]
AS_WRITTEN = {"class_label": "NA", "label_spellings": "keep"}


def write_rows(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def read_rows(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


def write_table(path, names=("cat", "dog", "owl"), rows=30):
    """Row r has the id `r{r}` and the label `names[r % len(names)]`."""
    body = [[f"r{row}", f"{row % 7}.50", names[row % len(names)]] for row in range(rows)]
    return write_rows(path, [["name", "size", "label"], *body])


def write_images(root, names=("cat", "dog"), each=6):
    paths = [f"{name}/{number}.png" for name in names for number in range(each)]
    for shade, path in enumerate(paths):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30), (10 * shade, 0, 0)).save(root / path)
    return paths


def made_up_verdicts(scores, suggested, flagged, too_small, **others):
    usual = {"noise_rate": 0.125, "noise_range": (0.1, 0.2), "accuracy": 0.8, "basis": "a test"}
    return Verdicts(
        scores=np.array(scores, float),
        probabilities=np.where(flagged, 0.9, 0.1),
        verdicts=np.where(flagged, WRONG, RIGHT),
        suggested=suggested,
        suggestion_probabilities=np.full(len(scores), 0.9),
        too_small=too_small,
        **usual | others,
    )


def made_up_audit(run_dir, data, labels=None, **options):
    """Earlier rows are more suspect. The first five are flagged, in favour of the next class."""
    dataset = load_dataset(data, labels, **options)
    splits = [split for split in (dataset.train, dataset.validation) if split]
    rows = np.concatenate([split.rows for split in splits])
    given = np.concatenate([split.labels for split in splits])
    verdicts = made_up_verdicts(
        1 / (1 + rows), (given + (rows < 5)) % dataset.num_classes, rows < 5, np.bincount(given) < 3
    )
    run = RunDirectory(run_dir)
    audit = LabelAudit(dataset, verdicts, run)
    audit._save(run)
    return audit


def previews_by_row(page):
    """What the review page in the file `page` holds for each row."""
    blocks = re.findall(
        r'<div hidden id="(?:previews-\d+|audit)">(.*)</div>', page.read_text("utf-8")
    )
    *previews, audit = map(json.loads, blocks)
    return dict(
        zip(audit["rows"]["row"], (item for block in previews for item in block), strict=True)
    )


def apply(run_dir, decisions, output):
    """The exit status of `sgn audit --apply`. `decisions` is a file, or its text."""
    if isinstance(decisions, str):
        text, decisions = decisions, run_dir.parent / "decisions.csv"
        decisions.write_text(text, encoding="utf-8")
    flags = ["--run-dir", run_dir, "--apply", decisions, "--output", output]
    return main(["audit", *map(str, flags)])


def labels_in(data, **options):
    """The labels that training would read, in order."""
    dataset = load_dataset(data, validation_fraction=0, **AS_WRITTEN | options)
    assert not dataset.skipped
    return [dataset.class_names[position] for position in dataset.train.labels]
