"""Train classifiers on noisy labels, and find the labels that are wrong.

Names resolve on first use, because importing TensorFlow takes seconds.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sgn_tf._util.errors import SgnError

if TYPE_CHECKING:
    from sgn_tf import methods
    from sgn_tf.auditing.result import LabelAudit
    from sgn_tf.classifier import Classifier
    from sgn_tf.data.dataset import Dataset
    from sgn_tf.estimator import SGNClassifier, SGNRegressor
    from sgn_tf.formats.loading import load_dataset
    from sgn_tf.label_audit import audit_labels
    from sgn_tf.label_check import check_labels
    from sgn_tf.regressor import Regressor
    from sgn_tf.tuning import search

__all__ = [
    "Classifier",
    "Dataset",
    "LabelAudit",
    "Regressor",
    "SGNClassifier",
    "SGNRegressor",
    "SgnError",
    "audit_labels",
    "check_labels",
    "load_dataset",
    "methods",
    "search",
]

_WITHOUT_TENSORFLOW = {
    "Dataset": "data.dataset",
    "LabelAudit": "auditing.result",
    "SGNClassifier": "estimator",
    "SGNRegressor": "estimator",
    "audit_labels": "label_audit",
    "load_dataset": "formats.loading",
}
_WITH_TENSORFLOW = {
    "check_labels": "label_check",
    "Classifier": "classifier",
    "Regressor": "regressor",
    "methods": "methods",
    "search": "tuning",
}


def __getattr__(name: str) -> Any:
    home = (_WITHOUT_TENSORFLOW | _WITH_TENSORFLOW).get(name)
    if home is None:
        raise AttributeError(f"module 'sgn_tf' has no attribute {name!r}")
    if name in _WITH_TENSORFLOW:
        from sgn_tf._util.startup import start_tensorflow

        start_tensorflow()
    module = importlib.import_module(f"sgn_tf.{home}")
    return module if name == home else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
