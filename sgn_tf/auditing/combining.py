"""Turns what the judges said into the odds that each label is wrong."""

import numpy as np
from scipy.special import log_softmax, logsumexp

from sgn_tf.auditing.hearing import WEAK, Hearing
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.estimates.transitions import Transitions, overlap, runner_up_excess, suspected_share

# The network's share falls to the second where both the noise and the discord are this high.
_NETWORK_SHARES, _HEAVY_NOISES, _WIDE_DISCORDS = (0.75, 0.4), (0.2, 0.3), (0.1, 0.2)
_MIX_UP_WEIGHT, _SHARPNESS = 0.75, 1.25
_BOLDEST = 0.9  # the most that the bolder reading counts
_CAUTION = 12.0
# Without a network, the judges' doubts count only if they seldom err: between these, less and less.
_OVERLAPS = (0.1, 0.2)
# On clean data, few of a network's disputes are firm.
_FIRM_SHARES = (0.3, 0.55)
# Where wrong labels are the second choice no more often than by chance, a near miss is the model's.
_RUNNER_UP_EXCESSES = (0.04, 0.1)
# The share of rows on which two judges differ shows how often they err, whatever the labels.
_DISCORDS, _DISCORDS_AMONG_FEW = (0.05, 0.1), (0.15, 0.25)
# Below the first clarity a row is vague. The bolder reading lifts it to these log-odds at most.
_CLARITIES, _VAGUE_ODDS = (0.15, 0.35), -1.0


def beliefs(heard: Hearing, num_classes: int) -> Opinions | None:
    """Each rival's log-odds of being the true class, against the given label.

    The posterior allows only for noise that also strikes the easiest rows. That is the safe
    reading of a table, whose columns seldom settle the class. Where the input shows its class and
    the judges are good, a disagreement on a hard row is evidence too. So it is among few rows,
    whose easiest are too few to measure the noise by, unless the judges differ among themselves.
    """
    if heard.consensus:
        return heard.consensus
    if not heard.knows or not (judge := heard.prior or heard.network):
        return None
    suspected = heard.suspected
    if heard.prior is None or (safe := heard.posterior) is None:
        share = suspected_share(judge, num_classes) if suspected is None else suspected
        return _flagging(_by_bayes(judge, num_classes), share)
    found, skill, fewness = safe, heard.skill, heard.fewness
    discord = float(np.mean(judge.predicted != heard.network.predicted)) if heard.network else 0.0
    fewness *= float(np.interp(discord, _DISCORDS_AMONG_FEW, [1, 0]))
    if (share := _BOLDEST * skill * max(heard.plainness, fewness)) > 0.001:
        if suspected is None:
            sound = np.interp(overlap(judge), _OVERLAPS, [1, 0])
            suspected = sound * suspected_share(judge, num_classes)
        suspected = max(suspected, float(safe.disagrees.mean()))
        if heard.network:
            suspected = _with_near_misses(suspected, judge, heard.network, discord, num_classes)
            judge = judge.mixed(heard.network, _network_share(safe, discord))
        found = safe.mixed(_flagging(_by_bayes(judge, num_classes), suspected), share)
        if heard.plainness == 1:
            odds = logsumexp(found.leads, axis=1)
            flagged = np.mean(odds > 0)
            found = _flagging(found, flagged + skill * (suspected - flagged), odds)
        found = _sparing_vague(found, safe, heard.prior)
    # A weak model errs even on its surest rows, and those errors have been counted as noise.
    return found._replace(leads=found.leads - _CAUTION * max(WEAK - heard.sureness, 0))


def _with_near_misses(
    suspected: float, prior: Opinions, network: Opinions, discord: float, classes: int
) -> float:
    """Adds the labels that the network disputes only faintly, as far as it can be believed.

    It can if most of its disputes are firm, if the other judges predict as it does, and if the
    wrong labels may be of the kind that people give to hard rows.
    """
    if (disputed := network.disagrees.mean()) <= suspected:
        return suspected
    belief = (
        np.interp(suspected / disputed, _FIRM_SHARES, [0, 1])
        * np.interp(discord, _DISCORDS, [1, 0])
        * np.interp(runner_up_excess(prior, classes), _RUNNER_UP_EXCESSES, [0, 1])
    )
    return float(suspected + belief * (disputed - suspected))


def _network_share(safe: Opinions, discord: float) -> float:
    """It is usually the better judge. But heavy noise leads it astray sooner than the others."""
    is_heavy = np.interp(safe.disagrees.mean(), _HEAVY_NOISES, [0, 1])
    is_astray = np.interp(discord, _WIDE_DISCORDS, [0, 1])
    return float(np.interp(is_heavy * is_astray, [0, 1], _NETWORK_SHARES))


def _sparing_vague(found: Opinions, safe: Opinions, prior: Opinions) -> Opinions:
    """Some inputs show no class, such as a ticket that says "help". Any suggestion is a guess.

    A row's clarity is 0 if its likeliest class is no likelier than on any row, and 1 if certain.
    """
    sizes = np.bincount(prior.labels, minlength=prior.rivals.max() + 1) + 1
    likeliest = log_softmax(np.pad(prior.leads, [(0, 0), (0, 1)]), axis=1).max(axis=1)
    clarity = 1 - likeliest / np.log(sizes / sizes.sum())[prior.predicted]
    excess = logsumexp(found.leads, axis=1) - logsumexp(safe.leads, axis=1).clip(_VAGUE_ODDS)
    cuts = np.interp(clarity, _CLARITIES, [1, 0]) * excess.clip(0)
    return found._replace(leads=found.leads - cuts[:, None].astype(np.float32))


def _by_bayes(judge: Opinions, num_classes: int) -> Opinions:
    """With the confusions of the surer rows. They rank well, but understate the noise."""
    mix_ups = Transitions.estimate(judge, num_classes).mix_ups(judge.rivals, judge.labels[:, None])
    return judge.with_leads(_SHARPNESS * (judge.leads + np.float32(_MIX_UP_WEIGHT * mix_ups)))


def _flagging(opinions: Opinions, share: float, odds: np.ndarray | None = None) -> Opinions:
    """Shifts the `odds`, by default the best rival's, until this share of them is above 0."""
    ranked = -np.sort(-(opinions.leads[:, 0] if odds is None else odds))
    count = min(round(share * len(ranked)), len(ranked) - 1)
    # Where the odds already part the rows so, they move no further than they must.
    first_unflagged, last_flagged = ranked[count], ranked[count - 1] if count else np.inf
    margin = min((last_flagged - first_unflagged) / 2, 1)
    shift = np.clip(
        0, first_unflagged + margin, max(last_flagged - margin, first_unflagged + margin)
    )
    return opinions._replace(leads=opinions.leads - shift)
