"""Rows that repeat an earlier one exactly."""

from collections.abc import Iterator

from sgn_tf.auditing.checks import Issue
from sgn_tf.auditing.evidence import Evidence


class Copies:
    def find(self, evidence: Evidence) -> Iterator[Issue]:
        firsts: dict[bytes, int] = {}
        for position, key in enumerate(evidence.content_keys):
            if (first := firsts.setdefault(key, position)) != position:
                agree = evidence.labels[first] == evidence.labels[position]
                yield Issue(position, "duplicate" if agree else "conflicting_duplicate", 1, first)
