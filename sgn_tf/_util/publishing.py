"""Outputs appear whole, together with those that belong to them, and never over a person's work."""

import hashlib
import itertools
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import filelock

from sgn_tf._util.errors import SgnError
from sgn_tf._util.progress import log

PARTIAL_PREFIX = ".partial-"
# In each folder with outputs that people edit: a digest of every version that we wrote.
LEDGER = ".sgn_tf-written"

_PARTIAL = re.compile(rf"({re.escape(PARTIAL_PREFIX)}[0-9a-f]{{8}})(-.*|\.lock)?", re.DOTALL)
_SECONDS_TO_LOCK = 60


class _Group(NamedTuple):
    # Each destination's new content (None removes it), its author and whether to overwrite.
    changes: dict[Path, tuple[Path | None, str, bool]]
    partials: ExitStack
    author: str = ""
    overwrite: bool = False


_GROUP: ContextVar[_Group | None] = ContextVar("group", default=None)


@contextmanager
def together(author: str = "", *, overwrite: bool = False) -> Iterator[None]:
    """What is written or discarded inside takes effect at the end, in that order, or not at all.

    Files that people may edit have an `author`. One that is not as its author wrote it is then
    kept under another name, unless `overwrite` is set. An inner group joins the outer one.
    """
    with ExitStack() as stack:
        group = (outer := _GROUP.get()) or _Group({}, stack)
        stack.callback(_GROUP.reset, _GROUP.set(group._replace(author=author, overwrite=overwrite)))
        yield
        if outer is None:
            _publish(group)


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which replaces `destination` on success."""
    with ExitStack() as stack, _writing(destination):
        if _GROUP.get() is None:
            stack.enter_context(together())
        group = _GROUP.get()
        assert group
        partial = group.partials.enter_context(partial_in(destination.parent, destination.name))
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        group.changes[destination] = partial, group.author, group.overwrite


def discard(*paths: Path) -> None:
    """Removes those files that exist. Call it inside `together`."""
    group = _GROUP.get()
    assert group
    group.changes.update(dict.fromkeys(paths, (None, group.author, group.overwrite)))


def is_as_written(path: Path, author: str) -> bool:
    """An empty file counts too, since it holds nobody's work."""
    with suppress(OSError):
        is_empty, ledger = not path.stat().st_size, path.with_name(LEDGER)
        return is_empty or _signature(path, path.name, author) in ledger.read_bytes()
    return False


def _publish(group: _Group) -> None:
    earlier = {}
    for path, (new, author, overwrite) in group.changes.items():
        with _writing(path):
            if author and new:
                with path.with_name(LEDGER).open("ab") as ledger:
                    ledger.write(_signature(new, path.name, author))
            if author and not overwrite and path.is_file() and not is_as_written(path, author):
                _keep(path)
            if len(group.changes) > 1 and path.exists():
                earlier[path] = group.partials.enter_context(partial_in(path.parent))
                with suppress(OSError):  # not every file system has hard links
                    earlier[path].hardlink_to(path)
    # A rename can still fail, as on Windows while a spreadsheet has the file open.
    with ExitStack() as undo:
        for path, (new, _, _) in group.changes.items():
            with _writing(path):
                if new:
                    new.replace(path)
                else:
                    path.unlink(missing_ok=True)
            if path not in earlier:
                undo.callback(_remove, path)
            elif earlier[path].exists():
                undo.callback(earlier[path].replace, path)
        undo.pop_all()


def _keep(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    shutil.copy2(path, kept)
    log.info(f"{path} may hold changes of yours, so it is kept as {kept.name}.")


def _signature(content: Path, name: str, author: str) -> bytes:
    with content.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(ascii([name, author]).encode()))
    return f"{digest.hexdigest()}\n".encode()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # of a progress bar
        raise
    except OSError as error:
        # HDF5 fills `strerror` with a page of its own state.
        reason = os.strerror(error.errno) if error.errno else error
        raise SgnError(f"Cannot write {path}: {reason}.") from error


@contextmanager
def partial_in(folder: Path, name: str = "") -> Iterator[Path]:
    """A hidden path that ends in `name`, for a file or folder which the caller renames when whole.

    A lock marks it as in use. The system frees the locks of a killed process, so what that left
    in `folder` can be told from another's work in progress, and is removed here.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _remove_leftovers(folder)
    stem = f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}"
    partial, lock = folder / f"{stem}-{name}", folder / f"{stem}.lock"
    with ExitStack() as stack:
        stack.callback(_remove, partial, lock)
        with suppress(NotImplementedError):  # where there are no locks, nothing is removed either
            stack.enter_context(filelock.FileLock(lock))
        yield partial


def _remove_leftovers(folder: Path) -> None:
    for path in folder.glob(f"{PARTIAL_PREFIX}*"):
        if not (found := _PARTIAL.fullmatch(path.name)):
            continue
        lock = folder / f"{found[1]}.lock"
        with suppress(OSError, NotImplementedError):  # as when the lock is held
            # A new lock may not have been taken yet.
            if path != lock or time.time() - lock.stat().st_mtime > _SECONDS_TO_LOCK:
                with filelock.FileLock(lock, blocking=False):
                    _remove(path)
                _remove(lock)


def _remove(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()
