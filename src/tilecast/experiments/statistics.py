"""Means with intervals over viewers, and comparisons of rate–quality curves."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.interpolate import PchipInterpolator

from tilecast.arrays import Floats
from tilecast.predictors.evaluation.metrics import Viewers

INTERVALS = "Brackets hold 95% bootstrap intervals over viewers."
_POINTS = 101


class Estimate(NamedTuple):
    """A mean over viewers, with its 95% bootstrap interval. It is NaN if any viewer's value is."""

    value: float
    low: float
    high: float
    viewers: int

    def text(self, digits: int = 2, sign: str = "") -> str:
        value, low, high = (f"{each:{sign}z.{digits}f}".replace("-", "−") for each in self[:3])
        if math.isnan(self.value):
            return "n/a"
        return value if math.isnan(self.low) or low == high else f"{value} ({low} to {high})"


def estimate(by_viewer: Floats) -> Estimate:
    values = np.asarray(by_viewer, float)
    if len(values) < 2 or np.isnan(values).any():
        return Estimate(values.mean() if len(values) else math.nan, math.nan, math.nan, len(values))
    low, high = Viewers(np.arange(len(values))).mean(values).interval or (math.nan, math.nan)
    return Estimate(float(values.mean()), low, high, len(values))


def mean_of(sessions: pl.DataFrame, measure: pl.Expr) -> Estimate:
    value = measure.cast(pl.Float64).fill_null(math.nan).mean().alias("value")
    return estimate(sessions.group_by("viewer").agg(value).sort("viewer")["value"].to_numpy())


def paired(sessions: pl.DataFrame, baseline: pl.DataFrame, measure: pl.Expr) -> Estimate:
    """The mean difference between sessions of the same viewer on the same link."""
    pair = "head", "viewer", "link"
    ours, theirs = (each.select(*pair, value=measure) for each in (sessions, baseline))
    return mean_of(ours.join(theirs, on=pair), pl.col("value") - pl.col("value_right"))


def bd_rate(
    sessions: pl.DataFrame,
    baseline: pl.DataFrame,
    range_db: tuple[float, float] = (-math.inf, math.inf),
    rate: pl.Expr | None = None,
) -> Estimate:
    """The percentage of bits more than the baseline's for equal WS-PSNR, for each viewer.

    It is the mean gap in log rate between monotone cubic curves, where both lie within the range.
    """
    log_rate = (pl.col("rate_bps") if rate is None else rate).log()
    gaps = _gaps(sessions, baseline, pl.col("ws_psnr_db"), log_rate, range_db)
    return estimate(100 * np.expm1(gaps))


def gain_at_equal_rate(
    sessions: pl.DataFrame,
    baseline: pl.DataFrame,
    measure: str,
    range_bps: tuple[float, float] = (1, math.inf),
) -> Estimate:
    """The mean of a measure over the baseline's, across the log rates that both reach."""
    log_range = math.log(range_bps[0]), math.log(range_bps[1])
    log_rate = pl.col("rate_bps").log()
    return estimate(_gaps(sessions, baseline, log_rate, pl.col(measure), log_range))


def _gaps(
    sessions: pl.DataFrame,
    baseline: pl.DataFrame,
    x: pl.Expr,
    y: pl.Expr,
    within: tuple[float, float],
) -> Floats:
    ours, theirs = (_curves(each, x, y) for each in (sessions, baseline))
    gaps = []
    for viewer in sorted(ours.keys() & theirs.keys()):
        first, second = ours[viewer], theirs[viewer]
        gaps.append(math.nan)
        if first and second:
            low = max(first.x[0], second.x[0], within[0])
            high = min(first.x[-1], second.x[-1], within[1])
            if low < high:
                points = np.linspace(low, high, _POINTS)
                gaps[-1] = np.mean(first(points) - second(points))
    return np.array(gaps)


def _curves(sessions: pl.DataFrame, x: pl.Expr, y: pl.Expr) -> dict[str, PchipInterpolator | None]:
    """A faster link that brings no more than a slower one did adds no point."""
    curves = {}
    points = sessions.select("viewer", "link_bps", x=x, y=y).group_by("viewer", "link_bps").mean()
    for (viewer,), rows in points.sort("link_bps").group_by("viewer"):
        xs, ys = rows.select("x", "y").to_numpy().astype(float).T
        is_rising = np.append(True, xs[1:] > np.maximum.accumulate(xs)[:-1] + 1e-9)
        is_curve = is_rising.sum() > 1 and np.isfinite([xs, ys]).all()
        curves[viewer] = PchipInterpolator(xs[is_rising], ys[is_rising]) if is_curve else None
    return curves
