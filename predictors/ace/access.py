"""What a viewer of an AR scene sees, and so their object access sequence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.errors import InputError
from tilecast.predictors.ace.scene import ArScene
from tilecast.traces.head import HeadTrace

STEP_S = 0.1
NOTHING = -1  # the paper's X


def distances_in_view(
    scene: ArScene, places_m: Floats, positions_m: Floats, angles_rad: Floats
) -> Floats:
    """How far off each object is, or infinity if it is not in the frustum.

    Shapes: [..., objects, 3], [..., 3], [..., 3] -> [..., objects].
    """
    offsets_m = places_m - positions_m[..., None, :]
    radii_m = np.array([each.radius_m for each in scene.objects])
    is_seen = scene.view.contains(angles_rad, offsets_m, scene.reach_m, radii_m)
    return np.where(is_seen, np.linalg.norm(offsets_m, axis=-1), np.inf)


def closest(distances_m: Floats) -> Ints:
    """The paper takes the closest object in view as the one that is watched."""
    return np.where(np.isinf(distances_m).all(axis=-1), NOTHING, distances_m.argmin(axis=-1))


@dataclass(frozen=True, slots=True)
class Visit:
    """One viewer's time in a scene, at each step from the start of their trace."""

    head: HeadTrace
    times_s: Floats  # on the trace's clock
    positions_m: Floats
    angles_rad: Floats
    fired_s: Floats  # [objects]: when each trigger fired, from the start; infinity if never
    in_view_m: Floats  # [steps, objects]
    watched: Ints

    @classmethod
    def of(cls, scene: ArScene, head: HeadTrace) -> Self:
        if head.positions_m is None:
            raise InputError(f"{head.name or head.viewer} has no positions, so it fits no AR scene")
        clock_s = np.arange(int(head.duration_s / STEP_S) + 1) * STEP_S
        times_s = head.times_s[0] + clock_s
        # The newest sample, since to interpolate would show a predictor part of the next one.
        latest = head.latest(times_s)
        positions_m, angles_rad = head.positions_m[latest], head.angles_rad[latest]

        def seen_m(fired_s: Floats) -> Floats:
            return distances_in_view(
                scene, scene.places_m(clock_s, fired_s), positions_m, angles_rad
            )

        # A trigger changes what is seen from then on, so they are fired in the order of time.
        fired_s = timed_triggers_s(scene)
        while True:
            due_s = _due_s(scene, fired_s, positions_m, in_view_m := seen_m(fired_s))
            if np.isinf(due_s.min()):
                break
            fired_s = np.where(due_s == due_s.min(), due_s, fired_s)
        return cls(head, times_s, positions_m, angles_rad, fired_s, in_view_m, closest(in_view_m))

    @property
    def sees_anything(self) -> bool:
        return bool((self.watched != NOTHING).any())

    def known_triggers_s(self, scene: ArScene, steps: Ints) -> Floats:
        """As a predictor knows them at each step. Shape: [steps, objects]."""
        has_fired = self.fired_s <= STEP_S * steps[:, None]
        return np.where(has_fired, self.fired_s, timed_triggers_s(scene))


def timed_triggers_s(scene: ArScene) -> Floats:
    triggers = (each.trigger for each in scene.objects)
    return np.array([t.after_s if t and t.kind == "time" else np.inf for t in triggers])


def _due_s(scene: ArScene, fired_s: Floats, positions_m: Floats, in_view_m: Floats) -> Floats:
    """When each trigger that has not fired would, if no other did first."""
    clock_s, watched = np.arange(len(positions_m)) * STEP_S, closest(in_view_m)
    due_s, places_m = np.full(len(fired_s), np.inf), scene.places_m(clock_s, fired_s, hides=False)
    for index, thing in enumerate(scene.objects):
        if not (trigger := thing.trigger) or np.isfinite(fired_s[index]):
            continue
        target = scene.names.index(trigger.on or thing.name)
        is_met = np.linalg.norm(places_m[:, target] - positions_m, axis=-1) <= trigger.within_m
        if trigger.kind == "action":
            needed = round(trigger.after_s / STEP_S) + 1
            runs = np.convolve(is_met & (watched == target), np.ones(min(needed, len(is_met) + 1)))
            is_met = runs[: len(is_met)] >= needed
        if is_met.any():
            due_s[index] = clock_s[is_met.argmax()]
    return due_s
