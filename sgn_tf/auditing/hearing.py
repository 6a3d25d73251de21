"""Hears every judge, and keeps what they said in memory that does not grow with the classes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from sgn_tf._util.lazy import each
from sgn_tf.auditing.evidence import Evidence
from sgn_tf.auditing.judges import JUDGES
from sgn_tf.auditing.judges.network import Network, consult
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import overlap, surest_half
from sgn_tf.learners.permutation import chance_of_clustering
from sgn_tf.learners.problem import Problem
from sgn_tf.learners.stack import Stack, fit_stack

_LOGITS_AT_ONCE = 2_000_000
# Judges know something if they explain the labels better than the classes' shares do: by more
# than chance could, in nats over all rows, and by this share of the labels' entropy.
_LEAST_GAIN, _LEAST_SHARE_EXPLAINED = 4.0, 0.005
# On few rows, a gain below this counts only if shuffled labels seldom cluster as the given do.
_SURE_GAIN, _SELDOM = 6.0, 0.03
_CLEAR_LEAD = 0.05
WEAK, WIDE_OVERLAP = 0.7, 0.3
# With a wide overlap, a model that misses this many of its surest rows is only guessing. One
# that is unsure as well is so at the lower share.
_GUESSING, _GUESSING_IF_WEAK = 0.45, 0.35
_FEW_ROWS = 500


class Hearing(NamedTuple):
    """Opinions are about the labels as they first were. None stands for no opinion."""

    prior: Opinions | None  # of the true class, by the held-out judges
    posterior: Opinions | None  # the same, once the label and the noise matrix are weighed in
    network: Opinions | None
    accuracy: float  # on held-out labels
    sureness: float  # the mean probability of the likeliest true class
    knows: bool  # enough to judge
    plainness: float  # see `Evidence`
    basis: str
    warnings: list[str]
    unlabelled: np.ndarray | None = None  # probabilities [U, K]
    consensus: Opinions | None = None  # of several people's votes, with the judges'
    suspected: float | None = None  # see `Network`

    @property
    def is_weak(self) -> bool:
        if self.consensus or not self.prior:
            return False
        return self.sureness < WEAK or self.skill < 0.5

    @property
    def fewness(self) -> float:
        """Near 1 for a hundred rows, and near 0 for thousands."""
        return 1 / (1 + (len(self.prior.labels) / _FEW_ROWS) ** 2) if self.prior else 0.0

    @property
    def skill(self) -> float:
        """From 0 to 1: how far the judges' disagreement on a hard row can be taken seriously."""
        if not self.prior:
            return 1.0
        narrow = np.interp(overlap(self.prior), [WIDE_OVERLAP - 0.05, WIDE_OVERLAP + 0.05], [1, 0])
        # People's mistakes widen the overlap too. With many rows, the sureness can be trusted.
        sure = np.interp(self.sureness, [WEAK - 0.05, WEAK + 0.05], [0, 1])
        return float(max(narrow, sure * (1 - self.fewness) ** 2))


def hear(evidence: Evidence, earlier: Hearing | None = None) -> Hearing:
    """With an `earlier` hearing of the same network, that is not consulted again."""
    known, rows = evidence.known, len(evidence.labels)
    said = {name: v for judge in each(JUDGES) for name, v in judge().judge(evidence).items()}
    parts = [logits[:rows] for logits in said.values()]
    found = weigh(parts, known.first, known.vouched, _if_few(evidence)) if parts else None
    names = list(dict.fromkeys(name.partition(",")[0] for name in said))
    heard = found[1] if found else Hearing(None, None, None, 0.0, 1.0, False, 0.0, "", [])
    if evidence.model is not None:
        heard = _with_network(evidence, heard, parts, earlier)
        folds = f" in {evidence.retrainings}-fold cross-validation" * bool(evidence.retrainings)
        names += [f"the network{folds}"] * bool(heard.network)
    basis = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "no model"
    unlabelled = _of_unlabelled(evidence, said, found and found[0])
    return heard._replace(plainness=evidence.plainness, basis=basis, unlabelled=unlabelled)


