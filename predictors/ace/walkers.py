"""Simulated viewers of an AR scene. They stand in for ACE's recordings, and are not people.

Each walks to the objects in turn, mostly to the nearest that is left, and lingers at each.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tilecast.arrays import Floats
from tilecast.predictors.ace.scene import ArScene
from tilecast.sphere.orientation import looking_along, wrap
from tilecast.traces.axes import FROM_UPRIGHT
from tilecast.traces.head import HeadTrace

WALKERS = 50  # as many as ACE's study had
SAMPLE_RATE = 30
MOST_STOPS = 15
DETOUR_M = 0.25  # an object this much further is e times less likely to be the next
SKIP_CHANCE = 0.1


def walkers(scene: ArScene) -> list[HeadTrace]:
    return [_walker(scene, number) for number in range(1, WALKERS + 1)]


def _walker(scene: ArScene, number: int) -> HeadTrace:
    rng = np.random.default_rng(number)
    there = [
        each for each in scene.objects if not (each.trigger and each.trigger.effect == "appear")
    ]
    left = [np.array(each.position_m) @ FROM_UPRIGHT for each in there or scene.objects]
    left = [place for place in left if rng.random() > SKIP_CHANCE] or left
    speed, patience_s = rng.uniform(0.3, 0.7), rng.lognormal(np.log(3), 0.3)
    stand_m = np.array([0, 0, -rng.normal(1.4, 0.08)])
    keys = [(0.0, stand_m, stand_m + np.array([2, 0, 0.4]))]
    keys.append((rng.uniform(1, 3), *keys[0][1:]))
    for _ in range(min(len(left), MOST_STOPS)):
        apart_m = np.linalg.norm(np.array(left)[:, :2] - stand_m[:2], axis=1)
        target_m = left.pop(int(np.argmax(rng.gumbel(size=len(left)) - apart_m / DETOUR_M)))
        side = np.angle(complex(*(stand_m - target_m)[:2])) + rng.normal(0, 0.5)
        near_m = target_m[:2] + rng.uniform(0.7, 1.1) * np.array([np.cos(side), np.sin(side)])
        walk_s = 1 + float(np.linalg.norm(near_m - stand_m[:2])) / speed
        time_s, before_m, stand_m = keys[-1][0], stand_m, np.append(near_m, stand_m[2])
        keys.append((time_s + 0.8, before_m, target_m))  # the eyes go first
        keys.append((time_s + walk_s, stand_m, target_m))
        keys.append((time_s + walk_s + patience_s * rng.lognormal(0, 0.4), stand_m, target_m))

    key_times_s, stands_m, targets_m = (np.array(each) for each in zip(*keys, strict=True))
    times_s = np.arange(int(key_times_s[-1] * SAMPLE_RATE)) / SAMPLE_RATE

    def through(values: Floats) -> Floats:
        return np.column_stack([np.interp(times_s, key_times_s, axis) for axis in values.T])

    def smoothed(values: Floats, seconds: float) -> Floats:
        return gaussian_filter1d(values, seconds * SAMPLE_RATE, axis=0, mode="nearest")

    def wander(size: float) -> Floats:
        noise = smoothed(rng.standard_normal((len(times_s), 3)), 0.4)
        return size * (noise - noise.mean(axis=0)) / noise.std(axis=0)

    positions_m = smoothed(through(stands_m), 0.3) + wander(0.02)
    gaze_rad = np.unwrap(looking_along(through(targets_m) - positions_m), axis=0)
    angles_rad = np.pad(smoothed(gaze_rad, 0.25), ((0, 0), (0, 1))) + wander(np.radians(4))
    angles_rad[:, 1] = np.clip(angles_rad[:, 1], -1.5, 1.5)
    name = f"walker-{number:02d}"
    return HeadTrace(times_s, wrap(angles_rad), "synthetic", None, name, "", name, positions_m)
