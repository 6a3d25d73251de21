"""Thin scikit-learn estimators over `Classifier` and `Regressor`."""

from __future__ import annotations

import tempfile
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from sgn_tf._util.errors import require
from sgn_tf._util.lazy import resolved
from sgn_tf._util.startup import start_tensorflow
from sgn_tf.data.cell_text import column_key
from sgn_tf.data.dataset import Dataset, Examples
from sgn_tf.data.labels import as_cells
from sgn_tf.formats.loading import read_dataset

if TYPE_CHECKING:
    from sgn_tf.classifier import Classifier
    from sgn_tf.regressor import Regressor


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):
    _facade: ClassVar[str]  # where the class of the trained model is
    _attribute: ClassVar[str]  # which holds that model

    method: Any = "sgn"
    _: KW_ONLY
    backbone: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    validation_fraction: float = 0.1
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """TensorFlow's graphs do not pickle, so the run's files stand in for the model."""
        return {name: v for name, v in super().__getstate__().items() if name != self._attribute}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_files" in state:
            with tempfile.TemporaryDirectory() as folder:
                for name, content in state["_files"].items():
                    Path(folder, name).write_bytes(content)
                setattr(self, self._attribute, self._model_class().load(folder))

    def _checked(self, X: Any, reset: bool) -> Any:
        """Tables and strings keep their form, since they may have gaps, categories and text."""
        if reset:
            for name in ("feature_names_in_", "n_features_in_"):
                self.__dict__.pop(name, None)
            self._is_table = isinstance(X, pd.DataFrame) and not _is_unnamed_matrix(X)
        if getattr(self, "_is_table", hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
            names = getattr(
                self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)]
            )
            # The labels come apart, so a column of this name is an ordinary feature.
            names = [name + " (feature)" * (column_key(name) == "label") for name in names]
            return pd.DataFrame(X).set_axis(names, axis=1)
        if (isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1) and len(X):
            given = [item for item in X if not (pd.api.types.is_scalar(item) and pd.isna(item))]
            # Blanks alone are texts only to a model that was fitted to texts.
            may_be_texts = given or not (reset or hasattr(self, "n_features_in_"))
            if may_be_texts and all(isinstance(item, str | Path) for item in given):
                return np.array([v if isinstance(v, str | Path) else "" for v in X], object)
        values = validate_data(self, X, reset=reset, accept_sparse="csr", allow_nd=True)
        return values.toarray() if sparse.issparse(values) else values

    def _checked_pair(self, X: Any, y: Any, dtype: Any) -> tuple[Any, np.ndarray]:
        name = type(self).__name__
        require(y is not None, f"{name} requires y to be passed, but the target y is None.")
        inputs = self._checked(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(inputs, y)
        return inputs, y

    def _train(
        self,
        inputs: Any,
        labels: np.ndarray,
        sample_weight: Any,
        target: str | None = None,
        **settings: Any,
    ) -> Self:
        weights, seed = _checked_weights(sample_weight, len(labels)), self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        model, used = self._model_class()(self.method, backbone=self.backbone), weights > 0
        data = read_dataset(
            inputs[used],
            labels[used],
            validation_fraction=self.validation_fraction,
            seed=seed,
            as_given=True,
            target=target or model._target,
        )
        data = data if sample_weight is None else _weighted(data, weights[used])
        settings |= {n: getattr(self, n) for n in ("epochs", "batch_size", "learning_rate")}
        from sgn_tf.training.tensorflow.memory import graphs_released

        with tempfile.TemporaryDirectory() as folder, graphs_released():
            model.fit(data, run_dir=folder, seed=int(seed), **settings)
            kept = (path for path in Path(folder).iterdir() if path.is_file())
            self._files = {path.name: path.read_bytes() for path in kept if path.suffix != ".png"}
        setattr(self, self._attribute, model)
        return self

    def _model_class(self) -> type[Classifier]:
        start_tensorflow()
        return resolved(self._facade)


@dataclass(eq=False, repr=False, kw_only=True)
class SGNClassifier(ClassifierMixin, _Estimator):
    """A classifier for partly wrong labels, for scikit-learn's pipelines and searches.

    It takes numeric arrays, DataFrames with any columns, and lists of texts or image paths. For
    tags, `y` and the predictions have a column of 0 and 1 for each.

    Args:
        method: One of `sgn_tf.methods`, or its name.
        backbone: As in `Classifier`. None suits the data, as it does for the next three.
        epochs: The length of training.
        batch_size: The rows in one step.
        learning_rate: The optimiser's.
        validation_fraction: The share of each class that is held out, to calibrate by.
        optimize: What `predict` aims at: "accuracy", "balanced-accuracy" or "f1".
        random_state: Fixes the split, the weights and the order.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        classifier_: The trained `Classifier`. Its classes are positions in `classes_`.
    """

    _facade, _attribute = "sgn_tf.classifier:Classifier", "classifier_"
    optimize: str | None = None
    classifier_: Classifier = field(init=False)
    _has_tags = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's loss is multiplied by its weight, and a row of weight 0 is left out."""
        self._has_tags = y is not None and is_multilabel(y)
        if self._has_tags:
            inputs, y = self._checked(X, reset=True), check_array(y, accept_sparse=True)
            check_consistent_length(inputs, y)
            require(y.min() >= 0 and y.max() <= 1, "The columns of y must hold 0 and 1.")
            self.classes_ = np.arange(y.shape[1])
            return self._train(inputs, as_cells(y), sample_weight, "tags", optimize=self.optimize)
        inputs, y = self._checked_pair(X, y, None)
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        return self._train(inputs, positions, sample_weight, optimize=self.optimize)

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        found = self.classifier_.predict_proba(self._checked(X, reset=False), same_units=True)
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, np.array(self.classifier_.class_names)] = found
        return probabilities / (1 if self._has_tags else probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        found = self.classifier_.predict(self._checked(X, reset=False), same_units=True)
        if self._has_tags:
            return MultiLabelBinarizer(classes=self.classes_).fit_transform(found)
        return self.classes_[found]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class SGNRegressor(RegressorMixin, _Estimator):
    """`SGNClassifier` for numbers. It has the same inputs and parameters, but for `optimize`.

    Attributes:
        regressor_: The trained `Regressor`.
    """

    _facade, _attribute = "sgn_tf.regressor:Regressor", "regressor_"
    regressor_: Regressor

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's loss is multiplied by its weight, and a row of weight 0 is left out."""
        return self._train(*self._checked_pair(X, y, np.float64), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.regressor_.predict(self._checked(X, reset=False), same_units=True)

    def predict_interval(self, X: Any) -> np.ndarray:
        """[N, 2]: the ends of each row's 90% interval."""
        check_is_fitted(self)
        return self.regressor_.predict_interval(self._checked(X, reset=False), same_units=True)


def _is_unnamed_matrix(frame: pd.DataFrame) -> bool:
    """As in scikit-learn, only strings are names. Other columns are matched by their places."""
    is_named = any(isinstance(name, str) for name in frame.columns)
    is_numeric = all(dtype.kind in "biufc" for dtype in frame.dtypes)
    return not is_named and is_numeric and not frame.isna().to_numpy().any()


def _checked_weights(given: Any, rows: int) -> np.ndarray:
    if given is None:
        return np.ones(rows)
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    require(weights.shape == (rows,), f"sample_weight has shape {weights.shape}, not ({rows},).")
    require(weights.min() >= 0, "Negative values are not allowed in sample_weight.")
    require(weights.any(), "The sample weights are all zero. At least one must be above 0.")
    return weights


def _weighted(data: Dataset, weights: np.ndarray) -> Dataset:
    """Scaled to a mean of 1, so that the learning rate keeps its meaning."""

    def weighted(part: Examples) -> Examples:
        return replace(part, weights=weights[part.rows] / weights.mean())

    validation = weighted(data.validation) if data.validation else None
    return replace(data, train=weighted(data.train), validation=validation)
