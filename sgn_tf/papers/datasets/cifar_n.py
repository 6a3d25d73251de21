"""CIFAR-10N and CIFAR-100N (Wei et al., 2022): CIFAR's images with crowd workers' labels."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sgn_tf._util.errors import SgnError, require, unknown_name
from sgn_tf.data.dataset import Source
from sgn_tf.papers.datasets.pickled_arrays import read_integer_arrays
from sgn_tf.papers.datasets.tfds import PreparedDataset

_HOME = "https://github.com/UCSC-REAL/cifar-10-100n"
# CIFAR-100N's two published files differ in 8 clean labels. A wrong order changes nearly all.
_MOST_DISAGREEMENT = 0.01
# Each label set's keys in the published files, then its other spellings.
_LABEL_SETS = {
    "aggregate": ("aggre_label", "aggre"),
    "random1": ("random_label1", "rand1"),
    "random2": ("random_label2", "rand2"),
    "random3": ("random_label3", "rand3"),
    "worst": ("worse_label", "worst_label", "worse"),
    "noisy": ("noisy_label", "noise_label", "noisy100"),
    "clean": ("clean_label", "clean100"),
}
_SET_OF_NAME = {name: key for key, names in _LABEL_SETS.items() for name in (key, *names)}


def label_set(label_column: str) -> str:
    """The usual name of a label set, however it is spelled. An unknown name stays as it is."""
    name = re.sub(r"[ -]", "", label_column.lower())
    return "noisy" if name == "label" else _SET_OF_NAME.get(name, label_column)


def find_label_file(label_file: str | None, num_classes: int) -> Path:
    if label_file is None or not Path(label_file).expanduser().is_file():
        found = "" if label_file is None else f"There is no file {label_file}. "
        raise SgnError(
            f"{found}CIFAR-{num_classes}N needs its labels: download "
            f"data/CIFAR-{num_classes}_human.pt from {_HOME} and pass it with --label-file."
        )
    return Path(label_file).expanduser()


def read_cifar_n(
    data: str | None, num_classes: int, label_file: str | None, label_column: str
) -> Source:
    """The TFDS dataset `data`, in its own order, with training labels from `label_file`."""
    path = find_label_file(label_file, num_classes)
    given, clean = _read_labels(path, label_column, num_classes)

    dataset = PreparedDataset(data or f"tfds:cifar{num_classes}")
    source = dataset.source()
    require(
        len(dataset.class_names) == num_classes and len(source.train) == len(clean),
        f"{path} labels {len(clean):,} images for CIFAR-{num_classes}N, but {dataset.name} has "
        f"{len(source.train):,} training images in {len(dataset.class_names)} classes.",
    )
    places = _original_places(dataset)
    # The authors publish copies in TFDS's order under this name.
    in_file = np.arange(len(places)) if path.stem.endswith("_ordered") else places
    names = np.array(dataset.class_names, object)
    disagreeing = np.count_nonzero(names[clean[in_file]] != source.train.labels)
    require(
        disagreeing <= _MOST_DISAGREEMENT * len(clean),
        f"The clean labels in {path} disagree with those of {disagreeing:,} of the "
        f"{len(clean):,} images in {dataset.name}, so the file is in the wrong order or belongs "
        "to other images. Labels must follow CIFAR's original order, or TFDS's order in a file "
        f"named *_ordered.npy, as published at {_HOME}.",
    )
    train = replace(
        source.train, labels=names[given[in_file]], clean_labels=source.train.labels, ids=places
    )
    return replace(source, train=train)


def _read_labels(path: Path, label_column: str, num_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The chosen label set and the clean one."""
    arrays = read_integer_arrays(path, _SET_OF_NAME)
    sets = {_SET_OF_NAME[key]: labels for key, labels in arrays.items()}
    require("clean" in sets, f"{path} has no clean_label, so its order cannot be checked.")
    chosen = label_set(label_column)
    require(
        label_column != "label" or chosen in sets,
        f"{path} holds several label sets. Choose one with --label-column: {', '.join(sets)}.",
    )
    if chosen not in sets:
        raise unknown_name(f"--label-column for {path.name}:", label_column, sets)
    given, clean = sets[chosen], sets["clean"]
    require(len(given) == len(clean), f"The label sets in {path} differ in length.")
    require(
        all(((labels >= 0) & (labels < num_classes)).all() for labels in (given, clean)),
        f"{path} has labels outside 0 to {num_classes - 1}, so it is not CIFAR-{num_classes}N's.",
    )
    return given, clean


def _original_places(dataset: PreparedDataset) -> np.ndarray:
    """Where each training image stands in CIFAR's own files. TFDS shuffles them."""
    numbers = (text.removeprefix("train_") for text in dataset.texts("train", "id"))
    places = np.array([int(number) if number.isdecimal() else -1 for number in numbers])
    require(
        np.array_equal(np.sort(places), np.arange(len(places))),
        f"The ids of {dataset.name} are not CIFAR's (train_00000, train_00001, …).",
    )
    return places
