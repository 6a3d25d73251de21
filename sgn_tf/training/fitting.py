"""One run from start to end: begin, resume or reuse it, then store the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from sgn_tf._util.files import write_csv, write_text
from sgn_tf._util.lazy import resolved
from sgn_tf._util.progress import log
from sgn_tf._util.publishing import together
from sgn_tf.data.dataset import Dataset, Skipped
from sgn_tf.methods.base import Method, suited
from sgn_tf.noise.consensus import with_consensus
from sgn_tf.runs.directory import AUTHOR, Record, RunDirectory
from sgn_tf.runs.request import Request, changed_settings
from sgn_tf.targets import target_of
from sgn_tf.training.evaluation import summarize
from sgn_tf.training.finishing import Finisher
from sgn_tf.training.fitted import PASSED_OVER, Fitted, of_data
from sgn_tf.training.lengthening import LENGTHENING, end_lengthening
from sgn_tf.training.loop import Loop
from sgn_tf.training.plan import Plan
from sgn_tf.training.scoring import scored
from sgn_tf.training.tensorflow.devices import describe_devices
from sgn_tf.training.tensorflow.distribute import Cluster, default_strategy
from sgn_tf.training.tensorflow.memory import graphs_released
from sgn_tf.training.tensorflow.pipeline import reading_files
from sgn_tf.training.warm_start import WarmStart, frozen_request


def fit(
    request: Request[Method],
    dataset: Dataset,
    *,
    strategy: tf.distribute.Strategy | None = None,
    run: RunDirectory | None = None,
    overwrite: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    config: str | None = None,
    plugins: Sequence[str] = (),
) -> Fitted:
    """`config` is the run as gin, to be kept with it, as are the names of `plugins`."""
    strategy = strategy or default_strategy()
    dataset = with_consensus(dataset)
    request = replace(request, method=suited(request.method, target_of(dataset)))
    inputs = [split.inputs for split in (dataset.train, dataset.validation, dataset.test) if split]
    cluster = Cluster(strategy)

    def frozen_start() -> WarmStart:
        folder = run and RunDirectory(run.frozen)
        if folder and cluster.on_chief(lambda: folder.finished):
            return WarmStart(Fitted.load(folder))
        return WarmStart(fit(frozen_request(request), dataset, strategy=strategy, run=folder))

    @reading_files(*inputs)
    def train(plan: Plan) -> Fitted:
        start = frozen_start() if plan.architecture.backbone.top else None
        finisher: Finisher = resolved(plan.target.finisher)(plan, dataset)
        taught = start.relabelled(dataset, finisher) if start else dataset
        log.info(plan.describe())
        log.debug(plan.describe_settings())
        trainer = plan.build_trainer(taught.train.labels, strategy, taught.train)
        if start:
            start.hand_over(trainer)
        held_out = finisher.teach() if plan.method.reads_held_out else None
        loop = Loop(trainer, taught, plan.architecture.encoder, run, callbacks, held_out)
        history = loop.train()
        with cluster.explaining_failures():
            checks = finisher.check(loop.logits)
        cluster.wait_for_all()
        metrics = summarize(history, plan.target.goal) | checks
        if start and PASSED_OVER in (metrics := start.compared(metrics)):
            return replace(start.frozen, history=history, metrics=metrics, strategy=strategy)
        model = plan.build_model(trainer.predictors, metrics["logit_scale"])
        known = of_data(plan, {"options": dataset.options, "reading": dataset.reading.to_json()})
        fitted = Fitted(
            plan, model, history, metrics, loop.early_opinions, strategy=strategy, **known
        )
        return scored(finisher.finish(fitted), dataset)

    @reading_files(*inputs)
    def choose() -> Plan:
        return Plan.choose(request, dataset)

    if run is None:
        return train(choose())
    with ExitStack() as stack:

        def open_run() -> tuple[Record, bool]:
            stack.enter_context(run.locked())
            notes = {"device": describe_devices(strategy), "plugins": list(plugins)}
            record = _open(run, request, dataset, lambda: choose().to_record() | notes, overwrite)
            finished = run.finished and not record.get(LENGTHENING)
            if config is not None and not finished:
                with together(AUTHOR):
                    write_text(run.config, config)
            return record, finished

        def save() -> None:
            with together():
                fitted.save(run)
                end_lengthening(run, record)

        record, finished = cluster.on_chief(open_run)
        if finished:
            log.info(f"The run in {run.path} is finished; using it. --overwrite trains it again.")
            return replace(Fitted.load(run), strategy=strategy)
        fitted = train(Plan.from_record(record))
        cluster.on_chief(save)
        return fitted


@contextmanager
def trained_again(fitted: Fitted, dataset: Dataset) -> Iterator[Fitted]:
    """An uncalibrated network with the same settings, whose memory is given back afterwards."""
    training = replace(fitted.plan.training, calibrate=False, learners=False)
    with graphs_released():
        yield fit(replace(fitted.plan.settings, fit=training), dataset, strategy=fitted.strategy)


def _open(
    run: RunDirectory,
    request: Request[Method],
    dataset: Dataset,
    new_record: Callable[[], Record],
    overwrite: bool,
) -> dict[str, Any]:
    """The record of the run that the directory holds, or else of a new one."""
    data = dataset.to_json()
    if run.has_progress and not overwrite:
        return run.check_same_run(request, data)
    if run.record.exists() and not overwrite:
        run.read_record()  # a later release's run may keep its progress elsewhere
    asked = {
        "request": request.to_json(only_changed=True),
        "method_bindings": _bindings(request.method),
    }
    run.start({**new_record(), **asked, "data": data})
    with together(AUTHOR):
        write_csv(run.skipped, Skipped._fields, dataset.skipped)
    return run.read_record()


def _bindings(method: Method) -> list[str]:
    """The settings that differ from the method's defaults, as `--gin` takes them."""
    return [f"{type(method).__name__}.{k}={v!r}" for k, v in changed_settings(method).items()]
