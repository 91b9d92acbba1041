"""A predictor put to one viewer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tilecast.arrays import Floats
from tilecast.predictors.interface import Predictor, Scene, observe
from tilecast.predictors.prediction import Prediction, Trajectory
from tilecast.traces.head import HeadTrace

GRID_S = 0.1  # predictions are made at multiples of this in media time, so runs can share them


class Forecast(Protocol):
    def __call__(self, now_s: Floats, times_s: Floats) -> Prediction:
        """For media times, as expected at each `now_s`. Shapes: [batch], [batch, horizons]."""


@dataclass(frozen=True, slots=True)
class Causal:
    """A predictor that is shown only the samples recorded up to now."""

    predictor: Predictor
    head: HeadTrace
    scene: Scene

    def __call__(self, now_s: Floats, times_s: Floats) -> Prediction:
        on_grid_s = np.floor(now_s / GRID_S + 1e-6) * GRID_S
        past = observe(self.head, self.scene, on_grid_s, self.predictor.lags_s)
        return self.predictor.predict(past, np.maximum(times_s - past.now_s[:, None], 0))


@dataclass(frozen=True, slots=True)
class Oracle:
    """Reads the future. It is a bound on prediction, not a method."""

    head: HeadTrace

    def __call__(self, now_s: Floats, times_s: Floats) -> Prediction:
        head, places_m = self.head, self.head.positions_m
        positions_m = None if places_m is None else head.between(places_m, times_s)
        return Trajectory(head.at(times_s), None, positions_m)
