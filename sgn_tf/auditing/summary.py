"""An audit's figures, and their form on the screen."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sgn_tf._util.display import html_summary, short_name
from sgn_tf._util.errors import some
from sgn_tf.auditing.checked_model import describe_model
from sgn_tf.review.verdicts import VERDICTS, Verdicts
from sgn_tf.runs.directory import Record

_MOST_CLASSES_SHOWN = 20
_MOST_CONFUSIONS_SHOWN = 6
_WIDTH = 90
_WIDE = 0.2  # a range of the noise rate that says little

_ASSUMPTIONS = {
    "judgement": "someone chose them by looking at the inputs",
    "outcome": "they record what happened, so a surprising label may be right",
}

_OTHER_VERDICTS = {
    "disputed": "more disputed: the model disagrees, but may be the one at fault.",
    "verified": "verified by a person.",
    "unjudged": "not judged.",
}
UNSEEN_MISTAKES = (
    "A mistake that labellers make consistently cannot be seen from the data, and is in none of "
    "these figures."
)


def summarize_audit(
    verdicts: Verdicts, labels: np.ndarray, class_names: Sequence[Any], clean_labels: np.ndarray
) -> Record:
    """`clean_labels` holds -1 where the truth is not known. Without classes, none are listed."""
    flagged = verdicts.flagged
    sizes = np.bincount(labels, minlength=len(class_names))
    flags = np.bincount(labels[flagged], minlength=len(class_names))
    pairs = Counter(
        zip(labels[flagged].tolist(), verdicts.suggested[flagged].tolist(), strict=True)
    )
    counts = np.bincount(verdicts.verdicts, minlength=len(VERDICTS))
    return {
        "rows": len(labels),
        "flagged": int(flagged.sum()),
        "noise_rate": float(verdicts.noise_rate),
        "basis": verdicts.basis,
        "classes": [
            {"label": name, "rows": int(size), "flagged": int(count), "too_small": bool(small)}
            for name, size, count, small in zip(
                class_names, sizes, flags, verdicts.too_small, strict=False
            )
        ],
        "confusions": [
            {"label": class_names[given], "suggested_label": class_names[suggested], "rows": count}
            for (given, suggested), count in sorted(pairs.items(), key=lambda p: (-p[1], p[0]))
            if class_names
        ],
        "detection": _detection(verdicts, labels, clean_labels),
        "noise_range": list(verdicts.noise_range),
        "held_out_accuracy": verdicts.accuracy,
        **({"held_out": verdicts.line} if verdicts.line else {}),
        "weak_model": bool(np.ptp(verdicts.noise_range) > _WIDE and not verdicts.spot_check_done),
        "majority_share": float(sizes.max() / len(labels)),
        "verdicts": dict(zip(VERDICTS, counts.tolist(), strict=True)),
        "spot_check_done": verdicts.spot_check_done,
        "warnings": verdicts.warnings + ([] if verdicts.spot_check_done else [UNSEEN_MISTAKES]),
        "noise_model": verdicts.noise_model,
        "expected_next_100": verdicts.review.get("expected_next_100"),
        "review": verdicts.review,
        **verdicts.model,
    }


def _detection(verdicts: Verdicts, labels: np.ndarray, clean_labels: np.ndarray) -> Record | None:
    """How well wrong labels were found. A figure that would divide by zero is None."""
    if not (known := clean_labels >= 0).any():
        return None
    from sklearn.metrics import roc_auc_score

    wrong, flagged = (labels != clean_labels)[known], verdicts.flagged[known]
    hits, mistakes, flags = (int(rows.sum()) for rows in (wrong & flagged, wrong, flagged))
    has_both = 0 < mistakes < len(wrong)
    return {
        "rows": len(wrong),
        "wrong": mistakes,
        "auroc": float(roc_auc_score(wrong, verdicts.scores[known])) if has_both else None,
        "precision": hits / flags if flags else None,
        "recall": hits / mistakes if mistakes else None,
        "f1": 2 * hits / (flags + mistakes) if flags + mistakes else None,
    }


def describe_audit(summary: Record) -> str:
    rows, flagged, counts = summary["rows"], summary["flagged"], summary["verdicts"]
    lines = [
        _describe_rate(summary),
        f"Flagged {flagged:,} of {rows:,} labels ({flagged / rows:.1%}) as wrong.",
        *(f"{counts[name]:,} {text}" for name, text in _OTHER_VERDICTS.items() if counts[name]),
        f"Judged by {summary['basis']}.",
        describe_model(summary)
        or summary.get("held_out")
        or f"Held-out accuracy: {summary['held_out_accuracy']:.1%} of the given labels (the "
        f"largest class has {summary['majority_share']:.1%})",
    ]
    if source := summary["noise_model"].get("labels_from"):
        lines.append(f"Assumed --labels-from {source}: {_ASSUMPTIONS[source]}.")
    parts = [
        "\n".join(map(_wrapped, lines)),
        "\n".join(map(_wrapped, _describe_review(summary["review"]))),
        *map(_wrapped, summary["warnings"]),
        _describe_classes(summary["classes"]),
        _describe_confusions(summary["confusions"]),
        "\n".join(map(_wrapped, summary.get("health", []))),
        _describe_detection(summary["detection"]),
    ]
    return "\n\n".join(filter(None, parts))


def audit_html(summary: Record, suspects: Sequence[Sequence[str]]) -> str:
    """For a notebook. `suspects` is a table."""
    flagged = f"Flagged {summary['flagged']:,} of {summary['rows']:,} labels as wrong."
    parts = [_describe_rate(summary), flagged, describe_model(summary), *summary["warnings"]]
    return html_summary("Label audit", [*parts, suspects])


def _describe_rate(summary: Record) -> str:
    if summary["spot_check_done"]:
        interval = "95% interval {:.1%} to {:.1%}".format(*summary["noise_range"])
        return f"Noise rate, by the spot check: {summary['noise_rate']:.1%} ({interval})"
    if summary["verdicts"]["unjudged"] > summary["rows"] / 2 and not summary["noise_range"][0]:
        return "The share of wrong labels is unknown."
    return describe_range(summary["noise_range"], summary["held_out_accuracy"])


def describe_range(limits: Sequence[float], accuracy: float) -> str:
    """It gives no single estimate, since a low one would pass for a clean bill."""
    return (
        f"At least {limits[0]:.1%} of the labels are wrong, and perhaps {limits[1]:.1%}: the "
        f"models dispute {1 - accuracy:.1%}."
    )


def _describe_review(review: Record) -> Iterator[str]:
    if reviewed := review.get("reviewed"):
        latest = review["found_last_100"]
        lately = f", {latest} of them in the last 100" if latest is not None else ""
        yield f"The review has found {review['found']:,} wrong labels in {reviewed:,} rows{lately}."
    if review.get("undecided") and (expected := review["expected_next_100"]) is not None:
        rows = min(review["undecided"], 100)
        yield f"The next {rows} rows to review should hold about {expected:.0f} wrong labels."
    if (left := review.get("remaining")) and review["undecided"]:
        yield (
            f"Still to be found: about {left['estimate']:,} wrong labels (95% interval "
            f"{left['low']:,} to {left['high']:,}), by {review['spot_checked']} random rows."
        )


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False, break_long_words=False)


def _describe_classes(classes: list[Record]) -> str:
    if not (shown := classes):
        return ""
    if len(classes) > _MOST_CLASSES_SHOWN:
        shown = sorted(classes, key=lambda item: -item["flagged"])[:_MOST_CLASSES_SHOWN]
    width = max(len("Class"), *(len(short_name(item["label"])) for item in shown))
    lines = [f"{'Class':<{width}} {'Rows':>9} {'Flagged':>9}"]
    for item in shown:
        share = item["flagged"] / max(item["rows"], 1)
        note = "too small to judge" if item["too_small"] else f"{share:6.1%}"
        lines.append(
            f"{short_name(item['label']):<{width}} {item['rows']:9,} {item['flagged']:9,}  {note}"
        )
    if len(shown) < len(classes):
        lines.append(f"and {len(classes) - len(shown):,} more classes, none with more flags")
        if small := [short_name(item["label"]) for item in classes if item["too_small"]]:
            lines.append(f"Too small to judge: {some(small, 10)}")
    return "\n".join(lines)


def _describe_confusions(confusions: list[Record]) -> str:
    shown = confusions[:_MOST_CONFUSIONS_SHOWN]
    lines = [
        f"{c['rows']:7,}  {short_name(c['label'])} -> {short_name(c['suggested_label'])}"
        for c in shown
    ]
    return "\n".join(["Main confusions (given -> suggested):", *lines]) if lines else ""


def _describe_detection(detection: Record | None) -> str:
    if detection is None:
        return ""
    figures = ", ".join(
        f"{name} {'undefined' if (value := detection[name.lower()]) is None else f'{value:.3f}'}"
        for name in ("AUROC", "precision", "recall", "F1")
    )
    wrong, rows = detection["wrong"], detection["rows"]
    return f"By the clean labels, {wrong:,} of {rows:,} are wrong ({wrong / rows:.1%}).\n{figures}"
