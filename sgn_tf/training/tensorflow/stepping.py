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
        names: list[str] = []

        # Traced in place, since a call of a function would rule out `_in_one_thread`.
        def body(done: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            sums = one_step(iterator)
            names[:] = sums
            return done + 1, totals + tf.stack([*sums.values()])

        shapes = tf.TensorShape([]), tf.TensorShape(None)
        _, totals = tf.while_loop(
            lambda n, _: n < count, body, (0, 0.0), shape_invariants=shapes, parallel_iterations=1
        )
        return dict(zip(names, tf.unstack(totals, len(names)), strict=True))

    def traced() -> Any:
        return tf.function(many_steps, autograph=False).get_concrete_function(
            batches, tf.constant(1)
        )

    is_serial = not (trainer.settings.jit_compile or tf.config.get_visible_devices("GPU"))
    with _in_one_thread(is_serial):
        steps = traced()
    if is_serial and _calls_functions(steps.graph):
        is_serial, steps = False, traced()

    def take_steps(count: int) -> dict[str, tf.Tensor]:
        with _in_one_thread(is_serial):
            return steps(batches, tf.constant(count))

    return take_steps


def _in_one_thread(is_wanted: bool) -> AbstractContextManager[None]:
    """Handing tiny operations to other threads takes longer than running them one by one.

    A large one still uses every core. This executor cannot span devices, and each call of a
    function inside the graph waits for a further thread, which never comes on a single core.
    """
    if not is_wanted:
        return nullcontext()
    return tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


def _calls_functions(graph: tf.Graph) -> bool:
    """Whether its loop does. The branches of a `cond` are functions too."""
    nodes = (node for body in graph.as_graph_def().library.function for node in body.node_def)
    return any(a.HasField("func") or a.list.func for node in nodes for a in node.attr.values())


def _loops_in_graph(trainer: Trainer) -> bool:
    is_small = not trainer.schedule.task.slow
    return is_small and trainer.distribute_strategy is tf.distribute.get_strategy()
