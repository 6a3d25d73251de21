"""What an audit by a trained model says of that model, and of how its new rows differ."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sgn_tf._util.errors import some
from sgn_tf.auditing.judges.new_labels import NEW_LABELS
from sgn_tf.data.profile import CONFIDENCE, Profile, differences
from sgn_tf.review.outset import Outset
from sgn_tf.review.rounds import Known
from sgn_tf.review.verdicts import KNOWS_TOO_LITTLE, Verdicts
from sgn_tf.targets.classes.metrics import share_interval
from sgn_tf.targets.classes.true_accuracy import true_accuracy


def model_facts(metrics: Mapping[str, Any], profile: Profile) -> dict[str, Any]:
    """What later rounds need, which have no model. `metrics` are its run's."""
    trained, expected = metrics.get("profile", {}), None
    unlike = differences(trained, profile)
    if not unlike and CONFIDENCE in profile and CONFIDENCE in trained:
        # Rows that the model finds harder may well get more wrong answers.
        harder = max(trained[CONFIDENCE][0] - profile[CONFIDENCE][0], 0)
        expected = metrics.get("validation_accuracy_interval", [0])[0] - harder
    return {
        "unlike_training": unlike if trained and profile else None,
        "least_accuracy": expected,
    }


def with_model(
    verdicts: Verdicts, facts: Mapping[str, Any], outset: Outset, known: Known
) -> Verdicts:
    """`facts` are `model_facts`, and `known` holds all decisions so far."""
    predicted, labels = np.array(facts["predicted"]), known.labels
    hits, warnings = int(np.sum(predicted == labels)), unlike_warnings(facts)
    interval = share_interval(hits, len(labels))
    figures: dict[str, Any] = {
        "accuracy": hits / len(labels),
        "accuracy_interval": list(interval),
        "true_accuracy": None,
        "true_accuracy_interval": None,
        **{name: facts[name] for name in ("unknown_classes", "unlike_training")},
    }
    decided = known.verified & ~outset.known.verified
    # Labels that predict each other better than the model does may be better than its own were.
    to_beat = share_interval(max(hits, np.bincount(labels).max()), len(labels))[1]
    is_outdone = NEW_LABELS in verdicts.basis and verdicts.accuracy > to_beat
    lost = 0 if is_outdone else (facts["least_accuracy"] or 0) - interval[1]
    if outset.spot_check.is_done(decided):  # an earlier round's counted labels, not this model
        # A dropped copy or blank may well have had the right label.
        truth = np.where((known.truth < 0) & (outset.is_spare | ~decided), labels, known.truth)

        def count(marks: np.ndarray) -> tuple[float, ...]:
            return outset.spot_check.measure(decided, marks) or ()

        figures["true_accuracy"], *figures["true_accuracy_interval"] = true_accuracy(
            predicted, labels, truth, count
        )
    elif not verdicts.spot_check_done and lost > verdicts.noise_range[0]:
        # The noise model weighs the model by these very labels, and so forgives the worst of them.
        verdicts = replace(
            verdicts,
            accuracy=figures["accuracy"],
            noise_rate=max(verdicts.noise_rate, lost),
            noise_range=(lost, max(verdicts.noise_range[1], 1 - figures["accuracy"])),
            warnings=[warning for warning in verdicts.warnings if warning != KNOWS_TOO_LITTLE],
        )
        warnings.append(
            f"The inputs look like those of training, where the model agreed with at least "
            f"{facts['least_accuracy']:.1%} of the held-out labels. Here it agrees with "
            f"{figures['accuracy']:.1%}. So at least {lost:.1%} of these labels are wrong, unless "
            "the classes have changed their meaning, or the training labels share a mistake that "
            "the model has learned. Then it flags right labels, which the spot check will show."
        )
    return replace(verdicts, warnings=warnings + verdicts.warnings, model=figures)


def unlike_warnings(facts: Mapping[str, Any]) -> list[str]:
    if not (unlike := facts["unlike_training"]):
        return []
    listed = some(
        f"{name} is {abs(size)} {'higher' if size > 0 else 'lower'}"
        for name, size in unlike.items()
    )
    return [
        "These rows are unlike those of training, so the model may be the one at fault. In "
        f"standard deviations, {listed}."
    ]


def describe_model(summary: Mapping[str, Any]) -> str:
    def shown(name: str) -> str:
        low, high = summary[f"{name}_interval"]
        return f"{summary[name]:.1%} (95% interval {low:.1%} to {high:.1%})"

    if "true_accuracy" not in summary:
        return ""
    given = f"The model's accuracy on the given labels is {shown('accuracy')}."
    if summary["true_accuracy"] is None:
        return f"{given} The spot check will give that on true labels."
    return f"{given} On true labels it is {shown('true_accuracy')}."
