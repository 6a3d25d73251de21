"""Review decisions: downloaded from the page, saved by a spreadsheet or typed by hand.

The page's scripts follow the same rules, and tests hold the two together.
"""

from sgn_tf.review.decisions.beside import decisions_beside, with_earlier
from sgn_tf.review.decisions.decision import Decision
from sgn_tf.review.decisions.files import read_decisions
from sgn_tf.review.decisions.spelling import label_cells

__all__ = ["Decision", "decisions_beside", "label_cells", "read_decisions", "with_earlier"]
