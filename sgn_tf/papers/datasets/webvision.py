"""Mini WebVision: the first 50 classes of WebVision 1.0's Google images (Li et al., 2017)."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sgn_tf._util.errors import require, some
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Examples, Label, Source
from sgn_tf.papers.datasets.file_lists import (
    find_list,
    find_lists,
    labelled_paths,
    lines,
    listed_examples,
)

_NUM_CLASSES = 50
_TRAIN, _VALIDATION = "train_filelist_google.txt", "val_filelist.txt"
_IMAGENET_FOLDERS = ("imagenet/val", "ILSVRC2012/val")
_ADVICE = (
    f"Mini WebVision needs info/{_TRAIN}, info/{_VALIDATION} and the images in google/ and "
    "val_images_256/. Download the metadata, the resized Google images and the resized validation "
    "images of WebVision 1.0 from https://data.vision.ee.ethz.ch/cvl/webvision/download.html, "
    "unpack them into one folder, and pass that folder with --data ROOT."
)


def find_webvision(data: str | None) -> tuple[Path, Mapping[str, Path]]:
    return find_lists(data, (_TRAIN, _VALIDATION), "info", _ADVICE)


def read_webvision(data: str | None, test_data: str | None) -> Source:
    """WebVision's training and validation sets, and ILSVRC12's validation set if there is one."""
    root, lists = find_webvision(data)
    synsets = _synsets(root)
    names: tuple[Label, ...] = tuple(synsets.values()) or tuple(range(_NUM_CLASSES))

    paths, codes = labelled_paths(lists[_TRAIN])
    train = listed_examples(lists[_TRAIN], root, paths, codes, names)
    first_row = len(paths)
    paths, codes = labelled_paths(lists[_VALIDATION])
    paths = [f"val_images_256/{path}" for path in paths]
    validation = listed_examples(lists[_VALIDATION], root, paths, codes, names, first_row)

    if test_data is None:
        imagenet = next((root / name for name in _IMAGENET_FOLDERS if (root / name).is_dir()), None)
    else:
        imagenet = Path(test_data).expanduser().absolute()
    if imagenet is None:
        log.info("No test set: pass ILSVRC12's validation images with --test-data to have one.")
    test = None if imagenet is None else _read_imagenet(imagenet, list(synsets), names)
    return Source(train, validation, test, class_names=names)


def _synsets(root: Path) -> dict[str, str]:
    """Class names such as "n01440764 tench" by WordNet id, or nothing without their file."""
    path = find_list(root, "info", "synsets.txt")
    if path is None:
        return {}
    entries = [text for _, text in lines(path)][:_NUM_CLASSES]
    synsets = {entry.split()[0]: " ".join(entry.split(",")[0].split()) for entry in entries}
    require(len(synsets) == _NUM_CLASSES, f"{path} does not begin with {_NUM_CLASSES} synsets.")
    return synsets


def _read_imagenet(path: Path, synsets: Sequence[str], names: Sequence[Label]) -> Examples:
    """A folder with one subfolder per synset, or a "path label" list beside the images."""
    require(path.exists(), f"There is no file or folder {path} (--test-data).")
    if path.is_file():
        paths, codes = labelled_paths(path)
        in_subfolder = bool(paths) and (path.parent / "val" / paths[0]).is_file()
        images = path.parent / "val" if in_subfolder else path.parent
        return listed_examples(path, images, paths, codes, names)

    folder = path / "val" if (path / "val").is_dir() else path
    present = sorted(item.name for item in folder.iterdir() if re.fullmatch(r"n\d{8}", item.name))
    require(
        len(present) >= _NUM_CLASSES,
        f"{folder} has {len(present)} folders named by synset (n01440764, …), but ILSVRC12's "
        f"validation set needs the first {_NUM_CLASSES}. For unsorted images, pass --test-data a "
        'file of "path label" lines that lies beside them.',
    )
    synsets = synsets or present[:_NUM_CLASSES]
    missing = [synset for synset in synsets if synset not in present]
    require(not missing, f"{folder} lacks the classes {some(missing)}.")
    images_with_codes = [
        (f"{synset}/{file.name}", code)
        for code, synset in enumerate(synsets)
        for file in sorted((folder / synset).glob("[!.]*"))
        if file.suffix.lower() in (".jpeg", ".jpg", ".png")
    ]
    paths = [image for image, _ in images_with_codes]
    codes = np.array([code for _, code in images_with_codes], np.int64)
    return listed_examples(folder, folder, paths, codes, names)
