"""What a step's time depends on: input, classes and rows. Run it on an idle machine.

python -m benchmarks.step_costs [--parts input classes rows profile]
"""

import argparse
import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.results import markdown
from sgn_tf._util.startup import start_tensorflow

start_tensorflow()

import tensorflow as tf  # noqa: E402

from benchmarks.profiling import operation_seconds  # noqa: E402
from sgn_tf import Dataset, load_dataset, methods  # noqa: E402
from sgn_tf.methods import Method  # noqa: E402
from sgn_tf.ops.gaussian import closed_form_nll  # noqa: E402
from sgn_tf.ops.simplex import ilr, smooth  # noqa: E402
from sgn_tf.runs.request import Request  # noqa: E402
from sgn_tf.runs.settings import ModelOptions, Training  # noqa: E402
from sgn_tf.training.plan import Plan  # noqa: E402
from sgn_tf.training.tensorflow.pipeline import training_batches  # noqa: E402
from sgn_tf.training.tensorflow.stepping import TakeSteps, compile_steps  # noqa: E402
from sgn_tf.training.trainer import Trainer  # noqa: E402

RNG = np.random.default_rng(0)


def prepared(method: Method, backbone: str, data: Dataset) -> tuple[Trainer, Iterator[Any]]:
    strategy = tf.distribute.get_strategy()
    plan = Plan.choose(
        Request(method, ModelOptions(backbone=backbone), Training(batch_size=128)), data
    )
    batches = training_batches(
        data.train,
        plan.architecture.encoder,
        plan.training,
        num_views=method.num_views,
        first_step=0,
        strategy=strategy,
    )
    return plan.build_trainer(data.train.labels, strategy), batches


def alternating(works: list[Callable[[], object]], rounds: int = 7) -> np.ndarray:
    """Median seconds of each, after one call that is not counted."""
    seconds = np.zeros((rounds + 1, len(works)))
    for turn, (number, work) in itertools.product(range(rounds + 1), enumerate(works)):
        started = time.perf_counter()
        work()
        seconds[turn, number] = time.perf_counter() - started
    return np.median(seconds[1:], axis=0)


def jpeg_files(folder: Path) -> Dataset:
    for number in range(2560):
        (folder / str(number % 10)).mkdir(exist_ok=True)
        coarse = Image.fromarray(RNG.integers(256, size=(8, 8, 3), dtype=np.uint8))
        coarse.resize((32, 32)).save(folder / str(number % 10) / f"{number}.jpg")
    return load_dataset(folder, validation_fraction=0)


def waiting_for_input(data: Dataset) -> str:
    rows = []
    for backbone, steps in (("cnn4", 100), ("wrn-28-2", 5)):
        trainer, batches = prepared(methods.SGN(), backbone, data)
        step = tf.function(trainer.train_step, autograph=False, reduce_retracing=True)
        moments = []
        for _ in range(steps + 2):
            started = time.perf_counter()
            batch = next(batches)
            arrived = time.perf_counter()
            step(batch)["loss"].numpy()
            moments.append([arrived - started, time.perf_counter() - started])
        waiting, total = np.sum(moments[2:], axis=0)
        rows.append([f"`{backbone}`", f"{waiting / total:.1%}"])
    return markdown(["Backbone", "Waiting for JPEG files"], rows)


def loss_against_classes() -> str:
    @tf.function(autograph=False)
    def loss(targets: tf.Tensor, mean: tf.Tensor, factor: tf.Tensor) -> Any:
        losses = closed_form_nll(ilr(smooth(targets, 0.001)), mean, factor)
        return tf.gradients(losses, [mean, factor])

    def measure(classes: int) -> list[str]:
        targets = tf.one_hot(RNG.integers(classes, size=128), classes)
        arguments = targets, *tf.random.normal([2, 128, classes - 1])
        (seconds,) = alternating([lambda: [loss(*arguments) for _ in range(200)]])
        graph = loss.get_concrete_function(*arguments).graph
        tensors = [output for operation in graph.get_operations() for output in operation.outputs]
        size = sum((t.shape.num_elements() or 0) * t.dtype.size for t in tensors)
        return [f"{classes:,}", f"{1000 * seconds / 200:.2f}", f"{size / 2**20:.1f}"]

    header = ["Classes", "Loss and gradient, ms", "All its tensors, MB"]
    return markdown(header, [measure(classes) for classes in (100, 300, 1000)])


def state_against_rows() -> str:
    sizes, rows = (50_000, 1_000_000), []
    tables = [
        load_dataset(RNG.standard_normal((n, 32), np.float32), np.arange(n) % 10) for n in sizes
    ]
    for method in (methods.SGN(), methods.ELR(), methods.SOP(), methods.NAL()):
        steps = [compile_steps(*prepared(method, "mlp", data)) for data in tables]
        seconds = alternating([functools.partial(take, 200) for take in steps])
        rows.append([f"`{method.name}`", *(f"{1000 * value / 200:.2f}" for value in seconds)])
    return markdown(["Step, ms", *(f"{size:,} rows" for size in sizes)], rows)


def profile() -> str:
    def top(take_steps: TakeSteps, calls: int, steps: int) -> str:
        take_steps(1)
        seconds = operation_seconds(lambda: [take_steps(steps) for _ in range(calls)])
        shares = [(kind, value / seconds.total()) for kind, value in seconds.most_common(6)]
        return ", ".join(
            f"{kind.removeprefix('_Mkl').removeprefix('Native')} {share:.0%}"
            for kind, share in shares
        )

    features = load_dataset(RNG.standard_normal((12_800, 384), np.float32), np.arange(12_800) % 10)
    images = load_dataset(
        RNG.integers(256, size=(2560, 32, 32, 3), dtype=np.uint8), np.arange(2560) % 10
    )
    work = {"mlp": (features, 1, 200), "cnn4": (images, 20, 1), "wrn-28-2": (images, 2, 1)}
    rows = [
        [f"`{backbone}`", top(compile_steps(*prepared(methods.SGN(), backbone, own)), *counts)]
        for backbone, (own, *counts) in work.items()
    ]
    return markdown(["Backbone", "Kernel time of an SGN step"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = ["input", "classes", "rows", "profile"]
    parser.add_argument("--parts", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as folder:
        files = jpeg_files(Path(folder))
        parts = {
            "input": functools.partial(waiting_for_input, files),
            "classes": loss_against_classes,
            "rows": state_against_rows,
            "profile": profile,
        }
        for name in chosen:
            print(parts[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
