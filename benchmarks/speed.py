"""Step times of our SGN and CE, stock Keras and a plain SGN.

    python -m benchmarks.speed [--backbones mlp cnn4 wrn-28-2] [--rounds 7] [--beside NAME...]

Each contender has its own process, and they take turns, one short epoch at a time. Times are
CPU seconds, summed over threads.
"""

import argparse
import math
import multiprocessing
import os
import time
from multiprocessing.connection import Connection
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.memory import peak_megabytes
from benchmarks.results import markdown
from sgn_tf._util.startup import start_tensorflow

start_tensorflow()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402
from tensorflow.python.util import _pywrap_util_port  # noqa: E402

from benchmarks.contenders import (  # noqa: E402
    BATCH_SIZE,
    BFLOAT16,
    CLASSES,
    CONTENDERS,
    WITH_STOCK_SETTINGS,
    network,
)

# The shape of an input, and the steps in a turn.
WORK = {"mlp": ((384,), 200), "cnn4": ((32, 32, 3), 12), "wrn-28-2": ((32, 32, 3), 2)}


class TakeTurns(keras.callbacks.Callback):
    """Waits before each epoch, and reports its seconds and the process's peak megabytes."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._pipe.recv()
        self._started = time.process_time()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        seconds = time.process_time() - self._started
        self._pipe.send((seconds, peak_megabytes()))


def contend(name: str, backbone: str, pipe: Connection) -> None:
    (shape, steps), rng = WORK[backbone], np.random.default_rng(0)
    x = rng.standard_normal((steps * BATCH_SIZE, *shape), np.float32)
    CONTENDERS[name](backbone, x, rng.integers(CLASSES, size=len(x)), [TakeTurns(pipe)])


def race(backbone: str, names: list[str], rounds: int) -> dict[str, np.ndarray]:
    """For each contender, seconds per step and peak megabytes in each round."""
    context, pipes, workers = multiprocessing.get_context("spawn"), {}, []
    for name in names:
        pipes[name], theirs = context.Pipe()
        workers.append(context.Process(target=contend, args=(name, backbone, theirs), daemon=True))
        # TensorFlow makes its own choice for any value but true or false.
        stock = {"TF_ENABLE_ONEDNN_OPTS": "default"} if name in WITH_STOCK_SETTINGS else {}
        with mock.patch.dict(os.environ, stock):
            workers[-1].start()
        theirs.close()
        pipes[name].send(None)  # the first epoch traces, and is not counted
    for pipe in pipes.values():
        pipe.recv()
    turns: dict[str, list[Any]] = {name: [] for name in pipes}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            time.sleep(0.2)  # the last contender's threads spin for a moment
            pipe.send(None)
            turns[name].append(pipe.recv())
    for worker in workers:
        worker.kill()
    return {name: np.array(found) / [WORK[backbone][1], 1] for name, found in turns.items()}


def step_flops(backbone: str) -> int:
    """Two networks forwards, and gradients of the student's weights and later layers' inputs."""
    layers = network(backbone, WORK[backbone][0], CLASSES).layers
    products = [layer for layer in layers if hasattr(layer, "kernel")]
    uses = [math.prod(p.kernel.shape) * math.prod(p.output.shape[1:-1]) for p in products]
    return 2 * BATCH_SIZE * (4 * sum(uses) - uses[0])


def peak_flops() -> float:
    matrix, square = tf.random.normal([2048, 2048]), tf.function(lambda m: m @ m)
    seconds = []
    for _ in range(4):
        started = time.process_time()
        square(matrix).numpy()
        seconds.append(time.process_time() - started)
    return 2 * 2048**3 / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbones", nargs="+", choices=list(WORK), default=list(WORK))
    parser.add_argument("--rounds", type=int, default=7)
    usual = [name for name in CONTENDERS if name not in ("Our SGN", BFLOAT16)]
    parser.add_argument("--beside", nargs="+", choices=[*usual, BFLOAT16], default=usual)
    arguments = parser.parse_args()
    names = ["Our SGN", *arguments.beside]

    def spread(values: np.ndarray) -> str:
        form = ".2f" if np.median(values) < 10 else ",.0f"
        return f"{np.median(values):{form}} ({values.min():{form}}–{values.max():{form}})"

    peak, columns = peak_flops(), []
    for backbone in arguments.backbones:
        turns = race(backbone, names, arguments.rounds)
        seconds = {name: found[:, 0] for name, found in turns.items()}
        column = {f"{name}, ms": spread(1000 * values) for name, values in seconds.items()}
        ours = seconds.pop("Our SGN")
        column |= {f"Our SGN / {name}": spread(ours / values) for name, values in seconds.items()}
        share = step_flops(backbone) / np.median(ours) / peak
        column["Our SGN's share of the peak"] = f"{share:.0%}"
        column |= {f"{name}, peak MB": f"{found[-1, 1]:,.0f}" for name, found in turns.items()}
        columns.append(column)
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    print(markdown(["", *(f"`{name}`" for name in arguments.backbones)], rows))
    print(f"\nPeak: {peak / 1e9:.0f} GFLOPS a core. oneDNN: {_pywrap_util_port.IsMklEnabled()}.")


if __name__ == "__main__":
    main()
