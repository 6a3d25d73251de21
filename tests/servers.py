"""Small audits from given probabilities, and servers of their reviews on loopback."""

import http.client
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
from waitress import wasyncore

from sgn_tf.cli.main import main
from sgn_tf.review.server.hosting import hosted
from sgn_tf.runs.directory import RunDirectory
from tests.audits import write_rows

NAMES = ["cat", "dog", "owl"]


def audited(folder, rows=240, names=NAMES, first=0, extra=(), flags=()):
    """Audits `folder`/t.csv into `folder`/run, and returns the true labels by id.

    Every seventh label is wrong. `extra` holds further lines, and rows before `first` are left out.
    """
    random, truth = np.random.default_rng(0), np.arange(rows) % len(names)
    x = (4 * np.eye(len(names))[truth] + random.normal(size=(rows, len(names)))).round(3)
    given = (truth + (np.arange(rows) % 7 == 0)) % len(names)
    lines = [[f"r{r}", *x[r], names[given[r]]] for r in range(first, rows)]
    lines += [[name, *x[like], label] for name, like, label in extra]
    header = ["id", *(f"x{k}" for k in range(len(names)))]
    write_rows(folder / "t.csv", [[*header, "label"], *lines])
    write_rows(folder / "test.csv", [[*header, "label"], *(["t", *x[r], "cat"] for r in (3, 6, 9))])
    odds = np.exp(0.6 * np.array([line[1:-1] for line in lines]))
    np.save(folder / "p.npy", odds / odds.sum(axis=1, keepdims=True))
    words = ["--data", folder / "t.csv", "--id-column", "id", "--probabilities", folder / "p.npy"]
    words += ["--labels-from", "judgement", "--held-out", "--run-dir", folder / "run", *flags]
    assert main(["audit", *map(str, words)]) == 0
    return {f"r{r}": names[k] for r, k in enumerate(truth)}


@contextmanager
def served(path, **options):
    with hosted(RunDirectory.with_audit(path), **options) as review:
        (thread := threading.Thread(target=review.server.run)).start()
        try:
            yield review
        finally:
            review.server.task_dispatcher.shutdown()
            review.server.trigger.pull_trigger(lambda: wasyncore.close_all(review.server._map))
            thread.join()


@contextmanager
def started(path):
    """The command in a process of its own, where TensorFlow cannot be imported, and its address."""
    program = "import sys; sys.modules.update(tensorflow=None, keras=None)\n"
    program += "from sgn_tf.cli.main import main; sys.exit(main())"
    words = [sys.executable, "-c", program, "review", path, "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


def ask(address, body=None, **headers):
    """The status, and the answer."""
    parts, data = urlsplit(address), None if body is None else json.dumps(body)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        path = address.partition(parts.netloc)[2]
        headers = {"Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", path, data, headers)
        answer = connection.getresponse()
        content, is_json = answer.read(), answer.getheader("Content-Type") == "application/json"
    finally:
        connection.close()
    return answer.status, json.loads(content) if is_json else content


def decide(address, labels, since=None):
    """`labels` holds by row a class, None to drop it, or False to clear its decision."""
    since = ask(f"{address}decisions")[1]["version"] if since is None else since
    changes = [[row, label, True, []] for row, label in labels.items()]
    return ask(f"{address}decisions", {"since": since, "changes": changes})[0]


def decisions_at(address):
    changes = ask(f"{address}decisions")[1]["changes"]
    return {row: label for row, label, *_ in changes if label is not False}
