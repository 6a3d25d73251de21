"""A finished run: its model, its predictions and its files."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import write_json
from sgn_tf._util.plots import plot_curves
from sgn_tf._util.publishing import atomic_path
from sgn_tf.data.dataset import Examples
from sgn_tf.data.inputs import Inputs, schema_of
from sgn_tf.data.options import ReadOptions
from sgn_tf.estimates.opinions import Opinions, load_opinions
from sgn_tf.learners.problem import Matrix
from sgn_tf.models.building import building
from sgn_tf.runs.directory import Record, RunDirectory
from sgn_tf.runs.reading import Reading
from sgn_tf.training.blending import Blend
from sgn_tf.training.evaluation import Predictor, collapse_warnings
from sgn_tf.training.plan import Plan
from sgn_tf.training.tensorflow.pipeline import OrderedBatches

# A key of the metrics, where the frozen model beat the fine-tuned one and is served in its place.
PASSED_OVER = "fine_tuned"


@dataclass(frozen=True)
class Fitted:
    plan: Plan
    model: keras.Model  # the network, from encoded inputs to logits
    history: list[Record]
    metrics: Record  # a run's last steps add to it, since a copy would trace its models again
    early_opinions: Mapping[str, Opinions]  # by the fingerprint of each split
    # By which new data is read as the training data was.
    options: ReadOptions = field(default_factory=ReadOptions)
    strategy: tf.distribute.Strategy | None = None
    blend: Blend | None = None
    reading: Reading = field(default_factory=Reading)  # of the training data

    @classmethod
    def load(cls, run: RunDirectory) -> Fitted:
        record, metrics = run.read_record(), run.read_metrics()
        if PASSED_OVER in metrics:
            frozen = cls.load(RunDirectory(run.frozen))
            return replace(frozen, history=run.read_history(), metrics=metrics)
        plan = Plan.from_record(record)
        model = plan.build_model(None, metrics["logit_scale"])
        try:
            model.load_weights(run.weights)
        except (OSError, ValueError) as error:
            raise SgnError(f"Cannot read the model in {run.weights}: {error}") from error
        opinions, known = load_opinions(run.opinions), of_data(plan, record["data"])
        blend = Blend.load(run.blend) if "network_share" in metrics else None
        return cls(plan, model, run.read_history(), metrics, opinions, blend=blend, **known)

    def save(self, run: RunDirectory) -> None:
        if PASSED_OVER not in self.metrics:
            self._save_model(run)
        plot_curves({self.plan.method.name: self.history}, run.curves, self.plan.target.goal[0])
        write_json(run.metrics, self.metrics)

    def _save_model(self, run: RunDirectory) -> None:
        with atomic_path(run.weights) as partial:
            # HDF5 prints tracebacks when the disk fills up, so its room is tried first.
            partial.write_bytes(
                bytes(4 * self.model.count_params() + 4096 * len(self.model.weights))
            )
            self.model.save_weights(partial)
        if self.blend:
            self.blend.save(run.blend)

    @property
    def logit_scale(self) -> float:
        return self.metrics["logit_scale"]

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.plan.architecture.encoder.shape

    @property
    def learns_features(self) -> bool:
        """Whether the network makes features of its own, from pixels or by fine-tuning."""
        architecture = self.plan.architecture
        return architecture.options.fine_tune or architecture.backbone.reads == "images"

    @functools.cached_property
    def served(self) -> keras.Model:
        """From encoded inputs to `Target.served`: the network, with any learners."""
        if not self.blend:
            return self.model
        # The first use may be inside a traced function, in which no layer can be made.
        with tf.init_scope(), building(0):
            inputs = keras.Input(self.input_shape)
            rows = keras.layers.Flatten()(self.plan.architecture.standardized(inputs))
            parts = self.model(inputs), rows, self.blend.learners, self.blend.mixing
            return keras.Model(inputs, self.plan.target.served(*parts))

    def remarks(self, inputs: Sequence[Inputs]) -> list[str]:
        """What an audit of these inputs must say of the model."""
        return [*self.plan.architecture.encoder.remarks(inputs), *collapse_warnings(self.metrics)]

    def features(self, inputs: Inputs) -> Matrix:
        return self.plan.architecture.features(inputs)

    def logits(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Of the served model, in order, a batch at a time."""
        return self._predictor.batches(self._batches(inputs))

    def network_logits(self, inputs: Inputs) -> Iterator[np.ndarray]:
        return self._network_predictor.batches(self._batches(inputs))

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        """Or whatever else the target's predictions are."""
        found = np.concatenate(list(self.logits(inputs)))
        return softmax(found, axis=1) if self.plan.target.gives_logits else found

    def held_out(self, split: Examples) -> Mapping[str, np.ndarray] | None:
        """Each learner's logits from a fit that never saw the row, if this run has them."""
        return self.blend.held_out.get(split.fingerprint()) if self.blend else None

    def held_out_probabilities(self, split: Examples) -> np.ndarray:
        """`probabilities`, but with the learners' held-out logits wherever they saw the labels."""
        if (found := self._answered.get(split)) is not None:
            return found
        if self.blend and (scores := self.held_out(split)):
            outputs = np.concatenate([*self.network_logits(split.inputs)])
            weighed = {name: scores[name] for name in self.blend.learners}
            found = self.plan.target.blended(outputs, weighed, self.blend.mixing)
        else:
            found = self.probabilities(split.inputs)
        return self._answered.setdefault(split, found)

    @functools.cached_property
    def _answered(self) -> WeakKeyDictionary[Examples, np.ndarray]:
        return WeakKeyDictionary()

    def _batches(self, inputs: Inputs) -> OrderedBatches:
        encoder, batch_size = self.plan.architecture.encoder, self.plan.training.batch_size
        return OrderedBatches(inputs, encoder, batch_size or 1, tf.distribute.get_strategy())

    @functools.cached_property
    def _predictor(self) -> Predictor:
        if not self.blend:
            return self._network_predictor
        return Predictor(self.served, tf.distribute.get_strategy())

    @functools.cached_property
    def _network_predictor(self) -> Predictor:
        return Predictor(self.model, tf.distribute.get_strategy())


def of_data(plan: Plan, data: Record) -> Record:
    """The fields of `Fitted` that come from a record's `data`."""
    reading = Reading(**data["reading"], is_models=True)
    options = ReadOptions(
        id_column=data["options"].get("id_column"),
        schema=schema_of(plan.architecture.encoder.served()),
        reading=Reading(verbatim=reading.verbatim),
    )
    return {"options": options, "reading": reading}
