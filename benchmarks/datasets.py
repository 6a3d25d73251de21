"""Public data for the benchmarks."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from sgn_tf.data.dataset import Dataset
from sgn_tf.kinds.images.inputs import ImageFiles
from sgn_tf.runs.settings import ModelOptions

DINO = "hf://facebook/dinov2-small"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def fashion_mnist(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The first `rows` training images and labels, then all test images and labels, as uint8."""
    if not FASHION_MNIST.is_dir():
        raise SystemExit("Fashion-MNIST is missing. Run: apt-get install dataset-fashion-mnist")
    return _images("train")[:rows], _labels("train")[:rows], _images("t10k"), _labels("t10k")


def _images(split: str) -> np.ndarray:
    return _read_idx(f"{split}-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28)


def _labels(split: str) -> np.ndarray:
    return _read_idx(f"{split}-labels-idx1-ubyte.gz", header=8)


def _read_idx(name: str, header: int) -> np.ndarray:
    content = gzip.decompress((FASHION_MNIST / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)


def cifar10n_rows(folder: Path, name: str, rows: int) -> pd.DataFrame:
    """The first rows of a CIFAR-10N manifest, with absolute paths."""
    manifest = pd.read_csv(folder / f"{name}.csv", nrows=rows)
    return manifest.assign(path=[str(folder.resolve() / path) for path in manifest["path"]])


def features(paths: Iterable[str], as_in: Dataset | None = None) -> np.ndarray:
    """Frozen DINOv2-small's: from one look, or with the second looks of a run on some data."""
    from sgn_tf.kinds.images.frozen import FeatureEncoder

    paths = np.array(list(paths), object)
    files = ImageFiles(Path(), paths, np.zeros(len(paths), bool))
    encoder = FeatureEncoder.fit(DINO, None, as_in.train.inputs if as_in else files)
    return (encoder.adapted(ModelOptions(), as_in) if as_in else encoder)._features(files)


def labelme_items(folder: Path, split: str) -> pd.DataFrame:
    """Each photograph's `path` and its `clean` class."""
    files, names, classes = (
        (folder / f"{name}.txt").read_text().split()
        for name in (f"filenames_{split}", f"labels_{split}_names", f"labels_{split}")
    )
    paths = [str(folder / split / name / file) for name, file in zip(names, files, strict=True)]
    return pd.DataFrame({"path": paths, "clean": np.array(classes, int)})


def labelme_votes(folder: Path) -> pd.DataFrame:
    """A line for each vote on a training photograph."""
    answers = np.loadtxt(folder / "answers.txt", dtype=int)
    item, annotator = np.nonzero(answers >= 0)
    votes = pd.DataFrame({"item": item, "annotator": annotator, "label": answers[item, annotator]})
    return votes.join(labelme_items(folder, "train")["path"], on="item")
