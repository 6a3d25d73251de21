"""cleanlab's `CleanLearning`: on LightGBM for a table, and else on a logistic regression.

The model's rounds or penalty are chosen by cross-validation on the given labels.
"""

import warnings

import lightgbm
import numpy as np
import pandas as pd
from cleanlab import multiannotator
from cleanlab.classification import CleanLearning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sgn_tf._util.startup import start_tensorflow

_TREES = {"num_leaves": 15, "learning_rate": 0.1, "max_bin": 63, "n_jobs": 1, "verbose": -1}


def tuned(case, _evidence):
    """cleanlab's model, ignoring the noise."""
    names, labels = np.unique(case.labels, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        model, _, x, x_test = _chosen(case, labels)
        return {"predicted": names[model.fit(x, labels).predict(x_test)]}


def logistic(case, _evidence):
    """Of a table's standardised columns."""
    x, rows = _features(case), len(case.labels)
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))
    model.fit(x[:rows], case.labels)
    return {"predicted": model.predict(x[rows:]), "probabilities": model.predict_proba(x[rows:])}


def cleanlab(case, _evidence):
    names, labels = np.unique(case.labels, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        model, held_out, x, x_test = _chosen(case, labels)
        if case.votes is not None:  # CROWDLAB
            votes = case.votes.assign(label=np.searchsorted(names, case.votes["label"]))
            wide = votes.pivot_table("label", "item", "annotator", aggfunc="first")
            found = multiannotator.get_label_quality_multiannotator(wide, held_out, verbose=False)
            corrected = found["label_quality"]["consensus_label"].to_numpy(int)
            quality = found["label_quality"]["consensus_quality_score"].to_numpy()
            score = np.where(corrected != labels, 1 + quality, 1 - quality)
            model.fit(x, corrected)
        else:
            model = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
            issues = model.fit(x, labels, pred_probs=held_out).get_label_issues()
            corrected = np.where(issues["is_label_issue"], issues["predicted_label"], labels)
            score = -issues["label_quality"]
        predicted = names[model.predict(x_test)] if x_test.shape[0] else None
    return {"score": score, "corrected": names[corrected], "predicted": predicted}


def _chosen(case, labels):
    """The model, its held-out probabilities, and the training and test features."""
    x, rows = _features(case), len(labels)
    folds = [*KFold(5, shuffle=True, random_state=0).split(labels)]
    is_table = not case.backbone and "text" not in case.inputs
    return *(_trees if is_table else _linear)(x[:rows], labels, folds), x[:rows], x[rows:]


def _features(case):
    both = pd.concat([case.inputs, case.test_inputs]) if len(case.test_inputs) else case.inputs
    if case.backbone:
        start_tensorflow()
        from sgn_tf import load_dataset
        from sgn_tf.runs.settings import ModelOptions

        images = load_dataset(both, np.arange(len(both)) % 2, validation_fraction=0).train.inputs
        seen = images.take(np.arange(len(case.inputs)))
        x = seen.fit_encoder(ModelOptions(backbone=case.backbone)).matrix(images)
        return x / x.shape[1] ** 0.5
    if "text" in both:
        counter = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        return counter.fit(case.inputs["text"].fillna("")).transform(both["text"].fillna(""))
    return pd.get_dummies(both).to_numpy(float)


def _trees(x, labels, folds):
    goal = {"objective": "multiclass", "num_class": labels.max() + 1}
    stop = lightgbm.early_stopping(10, verbose=False)
    grown = lightgbm.cv(
        _TREES | goal, lightgbm.Dataset(x, labels), 300, folds, callbacks=[stop],
        return_cvbooster=True,
    )["cvbooster"]  # fmt: skip
    held_out = np.empty((len(labels), labels.max() + 1))
    for booster, (_, unseen) in zip(grown.boosters, folds, strict=True):
        held_out[unseen] = booster.predict(x[unseen], num_iteration=grown.best_iteration)
    return lightgbm.LGBMClassifier(n_estimators=max(grown.best_iteration, 1), **_TREES), held_out


def _linear(x, labels, folds):
    best = np.inf
    for strength in (0.3, 1, 3, 10, 30):
        model, held_out = LogisticRegression(C=strength), np.zeros((len(labels), labels.max() + 1))
        for seen, unseen in folds:
            model.fit(x[seen], labels[seen])
            held_out[np.ix_(unseen, model.classes_)] = model.predict_proba(x[unseen])
        if (loss := -np.log(held_out[np.arange(len(labels)), labels] + 1e-6).mean()) >= best:
            break  # the loss has one minimum
        best, chosen = loss, (model, held_out)
    return chosen
