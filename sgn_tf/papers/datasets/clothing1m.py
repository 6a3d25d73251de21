"""Clothing1M (Xiao et al., 2015): shop photographs, labelled from the text around them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.dataset import Examples, Source
from sgn_tf.papers.datasets.file_lists import find_lists, labelled_paths, lines, listed_examples

_TRAIN, _NOISY = "noisy_train_key_list.txt", "noisy_label_kv.txt"
_VALIDATION, _TEST, _CLEAN = (
    "clean_val_key_list.txt",
    "clean_test_key_list.txt",
    "clean_label_kv.txt",
)
_NAMES = "category_names_eng.txt"
_FILES = (_TRAIN, _NOISY, _VALIDATION, _TEST, _CLEAN, _NAMES)
_ADVICE = (
    f"Clothing1M needs {', '.join(_FILES)} and the images in images/. Ask its authors for them, "
    "as https://github.com/Cysu/noisy_label describes, unpack them into one folder, and pass "
    "that folder with --data ROOT."
)


def find_clothing1m(data: str | None) -> tuple[Path, Mapping[str, Path]]:
    return find_lists(data, _FILES, "annotations", _ADVICE)


def read_clothing1m(data: str | None) -> Source:
    """The noisy training set and the clean validation and test sets."""
    root, lists = find_clothing1m(data)
    names = tuple(text for _, text in lines(lists[_NAMES]))
    require(len(set(names)) == len(names), f"{lists[_NAMES]} names a class twice.")

    def split(keys: Path, labels: Path, first_row: int = 0) -> Examples:
        code_of = _codes_by_path(labels, len(names))
        paths = [text for _, text in lines(keys)]
        try:
            codes = np.array([code_of[path] for path in paths], np.int64)
        except KeyError as error:
            raise SgnError(f"{keys} lists {error}, which has no label in {labels}.") from error
        return listed_examples(keys, root, paths, codes, names, first_row)

    train = split(lists[_TRAIN], lists[_NOISY])
    validation = split(lists[_VALIDATION], lists[_CLEAN], first_row=len(train))
    return Source(train, validation, split(lists[_TEST], lists[_CLEAN]), class_names=names)


def _codes_by_path(path: Path, num_classes: int) -> dict[str, int]:
    paths, codes = labelled_paths(path)
    require(
        codes.max(initial=0) < num_classes,
        f"{path} has the label {codes.max(initial=0)}, but {_NAMES} names {num_classes} classes.",
    )
    return dict(zip(paths, codes.tolist(), strict=True))
