"""Turns inputs into requests to a `Servable`, a batch at a time."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from sgn_tf._util.errors import SgnError, require, some
from sgn_tf.data.inputs import Arrays, ImageFiles, Inputs, Table
from sgn_tf.kinds.images.pixels import as_shown, read_pixels
from sgn_tf.kinds.tables.categories import category_codes
from sgn_tf.kinds.tables.column_values import NUMBER
from sgn_tf.kinds.tables.unfamiliar import warn_of_unfamiliar_cells
from sgn_tf.serving.servable import ARRAY, IMAGES, Servable

_IMAGES_PER_REQUEST = 32
_IMAGE_BYTES_PER_REQUEST = 32 << 20
_ROWS_PER_REQUEST = 1024
_NUMBERS_PER_REQUEST = 1 << 19
_FLOAT32_MAX = np.finfo(np.float32).max


class Answer(NamedTuple):
    """The probabilities for one input, or why there are none."""

    probabilities: np.ndarray | None
    problem: str = ""


def answers(model: Servable, inputs: Inputs) -> Iterator[Answer]:
    """One answer for each input, in order. Inputs of the wrong kind are refused at once."""
    if model.inputs["kind"] == IMAGES:
        if isinstance(inputs, ImageFiles) or (isinstance(inputs, Arrays) and inputs.are_images):
            return _image_answers(model, inputs)
        raise SgnError(
            "This model reads images: give an image, a folder, a manifest with a 'path' column, "
            "or a uint8 array of shape [N, height, width] or [N, height, width, channels]."
        )
    if model.inputs["kind"] == ARRAY:
        return _array_answers(model, inputs)
    return _table_answers(model, inputs)


def _ask(model: Servable, request: dict[str, np.ndarray]) -> list[Answer]:
    reply = model.signature({name: _tensor(values) for name, values in request.items()})
    return [
        Answer(row) if math.isfinite(row[0]) else Answer(None, "the model's output is not finite")
        for row in reply["probabilities"].numpy()
    ]


def _tensor(values: np.ndarray) -> tf.Tensor:
    if values.dtype == object:
        return tf.constant(values, tf.string)
    return tf.constant(values.astype(np.float64).clip(-_FLOAT32_MAX, _FLOAT32_MAX), tf.float32)


def _in_batches(model: Servable, request: dict[str, np.ndarray], size: int) -> Iterator[Answer]:
    for start in range(0, len(next(iter(request.values()))), size):
        yield from _ask(model, {name: rows[start : start + size] for name, rows in request.items()})


def _array_answers(model: Servable, inputs: Inputs) -> Iterator[Answer]:
    shape = tuple(model.inputs["shape"])
    if not isinstance(inputs, Arrays):
        raise SgnError(f"This model reads arrays of shape {shape}: give an .npz file that has x.")
    given, numbers = inputs.values.shape[1:], math.prod(shape)
    require(
        given in (shape, (numbers,), (*shape, 1)),
        f"This model reads examples of shape {shape}, but these have shape {given}.",
    )
    size = min(_NUMBERS_PER_REQUEST // numbers + 1, _ROWS_PER_REQUEST)
    return _in_batches(model, {"inputs": inputs.values.reshape(-1, *shape)}, size)


def _table_answers(model: Servable, inputs: Inputs) -> Iterator[Answer]:
    columns = model.inputs["columns"]
    if not isinstance(inputs, Table):
        names = some((column["name"] for column in columns), 10)
        raise SgnError(f"This model reads tables with the columns {names}.")
    warn_of_unfamiliar_cells(inputs.frame, columns)
    request = {column["input"]: _cells(inputs, column) for column in columns}
    return _in_batches(model, request, _ROWS_PER_REQUEST)


def _cells(table: Table, column: Mapping[str, Any]) -> np.ndarray:
    cells = table.frame[column["name"]]
    if column["kind"] == NUMBER:
        return cells.to_numpy()
    # In the model's own spelling, since an older export's graph tells letter cases apart.
    codes = category_codes(cells, column["vocabulary"])
    return np.where(codes < 0, cells.to_numpy(), np.array(column["vocabulary"], object)[codes])


def _image_answers(model: Servable, images: Arrays | ImageFiles) -> Iterator[Answer]:
    positions, contents, size = [], [], 0
    for position in range(len(images)):
        positions.append(position)
        contents.append(_contents(images, position))
        size += len(contents[-1])
        is_full = len(contents) == _IMAGES_PER_REQUEST or size > _IMAGE_BYTES_PER_REQUEST
        if is_full or position == len(images) - 1:
            try:
                yield from _ask_about_images(model, contents)
            except tf.errors.InvalidArgumentError:
                yield from (_answer_alone(model, images, at) for at in positions)
            positions, contents, size = [], [], 0


def _answer_alone(model: Servable, images: Arrays | ImageFiles, position: int) -> Answer:
    """For a batch that failed: a file has changed since its check, or only Pillow can read it."""
    if contents := _contents(images, position, with_pillow=True):
        return _ask_about_images(model, [contents])[0]
    return Answer(None, "missing or damaged when its turn came")


def _ask_about_images(model: Servable, contents: Sequence[bytes]) -> list[Answer]:
    return _ask(model, {"image_bytes": np.array(contents, dtype=object)})


def _contents(images: Arrays | ImageFiles, position: int, with_pillow: bool = False) -> bytes:
    """The image in a form that the graph decodes as a viewer would, or else no bytes."""
    if isinstance(images, Arrays):
        pixels = images.values[position]
        pixels = as_shown(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
    else:
        path = Path(images.root, images.paths[position])
        try:
            if not (with_pillow or images.needs_pillow[position]):
                return path.read_bytes()
            pixels = read_pixels(str(path))
        except (OSError, SgnError):
            return b""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "BMP")  # lossless, and the quickest to write and read
    return encoded.getvalue()
