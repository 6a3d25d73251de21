"""The report at the end of training, in plain words."""

from collections.abc import Mapping

import numpy as np

from sgn_tf._util.display import figure_name
from sgn_tf.auditing.summary import UNSEEN_MISTAKES, describe_range
from sgn_tf.estimates.comparison import Lead
from sgn_tf.review.verdicts import Verdicts
from sgn_tf.runs.directory import Record
from sgn_tf.targets.base import Target

_COLUMNS = {"validation": "Validation (given labels)", "test": "Test"}
_LOOKS_CLEAN = 0.05


def accuracy_table(metrics: Mapping[str, Record], target: Target) -> str:
    """One line for each named run, and one for its network where learners have joined that."""
    metrics = {
        title: figures
        for name, run in metrics.items()
        for title, figures in ((name, run), ("  its network alone", run.get("network")))
        if figures
    }
    goal, first = target.goal[0], next(iter(metrics.values()))
    width = max(len(goal), *map(len, metrics))
    columns = {f"{s}_{goal}": title for s, title in _COLUMNS.items() if f"{s}_{goal}" in first}
    lines = ["   ".join([f"{figure_name(goal):<{width}}", *(f"{t:>6}" for t in columns.values())])]
    for name, run in metrics.items():
        cells = (
            f"{target.shown(run[key]):>{max(len(title), 6)}}" for key, title in columns.items()
        )
        lines.append("   ".join([f"{name:<{width}}", *cells]))
    return "\n".join(lines) if columns else f"No rows were held out, so there is no {goal}."


def describe_lead(method: str, lead: Lead, rows: int) -> str:
    if lead.low > 0:
        verdict = f"{method} helped."
    elif lead.high < 0:
        verdict = f"{method} did harm here: use --method ce, or try `sgn tune`."
    else:
        verdict = "These rows cannot tell the two apart."
    return (
        f"On {rows:,} validation rows, {method} leads cross-entropy by {100 * lead.value:+.1f} "
        f"points (95% interval {100 * lead.low:+.1f} to {100 * lead.high:+.1f}). {verdict}"
    )


def describe_noise(found: Verdicts) -> str:
    if np.isnan(found.probabilities).mean() > 0.5:
        return " ".join(["The share of wrong labels is unknown.", *found.warnings])
    text = f"{describe_range(found.noise_range, found.accuracy)} {UNSEEN_MISTAKES}"
    if found.noise_rate >= _LOOKS_CLEAN:
        text += " Unless the validation labels were checked, they understate the accuracy."
    return text
