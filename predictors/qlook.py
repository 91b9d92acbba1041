"""QLook and its baselines, as predictors. `training/qlook_networks.py` has the networks.

Poses are shown relative to the newest, so the seam at ±180° never appears in them.
"""

from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Floats
from tilecast.predictors.interface import Past, along_course, even_lags_s, turned
from tilecast.predictors.model import Model
from tilecast.predictors.prediction import Trajectory

ARCHITECTURES = ("qlook", "cascade", "gru")
FRAME_S = 1 / 30
STEPS = 10  # Table I
LAGS_S = even_lags_s((STEPS + 1) * FRAME_S, FRAME_S)  # two more, for the first acceleration
COURSE_S = np.array([FRAME_S, 0.1, 0.25, 0.5, 0.75, 1])


def features(past: Past) -> dict[str, Floats]:
    """Eq. 2 and 5, without the predicted position. Shapes: [batch, 10, 4], [batch, 10, 16]."""
    angles, batch = past.angles_rad, len(past.now_s)
    body: Floats = np.zeros((batch, STEPS, 3))
    hands: Floats = np.zeros((batch, STEPS, 6))
    if past.positions_m is not None:
        newest = past.positions_m[:, -1:]
        body = as_faced(past, past.positions_m[:, -STEPS:] - newest)
        if past.controllers_m is not None:
            hands_m = past.controllers_m[:, -STEPS:].reshape(batch, -1, 3) - newest
            hands = as_faced(past, hands_m).reshape(hands.shape)
    lags_s = np.broadcast_to(LAGS_S[-STEPS:, None], (batch, STEPS, 1))
    motion = [angles - angles[:, -1:], np.diff(angles, axis=1), np.diff(angles, 2, axis=1)]
    head = [*(each[:, -STEPS:] for each in motion), angles[:, -STEPS:, 1:2], hands]
    return {"body": np.concatenate([lags_s, body], axis=-1), "head": np.concatenate(head, axis=-1)}


def as_faced(past: Past, vectors: Floats, direction: int = 1) -> Floats:
    """Turn [batch, any, 3] from the world's axes to the newest heading's, or back with -1."""
    level = (vectors[..., 0] + 1j * vectors[..., 1]) * np.exp(
        -1j * direction * past.angles_rad[:, -1:, 0]
    )
    return np.stack([level.real, level.imag, vectors[..., 2]], axis=-1)


@dataclass(frozen=True, slots=True)
class QLookPredictor:
    """Gives a course up to 1 s ahead, and holds its last pose after that."""

    model: Model

    @property
    def lags_s(self) -> Floats:
        return LAGS_S

    def predict(self, past: Past, ahead_s: Floats) -> Trajectory:
        turns, moves = self.model.run(["course", "moves"], features(past))
        poses_rad = turned(past, along_course(turns, COURSE_S, ahead_s))
        if past.positions_m is None:
            return Trajectory(poses_rad)
        moves_m = as_faced(past, along_course(moves, COURSE_S, ahead_s), direction=-1)
        return Trajectory(poses_rad, positions_m=past.positions_m[:, -1:] + moves_m)
