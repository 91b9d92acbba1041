"""The measures of a prediction, and their intervals over viewers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Floats, Ints

LEAST_CHANCE = 1e-4
CALIBRATION_BINS = 15
RESAMPLES = 2000


def log_loss(chances: Floats, seen: Bools) -> Floats:
    """The mean cross-entropy of a tile, in nats. Shapes: [..., tiles] -> [...]."""
    chance_of_outcome = np.where(seen, chances, 1 - chances)
    return -np.log(np.maximum(chance_of_outcome, LEAST_CHANCE)).mean(axis=-1)


@dataclass(frozen=True, slots=True)
class Estimate:
    """A measured value, with its bootstrap interval over viewers."""

    value: float
    interval: tuple[float, float] | None  # 95%, where there are two viewers or more

    def text(self, digits: int = 2, sign: str = "") -> str:
        """Like `1.50 (1.20 to 1.80)`. With `sign="+"`, positive numbers show their sign too."""
        if math.isnan(self.value):
            return "n/a"
        numbers = self.value, *self.bounds
        value, low, high = (f"{each:{sign}z.{digits}f}".replace("-", "−") for each in numbers)
        return value if low == high else f"{value} ({low} to {high})"

    @property
    def bounds(self) -> tuple[float, float]:
        """The interval, or the value twice where there is none."""
        return self.interval or (self.value, self.value)


class Viewers:
    """Bootstraps over viewers, since the rows of one viewer are not independent."""

    def __init__(self, viewer_of_row: Ints) -> None:
        self._viewer_of_row = viewer_of_row
        self._count = count = int(viewer_of_row.max()) + 1
        draws = np.random.RandomState(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        self._draws = np.vstack([np.ones(count), draws])  # the first is the sample itself
        self._rows = self._draws @ np.bincount(viewer_of_row)

    def mean(self, values: Floats, then: Callable[[Floats], Floats] = np.positive) -> Estimate:
        totals = self._draws @ np.bincount(self._viewer_of_row, values)
        return self._estimate(then(totals / self._rows))

    def calibration_error(self, chances: Floats, seen: Bools) -> Estimate:
        """Expected calibration error: how far each bin's mean chance is from its share seen."""
        bins = np.minimum(chances * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        groups = (self._viewer_of_row[:, None] * CALIBRATION_BINS + bins).ravel()
        gaps = np.bincount(groups, (chances - seen).ravel(), self._count * CALIBRATION_BINS)
        totals = np.abs(self._draws @ gaps.reshape(self._count, -1)).sum(axis=1)
        return self._estimate(totals / self._rows / chances.shape[1])

    def _estimate(self, by_draw: Floats) -> Estimate:
        value, low, high = np.round(
            [by_draw[0], *np.percentile(by_draw[1:], [2.5, 97.5])], 5
        ).tolist()
        return Estimate(value, (low, high) if self._count > 1 else None)
