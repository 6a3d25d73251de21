"""The review page."""

from sgn_tf.review.page.contents import write_page

__all__ = ["write_page"]
