"""Commands in processes of their own, and the faults that they can meet.

Children fork from a server that has imported TensorFlow but never run it, so each starts at once.
"""

import gc
import itertools
import json
import multiprocessing
import os
import pkgutil
import resource
import signal
import socket
import sys
from dataclasses import dataclass, field

import h5py
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from sgn_tf.cli.main import main
from sgn_tf.training import loop

TIMEOUT = 300
EPOCH = "sgn_tf.training.loop.Loop._train_epoch"
STEP = "sgn_tf.training.callbacks.ProgressCallback.advance"
EVALUATION = "sgn_tf.training.loop.Loop._finish_epoch"
CHECKPOINT = "numpy.savez"
CONFIRMATION = "sgn_tf.training.tensorflow.distribute.suppress"
RESULTS = "sgn_tf.training.fitting.Fitted.save"

_SERVER = multiprocessing.get_context("forkserver")
_PRELOADED = (
    "recipe", "cli.config", "cli.train", "cli.assessment", "cli.advice", "cli.rescaling",
    "formats.joined", "formats.npz", "targets.classes.pictures", "targets.numbers.network",
    "targets.tags.network",
)  # fmt: skip
_SERVER.set_forkserver_preload([f"sgn_tf.{name}" for name in _PRELOADED] + ["pyarrow.parquet"])


def spare_the_cores():
    """Collects garbage less often, and keeps idle threads from spinning on a busy core."""
    gc.freeze()
    gc.set_threshold(20_000)
    # There is no public switch.
    config = tf.compat.v1.ConfigProto(experimental={"disable_thread_spinning": True})
    context.context()._config = config


@dataclass(frozen=True)
class Fault:
    """Something that happens in the `call`th call of `function`, counted from 1."""

    function: str
    call: int

    def install(self):
        path, _, name = self.function.rpartition(".")
        owner = pkgutil.resolve_name(path)
        original, calls = getattr(owner, name), itertools.count(1)

        def counted(*arguments, **options):
            if next(calls) == self.call:
                self.strike()
            return original(*arguments, **options)

        setattr(owner, name, counted)


@dataclass(frozen=True)
class Signal(Fault):
    """The delay counts the interpreter's calls and returns, so it is the same under any load."""

    number: int = signal.SIGKILL
    delay: int = 0

    def strike(self):
        events = itertools.count()

        def count_down(*_):
            if next(events) == self.delay:
                sys.setprofile(None)
                os.kill(os.getpid(), self.number)

        sys.setprofile(count_down)


@dataclass(frozen=True)
class FullDisk(Fault):
    """From then on, no file can grow beyond `room` bytes."""

    room: int = 0

    def strike(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.room, self.room))


@dataclass(frozen=True)
class SlowLink(Fault):
    """From then on, a relay that watches `has_begun` holds back what it carries."""

    has_begun: object = field(default_factory=_SERVER.Event)

    def strike(self):
        self.has_begun.set()


class Command:
    """A running `sgn` command."""

    def __init__(self, *arguments, fault=None, environment=None):
        self._screen, writer = _SERVER.Pipe(duplex=False)
        arguments = [str(argument) for argument in arguments]
        self._process = _SERVER.Process(
            target=_run, args=(arguments, fault, environment or {}, writer), daemon=True
        )
        self._process.start()
        writer.close()

    def wait(self):
        """The exit status, negative for a signal, and all that the command printed."""
        screen = b""
        while self._screen.poll(TIMEOUT) and (text := os.read(self._screen.fileno(), 1 << 16)):
            screen += text
        self._process.join(60)
        self.kill()
        return self._process.exitcode, screen.decode()

    def kill(self):
        self._process.kill()
        self._process.join()


def _run(arguments, fault, environment, screen):
    spare_the_cores()
    for descriptor in (1, 2):
        os.dup2(screen.fileno(), descriptor)
    sys.stdout = os.fdopen(1, "w", closefd=False)  # the old one takes the pipe for a file
    os.environ.update(environment)
    if fault:
        loop._LEAST_SECONDS_BETWEEN_CHECKPOINTS = 0  # so that it strikes at a known epoch
        fault.install()
    sys.exit(main(arguments))


def cluster(size):
    """The environment of each worker of a cluster on the loopback address."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(size)]
    workers = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in sockets]}
    for free in sockets:
        free.close()
    tasks = ({"cluster": workers, "task": {"type": "worker", "index": n}} for n in range(size))
    return [{"TF_CONFIG": json.dumps(task), "no_grpc_proxy": "127.0.0.1"} for task in tasks]


def stored_arrays(run):
    """Every array of the checkpoint and of the final model."""
    with np.load(run / "checkpoints/latest.npz") as stored:
        arrays = {name: stored[name] for name in stored if name != "progress"}
    with h5py.File(run / "model.weights.h5") as file:
        names = []
        file.visit(names.append)
        return arrays | {n: file[n][()] for n in names if isinstance(file[n], h5py.Dataset)}


def history(run):
    """The history without its timings."""
    records = map(json.loads, (run / "history.jsonl").read_text().splitlines())
    return [{k: v for k, v in record.items() if k != "seconds"} for record in records]


def assert_same_run(run, reference):
    ours, theirs = stored_arrays(run), stored_arrays(reference)
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if ours[name].tobytes() != theirs[name].tobytes()] == []
    for record, expected in zip(history(run), history(reference), strict=True):
        # A pause within an epoch changes the order in which its totals are added up.
        np.testing.assert_allclose(list(record.values()), list(expected.values()), rtol=1e-6)
    assert not list(run.rglob(".partial-*"))
