"""Images, as files on disk or as bytes in memory."""

from __future__ import annotations

import hashlib
import io
import math
import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.inputs import Answer, Ask, Inputs, Previews
from sgn_tf.data.sketch import sketch_of
from sgn_tf.kinds.arrays.inputs import Arrays, looks_like_picture
from sgn_tf.kinds.images.pixels import as_shown, common_size, read_pixels
from sgn_tf.kinds.images.scan import BLANK_SHARE, TO_SHOW, is_hidden, scan
from sgn_tf.kinds.images.thumbnails import file_address, file_size, larger_address

# Without --image-size, larger photographs shrink to this, which a laptop can train on.
_LARGEST_DEFAULT_SIDE = 64
_IMAGES_PER_REQUEST = 32
_BYTES_PER_REQUEST = 32 << 20


class Images(Inputs):
    encoders: ClassVar = {
        "image": "sgn_tf.kinds.images.encoder:ImageEncoder",
        "features": "sgn_tf.kinds.images.frozen:FeatureEncoder",
        "tuned image": "sgn_tf.kinds.images.tuned:TunedImageEncoder",
    }
    fitter: ClassVar = "sgn_tf.kinds.images.tuned:fit_encoder"
    are_files = True
    sketcher: ClassVar[str | None] = "sgn_tf.kinds.images.sketches:sketch"

    @classmethod
    def of_array(cls, values: np.ndarray) -> Inputs | None:
        are_images = values.dtype == np.uint8 and looks_like_picture(values.shape[1:])
        return ImageArrays(values) if are_images else None

    @property
    def are_grey(self) -> bool:
        return bool(self.example_shape) and math.prod(self.example_shape[2:]) == 1

    @property
    def show_their_class(self) -> bool:
        return True

    @abstractmethod
    def natural_size(self) -> tuple[int, int]: ...

    @abstractmethod
    def contents(self, position: int, with_pillow: bool = False) -> bytes:
        """The image in a form that the graph decodes as a viewer would, or else no bytes."""

    def require_visible(self) -> None:
        """Refuses to train where what the images hold does not reach the network."""

    def describe(self) -> str:
        return "images"

    def measures(self, served: Mapping[str, Any]) -> dict[str, np.ndarray]:
        sketch = sketch_of([self])
        assert sketch and sketch.traits is not None
        places = {"contrast": 0, "fine detail": 3, "colour": -2, "brightness": -1}
        return {f"the pictures' {name}": sketch.traits[:, at] for name, at in places.items()}

    @staticmethod
    def answers(served: Mapping[str, Any], inputs: Inputs, ask: Ask) -> Iterator[Answer]:
        require_batch_axis(inputs, served.get("width"))
        return require_images(inputs)._answers(ask)

    def _answers(self, ask: Ask) -> Iterator[Answer]:
        contents: list[bytes] = []
        for end in range(1, len(self) + 1):
            contents.append(self.contents(end - 1))
            is_large = sum(map(len, contents)) > _BYTES_PER_REQUEST
            if is_large or len(contents) == _IMAGES_PER_REQUEST or end == len(self):
                try:
                    found = ask({"image_bytes": np.array(contents, dtype=object)})
                except SgnError:  # an older export fails the whole batch
                    found = [Answer(None)] * len(contents)
                for at, answer in enumerate(found, end - len(contents)):
                    yield self._alone(at, ask) if answer.probabilities is None else answer
                contents = []

    def _alone(self, position: int, ask: Ask) -> Answer:
        """After a failure: the file has changed since its check, or only Pillow reads it."""
        if contents := self.contents(position, with_pillow=True):
            return ask({"image_bytes": np.array([contents], dtype=object)})[0]
        return Answer(None, "missing or damaged when its turn came")


class ImageArrays(Images, Arrays):
    """Bytes of shape [N, H, W] or [N, H, W, 1, 3 or 4]."""

    def natural_size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[2]

    def previews(self, positions: np.ndarray) -> Previews:
        return self.pictures(positions)

    def contents(self, position: int, with_pillow: bool = False) -> bytes:
        from PIL import Image

        pixels = self.values[position]
        pixels = pixels.reshape(pixels.shape[:2]) if self.are_grey else pixels
        return _bitmap(as_shown(Image.fromarray(pixels)))


