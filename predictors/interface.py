"""What a predictor is shown, and what it answers. Everything comes in batches."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tilecast.arrays import Floats
from tilecast.dash.sidecars import Maps
from tilecast.predictors.crowd import Crowd
from tilecast.predictors.prediction import Prediction
from tilecast.traces.head import HeadTrace

STEP_S = 0.0125  # between the poses of HSMF-Net's window (its section 3.1)


@dataclass(frozen=True, slots=True)
class Scene:
    """What may be known of a video before a viewer watches it, on that viewer's clock."""

    maps: Maps | None = None
    crowd: Crowd | None = None


@dataclass(frozen=True, slots=True)
class Past:
    angles_rad: Floats  # [batch, lags, 3], with no jump at the seam; the last is the newest sample
    now_s: Floats  # [batch]: that sample's media time
    known_s: Floats  # [batch]: how far back the record goes; before that, its first pose is held
    sample_gap_s: Floats  # [batch]: the recent time between samples
    scene: Scene
    positions_m: Floats | None = None  # [batch, lags, 3]: forward, right and down
    controllers_m: Floats | None = None  # [batch, lags, 2, 3]


class Predictor(Protocol):
    @property
    def lags_s(self) -> Floats:
        """How long before the newest sample each pose is that it wants to see, down to 0."""

    def predict(self, past: Past, ahead_s: Floats) -> Prediction:
        """For times after `past.now_s`. Shape: [batch, horizons]."""


def even_lags_s(history_s: float, step_s: float = STEP_S) -> Floats:
    return np.arange(round(history_s / step_s), -1, -1) * step_s


def observe(
    head: HeadTrace, scene: Scene, now_s: Floats, lags_s: Floats, memory_s: Floats | float = np.inf
) -> Past:
    """The only way in which a predictor is shown a trace.

    The window ends on a real sample, since to interpolate up to `now_s` would read the next one.
    """
    latest = head.latest(now_s)
    latest_s = head.times_s[latest]
    known_s = np.minimum(latest_s - head.times_s[0], memory_s)
    earlier = np.maximum(latest - 8, 0)
    sample_gap_s = (latest_s - head.times_s[earlier]) / np.maximum(latest - earlier, 1)
    times_s = latest_s[:, None] - np.minimum(lags_s, known_s[:, None])
    positions_m, controllers_m = (
        None if places is None else head.between(places, times_s)
        for places in (head.positions_m, head.controllers_m)
    )
    angles_rad = head.unwrapped_at(times_s)
    return Past(angles_rad, latest_s, known_s, sample_gap_s, scene, positions_m, controllers_m)


def along_course(course: Floats, course_s: Floats, ahead_s: Floats) -> Floats:
    """Each step of a course counts for as much of it as has passed.

    Shapes: [batch, steps, axes], [steps], [batch, horizons] -> [batch, horizons, axes].
    """
    lengths_s = np.diff(course_s, prepend=0)
    passed = np.clip((ahead_s[..., None] - course_s) / lengths_s + 1, 0, 1)
    return passed @ np.diff(course, axis=1, prepend=0)


def turned(past: Past, turns_rad: Floats) -> Floats:
    """The newest pose after turns in yaw and pitch, and maybe roll: [batch, horizons, 2 or 3]."""
    poses = np.repeat(past.angles_rad[:, -1:], turns_rad.shape[1], axis=1)
    poses[..., : turns_rad.shape[2]] += turns_rad
    poses[..., 1] = np.clip(poses[..., 1], -np.pi / 2, np.pi / 2)
    return poses
