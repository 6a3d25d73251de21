from itertools import islice

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from sgn_tf._util.errors import SgnError
from sgn_tf.data.dataset import Examples
from sgn_tf.kinds import array_inputs
from sgn_tf.kinds.arrays.encoder import ArrayEncoder
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.kinds.images.encoder import ImageEncoder
from sgn_tf.runs.settings import Training
from sgn_tf.training.evaluation import Predictor
from sgn_tf.training.tensorflow.pipeline import (
    OrderedBatches,
    augment,
    batch_bounds,
    epoch_order,
    epoch_size,
    training_batches,
)

ROWS, BATCH_SIZE, STEPS = 23, 8, 3
IMAGES = np.random.default_rng(0).integers(1, 256, (ROWS, 6, 5, 3), np.uint8)
LABELS = np.arange(ROWS) % 4
ENCODER = ImageEncoder(height=6, width=5)


class Worker:
    """Stands for the strategy of one worker in a cluster, and yields its replicas' shares."""

    def __init__(self, number, workers, replicas):
        self._context = tf.distribute.InputContext(workers, number, replicas)

    def distribute_datasets_from_function(self, make):
        self.dataset = make(self._context)
        return self.dataset


def batches(count, strategy=None, *, first_step=0, views=1, **settings):
    iterator = training_batches(
        Examples(array_inputs(IMAGES), LABELS, np.arange(ROWS), np.arange(ROWS)),
        ENCODER,
        Training(**{"batch_size": BATCH_SIZE, "augmentation": "crop-flip", **settings}),
        num_views=views,
        first_step=first_step,
        strategy=strategy or tf.distribute.get_strategy(),
    )
    return [
        tf.nest.map_structure(lambda part: part.numpy(), batch) for batch in islice(iterator, count)
    ]


def joined(shares):
    return tf.nest.map_structure(lambda *parts: np.concatenate(parts), *shares)


@pytest.fixture(scope="module")
def three_epochs():
    return batches(3 * STEPS)


def test_each_epoch_holds_every_row_once_with_its_own_label_and_image():
    stream = batches(2 * STEPS, augmentation="none")
    first, second = joined(stream[:STEPS]), joined(stream[STEPS:])
    for epoch in (first, second):
        assert sorted(epoch["index"]) == list(range(ROWS))
        np.testing.assert_array_equal(epoch["labels"], LABELS[epoch["index"]])
        np.testing.assert_array_equal(epoch["views"][0], IMAGES[epoch["index"]])
    assert first["index"].tolist() != second["index"].tolist()


def test_no_tuner_thread_delays_the_end_of_a_run():
    batches(1, worker := Worker(0, 1, 1))
    assert worker.dataset.options().autotune.enabled is False


def test_the_seed_changes_the_order(three_epochs):
    assert batches(1, seed=1)[0]["index"].tolist() != three_epochs[0]["index"].tolist()


@pytest.mark.parametrize("first_step", [STEPS, STEPS + 2])
def test_a_later_start_continues_the_same_stream(first_step, three_epochs):
    np.testing.assert_equal(
        batches(3 * STEPS - first_step, first_step=first_step), three_epochs[first_step:]
    )


@pytest.mark.parametrize(("workers", "replicas"), [(1, 3), (2, 2), (2, 10)])
def test_the_replicas_shares_add_up_to_each_batch(workers, replicas, three_epochs):
    local, expected = replicas // workers, three_epochs[2:]
    streams = [
        batches(local * len(expected), Worker(number, workers, replicas), first_step=2)
        for number in range(workers)
    ]
    for step, batch in enumerate(expected):
        shares = [share for own in streams for share in own[step * local : (step + 1) * local]]
        assert np.ptp([len(share["index"]) for share in shares]) <= 1
        np.testing.assert_equal(joined(shares), batch)


