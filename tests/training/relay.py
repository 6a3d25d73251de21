"""A slow link between two workers on the loopback address."""

import json
import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress

from tests.training.processes import cluster

DELAY = 1.0  # seconds; longer than a worker takes to exit


@contextmanager
def cluster_with_slow_answers(is_slow):
    """Two workers' environments.

    Once the event is set, the second worker's answers reach the chief late. Those still under way
    when it exits are lost, like those that a busy process has not yet sent.
    """
    with socket.create_server(("127.0.0.1", 0)) as relay:
        chief, other = cluster(2)
        config = json.loads(chief["TF_CONFIG"])
        workers = config["cluster"]["worker"]
        port = int(workers[1].rpartition(":")[2])
        workers[1] = f"127.0.0.1:{relay.getsockname()[1]}"
        _in_background(_accept, relay, port, is_slow)
        try:
            yield [chief | {"TF_CONFIG": json.dumps(config)}, other]
        finally:
            relay.shutdown(socket.SHUT_RDWR)  # wakes `accept`


def _in_background(function, *arguments):
    def run():
        with suppress(OSError):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()


def _accept(relay, port, is_slow):
    while True:
        _in_background(_connect, relay.accept()[0], port, is_slow)


def _connect(chief, port, is_slow):
    with chief, socket.create_connection(("127.0.0.1", port)) as other:
        answers = queue.SimpleQueue()
        _in_background(_forward, chief, other)
        _in_background(_deliver, answers, chief)
        try:
            while data := other.recv(1 << 16):
                answers.put((time.monotonic() + DELAY * is_slow.is_set(), data))
        finally:
            answers.put(None)
            chief.shutdown(socket.SHUT_RDWR)


def _forward(source, target):
    while data := source.recv(1 << 16):
        target.sendall(data)


def _deliver(answers, target):
    for due, data in iter(answers.get, None):
        time.sleep(max(0, due - time.monotonic()))
        target.sendall(data)
