"""A small table for each target, in which every tenth label is wrong."""

import numpy as np

from tests.audits import write_rows

NAMES = ("ash", "elm", "oak")


def _class(x, is_wrong):
    return NAMES[(x.argmax() + is_wrong) % 3]


def _tags(x, is_wrong):
    has = (x > 0) ^ [is_wrong, False, False]
    return ";".join(np.array(NAMES)[has]) or "(none)"


def _number(x, is_wrong):
    return f"{50.01 + x @ [3, 2, -1] + 60 * is_wrong:.2f}".rstrip("0").rstrip(".")


LABELS = {"class": _class, "tags": _tags, "number": _number}
# As a reviewer may type it, as reports show it, and a text that is no label.
TYPED = {
    "class": ("ELM", "elm", "fir"),
    "tags": ("Oak; ash", "ash;oak", "oak;fir"),
    "number": ("7.250", "7.25", "fir"),
}


def write_sample(path, target, rows=300, seed=0):
    """Returns the features and the true labels. The last label is blank."""
    random, label = np.random.default_rng(seed), LABELS[target]
    x = (random.choice([-2, 2], (rows, 3)) + random.normal(0, 0.5, (rows, 3))).round(3)
    if target == "class":
        x += 5 * np.eye(3)[np.arange(rows) % 3]
    lines = [[f"r{r}", *x[r].round(3), label(x[r], r % 10 == 0)] for r in range(rows)]
    lines[-1][-1] = ""
    write_rows(path, [["id", "a", "b", "c", "label"], *lines])
    return x, [label(row, False) for row in x]
