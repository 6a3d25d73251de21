"""Public data for the benchmarks."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from sgn_tf.kinds.images.inputs import ImageFiles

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


def cifar10n(folder: Path, name: str, rows: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Frozen features and the label columns of a CIFAR-10N manifest's first rows."""
    from sgn_tf.kinds.images.frozen import FeatureEncoder
    from sgn_tf.models.pretrained import DEFAULT_IMAGE_SIZE

    manifest = pd.read_csv(folder / f"{name}.csv", nrows=rows)
    files = ImageFiles(folder, manifest["path"].to_numpy(object), np.zeros(len(manifest), bool))
    return FeatureEncoder(name=DINO, image_size=DEFAULT_IMAGE_SIZE)._features(files), manifest
