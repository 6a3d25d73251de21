"""What the audit dares to say of a few hundred rows."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency, contingency

from sgn_tf.auditing.combining import beliefs
from sgn_tf.auditing.hearing import weigh
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.learners.permutation import chance_of_clustering
from sgn_tf.learners.problem import Problem


def two_clusters(rows, flips):
    """Far apart and of one size, with this many labels of each flipped."""
    rng = np.random.default_rng(0)
    places = rng.permutation(rows)
    true = places % 2
    x = rng.normal(size=(rows, 8)) + 20 * true[:, None]
    return np.float32(x), true, true ^ (places < 2 * flips)


@pytest.mark.parametrize("lean", [0, 0.08, 0.15])
def test_on_clusters_of_mutual_neighbours_the_chance_is_that_of_a_chi_squared_test(lean):
    rng, cluster = np.random.default_rng(0), np.arange(20).repeat(11)
    x = np.float32(100 * cluster[:, None] + rng.normal(size=(220, 2)))
    labels = np.int64(rng.random(220) < 0.5 + lean * (-1) ** cluster)
    expected = chi2_contingency(contingency.crosstab(cluster, labels).count).pvalue
    assert chance_of_clustering(Problem(x, labels, 2)) == pytest.approx(expected, 0.2, 0.01)


@pytest.mark.parametrize("copies", [1, 3])
def test_random_labels_seldom_seem_to_cluster_even_among_copies(copies):
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(copies)
    x = np.float32(rng.normal(size=(60, 3)))[groups]
    chances = [
        chance_of_clustering(Problem(x, rng.integers(3, size=60)[groups], 3, groups))
        for _ in range(60)
    ]
    assert np.mean(chances) == pytest.approx(0.5, abs=0.12)
    assert np.sum(np.less_equal(chances, 0.03)) <= 5


@pytest.mark.parametrize(("flips", "unaided"), [(87, False), (84, True)])
@pytest.mark.parametrize("clustered", [True, False])
def test_a_slight_gain_counts_only_if_the_labels_cluster(flips, unaided, clustered):
    """The true classes explain these labels by 3.4 and 5.1 nats."""
    x, true, labels = two_clusters(400, flips)
    parts = [np.eye(2, dtype=np.float32)[true]]
    few = Problem(x if clustered else np.random.default_rng(1).permutation(x), labels, 2)
    assert weigh(parts, labels)[1].knows == unaided
    assert weigh(parts, labels, few=few)[1].knows == clustered


@pytest.mark.parametrize("agrees", [True, False])
def test_hard_rows_are_flagged_only_if_the_network_predicts_as_the_judges_do(agrees):
    rng, true = np.random.default_rng(0), np.arange(150) % 3
    own, other = 2 * (2 * np.eye(3)[true] + rng.normal(size=(2, 150, 3)))
    heard = weigh([own], true)[1]
    network = Opinions.of([own if agrees else other], true)
    heard = heard._replace(network=network, suspected=network.disagrees.mean())
    added = beliefs(heard, 3).disagrees.sum() - heard.posterior.disagrees.sum()
    assert added > 5 if agrees else added == 0
