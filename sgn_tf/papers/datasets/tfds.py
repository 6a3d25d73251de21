"""Image classification datasets from TensorFlow Datasets (TFDS)."""

from __future__ import annotations

import copy
import hashlib
import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require, some, unknown_name
from sgn_tf._util.files import cache_directory
from sgn_tf._util.progress import log, progress_bar
from sgn_tf._util.publishing import partial_in
from sgn_tf._util.startup import start_tensorflow
from sgn_tf.data.dataset import Examples, Label, Source
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds import array_inputs
from sgn_tf.kinds.images.inputs import ImageFiles

PREFIX = "tfds:"

_MOST_BYTES_IN_MEMORY = 1 << 30
_BATCH_SIZE = 64
_INDEX = "index.npz"


def import_tfds() -> Any:
    """TFDS, with its look-ups in Google's cloud storage switched off."""
    start_tensorflow()  # which keeps its file system from asking a metadata server for credentials
    import tensorflow_datasets

    # There is no public switch for the look-up that a builder makes when it is constructed.
    tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled = True
    return tensorflow_datasets


class PreparedDataset:
    """`tfds:NAME` on disk, downloaded first if it is not there. Splits keep TFDS's order."""

    def __init__(
        self,
        name: str,
        label_column: str = "label",
        verbatim: bool | None = None,
        *,
        or_label: bool = False,
    ) -> None:
        require(
            name.startswith(PREFIX) and name != PREFIX,
            f"Expected tfds:NAME, such as tfds:cifar10, but got {name!r}.",
        )
        self.name = name
        self._tfds = import_tfds()
        self._builder = self._prepare()
        self._splits = self._builder.info.splits
        self._features = self._builder.info.features
        self._image_key = self._image_feature()
        # Test data need not have the training data's set of noisy labels.
        is_absent = label_column.lower() not in map(str.lower, self._features)
        self._label_key = self._label_feature("label" if or_label and is_absent else label_column)
        self._true_key = self._label_key if verbatim else self._true_labels()
        names = self._features[self._true_key].names
        are_numbers = names == [str(number) for number in range(len(names))]
        self.class_names: tuple[Label, ...] = tuple(range(len(names)) if are_numbers else names)

    def source(self) -> Source:
        # Some datasets, such as CIFAR-10.1, have a single split under another name.
        if len(self._splits) == 1 and (only := self._examples(next(iter(self._splits)))):
            return Source(only, class_names=self.class_names)
        train = self._examples("train")
        if train is None:
            raise SgnError(
                f"{self.name} has no labelled split called train. It has: {some(self._splits)}."
            )
        validation = self._examples("validation")
        if validation is not None:
            rows = validation.rows + self._splits["train"].num_examples
            validation = replace(validation, rows=rows, ids=rows)
        return Source(train, validation, self._tested(), class_names=self.class_names)

    def test_examples(self) -> Examples:
        test = self._tested()
        if test is None:
            raise SgnError(f"{self.name} has no labelled split called test.")
        return test

    def texts(self, split: str, feature: str) -> list[str]:
        """The values of a text feature, in the order of the split's examples."""
        require(feature in self._features, f"{self.name} has no feature called {feature}.")
        batches = self._batches(split, decode=False)
        return [text.decode() for batch in batches for text in batch[feature]]

    def _prepare(self) -> Any:
        tfds, name = self._tfds, self.name.removeprefix(PREFIX)
        # TFDS itself reads the variable only once, on import.
        folder = os.environ.get("TFDS_DATA_DIR") or tfds.core.constants.get_default_data_dir()
        visibility = tfds.core.visibility
        try:
            # The index of community datasets lies in cloud storage.
            with visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC]):
                try:
                    return tfds.core.read_only_builder.builder_from_files(name, data_dir=folder)
                except tfds.core.registered.DatasetNotFoundError:
                    builder = tfds.builder(name, data_dir=folder, try_gcs=False)
                log.info(f"Downloading {self.name} into {folder}.")
                config = tfds.download.DownloadConfig(try_download_gcs=False)
                builder.download_and_prepare(download_config=config)
                return builder
        except tfds.core.registered.DatasetNotFoundError as error:
            raise SgnError(
                f"{self.name} is neither prepared in {folder} nor in the TFDS catalogue "
                "(https://www.tensorflow.org/datasets/catalog). Check the name and TFDS_DATA_DIR."
            ) from error
        except Exception as error:  # Each dataset's own code fetches and unpacks it.
            raise SgnError(
                f"Cannot prepare {self.name} in {folder}: {str(error)[:400]}\n"
                "Without a connection, set TFDS_DATA_DIR to a folder where it is prepared."
            ) from error

    def _keys_of(self, kind: type) -> list[str]:
        return [key for key, feature in self._features.items() if isinstance(feature, kind)]

    def _image_feature(self) -> str:
        keys = self._keys_of(self._tfds.features.Image)
        require(
            "image" in keys or len(keys) == 1,
            f"{self.name} is not a dataset of single images. Its features: {some(self._features)}.",
        )
        return "image" if "image" in keys else keys[0]

    def _label_feature(self, label_column: str) -> str:
        keys = self._keys_of(self._tfds.features.ClassLabel)
        require(keys, f"{self.name} has no class labels. Its features: {some(self._features)}.")
        if label_column.lower() == "label" and len(keys) == 1:
            return keys[0]
        for key in keys:
            if key.lower() == label_column.lower():
                return key
        raise unknown_name(f"--label-column for {self.name}:", label_column, keys)

    def _true_labels(self) -> str:
        """`label`, if the chosen feature is another set of labels for the same classes."""
        keys, chosen = self._keys_of(self._tfds.features.ClassLabel), self._label_key
        numbers = [str(number) for number in range(self._features[chosen].num_classes)]
        sets = [key for key in keys if key != "label" and self._features[key].names == numbers]
        if "label" not in keys or self._features["label"].num_classes != len(numbers):
            return chosen
        if sets and chosen == "label":
            log.info(
                f"Training on the column 'label' of {self.name}. For its other labels, give "
                f"--label-column: {some(sets, 10)}."
            )
        return "label" if chosen in sets else chosen

    def _tested(self) -> Examples | None:
        tested = copy.copy(self)
        tested._label_key = self._true_key
        return tested._examples("test")

    def _batches(self, split: str, *, decode: bool) -> Iterator[dict[str, Any]]:
        import tensorflow as tf

        from sgn_tf.training.tensorflow.pipeline import untuned

        encoded = {self._image_key: self._tfds.decode.SkipDecoding()}
        wanted = {self._image_key, self._label_key, *self._keys_of(self._tfds.features.Text)}
        try:
            records = self._builder.as_dataset(
                split=split,
                shuffle_files=False,
                decoders=self._tfds.decode.PartialDecoding(wanted, None if decode else encoded),
                read_config=self._tfds.ReadConfig(try_autocache=False),
            )
            yield from untuned(records.batch(_BATCH_SIZE)).as_numpy_iterator()
        except tf.errors.OpError as error:
            raise SgnError(
                f"The files of {self.name} are damaged: {error.message[:300]}\n"
                f"Delete {self._builder.data_dir} to prepare them again."
            ) from error

    def _examples(self, split: str) -> Examples | None:
        """The labelled examples of a split. TFDS gives -1 where labels are kept secret."""
        if split not in self._splits or not self._splits[split].num_examples:
            return None
        image, count = self._features[self._image_key], self._splits[split].num_examples
        fits_in_memory = (
            None not in image.shape
            and image.np_dtype == np.uint8
            and count * np.prod(image.shape) <= _MOST_BYTES_IN_MEMORY
        )
        if not fits_in_memory:
            first = next(self._batches(split, decode=False))
            if (first[self._label_key] < 0).all():
                return None
        inputs, codes = self._decoded(split) if fits_in_memory else self._unpacked(split)
        if (codes < 0).all():
            return None
        rows = np.arange(count)
        examples = Examples(inputs, np.array(self.class_names, object)[codes], rows, rows)
        return examples if (codes >= 0).all() else examples.take(np.flatnonzero(codes >= 0))

    def _decoded(self, split: str) -> tuple[Inputs, np.ndarray]:
        count = self._splits[split].num_examples
        images = np.empty((count, *self._features[self._image_key].shape), np.uint8)
        codes = np.empty(count, np.int64)
        for number, batch in enumerate(self._batches(split, decode=True)):
            place = slice(number * _BATCH_SIZE, (number + 1) * _BATCH_SIZE)
            images[place], codes[place] = batch[self._image_key], batch[self._label_key]
        return array_inputs(images), codes

    def _unpacked(self, split: str) -> tuple[ImageFiles, np.ndarray]:
        """The split as files in the cache, because records cannot be read in a random order."""
        prepared = Path(self._builder.data_dir)
        files = sorted(
            (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in prepared.iterdir()
        )
        identity = repr((prepared.resolve(), files, self._image_key, self._label_key))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        folder = cache_directory() / "tfds" / f"{self._builder.name}-{split}-{digest}"
        try:
            if not folder.is_dir():
                self._unpack(split, folder)
            with np.load(folder / _INDEX) as index:
                paths, codes, checksums = index["paths"], index["codes"], index["checksums"]
        except OSError as error:
            raise SgnError(
                f"Cannot keep the images of {self.name} in {folder}: {error.strerror or error}. "
                "Set SGN_CACHE_DIR to a folder with room for them."
            ) from error
        return ImageFiles(
            folder, paths.astype(object), np.zeros(len(paths), bool), checksums
        ), codes

    def _unpack(self, split: str, folder: Path) -> None:
        paths: list[str] = []
        codes: list[int] = []
        checksums: list[int] = []
        with (
            partial_in(folder.parent) as partial,
            progress_bar(f"Unpacking {split}", self._splits[split].num_examples, "image") as bar,
        ):
            partial.mkdir()
            for batch in self._batches(split, decode=False):
                for contents in batch[self._image_key]:
                    suffix = "png" if contents.startswith(b"\x89PNG") else "jpg"
                    paths.append(f"{len(paths) // 1000}/{len(paths)}.{suffix}")
                    (partial / paths[-1]).parent.mkdir(parents=True, exist_ok=True)
                    (partial / paths[-1]).write_bytes(contents)
                    checksums.append(zlib.crc32(contents))
                codes.extend(batch[self._label_key])
                bar.update(len(batch[self._label_key]))
            np.savez(partial / _INDEX, paths=paths, codes=codes, checksums=checksums)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process was quicker.
                    raise
