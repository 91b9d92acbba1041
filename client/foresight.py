"""A viewer's predictions, in the forms that policies use. None of it depends on the network."""

import math
from functools import lru_cache

import numpy as np

from tilecast.arrays import Bools, Floats
from tilecast.dash.manifest import Manifest
from tilecast.predictors.forecast import GRID_S, Forecast
from tilecast.predictors.prediction import Prediction, Spread, Trajectory, touched
from tilecast.sphere.viewport import Viewport

# The future after a prediction is cut into slots. The last one's forecast holds from then on.
SLOT_EDGES_S = np.array(
    [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.4, 1.7, 2, 2.4, 3, 4, math.inf]
)
_SLOT_MIDDLES_S = np.append((SLOT_EDGES_S[:-2] + SLOT_EDGES_S[1:-1]) / 2, 4.5)
# How a point prediction is blurred: a mixture's weights, and its scales in yaw and pitch.
_BLUR_WEIGHTS = np.array([0.6, 0.4])
_BLUR_SCALES = np.array([[0.4, 0.15], [1.9, 0.5]])


class Foresight:
    """A *step* is a moment of media time on the predictions' grid."""

    def __init__(
        self,
        forecast: Forecast,
        manifest: Manifest,
        view: Viewport,
        blur_deg: float,
        batch: int,
        is_shared: bool,
    ) -> None:
        self._forecast = forecast
        self._timeline, self._grid, self._view = manifest.timeline, manifest.grid, view
        self._blur_rad = math.radians(blur_deg)
        self._batch = batch
        remembered = lru_cache(maxsize=None if is_shared else 2)
        self.in_view = remembered(self._in_view)
        self.segment_shares = remembered(self._segment_shares)
        self._batch_ahead = remembered(self._predict_batch)

    def ahead(self, step: int) -> tuple[Floats, Floats]:
        """The pose and the tiles' shares in each slot. Shapes: [slots, 3], [slots, tiles]."""
        batch, row = divmod(step, self._batch)
        poses_rad, shares = self._batch_ahead(batch)
        return poses_rad[row], shares[row]

    def poses_rad(self, step: int, segment: int) -> Floats:
        times_s = self._timeline.frame_times_s(segment)
        return self._forecast(np.array([step * GRID_S]), times_s[None]).trajectory()[0]

    def _in_view(self, step: int, segment: int, margin_deg: float) -> Bools:
        wider = self._view.widened(margin_deg)
        in_view = touched(self.poses_rad(step, segment), self._grid, wider).any(axis=0).ravel()
        in_view.flags.writeable = False
        return in_view

    def _segment_shares(self, step: int, segment: int) -> Floats:
        times_s = self._timeline.frame_times_s(segment)[None]
        shares = self._predict(np.array([step * GRID_S]), times_s)[1][0].mean(axis=0)
        shares.flags.writeable = False
        return shares

    def _predict_batch(self, batch: int) -> tuple[Floats, Floats]:
        now_s = (batch * self._batch + np.arange(self._batch)) * GRID_S
        poses_rad, shares = self._predict(now_s, now_s[:, None] + _SLOT_MIDDLES_S)
        poses_rad.flags.writeable = shares.flags.writeable = False
        return poses_rad, shares

    def _predict(self, now_s: Floats, times_s: Floats) -> tuple[Floats, Floats]:
        prediction = self._blurred(self._forecast(now_s, times_s), times_s - now_s[:, None])
        shares = prediction.shares(self._grid, self._view).reshape(*times_s.shape, -1)
        return prediction.trajectory().astype(float), shares.astype(np.float32)

    def _blurred(self, prediction: Prediction, ahead_s: Floats) -> Prediction:
        """A predictor that does not say how sure it is gets a doubt that grows with time."""
        if not isinstance(prediction, Trajectory) or prediction.spread or not self._blur_rad:
            return prediction
        scales = self._blur_rad * np.maximum(ahead_s, 0)[..., None, None] * _BLUR_SCALES
        centres = np.broadcast_to(prediction.poses_rad[..., None, :2], scales.shape)
        weights = np.broadcast_to(_BLUR_WEIGHTS, scales.shape[:-1])
        return Trajectory(prediction.poses_rad, Spread(weights, centres, scales))
