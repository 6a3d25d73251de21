"""Features of a frozen pretrained backbone, computed once per image and cached."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf

from sgn_tf._util.errors import SgnError
from sgn_tf._util.files import cache_directory
from sgn_tf._util.progress import progress_bar
from sgn_tf.data.inputs import Arrays, ImageFiles
from sgn_tf.kinds.encoder import Reader
from sgn_tf.training.tensorflow.pipeline import untuned

# Maps pixels [B, H, W, 3] from 0 to 255 to features [B, F].
Extractor = Callable[[tf.Tensor], tf.Tensor]

_BATCH_SIZE = 8


def cached_features(
    images: Arrays | ImageFiles,
    read: Reader,
    extractor_name: str,
    load_extractor: Callable[[], Extractor],
) -> np.ndarray:
    """Features [N, F] of `images`. The extractor is loaded only if some are not in the cache.

    Entries are keyed by an image's content, so they survive renaming, relabelling and another
    split. `extractor_name` must change whenever the features would.
    """
    keys = _content_keys(images)
    with _open_cache(extractor_name) as cache:

        def stored(key: bytes) -> bytes:
            row = cache.execute("SELECT value FROM features WHERE key = ?", (key,)).fetchone()
            return row[0] if row else b""

        missing = list({key: at for at, key in enumerate(keys) if not stored(key)}.values())
        if missing:
            for positions, features in _extract(missing, read, load_extractor()):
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


def _extract(
    positions: list[int], read: Reader, extractor: Extractor
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    extract = tf.function(extractor, jit_compile=True, autograph=False)
    batches = tf.data.Dataset.from_tensor_slices(positions).batch(_BATCH_SIZE)
    with progress_bar("Features", len(positions), "image") as bar:
        for batch, pixels in untuned(batches.map(lambda at: (at, read(at))).prefetch(1)):
            yield batch.numpy(), extract(pixels).numpy()
            bar.update(len(batch))


def _content_keys(images: Arrays | ImageFiles) -> list[bytes]:
    if isinstance(images, ImageFiles):
        contents = (Path(path).read_bytes() for path in images.full_paths())
    else:
        contents = (str(image.shape).encode() + image.tobytes() for image in images.values)
    try:
        return [hashlib.sha256(content).digest() for content in contents]
    except OSError as error:
        raise SgnError(f"Cannot read {error.filename}: {error.strerror}.") from error
