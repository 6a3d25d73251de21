import keras
import numpy as np
import pytest
import tensorflow as tf

from sgn_tf.kinds.arrays.encoder import ArrayEncoder
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.runs.settings import ModelOptions
from sgn_tf.training.architecture import Architecture


@pytest.mark.parametrize(
    ("origin", "unit", "dtype"),
    [(3, 2, "float32"), (0, 1e20, "float32"), (0, 1e-12, "float32"), (1.7e12, 50, "float64")],
)
def test_the_network_reads_the_same_whatever_the_origin_and_unit(origin, unit, dtype):
    plain = np.random.default_rng(0).normal(size=(40, 2))
    expected = np.pad((plain - plain.mean(axis=0)) / plain.std(axis=0), [(0, 0), (0, 1)])
    values = np.column_stack([plain[:, 0], origin + unit * plain[:, 1], np.full(40, 0.1)])
    encoder = ArrayEncoder.fit(Arrays(values))
    assert encoder.signature()["inputs"].dtype == dtype
    request = tf.constant(values, dtype)
    inputs, encoded = encoder.keras_inputs()
    for rows in (
        encoder.reader(Arrays(values))(tf.range(40)),
        encoder.serve({"inputs": request}),
        request if encoded is inputs else keras.Model(inputs, encoded)(request),
    ):
        found = Architecture(ModelOptions(), encoder).standardized(rows)
        np.testing.assert_allclose(found, expected, atol=1e-4)
