"""One run from start to end: begin, resume or reuse it, then store the result."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import atomic_path, write_csv, write_json
from sgn_tf._util.plots import plot_curves
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset, Skipped
from sgn_tf.data.inputs import Inputs
from sgn_tf.estimates.opinions import Opinions, load_opinions
from sgn_tf.runs.directory import Record, RunDirectory
from sgn_tf.runs.request import Request
from sgn_tf.training.evaluation import Predictor, summarize
from sgn_tf.training.finishing import final_metrics
from sgn_tf.training.loop import Loop
from sgn_tf.training.plan import Plan
from sgn_tf.training.tensorflow.distribute import Cluster
from sgn_tf.training.tensorflow.pipeline import OrderedBatches, reading_files


@dataclass(frozen=True)
class Fitted:
    """A finished run."""

    plan: Plan
    model: keras.Model  # encoded inputs to logits
    history: list[Record]
    metrics: Record
    early_opinions: Mapping[str, Opinions]  # by the fingerprint of each split
    id_column: str | None = None  # of the training data

    @classmethod
    def load(cls, run: RunDirectory) -> Fitted:
        record, metrics = run.read_record(), run.read_metrics()
        plan = Plan.from_record(record)
        model = plan.build_model(None, metrics["logit_scale"])
        try:
            model.load_weights(run.weights)
        except (OSError, ValueError) as error:
            raise SgnError(f"Cannot read the model in {run.weights}: {error}") from error
        opinions, id_column = (
            load_opinions(run.opinions),
            record["data"]["options"].get("id_column"),
        )
        return cls(plan, model, run.read_history(), metrics, opinions, id_column)

    def logits(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Logits for `inputs`, in order, a batch at a time."""
        encoder, batch_size = self.plan.architecture.encoder, self.plan.training.batch_size
        batches = OrderedBatches(inputs, encoder, batch_size or 1, tf.distribute.get_strategy())
        return self._predictor.batches(batches)

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        return softmax(np.concatenate(list(self.logits(inputs))), axis=1)

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.model, tf.distribute.get_strategy())

    def save(self, run: RunDirectory) -> None:
        with atomic_path(run.weights) as partial:
            # HDF5 prints tracebacks when the disk fills up, so its room is tried first.
            partial.write_bytes(
                bytes(4 * self.model.count_params() + 4096 * len(self.model.weights))
            )
            self.model.save_weights(partial)
        plot_curves({self.plan.method.name: self.history}, run.curves)
        write_json(run.metrics, self.metrics)


def data_json(dataset: Dataset) -> Record:
    splits = {"training": dataset.train, "validation": dataset.validation, "test": dataset.test}
    fingerprints = {name: split.fingerprint() if split else None for name, split in splits.items()}
    fingerprints["class name"] = hashlib.sha256(ascii(dataset.class_names).encode()).hexdigest()
    return {"options": dict(dataset.options), "fingerprints": fingerprints}


def fit(
    request: Request,
    dataset: Dataset,
    *,
    strategy: tf.distribute.Strategy,
    run: RunDirectory | None,
    overwrite: bool,
    callbacks: Sequence[keras.callbacks.Callback],
) -> Fitted:
    inputs = [split.inputs for split in (dataset.train, dataset.validation, dataset.test) if split]
    cluster = Cluster(strategy)

    @reading_files(*inputs)
    def train(plan: Plan) -> Fitted:
        log.info(plan.describe())
        trainer = plan.build_trainer(dataset.train.labels, strategy)
        loop = Loop(trainer, dataset, plan.architecture.encoder, run, callbacks)
        history = loop.train()
        with cluster.explaining_failures():
            checks = final_metrics(loop.logits, dataset, plan.training.calibrate)
        cluster.wait_for_all()
        metrics = summarize(history) | checks
        model = plan.build_model(trainer.predictors, metrics["logit_scale"])
        id_column = dataset.options.get("id_column")
        return Fitted(plan, model, history, metrics, loop.early_opinions, id_column)

    @reading_files(*inputs)
    def choose() -> Plan:
        return Plan.choose(request, dataset)

    if run is None:
        return train(choose())
    with ExitStack() as stack:

        def open_run() -> tuple[Record, bool]:
            stack.enter_context(run.locked())
            return _open(run, request, dataset, choose, overwrite), run.finished

        record, finished = cluster.on_chief(open_run)
        if finished:
            log.info(f"The run in {run.path} is finished; using it. --overwrite trains it again.")
            return Fitted.load(run)
        fitted = train(Plan.from_record(record))
        cluster.on_chief(lambda: fitted.save(run))
        return fitted


def _open(
    run: RunDirectory,
    request: Request,
    dataset: Dataset,
    choose: Callable[[], Plan],
    overwrite: bool,
) -> dict[str, Any]:
    """The record of the run that the directory holds, or else of a new one."""
    data = data_json(dataset)
    if run.has_progress and not overwrite:
        return run.check_same_run(request, data)
    if run.record.exists() and not overwrite:
        run.read_record()  # a later release's run may keep its progress elsewhere
    run.start({**choose().to_record(), "request": request.to_json(), "data": data})
    write_csv(run.skipped, Skipped._fields, dataset.skipped)
    return run.read_record()
