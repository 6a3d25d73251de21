"""A plugin that takes the quick models away, so that the rest of an audit can be timed."""

from sgn_tf.learners.fitting import LEARNERS

LEARNERS.clear()
