"""A viewer's predictions, in the forms that policies use. None of them depends on the network."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilecast.arrays import Bools, Floats
from tilecast.dash.manifest import Manifest
from tilecast.predictors.forecast import GRID_S, Forecast
from tilecast.predictors.prediction import Prediction, Spread, Trajectory, touched
from tilecast.sphere.viewport import Viewport

PREDICTED_AT_ONCE = 10
# The future after a prediction is cut into slots. The last one's forecast holds from then on.
SLOT_EDGES_S = np.array(
    [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.4, 1.7, 2, 2.4, 3, 4, math.inf]
)
_SLOT_MIDDLES_S = np.append((SLOT_EDGES_S[:-2] + SLOT_EDGES_S[1:-1]) / 2, 4.5)
# How a point prediction is blurred: a mixture's weights, and its scales in yaw and pitch.
_BLUR_WEIGHTS = np.array([0.6, 0.4])
_BLUR_SCALES = np.array([[0.4, 0.15], [1.9, 0.5]])


class PredictionCache:
    """Predictions are made at *steps*, which are the multiples of `GRID_S` in media time.

    A predictor that `may_keep_state` is never asked about a step before that step is due, or
    after a later one. Otherwise it could answer from samples that lie in the future.
    """

    def __init__(
        self,
        forecast: Forecast,
        manifest: Manifest,
        view: Viewport,
        *,
        blur_deg: float,
        latency_s: float,
        may_keep_state: bool,
        is_shared: bool,
    ) -> None:
        self._forecast = forecast
        self._timeline, self._tiling, self.view = manifest.timeline, manifest.tiling, view
        self._blur_rad, self._latency_s = math.radians(blur_deg), latency_s
        self.may_keep_state = may_keep_state
        self._batch = 1 if may_keep_state else PREDICTED_AT_ONCE
        cached = lru_cache(maxsize=None if is_shared or may_keep_state else 2)
        self._of_segment = lru_cache(maxsize=1)(self._predict_segment)
        self._of_batch = lru_cache(maxsize=None if is_shared else 2)(self._predict_batch)
        self.poses_rad, self.in_view = cached(self._poses_rad), cached(self._in_view)
        self.shares, self.chances = cached(self._shares), cached(self._chances)

    def step_at(self, position_s: float) -> int:
        """The newest prediction that the player has at a media time."""
        return math.floor((position_s - self._latency_s) / GRID_S + 1e-6)

    def until_next_s(self, position_s: float) -> float:
        return (self.step_at(position_s) + 1) * GRID_S + self._latency_s - position_s

    def slot_edges_s(self, step: int, position_s: float) -> Floats:
        return SLOT_EDGES_S + (step * GRID_S - position_s)

    def ahead(self, step: int) -> tuple[Floats, Floats]:
        """The pose and the tiles' shares in each slot. Shapes: [slots, 3], [slots, tiles]."""
        batch, row = divmod(step, self._batch)
        poses_rad, shares = self._of_batch(batch)
        return poses_rad[row], shares[row]

    def fill(self, segments: range) -> None:
        """Make a scheduler's predictions beforehand, where that is allowed."""
        edges_s = map(self._timeline.start_s, (segments.start, segments.stop))
        for step in () if self.may_keep_state else range(*map(self.step_at, edges_s)):
            self.ahead(step)

    def settle(self, step: int, segment: int) -> None:
        """Make the prediction now that the log will read later."""
        if self.may_keep_state:
            self.poses_rad(step, segment)

    def _poses_rad(self, step: int, segment: int) -> Floats:
        return _read_only(np.array(self._of_segment(step, segment).trajectory()[0], float))

    def _in_view(self, step: int, segment: int, margin_deg: float) -> Bools:
        wider = self.view.widened(margin_deg)
        seen = touched(self.poses_rad(step, segment).copy(), self._tiling, wider)
        return _read_only(np.any(seen, axis=0))

    def _shares(self, step: int, segment: int) -> Floats:
        shares = self._of_segment(step, segment).shares(self._tiling, self.view)[0]
        return _read_only(shares.astype(np.float32).mean(axis=0))

    def _chances(self, step: int, segment: int) -> Floats:
        chances = self._of_segment(step, segment).in_view(self._tiling, self.view)[0]
        return _read_only(chances.max(axis=0))

    def _predict_segment(self, step: int, segment: int) -> Prediction:
        return self._predict(np.array([step * GRID_S]), self._timeline.frame_times_s(segment)[None])

    def _predict_batch(self, batch: int) -> tuple[Floats, Floats]:
        now_s = (batch * self._batch + np.arange(self._batch)) * GRID_S
        prediction = self._predict(now_s, now_s[:, None] + _SLOT_MIDDLES_S)
        shares = prediction.shares(self._tiling, self.view)
        return _read_only(prediction.trajectory().astype(float)), _read_only(shares.astype("f4"))

    def _predict(self, now_s: Floats, times_s: Floats) -> Prediction:
        return self._blurred(self._forecast(now_s, times_s), times_s - now_s[:, None])

    def _blurred(self, prediction: Prediction, ahead_s: Floats) -> Prediction:
        """Give a point prediction an uncertainty that grows with the time ahead."""
        if not isinstance(prediction, Trajectory) or prediction.spread or not self._blur_rad:
            return prediction
        scales = self._blur_rad * np.maximum(ahead_s, 0)[..., None, None] * _BLUR_SCALES
        centres = np.broadcast_to(prediction.poses_rad[..., None, :2], scales.shape)
        weights = np.broadcast_to(_BLUR_WEIGHTS, scales.shape[:-1])
        return Trajectory(prediction.poses_rad, Spread(weights, centres, scales))


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.flags.writeable = False
    return values
