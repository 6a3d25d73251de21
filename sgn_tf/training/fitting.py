"""One run from start to end: begin, resume or reuse it, then store the result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import atomic_path, write_csv, write_json, write_text
from sgn_tf._util.plots import plot_curves
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset, Skipped
from sgn_tf.data.inputs import Inputs, schema_of
from sgn_tf.data.options import ReadOptions
from sgn_tf.estimates.opinions import Opinions, load_opinions
from sgn_tf.runs.directory import Record, RunDirectory
from sgn_tf.runs.request import Request
from sgn_tf.training.evaluation import Predictor, summarize
from sgn_tf.training.finishing import final_metrics
from sgn_tf.training.loop import Loop
from sgn_tf.training.plan import Plan
from sgn_tf.training.spacing import standardized
from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy
from sgn_tf.training.tensorflow.memory import graphs_released
from sgn_tf.training.tensorflow.pipeline import OrderedBatches, reading_files


@dataclass(frozen=True)
class Fitted:
    """A finished run."""

    plan: Plan
    model: keras.Model  # encoded inputs to logits
    history: list[Record]
    metrics: Record
    early_opinions: Mapping[str, Opinions]  # by the fingerprint of each split
    # By which new data is read as the training data was.
    options: ReadOptions = field(default_factory=ReadOptions)
    strategy: tf.distribute.Strategy | None = None

    @classmethod
    def load(cls, run: RunDirectory) -> Fitted:
        record, metrics = run.read_record(), run.read_metrics()
        plan = Plan.from_record(record)
        model = plan.build_model(None, metrics["logit_scale"])
        try:
            model.load_weights(run.weights)
        except (OSError, ValueError) as error:
            raise SgnError(f"Cannot read the model in {run.weights}: {error}") from error
        options = _for_new_data(plan, record["data"])
        return cls(plan, model, run.read_history(), metrics, load_opinions(run.opinions), options)

    @property
    def logit_scale(self) -> float:
        return self.metrics["logit_scale"]

    def features(self, inputs: Inputs) -> np.ndarray:
        return standardized(inputs, self.plan.architecture.encoder)

    @contextmanager
    def trained_again(self, dataset: Dataset) -> Iterator[Fitted]:
        """An uncalibrated model with these settings, whose memory is given back afterwards."""
        request = replace(self.plan.settings, fit=replace(self.plan.training, calibrate=False))
        with graphs_released():
            yield fit(request, dataset, strategy=self.strategy)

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


def fit(
    request: Request,
    dataset: Dataset,
    *,
    strategy: tf.distribute.Strategy | None = None,
    run: RunDirectory | None = None,
    overwrite: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    config: str | None = None,
) -> Fitted:
    """`config` is the run as gin, to be kept with it."""
    strategy = strategy or default_strategy()
    dataset = dataset.read_as(run.reading() if run and not overwrite else None)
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
        options = _for_new_data(plan, {"options": dataset.options, "reading": dataset.reading})
        return Fitted(plan, model, history, metrics, loop.early_opinions, options, strategy)

    @reading_files(*inputs)
    def choose() -> Plan:
        return Plan.choose(request, dataset)

    if run is None:
        return train(choose())
    with ExitStack() as stack:

        def open_run() -> tuple[Record, bool]:
            stack.enter_context(run.locked())
            record = _open(run, request, dataset, choose, overwrite)
            if config is not None and not run.finished:
                write_text(run.config, config)
            return record, run.finished

        record, finished = cluster.on_chief(open_run)
        if finished:
            log.info(f"The run in {run.path} is finished; using it. --overwrite trains it again.")
            return replace(Fitted.load(run), strategy=strategy)
        fitted = train(Plan.from_record(record))
        cluster.on_chief(lambda: fitted.save(run))
        return fitted


def _for_new_data(plan: Plan, data: Record) -> ReadOptions:
    return ReadOptions(
        id_column=data["options"].get("id_column"),
        schema=schema_of(plan.architecture.encoder.served()),
        reading=data.get("reading", 1),
    )


def _open(
    run: RunDirectory,
    request: Request,
    dataset: Dataset,
    choose: Callable[[], Plan],
    overwrite: bool,
) -> dict[str, Any]:
    """The record of the run that the directory holds, or else of a new one."""
    data = dataset.to_json()
    if run.has_progress and not overwrite:
        return run.check_same_run(request, data)
    if run.record.exists() and not overwrite:
        run.read_record()  # a later release's run may keep its progress elsewhere
    run.start({**choose().to_record(), "request": request.to_json(), "data": data})
    write_csv(run.skipped, Skipped._fields, dataset.skipped)
    return run.read_record()
