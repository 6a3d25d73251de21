"""The `Classifier` facade."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from sgn_tf._util.display import html_summary
from sgn_tf._util.errors import SgnError, require, some
from sgn_tf._util.progress import log
from sgn_tf._util.validation import check_choice, check_names
from sgn_tf.data.dataset import Dataset, Label
from sgn_tf.data.options import LATER_OPTIONS, ReadOptions
from sgn_tf.formats.loading import read_dataset
from sgn_tf.formats.memory import framed
from sgn_tf.formats.sources import read_unlabelled
from sgn_tf.methods import Method
from sgn_tf.methods.base import METHODS, method_class, method_from_json, suited
from sgn_tf.models import own
from sgn_tf.review.rounds import with_verified
from sgn_tf.runs import exports
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.finding import find_model
from sgn_tf.runs.request import Request
from sgn_tf.runs.settings import ModelOptions, Training
from sgn_tf.serving import Servable, export_model, load_export
from sgn_tf.serving.client import of_records, probabilities
from sgn_tf.serving.judging import evaluated
from sgn_tf.targets import target_of
from sgn_tf.targets.evaluation import run_summary
from sgn_tf.training.architecture import Architecture
from sgn_tf.training.evaluation import collapse_warnings
from sgn_tf.training.fitting import Fitted, fit
from sgn_tf.training.lengthening import lengthen
from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy


class Classifier:
    """A classifier that learns from partly wrong labels.

    Args:
        method: One of `sgn_tf.methods`, or its name.
        backbone: A built-in network, a pretrained one by `hf://` name or folder, or a Keras
            model or its `.keras` file. The default suits the data.
        image_size: The side length that images are resized to.
        crop_margin: Resizes images this much larger, to be cropped at random in training and at
            the centre otherwise.
        fine_tune: Trains a pretrained backbone too, instead of caching its features.
        last_blocks: Fine-tunes only this many blocks at the end of the backbone.
        second_look: A frozen backbone looks again at images near a border between classes.
        strategy: The default uses every visible GPU, and the cluster in TF_CONFIG.
    """

    _target: ClassVar[str | None] = None  # for a subclass that serves only one

    def __init__(
        self,
        method: Method | str = "sgn",
        *,
        backbone: str | Path | keras.Model | None = None,
        image_size: int | None = None,
        crop_margin: int = 0,
        fine_tune: bool = False,
        last_blocks: int | None = None,
        second_look: bool = False,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.method = method if isinstance(method, Method) else method_class(method)()
        self._network = backbone if isinstance(backbone, keras.Model) else None
        is_named = backbone is not None and self._network is None
        self._options = ModelOptions(
            backbone=own.located(str(backbone)) if is_named else None,
            image_size=image_size,
            crop_margin=crop_margin,
            fine_tune=fine_tune,
            last_blocks=last_blocks,
            second_look=second_look,
        )
        self._strategy = strategy or default_strategy()
        self._model: Servable | None = None

    @classmethod
    def load(cls, run_dir: str | Path) -> Self:
        """The classifier of a finished run or search, or of an export's newest version."""
        run = find_model(RunDirectory(run_dir).path)
        if isinstance(run, Path):
            name = exports.read_metadata(run).get("method")
            classifier = cls(name if name in METHODS else "sgn")
            classifier._model = load_export(run)
            return classifier
        fitted = Fitted.load(run)
        # As it was asked for, so that another `fit` derives its own defaults.
        record = run.read_record()
        asked, options = record["request"], asdict(Architecture.from_record(record).options)
        options["backbone"] = asked["model"].get("backbone") and options["backbone"]
        classifier = cls(method_from_json(asked["method"]), **options)
        classifier._model = Servable.of(fitted)
        return classifier

    def fit(
        self,
        data: Any,
        labels: Any = None,
        *,
        run_dir: str | Path | None = None,
        overwrite: bool = False,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        more_epochs: int | None = None,
        target: str | None = None,
        **settings: Any,
    ) -> Self:
        """Trains from new weights, or resumes or reuses the same run in `run_dir`.

        Args:
            data: A `Dataset`, or anything that `load_dataset` reads.
            labels: The labels, if `data` holds inputs alone.
            run_dir: Where checkpoints and results go. Without it, nothing is written.
            overwrite: Replaces whatever run `run_dir` holds.
            callbacks: Keras callbacks, told of each batch and epoch.
            more_epochs: Trains the finished run in `run_dir` for this many more.
            target: "class" or "tags", where the labels leave that open.
            **settings: `epochs`, `batch_size`, `seed` and the others in docs/python.md.
        """
        check_names("setting", settings, Training)
        training = Training(**settings)
        run = None if run_dir is None else RunDirectory(run_dir)
        if not isinstance(data, Dataset):
            reading = run.reading() if run and not overwrite else None
            data = read_dataset(
                data, labels, seed=training.seed, reading=reading, target=target or self._target
            )
        request = Request(self.method, self._model_options(run), training)
        require(
            more_epochs is None or not overwrite,
            "Choose more_epochs or overwrite, which starts again.",
        )
        fitted = fit_and_warn(
            request,
            data,
            self._strategy,
            run,
            more_epochs,
            overwrite=overwrite,
            callbacks=callbacks,
        )
        self._model = Servable.of(fitted)
        return self

    @property
    def class_names(self) -> tuple[Label, ...]:
        """The user's labels, in the order of the columns of `predict_proba`."""
        return self._served.class_names

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of `metrics.json`."""
        return dict(self._served.metrics)

    @property
    def history(self) -> list[dict[str, Any]]:
        """One record for each epoch."""
        return self._fitted.history

    def predict_proba(self, inputs: Any, **options: Any) -> np.ndarray:
        """Probabilities [N, K] for a dict, a list of dicts, or anything that `fit` takes.

        `options` are as in `sgn predict`. Of a `Dataset`, these are the training and validation
        rows, in the order of their source.
        """
        require(
            self._served.target.served_as == "probabilities",
            "This model predicts numbers, which have no probabilities. Use predict.",
        )
        return self._predictions(inputs, **options)

    def _predictions(self, inputs: Any, **options: Any) -> np.ndarray:
        model, same_units = self._served, options.pop("same_units", False)
        if isinstance(inputs, Dataset):
            data = inputs.read_as(model.reading_of_cells)
            parts = [part for part in (data.train, data.validation) if part]
            found = np.concatenate([probabilities(model, p.inputs, same_units) for p in parts])
            return found[np.argsort(np.concatenate([part.rows for part in parts]))]
        reading = self._reading(options)
        if (quick := of_records(model, inputs, reading)) is not None:
            return quick
        rows = read_unlabelled(framed(inputs, reading.schema or ()), reading)
        unusable = some(f"{item.id} ({item.reason})" for item in rows.skipped)
        require(not unusable, f"Cannot predict for {unusable}.")
        return probabilities(model, rows.inputs, same_units)

    def predict(self, inputs: Any, **options: Any) -> np.ndarray:
        """The label of each input by the decision rule, as the labels were given.

        For tags, it is a list for each input.
        """
        found, target = self._predictions(inputs, **options), self._served.target
        return target.values(target.decode(found, self._served.metrics))

    def evaluate(
        self, data: Any, labels: Any = None, *, same_units: bool = False, **options: Any
    ) -> dict[str, Any]:
        """The figures of `sgn evaluate`, whose data flags are the `options`.

        If the data has a test split, they are of that.
        """
        return evaluated(self._served, data, labels, options, same_units).metrics

    def export(self, path: str | Path, *, private: bool = False) -> Path:
        """Writes a SavedModel to the next version folder under `path`, and returns that folder."""
        return export_model(self._fitted, Path(path), private)

    def _model_options(self, run: RunDirectory | None) -> ModelOptions:
        """A network in memory becomes a file, which is kept with the run if there is one."""
        if self._network is None:
            return self._options
        folder = run.path if run else Path(self._scratch.name)
        return replace(self._options, backbone=own.stored(self._network, folder))

    @functools.cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory:
        return tempfile.TemporaryDirectory()

    def _reading(self, options: Mapping[str, Any]) -> ReadOptions:
        for name in options:
            check_choice("option", name, LATER_OPTIONS)
        given: dict[str, Any] = {name: str(v) for name, v in options.items() if v is not None}
        return replace(self._served.options, id_column=None, **given)

    def _repr_html_(self) -> str:
        if self._model is None:
            return html_summary("Classifier, not trained yet", [])
        target = self._served.target
        title = f"{type(self).__name__} of {target.subject}"
        return html_summary(title, run_summary(target, self.metrics))

    @property
    def _served(self) -> Servable:
        if self._model is None:
            raise SgnError("This classifier is not trained yet: call fit() or Classifier.load().")
        return self._model

    @property
    def _fitted(self) -> Fitted:
        if (fitted := self._served.fitted) is None:
            raise SgnError(
                "This classifier was loaded from an export, which serves predict, evaluate and "
                "sgn_tf.check_labels. For anything else, load its run."
            )
        return fitted


def fit_and_warn(
    request: Request[Method],
    dataset: Dataset,
    strategy: tf.distribute.Strategy,
    run: RunDirectory | None,
    more_epochs: int | None,
    *,
    overwrite: bool,
    **options: Any,
) -> Fitted:
    """A run that a user asked for, which also trusts the rows that a review has verified."""
    dataset = with_verified(dataset.read_as(run.reading()) if run and not overwrite else dataset)
    request = replace(request, method=suited(request.method, target_of(dataset)))
    if more_epochs is not None:
        lengthen(run, more_epochs, request, dataset, Cluster(strategy))
    fitted = fit(request, dataset, strategy=strategy, run=run, overwrite=overwrite, **options)
    for warning in collapse_warnings(fitted.metrics):
        log.warning(warning)
    return fitted


def trained_model(classifier: Classifier) -> Fitted | None:
    """What the rest of the package may know of a classifier."""
    return classifier._fitted if classifier._model else None


def served_model(classifier: Classifier) -> Servable:
    return classifier._served
