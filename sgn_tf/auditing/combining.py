"""Turns what the judges said into the odds that each label is wrong."""

import numpy as np
from scipy.special import logsumexp

from sgn_tf.auditing.hearing import WEAK, Hearing
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import Transitions, runner_up_share

_NETWORK_SHARE = 0.5
_MIX_UP_WEIGHT, _SHARPNESS = 0.85, 1.25
# The most that the bolder reading counts, and the number of rows at which it counts half.
_BOLDEST, _FEW_ROWS = 0.85, 500
_CAUTION = 12.0
# In counting suspects, the confusions of the easier rows say little about the harder ones.
_CONFUSION_WEIGHT = 0.15
_LEAST_RUNNER_UP_SHARE = 0.2


def beliefs(heard: Hearing, num_classes: int) -> Opinions | None:
    """Each rival's log-odds of being the true class, against the given label.

    The posterior allows only for noise that also strikes the easiest rows. That is the safe
    reading of a table, whose columns seldom settle the class. Where the input shows its class and
    the judges are good, a disagreement on a hard row is evidence too. So it is among few rows,
    whose easiest are too few to measure the noise by.
    """
    if heard.consensus:
        return heard.consensus
    if not heard.knows or not (judge := heard.prior or heard.network):
        return None
    if heard.prior and heard.network:
        judge = heard.prior.mixed(heard.network, _NETWORK_SHARE)
    bold = _taking_disagreement_seriously(judge, heard.network or judge, num_classes)
    if heard.posterior is None:
        return bold
    skill = np.clip((heard.sureness - 0.55) / 0.2, 0, 1)
    fewness = _BOLDEST / (1 + (len(judge.labels) / _FEW_ROWS) ** 2)
    found = heard.posterior.mixed(bold, max(_BOLDEST * heard.plainness * skill, fewness))
    # A weak model errs even on its surest rows, and those errors have been counted as noise.
    return found._replace(leads=found.leads - _CAUTION * max(WEAK - heard.sureness, 0))


def _taking_disagreement_seriously(
    judge: Opinions, counter: Opinions, num_classes: int
) -> Opinions:
    """Ranks by Bayes' rule, and shifts the odds until as many are above 0 as `counter` suspects."""
    mix_ups = Transitions.estimate(judge, num_classes).mix_ups(judge.rivals, judge.labels[:, None])
    leads = judge.leads + np.float32(_MIX_UP_WEIGHT * mix_ups)
    ours, theirs = np.sort(leads.max(axis=1)), np.sort(suspicion(counter, num_classes))
    edge = min(np.searchsorted(theirs, 0), len(theirs) - 1)
    return judge.with_leads(_SHARPNESS * (leads - ours[edge]) + np.float32(theirs[edge]))


def suspicion(opinions: Opinions, num_classes: int) -> np.ndarray:
    """Roughly the log-odds that a label is wrong, if people's mistakes are of the usual kind."""
    given, transitions = opinions.labels[:, None], Transitions.estimate(opinions, num_classes)
    mix_ups = np.log(transitions(opinions.rivals, given) / transitions(given, given))
    # Where wrong labels ignore what a row looks like, a near miss is the model's own.
    near_misses = np.log(max(runner_up_share(opinions), _LEAST_RUNNER_UP_SHARE))
    return logsumexp(opinions.leads + _CONFUSION_WEIGHT * mix_ups, axis=1) + near_misses
