"""The Gaussian whose scale is S = λI + rrᵀ, and whose covariance is therefore S².

Equations are the SGN paper's, which has λ = 1.
"""

import math

from keras import ops

from sgn_tf.ops import Tensor


def tfp_nll(target: Tensor, mean: Tensor, factor: Tensor, diagonal: float = 1.0) -> Tensor:
    """Eq. 10 for each row, with Σ and S of Eq. 8 and Eq. 9, by TFP: the reference."""
    # Imported here, since it takes seconds and most methods never need it.
    import tensorflow_probability as tfp

    distribution = tfp.distributions.MultivariateNormalDiagPlusLowRank(
        loc=mean,
        scale_diag=diagonal * ops.ones_like(mean),
        scale_perturb_factor=ops.expand_dims(factor, -1),
        validate_args=False,
        allow_nan_stats=False,
    )
    # S is positive definite, which TFP does not know. The gradient of its general determinant
    # needs an SVD, whose GPU kernel refuses to run deterministically. There is no public switch.
    distribution.scale._use_cholesky = True
    return -distribution.log_prob(target)


def closed_form_nll(target: Tensor, mean: Tensor, factor: Tensor, diagonal: float = 1.0) -> Tensor:
    """The same value in O(K), as Eq. 11."""
    size = mean.shape[-1]
    residual = target - mean
    # Eq. 13, the determinant lemma. The paper misprints its left side as that of S⁻¹.
    stretch = diagonal + ops.sum(ops.square(factor), axis=-1, keepdims=True)
    along = ops.sum(factor * residual, axis=-1, keepdims=True)
    whitened = (residual - factor * along / stretch) / diagonal  # Eq. 12, Sherman–Morrison
    constant = (size - 1) * math.log(diagonal) + size / 2 * math.log(2 * math.pi)
    return ops.sum(ops.square(whitened), axis=-1) / 2 + ops.log(stretch[:, 0]) + constant


LIKELIHOODS = {"tfp": tfp_nll, "closed-form": closed_form_nll}