@dataclass(frozen=True, eq=False)
class ImageFiles(Images):
    """Images that stay on disk until a batch needs them."""

    root: Path
    paths: np.ndarray  # of str objects, relative to `root` or absolute
    # True where the graph's decoder would not show the image as a viewer does.
    needs_pillow: np.ndarray
    # One number per file that changes when the file does; None where files were not opened.
    checksums: np.ndarray | None = None

    @classmethod
    def scanned(
        cls, root: Path, paths: Sequence[str]
    ) -> tuple[ImageFiles, np.ndarray, dict[int, str]]:
        """The usable files, their positions in `paths`, and the problem at each other position."""
        files = cls(root, np.array(paths, dtype=object), np.ones(len(paths), dtype=bool))
        problems, needs_pillow, checksums = scan(list(files.full_paths()), paths)
        usable = np.delete(np.arange(len(files)), list(problems))
        return cls(root, files.paths, needs_pillow, checksums).take(usable), usable, problems

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def default_backbone(self) -> str:
        return "cnn4"

    def full_paths(self) -> Iterator[str]:
        root = str(self.root)
        # pathlib takes seconds over a million paths.
        return (os.path.join(root, path) for path in self.paths)  # noqa: PTH118

    def take(self, positions: np.ndarray) -> ImageFiles:
        return replace(
            self,
            paths=self.paths[positions],
            needs_pillow=self.needs_pillow[positions],
            checksums=None if self.checksums is None else self.checksums[positions],
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256(os.fsencode("\n".join(self.paths)))
        if self.checksums is not None:
            digest.update(self.checksums.tobytes())
        return digest.hexdigest()

    def content_keys(self) -> list[bytes]:
        return list(self._digests)

    @cached_property
    def _digests(self) -> list[bytes]:
        try:
            return [hashlib.sha256(Path(path).read_bytes()).digest() for path in self.full_paths()]
        except OSError as error:
            raise SgnError(f"Cannot read {error.filename}: {error.strerror}.") from error

    def previews(self, positions: np.ndarray) -> Previews:
        paths = list(self.take(positions).full_paths())
        larger, sizes = map(larger_address, paths), map(file_size, paths)
        return Previews(map(file_address, paths), larger=larger, sizes=sizes)

    def natural_size(self) -> tuple[int, int]:
        sample = self.take(np.linspace(0, len(self) - 1, min(len(self), 200)).astype(int))
        area = math.prod(common_size(sample.full_paths()))
        side = min(max(round(math.sqrt(area)), 8), _LARGEST_DEFAULT_SIDE)
        return side, side

    def require_visible(self) -> None:
        sample = self.take(np.linspace(0, len(self) - 1, min(len(self), 50)).astype(int))
        hidden = list(filter(is_hidden, sample.full_paths()))
        require(
            len(hidden) <= BLANK_SHARE * len(sample),
            f"Many images hold a picture, but load as black or white: {some(hidden, 3)}. {TO_SHOW}",
        )

    def root_of(self, ids: np.ndarray) -> Path | None:
        return self.root if np.array_equal(ids, self.paths) else None

    def contents(self, position: int, with_pillow: bool = False) -> bytes:
        path = Path(self.root, self.paths[position])
        try:
            if with_pillow or self.needs_pillow[position]:
                return _bitmap(read_pixels(str(path)))
            return path.read_bytes()
        except (OSError, SgnError):
            return b""

    def require_readable(self) -> None:
        scanned, _, problems = self.scanned(self.root, self.paths.tolist())
        unusual = set(scanned.paths[scanned.needs_pillow]) - set(self.paths[self.needs_pillow])
        names = [f"{self.paths[at]} ({why})" for at, why in problems.items()] or sorted(unusual)
        require(
            not names,
            f"Cannot read {some(names)} in {self.root}. Put a plain JPEG or PNG there, then run "
            "the same command again.",
        )


def require_images(inputs: Inputs) -> Images:
    if not isinstance(inputs, Images):
        raise SgnError(
            "This model reads images: give an image, a folder, a manifest with a 'path' column, "
            "or a uint8 array of shape [N, height, width] or [N, height, width, channels]. "
            "One image needs that batch axis too: give image[None]."
        )
    return inputs


def require_batch_axis(inputs: Inputs, model_width: int | None) -> None:
    """One colour image has the shape of many grey ones that are three pixels wide."""
    shape = inputs.example_shape
    require(
        not (len(shape) == 2 and shape[1] in (1, 3, 4) and shape[1] != model_width),
        f"An array of shape {(len(inputs), *shape)} looks like one image without the batch axis: "
        "give image[None]. For grey images that are so narrow, give images[..., None].",
    )


def _bitmap(pixels: np.ndarray) -> bytes:
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "BMP")  # lossless, and the quickest to write and read
    return encoded.getvalue()
