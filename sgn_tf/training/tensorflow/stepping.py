"""Compiles the trainer's step and the teachers' update into one graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import tensorflow as tf

from sgn_tf.training.callbacks import EMACallback
from sgn_tf.training.trainer import Trainer

# Takes that many steps, and returns the totals of their sums.
TakeSteps = Callable[[int], dict[str, tf.Tensor]]

_SILENT = keras.callbacks.Callback
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def steps_per_call(trainer: Trainer, callbacks: Sequence[keras.callbacks.Callback]) -> int:
    """A dense network's step is so short that returning to Python would be much of its cost."""
    # A `LambdaCallback` holds its hooks on the instance, as plain functions.
    watches_batches = any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(_SILENT, hook)
        for callback in callbacks
        for hook in _BATCH_HOOKS
    )
    return 50 if _loops_in_graph(trainer) and not watches_batches else 1


def compile_steps(trainer: Trainer, batches: Iterator[Any]) -> TakeSteps:
    strategy, ema = trainer.distribute_strategy, EMACallback()
    ema.set_model(trainer)

    def one_step(iterator: Iterator[Any]) -> dict[str, tf.Tensor]:
        sums = strategy.run(trainer.train_step, args=(next(iterator),))
        if trainer.teachers:
            ema.on_train_batch_end(None)
        return strategy.experimental_local_results(sums)[0]

    if not _loops_in_graph(trainer):
        alone = tf.function(one_step, autograph=False).get_concrete_function(batches)
        return lambda _: alone(batches)

    def many_steps(iterator: Iterator[Any], count: tf.Tensor) -> dict[str, tf.Tensor]:
        def body(done: tf.Tensor, totals: dict[str, tf.Tensor]) -> tuple[Any, Any]:
            return done + 1, tf.nest.map_structure(tf.add, totals, step(iterator))

        zeros = dict.fromkeys(step.structured_outputs, tf.constant(0.0))
        _, totals = tf.while_loop(lambda n, _: n < count, body, (0, zeros), parallel_iterations=1)
        return totals

    with _in_one_thread(trainer):
        step = tf.function(one_step, autograph=False).get_concrete_function(batches)
        steps = tf.function(many_steps, autograph=False).get_concrete_function(
            batches, tf.constant(1)
        )

    def take_steps(count: int) -> dict[str, tf.Tensor]:
        with _in_one_thread(trainer):
            return steps(batches, tf.constant(count))

    return take_steps


def _in_one_thread(trainer: Trainer) -> AbstractContextManager[None]:
    """Handing tiny operations to other threads takes longer than running them one by one.

    A large one still uses every core. This executor cannot span devices.
    """
    if trainer.settings.jit_compile or tf.config.get_visible_devices("GPU"):
        return nullcontext()
    return tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


def _loops_in_graph(trainer: Trainer) -> bool:
    is_small = not trainer.schedule.task.slow
    return is_small and trainer.distribute_strategy is tf.distribute.get_strategy()
