"""Turns what the judges said into the odds that each label is wrong."""

import numpy as np

from sgn_tf.auditing.hearing import WEAK, Hearing
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import Transitions, suspected_share

_NETWORK_SHARE = 0.6
_MIX_UP_WEIGHT, _SHARPNESS = 0.75, 1.25
_BOLDEST = 0.9  # the most that the bolder reading counts
_CAUTION = 12.0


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
    suspected = heard.suspected
    if suspected is None:
        suspected = suspected_share(heard.network or judge, num_classes)
    if heard.prior and heard.network:
        judge = heard.prior.mixed(heard.network, _NETWORK_SHARE)
    if (found := heard.posterior) is None:
        return _flagging(_by_bayes(judge, num_classes), suspected)
    skill, safe = heard.skill, float(found.disagrees.mean())
    if (share := _BOLDEST * skill * max(heard.plainness, heard.fewness)) > 0.001:
        found = found.mixed(_flagging(_by_bayes(judge, num_classes), suspected), share)
    if heard.plainness == 1:
        found = _flagging(found, safe + skill * (suspected - safe))
    # A weak model errs even on its surest rows, and those errors have been counted as noise.
    return found._replace(leads=found.leads - _CAUTION * max(WEAK - heard.sureness, 0))


def _by_bayes(judge: Opinions, num_classes: int) -> Opinions:
    """With the confusions of the surer rows. They rank well, but understate the noise."""
    mix_ups = Transitions.estimate(judge, num_classes).mix_ups(judge.rivals, judge.labels[:, None])
    return judge.with_leads(_SHARPNESS * (judge.leads + np.float32(_MIX_UP_WEIGHT * mix_ups)))


def _flagging(opinions: Opinions, share: float) -> Opinions:
    """Shifts the odds until this share of the rows has a rival that is likelier than the label."""
    ranked = -np.sort(-opinions.leads[:, 0])
    count = min(round(share * len(ranked)), len(ranked) - 1)
    # Where the odds already part the rows so, they move no further than they must.
    first_unflagged, last_flagged = ranked[count], ranked[count - 1] if count else np.inf
    margin = min((last_flagged - first_unflagged) / 2, 1)
    shift = np.clip(
        0, first_unflagged + margin, max(last_flagged - margin, first_unflagged + margin)
    )
    return opinions._replace(leads=opinions.leads - shift)