def test_views_and_epochs_are_augmented_apart():
    stream = batches(2 * STEPS, views=2)
    first, second = joined(stream[:STEPS]), joined(stream[STEPS:])
    one, other = (view[np.argsort(first["index"])] for view in first["views"])
    later = second["views"][0][np.argsort(second["index"])]
    # Two of the 50 possible augmentations seldom coincide.
    assert (one != other).any(axis=(1, 2, 3)).mean() > 0.8
    assert (one != later).any(axis=(1, 2, 3)).mean() > 0.8


@given(st.integers(2, 500), st.integers(2, 64))
def test_batches_cover_the_epoch_and_none_is_tiny(size, batch_size):
    bounds = batch_bounds(size, batch_size)
    assert (bounds[0], bounds[-1], len(bounds) - 1) == (0, size, -(-size // batch_size))
    assert min(batch_size // 2, size) <= np.diff(bounds).min()
    assert np.diff(bounds).max() <= batch_size


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(1, 20), st.integers(0, 9))
def test_balanced_resampling_caps_each_class_without_repeats(labels, most, epoch):
    labels = np.array(labels)
    order = epoch_order(labels, Training(examples_per_class=most), epoch)
    assert len(set(order)) == len(order) == epoch_size(labels, most)
    for label in set(labels):
        assert (labels[order] == label).sum() == min((labels == label).sum(), most)


def test_balanced_resampling_draws_afresh_and_mixes_the_classes():
    labels = np.repeat([0, 1], [100, 10])
    epochs = [epoch_order(labels, Training(examples_per_class=10), epoch) for epoch in range(200)]
    counts = np.bincount(np.concatenate(epochs))
    assert counts[:100].min() >= 5 and counts[:100].max() <= 40  # 20 are expected
    assert labels[np.array(epochs)[:, :10]].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("kind", ["crop", "crop-flip"])
@pytest.mark.parametrize(
    ("stored", "shape", "padding"),
    [((6, 5, 3), (6, 5, 3), 2), ((6, 5), (6, 5), 2), ((9, 8, 3), (6, 5, 3), 0)],
    ids=["padded", "grey", "with a margin"],
)
def test_augmentation_equals_slicing_in_numpy(kind, stored, shape, padding):
    rng = np.random.default_rng(0)
    images, draws = rng.random((60, *stored), np.float32), rng.random((60, 3), np.float32)
    draws[0], draws[1] = 0, np.nextafter(np.float32(1), 0)
    settings = Training(augmentation=kind, crop_padding=2)
    result = augment(tf.constant(images), tf.constant(draws), shape, settings).numpy()
    for image, (down, across, coin), actual in zip(images, draws.tolist(), result, strict=True):
        canvas = np.pad(image, [(padding, padding)] * 2 + [(0, 0)] * (image.ndim - 2))
        top, left = int(down * (canvas.shape[0] - 5)), int(across * (canvas.shape[1] - 4))
        crop = canvas[top : top + 6, left : left + 5]
        np.testing.assert_array_equal(
            actual, crop[:, ::-1] if kind != "crop" and coin < 0.5 else crop
        )


def test_augmenting_vectors_is_refused():
    with pytest.raises(SgnError, match="Augmentation needs images"):
        training_batches(
            Examples(Arrays(np.zeros((4, 3))), np.arange(4), np.arange(4), np.arange(4)),
            ArrayEncoder(example_shape=[3]),
            Training(batch_size=2, augmentation="crop"),
            num_views=1,
            first_step=0,
            strategy=tf.distribute.get_strategy(),
        )


@pytest.mark.parametrize("rows", [1, 9, 16])
def test_evaluation_sees_each_centre_crop_once_on_two_replicas(rows, two_replicas):
    encoder = ImageEncoder(height=4, width=3, margin=2)
    ordered = OrderedBatches(array_inputs(IMAGES[:rows]), encoder, BATCH_SIZE, two_replicas)
    predict = Predictor(tf.identity, two_replicas)
    for _ in range(2):
        np.testing.assert_array_equal(predict(ordered), IMAGES[:rows, 1:5, 1:4])
