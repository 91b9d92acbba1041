"""HSMF-Net and its parts, as predictors. `training/hsmf_networks.py` has the networks."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tilecast.arrays import Floats, Pixels
from tilecast.dash.sidecars import Maps
from tilecast.errors import InputError
from tilecast.predictors.interface import Past, along_course, even_lags_s, turned
from tilecast.predictors.model import Model
from tilecast.predictors.prediction import Trajectory
from tilecast.sphere.orientation import cell_centres_rad, direction, looking_along, wrap

LAGS_S = even_lags_s(0.5)
HEAD_STEPS = 20  # W = 250 ms
SCENE_STEPS = 5  # W_c = 500 ms, at the rate of the maps
COURSE_S = np.arange(1, 11) / 10
VIEW_RADIUS_RAD = np.radians(50)

INPUTS = {
    "lstm": ("head",),
    "hnet": ("head",),
    "snet-max": ("saliency_max",),
    "snet-centroid": ("saliency_centroid",),
    "mnet": ("motion_max",),
    "hsmf-max": ("head", "saliency_max", "motion_max"),
    "hsmf": ("head", "saliency_centroid", "motion_max"),
}


def features(past: Past, name: str) -> Floats:
    """One network's input. Shapes: [batch, 20, 3] for the head, and [batch, 5, 4] for a map."""
    if name == "head":
        return np.diff(past.angles_rad[:, -HEAD_STEPS - 1 :], axis=1)  # Eq. 1
    maps = past.scene.maps
    if maps is None:
        return np.zeros((len(past.now_s), SCENE_STEPS, 4))
    kind, _, technique = name.partition("_")
    every = (len(LAGS_S) - 1) // SCENE_STEPS
    frames = getattr(maps, kind)[maps.index(past.now_s[:, None] - LAGS_S[::every])]
    places = _places_of_interest(frames, past.angles_rad[:, ::every, :2], technique)
    return np.concatenate([places[:, 1:], np.diff(places, axis=1)], axis=-1)


def _places_of_interest(frames: Pixels, looking_rad: Floats, technique: str) -> Floats:
    """Eq. 4 to 6, within the viewport of each moment, and relative to it: from -1 to 1."""
    rays, areas = _map_geometry()
    ahead = direction(looking_rad).astype(np.float32)
    seen = frames.reshape(*frames.shape[:2], -1) * (ahead @ rays.T > np.cos(VIEW_RADIUS_RAD))
    vectors = rays[seen.argmax(axis=-1)] if technique == "max" else (seen * areas) @ rays
    offsets = wrap(looking_along(vectors) - looking_rad) * seen.any(axis=-1, keepdims=True)
    return np.clip(offsets / VIEW_RADIUS_RAD, -1, 1)


@cache
def _map_geometry() -> tuple[Floats, Floats]:
    centres = cell_centres_rad(*Maps.SHAPE).reshape(-1, 2).astype(np.float32)
    return direction(centres), np.cos(centres[:, 1])


@dataclass(frozen=True, slots=True)
class CoursePredictor:
    """Gives a course up to 1 s ahead, and holds its last pose after that."""

    model: Model
    holds_roll: bool = True  # the paper found that this beats its networks' roll

    @property
    def lags_s(self) -> Floats:
        return LAGS_S

    def predict(self, past: Past, ahead_s: Floats) -> Trajectory:
        kind, maps = self.model.card.architecture, past.scene.maps
        names = INPUTS[kind]
        has_maps = maps.covers(past.now_s) if maps else np.zeros(len(ahead_s), bool)
        if "head" not in names and not has_maps.all():
            raise InputError(f"{kind} needs maps of all that is watched: see `prepare --maps`")
        inputs = {name: features(past, name) for name in names}
        if len(names) == 1:
            (course,) = self.model.run(["course"], inputs)
        else:
            fused, of_head = self.model.run(["course", "head_course"], inputs)
            course = np.where(has_maps[:, None, None], fused, of_head)
        turns = along_course(course, COURSE_S, ahead_s)
        return Trajectory(turned(past, turns[..., :2] if self.holds_roll else turns))
