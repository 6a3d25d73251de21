"""The choice of strategy, and the little that workers must agree on."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.progress import log
from sgn_tf.data.dataset import Dataset
from sgn_tf.training.tensorflow.devices import prepare_gpus


@functools.cache
def default_strategy() -> tf.distribute.Strategy:
    """With TF_CONFIG set, this must run before any other TensorFlow operation."""
    prepare_gpus()
    if os.environ.get("TF_CONFIG"):
        log.info("Waiting for the other workers in TF_CONFIG.")
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SgnError(f"TF_CONFIG does not describe a cluster: {error}") from error
        except RuntimeError as error:
            raise SgnError(
                "With TF_CONFIG set, create the Classifier before TensorFlow runs anything else."
            ) from error
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Cluster:
    """The processes of one run. Most runs have just one."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.is_alone = not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.is_chief = self.is_alone or bool(strategy.extended.should_checkpoint)

    def collect(self, value: Any) -> list[Any]:
        """Every replica's JSON value. All workers must call this at the same point.

        A worker may exit as soon as this returns, which is not so of TensorFlow's collectives.
        """
        if self.is_alone:
            return [value]
        line = np.frombuffer(json.dumps(value).encode() + b"\n", np.uint8).astype(np.int32)
        with self.explaining_failures():
            text = self._gather(line).numpy().astype(np.uint8).tobytes()
        # A gather returns once our share is queued for sending, and an exit would lose the share.
        # A second one returns only when all have finished the first. It may be cut short in the
        # same way, which harms nobody: if a worker is really lost, the next collective fails too.
        with suppress(tf.errors.OpError):
            self._gather(line[-1:])
        return [json.loads(line) for line in text.splitlines()]

    def wait_for_all(self) -> None:
        """Must follow the last collective of a run, or a quick worker's exit fails the others."""
        self.collect(None)

    def require_same_data(self, dataset: Dataset) -> None:
        if not self.is_alone:
            splits = filter(None, (dataset.train, dataset.validation, dataset.test))
            first, *others = self.collect([split.fingerprint() for split in splits])
            require(
                all(other == first for other in others),
                "The workers read different data. Give each the same files and the same command.",
            )

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turns the failures of devices and of other workers into advice."""
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise SgnError(
                "Training ran out of memory. Lower --batch-size or --image-size, or try "
                "--mixed-precision."
            ) from error
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            if self.is_alone:
                raise
            raise SgnError(
                "Lost contact with another worker. To resume from the last checkpoint, run the "
                "same command again on every worker."
            ) from error

    @functools.cached_property
    def _gather(self) -> Callable[[np.ndarray], tf.Tensor]:
        # Called eagerly, `strategy.gather` would trace a new function each time.
        def gather(line: tf.Tensor) -> tf.Tensor:
            return self.strategy.gather(self.strategy.run(tf.identity, args=(line,)), axis=0)

        return tf.function(gather, [tf.TensorSpec([None], tf.int32)], autograph=False)

    def on_chief(self, action: Callable[[], Any]) -> Any:
        """Runs `action` on the chief. Every worker gets its JSON result, or its refusal."""
        if self.is_alone:
            return action()
        outcome = None
        if self.is_chief:
            try:
                outcome = {"result": action()}
            except SgnError as error:
                outcome = {"refusal": str(error)}
        shared = next(filter(None, self.collect(outcome)))
        if "refusal" in shared:
            raise SgnError(shared["refusal"])
        return shared["result"]
