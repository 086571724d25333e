"""The two penalties of Feder et al., as the paper writes them."""

from collections.abc import Iterable

from torch import Tensor

from graphreg.penalties.gaussian import gaussian_mmd
from graphreg.penalties.groups import Groups, PairWeights
from graphreg.penalties.inputs import Values, as_bandwidths, as_block, as_features, categories, full_precision
from graphreg.penalties.moments import covariance_distance


def mmd(
    features: Values,
    environment: Values,
    given: Values | None = None,
    *,
    bandwidths: float | Iterable[float] = (1.0,),
    unbiased: bool = False,
) -> Tensor:
    """Sum the squared MMD between each environment and the rest, within each value of `given`.

    This is equation 4 of Feder et al. To train with, prefer `InvariancePenalty`: a network can bring this sum to zero
    by shrinking its output.

    Parameters
    ----------
    features : tensor or array of shape (rows,) or (rows, ...)
        What should not depend on the environment.
    environment : tensor, array or list
        Each row's environment, as any numbers or text. Several columns act as their combination.
    given : tensor, array or list, optional
        What to condition on, such as the label. Each distinct value is a stratum.
    bandwidths : float or sequence of float
        The kernel is Σ exp(-‖a - b‖² / 2σ²) over these σ.
    unbiased : bool
        Leave out the pairs of a row with itself. The result then averages zero on equal distributions, and may be
        negative. A term is skipped unless both of its sides have two rows.

    Returns
    -------
    Tensor
        A scalar, in float64 if `features` is, and otherwise in float32. It has a first derivative only.

    Examples
    --------
    >>> round(mmd([0.0, 0.0, 1.0, 1.0], ["north", "north", "south", "south"]).item(), 3)
    1.574
    """
    points, sigmas = as_features("features", features), as_bandwidths(bandwidths)
    groups = _grouped(points, environment, given)
    if groups is None:
        return points.sum()
    with full_precision(points):
        weight = groups.comparable(2 if unbiased else 1).to(points.dtype)
        return gaussian_mmd(points, PairWeights.of(groups, weight, unbiased=unbiased), sigmas)


def coral(features: Values, environment: Values, given: Values | None = None) -> Tensor:
    """Sum the CORAL distance between each environment and the rest, within each value of `given`.

    The distance is ‖C - C'‖² / width² for the two sample covariances, as in appendix C of Feder et al. It ignores
    means, which ``InvariancePenalty(..., distance="coral")`` does not. A term is skipped unless both of its sides have
    two rows. The parameters and the result are those of `mmd`.

    Examples
    --------
    >>> round(coral([0.0, 2.0, 5.0, 5.0], [2023, 2023, 2024, 2024]).item(), 3)
    8.0
    """
    points = as_features("features", features)
    groups = _grouped(points, environment, given)
    if groups is None:
        return points.sum()
    with full_precision(points):
        return covariance_distance(points, groups, groups.comparable(2).to(points.dtype))


def _grouped(points: Tensor, environment: Values, given: Values | None) -> Groups | None:
    """Group the rows, if there are any."""
    environments = as_block("environment", environment, len(points))
    strata = None if given is None else as_block("given", given, len(points))
    if not len(points):
        return None
    return Groups.of(categories(environments), None if strata is None else categories(strata), points)
