"""A forecast: a predictor applied to one viewer's head trace."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Protocol

import numpy as np

from tilecast.arrays import Floats
from tilecast.plugins import Plugin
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
class OneAtATime:
    """Asks a plug-in about each moment in turn. In a batch, later rows would show it the future."""

    forecast: Forecast
    plugin: Plugin

    def __call__(self, now_s: Floats, times_s: Floats) -> Prediction:
        answers = list(map(self.forecast, now_s[:, None], times_s[:, None]))
        try:
            return _joined(answers)
        except (AttributeError, ValueError):
            raise self.plugin.wrong("the same kind and shape of prediction each time") from None


def _joined(parts: list[Any]) -> Any:
    """Joins arrays, or dataclasses of arrays, along the batch axis."""
    if is_dataclass(kind := type(parts[0])):
        return kind(*(_joined([getattr(p, each.name) for p in parts]) for each in fields(kind)))
    return None if all(each is None for each in parts) else np.concatenate(parts)


@dataclass(frozen=True, slots=True)
class Oracle:
    """Reads the future. It is a bound on prediction, not a method."""

    head: HeadTrace

    def __call__(self, now_s: Floats, times_s: Floats) -> Prediction:
        head, places_m = self.head, self.head.positions_m
        positions_m = None if places_m is None else head.between(places_m, times_s)
        return Trajectory(head.at(times_s), None, positions_m)
