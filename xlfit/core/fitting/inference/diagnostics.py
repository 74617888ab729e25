"""What a careful analyst would flag in a fit.

Each test fires by chance on about one clean data set in 300, so that a warning is worth reading.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations

import numpy as np

from xlfit.core.arrays import Array, Indices
from xlfit.core.errors import UndefinedError
from xlfit.core.fitting.inference.distributions import beta_area, f_tail, t_quantile
from xlfit.core.fitting.inference.summary import Summary
from xlfit.core.fitting.models import FormulaModel, LinearModel, Model

FALSE_ALARM = 0.003
_MOST_OUTLIERS = 20

Places = Callable[[Indices], str]
"""Where the user finds these observations, such as `rows 3 and 7`."""


def warnings(summary: Summary, model: Model, places: Places) -> list[str]:
    fit = summary.fit
    found = [*fit.notes, *_few_df(summary)]
    if summary.df > 0 and not summary.exact:
        residuals = summary.weighted(summary.residuals) / summary.residual_length
        leverage = _leverage(summary)
        outliers = _outliers(summary, residuals, leverage)
        if len(outliers):
            found.append(
                f"Possible outlier in {places(outliers)}: far more distant from the curve than "
                "the rest. Check the data"
                + (", or try loss=huber." if fit.loss == "squares" else ".")
            )
        if fit.loss == "squares":
            found += _high_leverage(summary, leverage, places)
            found += _pattern(summary, residuals)
            if not len(outliers):
                found += _uneven_scatter(summary, residuals, leverage)
    for check in (_chi_square(summary), _no_signal(summary), _weak_parameters(summary, model)):
        # A check is passed over where its statistic does not exist.
        with suppress(UndefinedError):
            found += check
    return found


def _few_df(summary: Summary) -> Iterator[str]:
    if summary.df <= 0:
        yield "There are no degrees of freedom, so the data cannot show whether the model suits it."
    elif summary.df <= 2 and not summary.fit.data.known_variance:
        yield (
            f"Few degrees of freedom ({summary.df}): the limits are wide and the model is hardly "
            "tested. Add points, or use a simpler model."
        )


def _leverage(summary: Summary) -> Array:
    """The share of each fitted value that is owed to its own reading."""
    fit = summary.fit
    if fit.loss != "squares":
        return np.zeros(summary.n)
    return np.clip(np.nan_to_num(summary.weighted(fit.curve.spread(fit.data.x)) ** 2), 0, 1)


def _outliers(summary: Summary, residuals: Array, leverage: Array) -> Indices:
    """The largest k residuals, for the greatest k at which the kth stands out from the rest.

    Judging each against the rest alone keeps a few outliers from hiding one another. For k = 1
    this is the externally studentised residual, with Bonferroni's bound.
    """
    squares = residuals**2
    sizes = np.where(leverage < 1 - 1e-9, squares / (1 - leverage), 0.0)
    most = min(summary.df - 2, 1 + summary.df // 6, _MOST_OUTLIERS)
    if most < 1:
        return np.empty(0, np.intp)
    suspects = np.argpartition(-sizes, most)[:most]
    suspects = suspects[np.argsort(-sizes[suspects])]
    rest = squares.sum() - np.cumsum(squares[suspects])
    if summary.fit.loss == "squares":
        rest[0] = squares.sum() - sizes[suspects[0]]
    for count in range(most, 0, -1):
        df = summary.df - count
        size = sizes[suspects[count - 1]]
        # Trimming leaves the rest too small, which a stricter bound for each k makes up for.
        bound = t_quantile(FALSE_ALARM / summary.n / count**2, df)
        if size > 1e-12 and size * df > bound**2 * rest[count - 1]:
            return np.sort(suspects[:count])
    return np.empty(0, np.intp)


def _high_leverage(summary: Summary, leverage: Array, places: Places) -> Iterator[str]:
    x = summary.fit.data.x
    usual = summary.fit.free / summary.n
    high = leverage > max(0.75, (2 if x.shape[1] == 1 else 3) * usual)
    if high.any() and x.shape[1] == 1:
        # The end of an even design often has high leverage, and nothing is amiss there.
        levels = np.unique(x)
        gaps = np.concatenate([[np.inf], np.diff(levels), [np.inf]])
        nearest = np.minimum(gaps[:-1], gaps[1:])[np.searchsorted(levels, x[:, 0])]
        high &= nearest > 3 * np.median(gaps[1:-1] if len(levels) > 1 else np.inf)
    if high.any():
        yield (
            f"High leverage in {places(high.nonzero()[0])} ({leverage[high].max():.2f}): "
            "the curve follows such a point whatever its y. Add points near it."
        )


def _pattern(summary: Summary, residuals: Array) -> Iterator[str]:
    """Lack of fit: against replicates, or as residuals that run in waves along the curve."""
    fit = summary.fit
    single = fit.data.x.shape[1] == 1
    _, group = np.unique(fit.data.x[:, 0] if single else summary.fitted, return_inverse=True)
    roots = summary.weighted(np.ones(summary.n))
    roots /= roots.max()
    means = np.bincount(group, roots * residuals) / np.sqrt(np.bincount(group, roots**2))
    groups, between = len(means), float(means @ means)
    chances = [1.0]
    within = float(residuals @ residuals) - between
    if single and fit.free < groups < summary.n and within > 1e-12:
        ratio = between / (groups - fit.free) / (within / (summary.n - groups))
        chances.append(f_tail(ratio, groups - fit.free, summary.n - groups))
    if groups - fit.free >= 3 and between > 1e-12:
        # Durbin and Watson's ratio is a mean of these eigenvalues, with random weights. A curve
        # in one x absorbs the smoothest waves; many columns of x need not.
        waves = np.arange(fit.free if single else 1, groups)
        eigenvalues = 2 - 2 * np.cos(np.pi * waves / groups)
        least, width = eigenvalues[0], eigenvalues[-1] - eigenvalues[0]
        shares = (eigenvalues - least) / width
        ratio = float(np.diff(means) @ np.diff(means)) / between
        variance = 2 * float(shares.var()) / (groups - fit.free + 2)
        # Uneven x and weights blur the least eigenvalue, so the scale is started from 0.
        mean, variance = eigenvalues.mean() / 4, variance * (width / 4) ** 2
        chances.append(beta_area(ratio / 4, float(mean), variance))
    if min(chances) < FALSE_ALARM:
        yield (
            f"The residuals show a pattern (p = {min(chances):.1g}): the data departs from the "
            "curve systematically, so the limits may be too narrow. Try another model."
        )


def _uneven_scatter(summary: Summary, residuals: Array, leverage: Array) -> Iterator[str]:
    """Whether the size of the residuals follows the rank of the fitted value."""
    levels, group, counts = np.unique(summary.fitted, return_inverse=True, return_counts=True)
    if summary.df < 8 or len(levels) < 2:
        return
    ranks = (np.cumsum(counts) - counts / 2)[group]
    # The root of a normal residual's size is close to normal itself.
    sizes = (residuals**2 / np.maximum(1 - leverage, 1e-9)) ** 0.25
    if np.ptp(sizes) < 1e-6 * sizes.max():
        return
    r = float(np.corrcoef(ranks, sizes)[0, 1])
    df = summary.df - 2
    if r * r * df > (1 - r * r) * t_quantile(FALSE_ALARM, df) ** 2:
        unweighted = summary.fit.data.weights is None
        advice = "try weights such as 1/y^2" if unweighted and r > 0 else "review the weights"
        yield (
            f"The scatter {'grows' if r > 0 else 'shrinks'} as the curve rises, so the limits are "
            f"too wide in one part and too narrow in another; {advice}."
        )


def _chi_square(summary: Summary) -> Iterator[str]:
    if not summary.fit.data.known_variance:
        return
    chance = summary.chi_square_p()
    figures = f"Chi-square is {summary.fit.rss:.4g} on {summary.df} degrees of freedom"
    if chance < FALSE_ALARM:
        yield (
            f"{figures} (p = {chance:.1g}): the scatter is more than sigma allows, so the model "
            "is wrong or sigma, and with it every SE, is too small."
        )
    elif chance > 1 - FALSE_ALARM:
        yield f"{figures}: the scatter is far less than sigma implies, so sigma may be too large."


def _no_signal(summary: Summary) -> Iterator[str]:
    if summary.fit.centred and summary.r2() < -1e-9:
        yield "R² is negative: the curve fits worse than the mean of y does."
    elif (chance := summary.p()) > 0.05:
        yield f"The model explains no more of y than chance might (p = {chance:.2g})."


def _weak_parameters(summary: Summary, model: Model) -> Iterator[str]:
    """Powers of x, and a constant far from the data, are correlated by nature and left alone."""
    fit = summary.fit
    if summary.exact and not fit.data.known_variance:
        return
    lower, upper = summary.limits(0.95)
    vague = (lower < 0) & (upper > 0)
    if not isinstance(model, FormulaModel | LinearModel):
        if model.degree > 1 and vague[-1]:
            yield (
                f"{fit.names[-1]} is poorly determined: its 95% limits include 0, "
                "so a lower degree may do as well."
            )
        return
    first = 1 if isinstance(model, LinearModel) else 0
    settled = [i for i in range(first, len(fit.names)) if summary.standard_errors[i] > 0]
    correlation = summary.correlation()
    if isinstance(model, FormulaModel) and settled:
        # A baseline or a phase may well be 0. It is weak only if the others can stand in for it.
        inflation = np.diag(np.linalg.pinv(correlation[np.ix_(settled, settled)], hermitian=True))
        weak = [
            fit.names[i]
            for i, factor in zip(settled, inflation, strict=True)
            if (vague[i] and factor > 20)
            or (fit.names[i] in fit.log_limits and upper[i] > 10 * lower[i])
        ]
        if weak:
            yield (
                f"Poorly determined, with limits wider than the estimate: {', '.join(weak)}. "
                "Widen the range of x, fix a parameter or use a simpler model."
            )
    pairs = [
        (abs(correlation[i, j]), i, j)
        for i, j in combinations(settled, 2)
        if abs(correlation[i, j]) > (0.99 if first or vague[i] or vague[j] else 0.999)
    ]
    if pairs:
        _, i, j = max(pairs)
        digits = min(3 - math.floor(math.log10(max(1 - abs(correlation[i, j]), 1e-9))) - 2, 9)
        yield (
            f"{fit.names[i]} and {fit.names[j]} are highly correlated "
            f"({correlation[i, j]:.{digits}f}): a change in one can be made up by the other, "
            "so the data settles their combination better than either."
        )
