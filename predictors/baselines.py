"""Predictors that extrapolate the head's recent motion. Each keeps the roll as it is.

The defaults are the best on IMT's training viewers: see `benchmarks/extrapolation.py`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tilecast.arrays import Floats
from tilecast.predictors.interface import STEP_S, Past, even_lags_s, turned
from tilecast.predictors.prediction import Trajectory


@dataclass(frozen=True, slots=True)
class _Windowed:
    history_s: float = 0.0

    @property
    def lags_s(self) -> Floats:
        return even_lags_s(self.history_s)


@dataclass(frozen=True, slots=True)
class Static(_Windowed):
    """No prediction: the head stays as it is."""

    def predict(self, past: Past, ahead_s: Floats) -> Trajectory:
        return Trajectory(turned(past, np.zeros((*ahead_s.shape, 2))))


@dataclass(frozen=True, slots=True)
class Linear(_Windowed):
    """Carry on at the speed of a least-squares line for at most `reach_s`, then stay."""

    history_s: float = 0.1
    reach_s: float = 0.2

    def predict(self, past: Past, ahead_s: Floats) -> Trajectory:
        centred_s = self.lags_s.mean() - self.lags_s
        moving_s = np.minimum(ahead_s, self.reach_s)[..., None]

        def change(values: Floats) -> Floats:
            return (centred_s @ values / (centred_s @ centred_s))[:, None] * moving_s

        places_m = past.positions_m
        positions_m = None if places_m is None else places_m[:, -1:] + change(places_m)
        return Trajectory(turned(past, change(past.angles_rad[..., :2])), None, positions_m)


@dataclass(frozen=True, slots=True)
class Kalman(_Windowed):
    """Track angle and speed on each axis, for a head whose speed dies away over `decay_s`."""

    history_s: float = 0.5
    decay_s: float = 0.4
    noise_s: float = 0.1  # the tracker's noise, over the change of speed in one step

    def predict(self, past: Past, ahead_s: Floats) -> Trajectory:
        from_newest = past.angles_rad[..., :2] - past.angles_rad[:, -1:, :2]
        correction, speed = (_filter_taps(self) @ from_newest).swapaxes(0, 1)
        coasting_s = self.decay_s * (1 - np.exp(-ahead_s / self.decay_s))
        return Trajectory(
            turned(past, correction[:, None] + speed[:, None] * coasting_s[..., None])
        )


@cache
def _filter_taps(kalman: Kalman) -> Floats:
    """The filter is linear, so it is run once, on unit inputs. Shape: [(angle, speed), lags]."""
    measurements = np.eye(len(kalman.lags_s))
    kept = np.exp(-STEP_S / kalman.decay_s)
    motion = np.array([[1, kalman.decay_s * (1 - kept)], [0, kept]])
    state = np.outer([1, 0], measurements[0])
    covariance = np.diag([kalman.noise_s**2, 1 / (1 - kept**2)])
    for measurement in measurements[1:]:
        state = motion @ state
        covariance = motion @ covariance @ motion.T + np.diag([0, 1])
        gain = covariance[0] / (covariance[0, 0] + kalman.noise_s**2)
        state += np.outer(gain, measurement - state[0])
        covariance -= np.outer(gain, covariance[0])
    return state
