"""Reopens a finished run for more epochs. Its model stays usable until the longer one is whole."""

from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.files import write_text
from sgn_tf._util.publishing import discard
from sgn_tf._util.validation import check_number
from sgn_tf.data.dataset import Dataset
from sgn_tf.noise.consensus import with_consensus
from sgn_tf.runs.directory import Record, RunDirectory
from sgn_tf.runs.request import Request
from sgn_tf.training.tensorflow.distribute import Cluster

LENGTHENING = "is_being_lengthened"  # a key of the record


def lengthen(
    run: RunDirectory | None, epochs: int, request: Request, dataset: Dataset, cluster: Cluster
) -> None:
    """The run keeps its other settings, also those that were derived from its first length."""
    check_number("more_epochs", epochs, 1, 1e6, whole=True)
    if run is None or not run.has_progress:
        raise SgnError("There is no run to lengthen. Give the --run-dir of a finished one.")
    data = with_consensus(dataset, quietly=True).to_json()
    cluster.on_chief(lambda: _reopen(run, epochs, request, data))


def _reopen(run: RunDirectory, epochs: int, request: Request, data: Record) -> None:
    with run.locked():
        record = run.check_same_run(request, data)
        done = run.read_metrics()["epochs"]
        require(
            run.checkpoint.exists(),
            f"The run in {run.path} cannot be lengthened, because {run.checkpoint} is gone.",
        )
        # An interrupted lengthening may have got further.
        further = len(run.read_history()) - done
        require(
            epochs >= further,
            f"The run in {run.path} is already {further} epochs longer. Ask for at least as many.",
        )
        record["settings"]["fit"]["epochs"] = done + int(epochs)
        run.write_record(record | {LENGTHENING: True})


def end_lengthening(run: RunDirectory, record: Record) -> None:
    if record.get(LENGTHENING):
        discard(run.comparison, run.evaluation)
        if run.evidence.exists():
            write_text(run.outdated, "")
        run.write_record({name: value for name, value in record.items() if name != LENGTHENING})
