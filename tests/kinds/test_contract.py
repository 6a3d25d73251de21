"""What every kind of input promises."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from sgn_tf import SgnError
from sgn_tf._util.lazy import resolved
from sgn_tf.data.inputs import Answer, schema_of
from sgn_tf.formats.loading import load_dataset
from sgn_tf.kinds import KINDS
from sgn_tf.kinds.encoder import Encoder
from sgn_tf.runs.settings import ModelOptions
from tests.texts import tickets

ROWS = 40
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"size": RNG.normal(size=ROWS), "colour": RNG.choice(["red", "blue"], ROWS)})
SAMPLES = {
    "images": RNG.integers(0, 256, (ROWS, 16, 16, 3), np.uint8),
    "array": RNG.normal(size=(ROWS, 3)),
    "table": TABLE,
    "text": TABLE.assign(note=tickets(ROWS)[0]),
}


def sample(kind):
    return load_dataset(SAMPLES[kind], np.arange(ROWS) % 2, validation_fraction=0).train.inputs


@pytest.mark.parametrize("kind", KINDS)
def test_rows_keep_their_identity(kind):
    inputs = sample(kind)
    assert isinstance(inputs, resolved(KINDS[kind]))
    chosen, keys = inputs.take(np.array([3, 1, 3])), inputs.content_keys()
    assert len(set(keys)) == len(inputs) == ROWS
    assert chosen.content_keys() == [keys[3], keys[1], keys[3]]
    assert chosen.describe() == inputs.describe()
    assert chosen.fingerprint() != inputs.fingerprint() == sample(kind).fingerprint()
    assert list(chosen.previews(np.arange(2)).items) == list(
        inputs.previews(np.array([3, 1])).items
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_encoder_serves_what_it_gave_in_training(kind):
    inputs = sample(kind)
    fitted = inputs.fit_encoder(ModelOptions(backbone=inputs.default_backbone))
    trained_on = fitted.crop(fitted.reader(inputs)(tf.range(ROWS))).numpy()
    assert trained_on.shape == (ROWS, *fitted.shape)
    encoder = Encoder.from_json(json.loads(json.dumps(fitted.to_json())))
    served, specs = encoder.served(), encoder.signature()
    assert (served["kind"], schema_of(served)) == (kind, inputs.schema)

    def ask(request):
        tensors = {name: tf.constant(values, specs[name].dtype) for name, values in request.items()}
        return [Answer(row) for row in encoder.serve(tensors).numpy()]

    rows = [answer.probabilities for answer in inputs.answers(served, inputs, ask)]
    assert np.array(rows) == pytest.approx(trained_on, abs=1e-4)
    with pytest.raises(SgnError, match="This model reads"):
        encoder.reader(sample("table" if kind in ("images", "array") else "array"))
