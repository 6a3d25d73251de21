"""Texts and categories, as the search for copies sees them."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from sgn_tf.data.sketch import random_vectors

WIDTH = 64
_BUCKETS = 1 << 16
# Texts this far apart share nine tenths of their words and pairs of words.
_NEAR = 0.45
# Symbols and emoji count as words, but punctuation does not. Chinese and Japanese have no spaces.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[^\s.,;:!?'\"()\-\u2010-\u2027\u3001\u3002]")


def spelling_vectors(cells: Iterable[str], column: str, is_text: bool) -> np.ndarray:
    """[cells, WIDTH]. Case and spacing count for nothing, and each column has its own words."""
    salt, buckets, ends = zlib.crc32(ascii(column).encode()), [], [0]
    for cell in cells:
        plain = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
        words = (is_text and _WORD.findall(plain)) or [plain]
        terms = {*words, *map(" ".join, itertools.pairwise([*words, ""]))}
        buckets += sorted(zlib.crc32(t.encode(errors="replace"), salt) % _BUCKETS for t in terms)
        ends.append(len(buckets))
    sizes = np.diff(ends)
    weights = np.repeat(1 / (_NEAR * sizes**0.5), sizes).astype(np.float32)
    return sparse.csr_array((weights, buckets, ends), (len(sizes), _BUCKETS)) @ _directions()


@functools.cache
def _directions() -> np.ndarray:
    return random_vectors(_BUCKETS, WIDTH)
