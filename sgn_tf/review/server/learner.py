"""Learns from the decisions in a thread of its own, so that saving one never waits for it."""

from __future__ import annotations

import base64
import json
import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sgn_tf.review.progress import BATCH, Progress, Standing
from sgn_tf.review.server.ledger import Ledger
from sgn_tf.review.verdicts import VERDICTS

_MOST_CATEGORIES_LISTED = 15


class Learned(NamedTuple):
    version: int  # of the ledger
    standing: Standing
    text: str  # for the page, as JSON


class Learner:
    """`places` gives the place in the page's lists of each labelled row that the page holds."""

    def __init__(self, progress: Progress, ledger: Ledger, places: Mapping[int, int]) -> None:
        self._progress, self._ledger = progress, ledger
        self._running = threading.Lock()
        version, decided = ledger.decided()
        standing = progress.after(decided)
        self._places = np.array([places.get(row, -1) for row in standing.rows.tolist()])
        self.latest = self._learned(version, standing)

    def catch_up(self) -> None:
        """Returns at once. Decisions that arrive during an update share the next one."""
        if self.latest.version < self._ledger.version and self._running.acquire(blocking=False):
            threading.Thread(target=self._run, daemon=True).start()

    def nearest(self, row: int) -> list[int]:
        return [other.row for other in self._progress.nearest(row, self.latest.standing)]

    def _run(self) -> None:
        try:
            while self.latest.version < self._ledger.version:
                version, decided = self._ledger.decided()
                self.latest = self._learned(version, self._progress.after(decided))
        finally:
            self._running.release()

    def _learned(self, version: int, standing: Standing) -> Learned:
        found, queue = standing.verdicts, standing.queue[self._places[standing.queue] >= 0]
        summary = standing.summary()
        forecast = standing.expected_curve[: 0 if summary["expected_next_100"] is None else BATCH]
        lessons = {
            "version": version,
            "summary": summary,
            "curve": standing.curve.tolist(),
            "forecast": np.round(forecast, 2).tolist(),
            "gathering": [
                [column, {"values": lines[:_MOST_CATEGORIES_LISTED], "count": len(lines)}]
                for column, lines in self._progress.gathering(standing).items()
            ],
            "verdicts": VERDICTS,
            "queue": {
                "places": _floats(self._places[queue]),
                "suggested": _floats(found.suggested[queue]),
                "probability": _floats(found.probabilities[queue]),
                "score": _floats(found.scores[queue]),
                "verdict": _floats(found.verdicts[queue]),
            },
        }
        return Learned(version, standing, json.dumps(lessons))


def _floats(numbers: np.ndarray) -> str:
    """Spelling out so many numbers would hold the interpreter while a decision waits."""
    return base64.b64encode(numbers.astype("<f4").tobytes()).decode()
