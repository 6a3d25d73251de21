"""The suite's cases: each is a dataset of `datasets.csv` under one set of labels."""

import functools
import hashlib
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import labellers

DATASETS = pd.read_csv(Path(__file__).with_name("datasets.csv"))
PARTS = ("open", "sealed", "photographs")
DINO, MINILM = "hf://facebook/dinov2-small", "hf://sentence-transformers/all-MiniLM-L6-v2"
# Tags and numbers have their cases in tags.py and numbers.py.
_NOISES = {
    "table": ("clean", "uniform5", "uniform20", "pair30", "hard15"),
    "noisy": ("real",),
    "outliers": ("outliers",),
    "votes": ("votes",),
    "cifar10n": ("worst", "aggregate", "clean"),
    "labelme": ("majority", "votes"),
}
_NO_FEATURES = ["split", "clean", "noisy", "uniform20", "pair30", "item", "outlier", "label"]
_ROWS, _PHOTOGRAPHS, _TEST_ROWS = 2_500, 10_000, 2_000


@dataclass(frozen=True)
class Case:
    """Classes are positions. A true class of -1 marks a row that belongs to none."""

    inputs: pd.DataFrame
    labels: np.ndarray
    true: np.ndarray
    test_inputs: pd.DataFrame = field(default_factory=pd.DataFrame)
    test_true: np.ndarray | None = None
    votes: pd.DataFrame | None = None  # item (a position), annotator, label
    backbone: str | None = None


def part_of(name, kind):
    if kind == "photographs":
        return kind
    return "open" if int(hashlib.sha256(name.encode()).hexdigest(), 16) % 4 else "sealed"


def cases(folder, part, names=(), noises=()):
    """Yields each case's dataset, its noise and a function that loads it."""
    for name, kind in DATASETS[["name", "kind"]].to_numpy():
        if part_of(name, kind) == part and (name in names or not names):
            usual = _NOISES.get(name, _NOISES.get(kind, ()))
            # These take long, so they run only if they are named.
            extra = ("real_minilm",) if kind == "noisy" and name != "wilms_histology" else ()
            for noise in [n for n in (*usual, *extra) if n in (noises or usual)]:
                yield name, noise, functools.partial(_load, folder, name, noise)


def read(folder, name):
    """The dataset's rows, and their features alone."""
    table = pd.read_csv(_find(folder, f"{name}.csv"))
    return table, table.drop(columns=_NO_FEATURES, errors="ignore")


def sampled_rows(table):
    """The positions of a case's training rows, and of its test rows."""
    return [
        np.sort(np.random.default_rng(0).permutation(np.flatnonzero(table["split"] == s))[:most])
        for s, most in (("train", _ROWS), ("test", _TEST_ROWS))
    ]


def _find(folder, name):
    for path in [*folder.glob(name), *folder.glob(f"*/{name}")]:
        return path
    raise SystemExit(f"{name} is neither in {folder} nor in one of its folders.")


def _load(folder, name, noise):
    if name == "cifar10n":
        return _cifar10n(_find(folder, name), noise)
    if name == "labelme":
        return _labelme(_find(folder, name), noise)
    if noise == "votes":
        return _voted(folder, name)
    if noise == "real_minilm":
        return replace(_load(folder, name, "real"), backbone=MINILM)
    table, inputs = read(folder, name)
    rng = np.random.default_rng(zlib.crc32(f"{name} {noise}".encode()))
    if noise == "outliers":
        labels = np.unique(table["label"], return_inverse=True)[1]
        return Case(inputs, labels, np.where(table["outlier"], -1, labels))
    train, test = sampled_rows(table)
    columns = table.filter(["clean", "noisy"]).to_numpy()
    classes = np.unique(columns, return_inverse=True)[1].reshape(columns.shape)
    true, x = classes[train, 0], inputs.iloc[train].reset_index(drop=True)
    labels = {
        "clean": lambda: true,
        "real": lambda: classes[train, 1],
        "uniform5": lambda: labellers.uniform(true, 0.05, rng),
        "uniform20": lambda: labellers.uniform(true, 0.2, rng),
        "pair30": lambda: labellers.pair(true, 0.3, rng),
        "hard15": lambda: labellers.hard(
            true, 0.15, rng, labellers.forest_opinions(pd.get_dummies(x), true)
        ),
    }[noise]()
    return Case(x, labels, true, inputs.iloc[test], classes[test, 0])


def _voted(folder, name):
    has_items = any(folder.glob(f"**/{name}_items.csv"))
    table, inputs = read(folder, f"{name}_items" if has_items else name)
    votes = read(folder, f"{name}_votes")[0]
    kept = table.index[table["item"].isin(votes["item"])][:_ROWS]
    names, true = np.unique(table["clean"][kept], return_inverse=True)
    votes = votes.assign(
        item=pd.Index(table["item"][kept]).get_indexer(votes["item"]),
        label=np.searchsorted(names, votes["label"]),
    ).query("item >= 0")
    return Case(inputs.loc[kept].reset_index(drop=True), _majority(votes), true, votes=votes)


def _majority(votes):
    """Ties are broken at random."""
    tally = pd.crosstab(votes["item"], votes["label"])
    return tally.columns.to_numpy()[
        (tally.to_numpy() + np.random.default_rng(0).random(tally.shape)).argmax(axis=1)
    ]


def _cifar10n(folder, noise):
    train = pd.read_csv(folder / "train.csv", nrows=_PHOTOGRAPHS)
    test = pd.read_csv(folder / "test.csv", nrows=_TEST_ROWS)
    names = np.unique(train["clean"])
    labels, true, test_true = (
        np.searchsorted(names, column) for column in (train[noise], train["clean"], test["clean"])
    )
    inputs, test_inputs = (_paths(folder / path for path in part["path"]) for part in (train, test))
    return Case(inputs, labels, true, test_inputs, test_true, backbone=DINO)


def _labelme(folder, noise):
    def split(part):
        files, names, classes = (
            (folder / f"{stem}.txt").read_text().split()
            for stem in (f"filenames_{part}", f"labels_{part}_names", f"labels_{part}")
        )
        paths = _paths(folder / part / name / file for name, file in zip(names, files, strict=True))
        return paths, np.array(classes, int)

    answers = np.loadtxt(folder / "answers.txt", dtype=int)
    item, annotator = np.nonzero(answers >= 0)
    votes = pd.DataFrame({"item": item, "annotator": annotator, "label": answers[item, annotator]})
    inputs, true = split("train")
    given = votes if noise == "votes" else None
    return Case(inputs, _majority(votes), true, *split("test"), given, DINO)


def _paths(paths):
    return pd.DataFrame({"path": [str(path.resolve()) for path in paths]})
