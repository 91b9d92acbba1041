"""Means with intervals over viewers, and the gaps between rate–quality curves."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np
import polars as pl
from scipy.interpolate import PchipInterpolator

from tilecast.arrays import Floats
from tilecast.experiments.curves import ALL_BPS, mean_or_nan, points
from tilecast.predictors.evaluation.metrics import Estimate, Viewers

INTERVALS = "Brackets hold 95% bootstrap intervals over viewers."
LEAST_OVERLAP_DB = 2.0  # near one step of a usual ladder
LEAST_OVERLAP_RATIO = 1.4  # of the highest shared rate to the lowest, which is about as wide
LEAST_SHARE_OF_VIEWERS = 0.5  # fewer would be a selection, and not the audience

Range = tuple[float, float]
ANY_RANGE = (-math.inf, math.inf)


def estimate(by_viewer: Floats) -> Estimate:
    """The mean of one value for each viewer. It is NaN if any of them is."""
    values = np.asarray(by_viewer, float)
    if not len(values) or np.isnan(values).any():
        return Estimate(math.nan, None)
    return Estimate(float(values.mean()), Viewers(np.arange(len(values))).mean(values).interval)


def mean_of(sessions: pl.DataFrame, measure: pl.Expr) -> Estimate:
    """Each viewer counts once, however many sessions they have."""
    by_viewer = sessions.group_by("viewer").agg(value=mean_or_nan(measure)).sort("viewer")
    return estimate(by_viewer["value"].to_numpy())


def paired(sessions: pl.DataFrame, baseline: pl.DataFrame, measure: pl.Expr) -> Estimate:
    """The mean difference between sessions of the same viewer on the same link."""
    pair = "head", "viewer", "link"
    ours, theirs = (each.select(*pair, value=measure) for each in (sessions, baseline))
    return mean_of(ours.join(theirs, on=pair), pl.col("value") - pl.col("value_right"))


class Obstacle(Enum):
    """Why a viewer's two curves can't be compared."""

    FAILED = "failed sessions"
    STALLS = "too much waiting"
    FLAT = "no curve"
    THIN = "too little overlap"
    UNPAIRED = "other viewers"


@dataclass(frozen=True, slots=True)
class Gap(Estimate):
    """A mean gap between two contenders' curves, and what it rests on."""

    range: Range | None  # in dB or in b/s: the mean of each end, over the viewers who count
    viewers: int  # who count
    obstacles: Counter[Obstacle]  # of the viewers who don't


def bd_rate(
    sessions: pl.DataFrame,
    baseline: pl.DataFrame,
    range_db: Range = ANY_RANGE,
    rate: pl.Expr = ALL_BPS,
) -> Gap:
    """How many more bits than the baseline are needed for equal WS-PSNR, in percent."""
    ours, theirs = points(sessions, rate), points(baseline, rate)
    axes = pl.col("quality_db"), pl.col("rate").log()
    gaps = _gaps(ours, theirs, axes, range_db, LEAST_OVERLAP_DB)
    return _over_viewers(gaps, of_gap=lambda log_ratio: 100 * np.expm1(log_ratio))


def gain_at_equal_rate(sessions: pl.DataFrame, baseline: pl.DataFrame, measure: str) -> Gap:
    """How much higher a measure is than the baseline's, over the log rates that both reach."""
    ours, theirs = (points(each, measure=pl.col(measure)) for each in (sessions, baseline))
    axes = pl.col("rate").log(), pl.col("measure")
    gaps = _gaps(ours, theirs, axes, ANY_RANGE, math.log(LEAST_OVERLAP_RATIO))
    return _over_viewers(gaps, of_range=np.exp)


def _gaps(
    ours: pl.DataFrame,
    theirs: pl.DataFrame,
    axes: tuple[pl.Expr, pl.Expr],
    within: Range,
    least_width: float,
) -> list[tuple[float, float, float] | Obstacle]:
    """For each viewer, the mean of our y less theirs, and the two ends of x that it is over."""

    def gap(*sides: pl.DataFrame) -> tuple[float, float, float] | Obstacle:
        if any(side["failed"].any() for side in sides):
            return Obstacle.FAILED
        if any(side.is_empty() for side in sides):
            return Obstacle.UNPAIRED
        curves = [side.filter("on_curve").select(axes).to_numpy().T for side in sides]
        if short := [side for side, (x, _) in zip(sides, curves, strict=True) if len(x) < 2]:
            return Obstacle.STALLS if any(side["stalls"].any() for side in short) else Obstacle.FLAT
        low = max(within[0], *(x[0] for x, _ in curves))
        high = min(within[1], *(x[-1] for x, _ in curves))
        if high - low < least_width:
            return Obstacle.THIN
        our_area, their_area = (PchipInterpolator(*each).integrate(low, high) for each in curves)
        return float(our_area - their_area) / (high - low), low, high

    viewers = sorted({*ours["viewer"], *theirs["viewer"]})
    return [gap(ours.filter(viewer=each), theirs.filter(viewer=each)) for each in viewers]


def _over_viewers(
    gaps: list[tuple[float, float, float] | Obstacle],
    of_gap: Callable[[Floats], Floats] = np.positive,
    of_range: Callable[[Floats], Floats] = np.positive,
) -> Gap:
    """The two functions turn a gap and the ends of a range into the units that are reported."""
    obstacles = Counter(each for each in gaps if isinstance(each, Obstacle))
    found = np.array([each for each in gaps if not isinstance(each, Obstacle)])
    # A session may fail because its viewer is a hard one, so the others can't stand in for it.
    if obstacles[Obstacle.FAILED] or len(found) < max(1, LEAST_SHARE_OF_VIEWERS * len(gaps)):
        return Gap(math.nan, None, None, len(found), obstacles)
    mean = estimate(of_gap(found[:, 0]))
    low, high = of_range(found[:, 1:].mean(axis=0)).tolist()
    return Gap(mean.value, mean.interval, (low, high), len(found), obstacles)
