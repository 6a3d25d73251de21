"""Finds the model that a path stands for."""

from pathlib import Path

from sgn_tf._util.errors import require
from sgn_tf.runs import exports
from sgn_tf.runs.directory import RunDirectory
from sgn_tf.runs.searches import SearchDirectory


def find_model(path: Path) -> RunDirectory | Path:
    """A finished run, or one version of an export."""
    if RunDirectory(path).record.exists() or SearchDirectory(path).record.exists():
        return finished_run(path)
    version = exports.find_version(path)
    require(
        version,
        f"{path} is neither a run directory nor an export: it has no run.json, {exports.GRAPH} "
        "or numbered version. The model comes first, then the input.",
    )
    assert version
    exports.read_metadata(version)
    return version


def finished_run(path: Path) -> RunDirectory:
    """The run at `path`, or the winning trial of the search there."""
    search = SearchDirectory(path)
    found = search.winning_run() if search.record.is_file() else RunDirectory(path)
    found.read_record()
    found.read_metrics()
    return found
