"""The tf.data pipeline: ordering, sharding across replicas, and augmentation.

Every batch is a function of (seed, epoch, row), so a run resumes without a saved iterator and
sees the same batches on any number of replicas.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.data.ops.map_op import _MapDataset

from sgn_tf._util.errors import require
from sgn_tf._util.quotas import first_of_each_class
from sgn_tf.data.dataset import Examples
from sgn_tf.data.inputs import Inputs
from sgn_tf.kinds.encoder import Encoder, Reader
from sgn_tf.runs.settings import Training

_MOST_BATCHES_AT_ONCE = 16
# AutoGraph has nothing to convert here. It would only take time, and warn when it fails.
_as_written = tf.autograph.experimental.do_not_convert


@contextmanager
def reading_files(*inputs: Inputs) -> Iterator[None]:
    """Names an image that fails while batches are read. Long file lists are not checked first."""
    try:
        yield
    except tf.errors.OpError as error:
        if not re.search("ReadFile|Decode(Jpeg|Png|Image)|PyFunc", error.message):
            raise
        # The decoder's error does not say which file it had.
        for part in inputs:
            part.require_readable()
        raise


def epoch_size(labels: np.ndarray, examples_per_class: int | None) -> int:
    if examples_per_class is None:
        return len(labels)
    return int(np.minimum(np.bincount(labels), examples_per_class).sum())


def epoch_order(labels: np.ndarray, settings: Training, epoch: int) -> np.ndarray:
    """The rows of one epoch, shuffled. None of them repeats."""
    rng = np.random.default_rng([settings.seed, epoch, 0])
    order = rng.permutation(len(labels))
    if settings.examples_per_class is None:
        return order
    return rng.permutation(first_of_each_class(order, labels, settings.examples_per_class))


def batch_bounds(size: int, batch_size: int) -> np.ndarray:
    """Where each batch starts, and the last ends.

    A remainder of a few rows would give batch normalisation wild statistics, so one below half a
    batch shares evenly with the batch before it.
    """
    bounds = np.append(np.arange(0, size, batch_size), size)
    if len(bounds) > 2 and size - bounds[-2] < batch_size / 2:
        bounds[-2] = (bounds[-3] + size + 1) // 2
    return bounds


def training_batches(
    examples: Examples,
    encoder: Encoder,
    settings: Training,
    *,
    num_views: int,
    first_step: int,
    strategy: tf.distribute.Strategy,
) -> Iterator[Any]:
    """Endless batches of `index` [B], `labels` [B, ...] and `views`, from step `first_step` on."""
    assert settings.batch_size
    labels, read = examples.labels, encoder.reader(examples.inputs)
    bounds = batch_bounds(epoch_size(labels, settings.examples_per_class), settings.batch_size)
    first_epoch, steps_done = divmod(first_step, len(bounds) - 1)
    label_type = np.float32 if labels.dtype.kind == "f" else np.int32
    augmented = settings.augmentation != "none"
    require(
        not augmented or len(encoder.shape) in (2, 3),
        f"Augmentation needs images, but examples have shape {encoder.shape}.",
    )

    def plan(epoch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        order = epoch_order(labels, settings, int(epoch))
        rng = np.random.default_rng([settings.seed, int(epoch), 1])
        draws = rng.random((len(labels), num_views, 3 if augmented else 0), np.float32)
        return order.astype(np.int32), labels[order].astype(label_type), draws[order]

    def load(index: tf.Tensor, given: tf.Tensor, draws: tf.Tensor) -> dict[str, Any]:
        inputs = read(index)
        views = tuple(
            augment(inputs, draws[:, view], encoder.shape, settings)
            if augmented
            else encoder.crop(inputs)
            for view in range(num_views)
        )
        return {"index": index, "labels": given, "views": views}

    def worker_batches(worker: tf.distribute.InputContext) -> tf.data.Dataset:
        starts, ends = _shards(bounds, worker)

        def epoch_shards(epoch: tf.Tensor) -> tf.data.Dataset:
            columns = tf.numpy_function(plan, [epoch], [tf.int32, label_type, tf.float32])
            for column, rest in zip(columns, ((), labels.shape[1:], (None, None)), strict=True):
                column.set_shape([None, *rest])
            shards = tf.data.Dataset.from_tensor_slices((starts, ends))
            return _mapped_in_place(shards, lambda start, end: tuple(c[start:end] for c in columns))

        shards = tf.data.Dataset.counter(first_epoch).flat_map(_as_written(epoch_shards))
        shards_done = steps_done * len(starts) // (len(bounds) - 1)
        return _loaded(shards.skip(shards_done), load, encoder)

    return _distributed(worker_batches, strategy)


class OrderedBatches:
    """The inputs, in order and without augmentation, as often as they are asked for.

    oneDNN's convolution fails on an empty share, so the last row repeats until every replica
    has one. `sizes` gives the rows of each batch that count.
    """

    def __init__(
        self, inputs: Inputs, encoder: Encoder, batch_size: int, strategy: tf.distribute.Strategy
    ) -> None:
        read: Reader = encoder.reader(inputs)
        rows, replicas = len(inputs), strategy.num_replicas_in_sync
        bounds = np.append(np.arange(0, rows, max(batch_size, replicas)), rows)
        self.sizes = np.diff(bounds)
        bounds[-1] = max(rows, bounds[-2] + replicas)

        def load(start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
            return encoder.crop(read(tf.minimum(tf.range(start, end), rows - 1)))

        def worker_batches(worker: tf.distribute.InputContext) -> tf.data.Dataset:
            shards = tf.data.Dataset.from_tensor_slices(_shards(bounds, worker)).repeat()
            return _loaded(shards, load, encoder)

        self.iterator = _distributed(worker_batches, strategy)


def augment(
    images: tf.Tensor, draws: tf.Tensor, shape: tuple[int, ...], settings: Training
) -> tf.Tensor:
    """Crops a batch to `shape`, and perhaps mirrors it, by three uniform draws per image."""
    height, width = shape[:2]
    if images.shape[1] == height:
        border = [settings.crop_padding] * 2
        images = tf.pad(images, [[0, 0], border, border, [0, 0]][: len(shape) + 1])
    offsets = tf.cast(draws[:, :2] * (images.shape[1] - height + 1), tf.int32)
    rows, columns = offsets[:, :1] + tf.range(height), offsets[:, 1:] + tf.range(width)
    if settings.augmentation == "crop-flip":
        columns = tf.where(draws[:, 2:] < 0.5, columns[:, ::-1], columns)
    images = tf.gather(images, rows, axis=1, batch_dims=1)
    return tf.ensure_shape(tf.gather(images, columns, axis=2, batch_dims=1), [None, *shape])


def _shards(bounds: np.ndarray, worker: tf.distribute.InputContext) -> tuple[np.ndarray, ...]:
    """Starts and ends of this worker's replicas' shares, batch after batch."""
    replicas = worker.num_replicas_in_sync
    local = replicas // worker.num_input_pipelines
    numbers = worker.input_pipeline_id * local + np.arange(local + 1)
    cuts = bounds[:-1, None] + (np.diff(bounds)[:, None] * numbers + replicas - 1) // replicas
    return cuts[:, :-1].ravel().astype(np.int32), cuts[:, 1:].ravel().astype(np.int32)


def _loaded(shards: tf.data.Dataset, load: Callable[..., Any], encoder: Encoder) -> tf.data.Dataset:
    # Declared endless, a distributed iterator skips its per-step check for the end.
    endless = tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
    if len(encoder.shape) == 1:  # rows are only gathered, which is quicker than waking a thread
        return untuned(_mapped_in_place(shards, load).apply(endless))
    at_once = min(os.cpu_count() or 1, _MOST_BATCHES_AT_ONCE)
    batches = shards.map(_as_written(load), num_parallel_calls=at_once, deterministic=True)
    return untuned(batches.apply(endless).prefetch(2))


def _mapped_in_place(dataset: tf.data.Dataset, change: Callable[..., Any]) -> tf.data.Dataset:
    """`map` hands even the least work to other threads, and has no public way to keep it."""
    return _MapDataset(dataset, _as_written(change), use_inter_op_parallelism=False)


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Deleting an iterator waits for tf.data's tuner to wake, and that sleeps up to a minute."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _distributed(
    worker_batches: Callable[[tf.distribute.InputContext], tf.data.Dataset],
    strategy: tf.distribute.Strategy,
) -> Iterator[Any]:
    return iter(strategy.distribute_datasets_from_function(worker_batches))
