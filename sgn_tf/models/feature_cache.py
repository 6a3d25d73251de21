"""Features of a frozen pretrained backbone, computed once per example and cached."""

from __future__ import annotations

import hashlib
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import cache_directory
from sgn_tf._util.progress import progress_bar

# Maps pixels [B, H, W, 3] from 0 to 255 to features [B, F].
Extractor = Callable[[tf.Tensor], tf.Tensor]
# Positions, with their features.
Batches = Iterator[tuple[np.ndarray, np.ndarray]]

_BATCH_SIZE = 8


def cached(
    keys: Sequence[bytes], extractor_name: str, compute: Callable[[np.ndarray], Batches]
) -> np.ndarray:
    """Features [N, F] of the examples with these content keys.

    `compute` gets the positions of those that the cache lacks. Entries survive renaming,
    relabelling and another split. `extractor_name` must change whenever the features would.
    """
    with _open_cache(extractor_name) as cache:

        def stored(key: bytes) -> bytes:
            row = cache.execute("SELECT value FROM features WHERE key = ?", (key,)).fetchone()
            return row[0] if row else b""

        missing = list({key: at for at, key in enumerate(keys) if not stored(key)}.values())
        if missing:
            for positions, features in compute(np.array(missing)):
                rows = [row.astype("<f4").tobytes() for row in features]
                # Each batch is a transaction, so an interrupted run loses nothing.
                with cache:
                    cache.executemany(
                        "INSERT OR REPLACE INTO features VALUES (?, ?)",
                        zip([keys[at] for at in positions], rows, strict=True),
                    )
        values = bytearray()
        for key in keys:
            values += stored(key)
    return np.frombuffer(values, "<f4").reshape(len(keys), -1 if keys else 0)


@contextmanager
def _open_cache(extractor_name: str) -> Iterator[sqlite3.Connection]:
    folder = cache_directory() / "features"
    path = folder / f"{hashlib.sha256(extractor_name.encode()).hexdigest()[:16]}.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
            yield cache
    except (OSError, sqlite3.OperationalError) as error:
        raise SgnError(
            f"Cannot write the feature cache {path}: {getattr(error, 'strerror', None) or error}. "
            "Set SGN_CACHE_DIR to a writable folder with free space."
        ) from error
    except sqlite3.DatabaseError as error:
        raise SgnError(f"The feature cache is damaged ({error}). Delete {path}.") from error


def compiled(extractor: Extractor, is_transformer: bool) -> Extractor:
    """On a CPU, XLA speeds a transformer up and makes convolutions several times slower."""
    has_gpu = bool(tf.config.get_visible_devices("GPU"))
    use_xla = sys.platform != "darwin" if has_gpu else is_transformer  # Apple's GPUs have none
    extract = tf.function(extractor, jit_compile=use_xla, autograph=False)

    def of_full_batch(pixels: tf.Tensor) -> tf.Tensor:
        # Each other size would be compiled anew, which takes longer than the spare images do.
        spare = [(0, _BATCH_SIZE - len(pixels)), (0, 0), (0, 0), (0, 0)]
        return extract(tf.pad(pixels, spare))[: len(pixels)]

    return of_full_batch


def extracted(positions: np.ndarray, read: Extractor, extract: Extractor, title: str) -> Batches:
    read = tf.function(read, [tf.TensorSpec([None], tf.int32)], autograph=False)
    with progress_bar(title, len(positions), "image") as bar:
        for start in range(0, len(positions), _BATCH_SIZE):
            batch = np.array(positions[start : start + _BATCH_SIZE], np.int32)
            yield batch, extract(read(batch)).numpy()
            bar.update(len(batch))
