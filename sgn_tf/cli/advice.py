"""The report at the end of training, in plain words."""

from collections.abc import Mapping

from sgn_tf.estimates.comparison import Lead
from sgn_tf.runs.directory import Record

_COLUMNS = {"validation_accuracy": "Validation (given labels)", "test_accuracy": "Test"}
# A model's own mistakes pass for about this much noise.
_LOOKS_CLEAN = 0.05
_LOOKS_HOPELESS = 0.45

NO_NOISE_ESTIMATE = "Cross-entropy memorises wrong labels. To count them, train with --method sgn."


def accuracy_table(metrics: Mapping[str, Record]) -> str:
    """One line for each named run."""
    width = max(len("Accuracy"), *map(len, metrics))
    columns = {key: title for key, title in _COLUMNS.items() if key in next(iter(metrics.values()))}
    lines = ["   ".join([f"{'Accuracy':<{width}}", *(f"{t:>6}" for t in columns.values())])]
    for name, run in metrics.items():
        cells = (f"{run[key]:>{max(len(title), 6)}.1%}" for key, title in columns.items())
        lines.append("   ".join([f"{name:<{width}}", *cells]))
    return "\n".join(lines) if columns else "No rows were held out, so there is no accuracy."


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


def describe_noise(rate: float, validation_accuracy: float | None) -> str:
    if rate < _LOOKS_CLEAN:
        return (
            f"The labels look mostly right: about {rate:.0%} seem wrong, and some of those will "
            "be the model's own mistakes."
        )
    text = (
        f"About {rate:.0%} of the labels look wrong. Unless the validation labels were checked, "
        "they understate the accuracy."
    )
    # Noise alone leaves a good model agreeing with nearly all the right labels.
    is_weak = validation_accuracy is not None and validation_accuracy < 0.8 * (1 - rate)
    if is_weak or rate > _LOOKS_HOPELESS:
        text += (
            " The model misses so many rows that its own mistakes may pass for wrong labels. Try "
            "more --epochs, `sgn tune` or, for photographs, a pretrained --backbone."
        )
    return text
