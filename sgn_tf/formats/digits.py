"""scikit-learn's 1,797 handwritten digits, with a fifth of each class kept for testing."""

from typing import Any

import numpy as np

from sgn_tf.data.dataset import Source
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.base import Format, refuse_columns
from sgn_tf.formats.memory import array_examples

DIGITS = "digits"


class Digits(Format):
    def accepts(self, source: Any, options: ReadOptions) -> bool:
        return isinstance(source, str) and source == DIGITS and options.layout is None

    def read(self, source: Any, options: ReadOptions) -> Source:
        from sklearn.datasets import load_digits

        refuse_columns(options, DIGITS)
        digits = load_digits()
        images, labels = digits.images.astype(np.float32), digits.target
        is_test = np.zeros(len(labels), dtype=bool)
        for digit in range(10):
            rows = np.flatnonzero(labels == digit)
            is_test[rows[4::5]] = True
        return Source(
            train=array_examples(images[~is_test], labels[~is_test]),
            test=array_examples(images[is_test], labels[is_test]),
        )