def weigh(
    parts: Sequence[np.ndarray],
    labels: np.ndarray,
    vouched: np.ndarray | None = None,
    few: Problem | None = None,
) -> tuple[Stack, Hearing]:
    """From held-out logits, and from the rows themselves if they are `few`."""
    stack, (rows, classes) = fit_stack(parts, labels, vouched), parts[0].shape
    priors, posteriors, totals = [], [], np.zeros(3 + len(parts))
    for some in _batches(rows, classes):
        own, given = [part[some] for part in parts], labels[some]
        logits, chances = stack.logits(own), stack.transitions.T[given]
        priors.append(Opinions.of([logits], given))
        posteriors.append(Opinions.of([logits + np.log(chances + np.float32(1e-12))], given))
        prior = softmax(logits, axis=1)
        plain = log_softmax((stack.as_given or stack).logits(own), axis=1)
        totals[0] += np.take_along_axis(plain, given[:, None], 1).sum(dtype=float)
        totals[1] += prior.max(axis=1).sum(dtype=float)
        totals[2:] += [np.sum(v.argmax(axis=1) == given) for v in (prior @ stack.transitions, *own)]
    knows = _beats_chance(totals[0], labels, few)
    opinions = Opinions.joined(priors), Opinions.joined(posteriors), None
    figures = float(totals[2:].max() / rows), float(totals[1] / rows)
    if surest_half(opinions[0]).disagrees.mean() > (
        _GUESSING_IF_WEAK if figures[1] < WEAK else _GUESSING
    ):
        knows = knows and overlap(opinions[0]) < WIDE_OVERLAP
    return stack, Hearing(*opinions, *figures, knows, 0.0, "", [])


def _if_few(evidence: Evidence) -> Problem | None:
    if len(evidence.labels) > _FEW_ROWS or evidence.features is None:
        return None
    return replace(evidence.problem, labels=evidence.known.first)


def _beats_chance(likelihood: float, labels: np.ndarray, few: Problem | None) -> bool:
    sizes = np.bincount(labels)
    entropy = -sizes @ np.log(np.maximum(sizes, 1) / len(labels))
    if (gain := likelihood + entropy) <= _LEAST_SHARE_EXPLAINED * entropy:
        return False
    if few is None:
        return bool(gain > _LEAST_GAIN)
    return bool(gain > _SURE_GAIN or chance_of_clustering(few) <= _SELDOM)


def _with_network(
    evidence: Evidence, heard: Hearing, parts: list[np.ndarray], earlier: Hearing | None
) -> Hearing:
    known = evidence.known
    if earlier and not parts:
        return earlier
    if earlier and earlier.accuracy < heard.accuracy + _CLEAR_LEAD:
        return heard._replace(network=earlier.network, suspected=earlier.suspected)
    if earlier:
        return earlier
    network = consult(evidence, 1 - heard.accuracy if parts else None)
    leads = _leads(network, heard)
    # Trained on a model's corrections, the network would only repeat them.
    if not network.opinions or (parts and known.corrected_by_model.any()):
        advice = (
            "The network has memorised the labels, so it cannot judge them, although it predicts "
            "better than the other judges. With --folds 3, it judges only rows that it never saw."
        )
        return heard._replace(warnings=[advice] * bool(leads and not network.opinions))
    opinions = network.opinions.about(known.first)
    agrees = network.agrees if len(network.agrees) else ~opinions.disagrees
    accuracy = float(agrees.mean())
    if not parts:
        majority = np.bincount(known.first).max() / len(known.first)
        knows = accuracy > majority + _margin(majority, len(agrees))
        heard = heard._replace(accuracy=accuracy, knows=bool(knows))
    elif leads:
        logits = opinions.dense(evidence.dataset.num_classes)
        heard = weigh([*parts, logits], known.first, known.vouched)[1]._replace(accuracy=accuracy)
    return heard._replace(network=opinions, suspected=network.suspected)


def _leads(network: Network, heard: Hearing) -> bool:
    """Whether the network is clearly the better judge, as one that learned from pixels can be."""
    if heard.prior is None:
        return True
    if not len(network.agrees):
        return False
    others = max(heard.accuracy, 1 - heard.prior.disagrees[network.unseen].mean())
    return network.agrees.mean() > others + _CLEAR_LEAD + _margin(others, len(network.agrees))


def _margin(share: float, rows: int) -> float:
    return 2 * np.sqrt(share * (1 - share) / max(rows, 1))


def _of_unlabelled(
    evidence: Evidence, said: Mapping[str, np.ndarray], stack: Stack | None
) -> np.ndarray | None:
    if not (spare := evidence.dataset.unlabelled):
        return None
    if evidence.model is not None:
        return evidence.model.probabilities(spare.inputs)
    parts = [logits[len(evidence.labels) :] for logits in said.values()]
    if stack is None or any(len(part) != len(spare) for part in parts):
        return None
    return softmax(stack.logits(parts), axis=1)


def _batches(rows: int, classes: int) -> Iterator[slice]:
    size = max(_LOGITS_AT_ONCE // classes, 1)
    return (slice(start, start + size) for start in range(0, rows, size))
