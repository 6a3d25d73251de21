"""Scores one contender's answers by the true classes, which it never saw."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score


def figures(case, answers):
    found = _of_labels(case, answers) if "corrected" in answers else {}
    if answers.get("predicted") is not None:
        found["accuracy"] = np.mean(answers["predicted"] == case.test_true)
    if "probabilities" in answers and answers["probabilities"].shape[1] == 2:
        found["auroc"] = roc_auc_score(case.test_true, answers["probabilities"][:, 1])
    return {name: round(float(value), 5) for name, value in found.items()}


def _of_labels(case, answers):
    labels, corrected = answers.get("labels", case.labels), answers["corrected"]
    wrong = labels != case.true
    found = {
        "wrong": wrong.mean(),
        "flagged": np.mean(corrected != labels),
        "left": np.mean(corrected != case.true),
    }
    found["harm"] = found["left"] > found["wrong"] + 0.01
    if wrong.any():
        found["ap"] = average_precision_score(wrong, answers["score"])
    if "probability" in answers:
        # Where no probability is given, the row counts as right, as it does in the noise rate.
        found["brier"] = np.mean((np.nan_to_num(answers["probability"]) - wrong) ** 2)
    if "range" in answers:
        found["low"], found["high"] = answers["range"]
        found["low_holds"] = found["low"] <= found["wrong"]
    if (case.true < 0).any() and answers.get("outlier_score") is not None:
        found["outliers"] = roc_auc_score(case.true < 0, np.nan_to_num(answers["outlier_score"]))
    return found
