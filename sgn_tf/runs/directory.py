"""The run directory: its files, its lock and the record that says what it holds."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from sgn_tf._util.commands import command_line
from sgn_tf._util.errors import Advised, SgnError, require
from sgn_tf._util.files import read_json, read_versioned, to_json, write_json, write_text
from sgn_tf._util.publishing import PARTIAL_PREFIX, discard, together
from sgn_tf.runs.attachments import attached, detached
from sgn_tf.runs.migrations.records import upgrade_run
from sgn_tf.runs.reading import Reading
from sgn_tf.runs.request import Request, describe_change, flattened

FORMAT_VERSION = 3
_RECORD_PARTS = ("class_names", "settings", "preprocessing", "request", "data")
AUTHOR = "run"  # of the files in a run or search that people may edit
_AUDIT_FILES = (
    "labels.csv", "review.html", "summary.json", "spot_check.csv", "issues.csv", "unlabelled.csv",
    "annotators.csv",
)  # fmt: skip
_RESERVED: ContextVar[Path | None] = ContextVar("reserved", default=None)

Record = dict[str, Any]


class RunDirectory:
    def __init__(self, path: str | Path, is_bare: bool = False) -> None:
        """A folder that `is_bare` holds the files of an audit itself, and no run."""
        require(
            not re.match(r"\w{2,}:/", str(path)),
            "A run directory must be a folder, not an address. Mount the bucket and name its path.",
        )
        self.path = Path(path).expanduser()
        self.record = self.path / "run.json"
        self.config = self.path / "config.gin"
        self.saved = self.path / "review" / "decisions.csv"  # a person's work, so never removed
        self.history = self.path / "history.jsonl"
        self.checkpoint = self.path / "checkpoints" / "latest.npz"
        self.tensorboard = self.path / "tensorboard"
        self.weights = self.path / "model.weights.h5"
        self.opinions = self.path / "opinions.npz"
        self.blend = self.path / "blend.npz"
        self.curves = self.path / "curves.png"
        self.skipped = self.path / "skipped.csv"
        self.metrics = self.path / "metrics.json"
        self.baseline = self.path / "baseline"
        self.frozen = self.path / "frozen"
        self.comparison = self.path / "comparison.json"
        self.evaluation = self.path / "evaluation.png"
        is_inner = self.path.resolve().name == "audit" and not self.skipped.exists()
        is_bare = is_bare or ((self.path / "review.npz").is_file() and not is_inner)
        self.audit = self.path if is_bare else self.path / "audit"
        self.evidence = self.audit / "evidence.npz"
        self.outset = self.audit / "review.npz"
        self.audited_rows = self.audit / "rows.json"
        self.decided = self.audit / "decided.json"
        self.outdated = self.audit / ".outdated"  # marks evidence of a model before it grew
        self.reports = [self.skipped, *(self.audit / name for name in _AUDIT_FILES)]

    @classmethod
    def with_audit(cls, path: str | Path) -> RunDirectory:
        """`path` may also be a run's folder of audit files."""
        run = cls(path)
        if not run.audited_rows.is_file() and run.path.resolve().name == "audit":
            run = cls(run.path.resolve().parent)
        require(run.audited_rows.is_file(), f"{path} holds no audit. Make one with sgn audit.")
        return run

    @classmethod
    def for_check(cls, path: str | Path) -> RunDirectory:
        folder, usual = cls(path, is_bare=True), cls(path)
        is_runs = usual.audit != usual.path and (
            usual.audited_rows.exists() or folder.outset.exists()
        )
        require(
            not (folder.record.exists() or is_runs),
            f"{path} belongs to a run or its audit. Choose another --output.",
        )
        return folder

    @property
    def test_audit(self) -> RunDirectory:
        return RunDirectory(self.path / "test_audit", is_bare=True)

    @property
    def finished(self) -> bool:
        return self.record.exists() and self.metrics.exists()

    @property
    def has_progress(self) -> bool:
        return self.record.exists() and (
            self.finished or self.checkpoint.exists() or RunDirectory(self.frozen).has_progress
        )

    def reading(self) -> Reading:
        """What reading decided for the run, or nothing if it has not begun."""
        return Reading(**self.read_record()["data"]["reading"]) if self.has_progress else Reading()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds an operating-system lock, which ends with its process however that ends."""
        if _RESERVED.get() == self.path.resolve():
            yield
            return
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise SgnError(
                f"Another process is using the run directory {self.path}. "
                "Wait for it to end, or choose another --run-dir."
            ) from None
        except OSError as error:
            raise SgnError(f"Cannot use {self.path} as a run directory: {error}.") from error
        try:
            for folder in (self.path, self.checkpoint.parent):
                for left_by_a_kill in filter(Path.is_file, folder.glob(f"{PARTIAL_PREFIX}*")):
                    left_by_a_kill.unlink()
            yield
        finally:
            lock.release()

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Holds the lock through several steps, which may each ask for it."""
        with self.locked():
            token = _RESERVED.set(self.path.resolve())
            try:
                yield
            finally:
                _RESERVED.reset(token)

    def start(self, record: Record) -> None:
        """Begins a run, removing the results of any earlier one."""
        # The mark of completion goes first, so that a kill here leaves no false result.
        results = [self.metrics, self.checkpoint, self.weights, self.history, self.curves]
        results += [self.opinions, self.comparison, self.blend, self.evaluation, self.outdated]
        reports = [*self.reports, *self.test_audit.reports]
        for own in (self, self.test_audit):
            results += [own.audited_rows, own.evidence, own.outset, own.decided]
        folders = [p for p in (self.baseline, self.frozen) if RunDirectory(p).record.exists()]
        folders.append(self.tensorboard)
        if not self.record.exists():
            self._require_none_of([*results, *reports, self.config, *folders], "training")
        with together():
            discard(*results)
            with together(AUTHOR):
                discard(*reports, self.config)
        for folder in filter(Path.exists, folders):
            shutil.rmtree(folder)
        packages = ("sgn-tf", "tensorflow", "keras", "tensorflow-probability", "numpy")
        versions = {package: metadata.version(package) for package in packages}
        self.write_record({"format_version": FORMAT_VERSION, **record, "versions": versions})

    def write_record(self, record: Record) -> None:
        write_json(self.record, detached(record, self.path))

    def require_room_for_audit(self) -> None:
        """Refuses a folder whose files of an audit's names are the user's own."""
        if not (self.record.exists() or self.audited_rows.exists()):
            self._require_none_of(
                [*self.reports, self.evidence, self.outset, self.decided], "the audit"
            )

    def _require_none_of(self, paths: list[Path], writer: str) -> None:
        flag = "--output" if self.audit == self.path else "--run-dir"
        for path in filter(Path.exists, paths):
            raise SgnError(
                f"{self.path} is not a run directory, and {writer} would replace its "
                f"{path.name}. Choose another {flag}."
            )

    def read_record(self) -> Record:
        require(self.record.is_file(), f"{self.path} is not a run directory: it has no run.json.")
        record = read_versioned(self.record, FORMAT_VERSION, upgrade_run)
        missing = [part for part in _RECORD_PARTS if part not in record]
        require(not missing, f"{self.record} is damaged: it lacks {', '.join(missing)}.")
        return attached(record, self.path)

    def read_metrics(self) -> Record:
        require(
            self.finished,
            f"The run in {self.path} has not finished. "
            f"Continue it with: {command_line('train', '--run-dir', self.path)}",
        )
        return read_json(self.metrics)

    def read_history(self) -> list[Record]:
        lines = self.history.read_bytes().splitlines() if self.history.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise SgnError(f"Cannot read {self.history}: {error}.") from error

    def write_history(self, history: list[Record]) -> None:
        write_text(self.history, "".join(to_json(epoch) + "\n" for epoch in history))

    def check_same_run(self, request: Request | None, data: Record) -> Record:
        """Returns the stored record, or names what differs from it.

        Requests are compared, not the values derived from them, so that a run still resumes
        under a release with other rules for defaults.
        """
        record = self.read_record()
        asked, used = flattened(record["request"]), flattened(record["settings"])
        changes = request.changes(asked, used) if request else []
        if data_changes := [
            f"the {part} data changed"
            for part, fingerprint in data["fingerprints"].items()
            if fingerprint != record["data"]["fingerprints"].get(part)
        ]:
            # Options count only as the likely cause: the same data may move to another path.
            before = record["data"]["options"]
            changes += data_changes + [
                describe_change(f"load_dataset.{name}", before.get(name), data["options"].get(name))
                for name in before | data["options"]
                if (before.get(name) or None) != (data["options"].get(name) or None)
            ]
        refuse_changes(self.path, "run", changes)
        return record


def refuse_changes(folder: Path, kind: str, changes: list[str]) -> None:
    if changes:
        raise Advised(
            f"{folder} holds a different {kind}: {'; '.join(changes)}.",
            f"Choose another --run-dir, or pass --overwrite to replace that {kind}.",
        )
