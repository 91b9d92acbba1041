"""The two forms of a prediction: where the head will be, and the chance that each place is seen."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tilecast.arrays import Bools, Floats
from tilecast.sphere.grid import Grid
from tilecast.sphere.orientation import cell_centres_rad, direction, looking_along, wrap
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

POSE_BINS = (60, 120)  # a spread is summed over head directions 3° apart
LEAST_SCALE_RAD = 0.01  # narrower than this, it would fall between them
# The poses that stand for a bin: yaw and pitch within it, and a head's usual roll, in degrees.
_WITHIN_BIN_DEG = np.array([[-1.1, -0.4, -5], [-0.4, 1.1, 1.5], [0.4, -1.1, 5], [1.1, 0.4, -1.5]])
_TOUCH_LINES = 32
_CHUNK = 1024


def shares_of(poses_rad: Floats, tiling: Tiling, view: Viewport) -> Floats:
    """Each tile's share of the viewport. Shapes: [..., 3] -> [..., tiles]."""
    poses = poses_rad.reshape(-1, 3)
    chunks = np.split(poses, range(_CHUNK, len(poses), _CHUNK))
    seen = [tiling.by_tile(view.coverage(chunk, tiling.pieces, _TOUCH_LINES)) for chunk in chunks]
    return _summing_to_one(np.concatenate(seen)).reshape(*poses_rad.shape[:-1], len(tiling))


def touched(poses_rad: Floats, tiling: Tiling, view: Viewport) -> Bools:
    """Which tiles are in view. Shapes: [..., 3] -> [..., tiles]."""
    return shares_of(poses_rad, tiling, view) > 0


def _summing_to_one(maps: Floats) -> Floats:
    return maps / np.maximum(maps.sum(axis=-1, keepdims=True), 1e-30)


@dataclass(frozen=True, slots=True)
class Spread:
    """Where the head may point: a mixture of logistic distributions in yaw and pitch."""

    weights: Floats  # [batch, horizons, components]
    centres_rad: Floats  # [batch, horizons, components, 2]
    scales_rad: Floats  # the same

    def in_view(self, tiling: Tiling, view: Viewport) -> Floats:
        return np.minimum(self._mean_of(_seen_from_each_bin(tiling, view)), 1)

    def shares(self, tiling: Tiling, view: Viewport) -> Floats:
        return self._mean_of(_shares_from_each_bin(tiling, view))

    def _mean_of(self, table: Floats) -> Floats:
        """The expected value of something that is known for each bin and tile."""
        *shape, components = self.weights.shape
        weights = self.weights.reshape(-1, components, 1).astype(np.float32)
        centres = self.centres_rad.reshape(-1, components, 2, 1)
        scales = np.maximum(self.scales_rad, LEAST_SCALE_RAD).reshape(centres.shape)
        bins = cell_centres_rad(*POSE_BINS)
        means = []
        for start in range(0, len(weights), _CHUNK):
            part = slice(start, start + _CHUNK)
            yaw = _logistic(wrap(bins[0, :, 0] - centres[part, :, 0]) / scales[part, :, 0])
            pitch = _logistic((bins[:, 0, 1] - centres[part, :, 1]) / scales[part, :, 1])
            means.append(((weights[part] * pitch).mT @ yaw).reshape(len(yaw), -1) @ table)
        return np.concatenate(means).reshape(*shape, table.shape[1])


def _logistic(standardised: Floats) -> Floats:
    """A logistic density at each bin, scaled to sum to 1."""
    tail = np.exp(-np.minimum(np.abs(standardised), 30), dtype=np.float32)
    density = tail / (1 + tail) ** 2
    return density / density.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=4)
def _seen_from_each_bin(tiling: Tiling, view: Viewport) -> Floats:
    centres = np.pad(cell_centres_rad(*POSE_BINS).reshape(-1, 1, 2), ((0, 0), (0, 0), (0, 1)))
    seen = touched(centres + np.radians(_WITHIN_BIN_DEG), tiling, view)
    return seen.mean(axis=1, dtype=np.float32)


@lru_cache(maxsize=4)
def _shares_from_each_bin(tiling: Tiling, view: Viewport) -> Floats:
    centres = np.pad(cell_centres_rad(*POSE_BINS).reshape(-1, 2), ((0, 0), (0, 1)))
    return shares_of(centres, tiling, view).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Trajectory:
    """The best guess at each pose, and perhaps how sure it is."""

    poses_rad: Floats  # [batch, horizons, 3]
    spread: Spread | None = None
    positions_m: Floats | None = None  # [batch, horizons, 3]; without them, the body stays put

    def trajectory(self) -> Floats:
        return self.poses_rad

    def in_view(self, tiling: Tiling, view: Viewport) -> Floats:
        """The chance that each tile is seen. Shape: [batch, horizons, tiles]."""
        if self.spread:
            return self.spread.in_view(tiling, view)
        return touched(self.poses_rad, tiling, view).astype(np.float32)

    def shares(self, tiling: Tiling, view: Viewport) -> Floats:
        """Each tile's expected share of the viewport, in the same shape."""
        if self.spread:
            return self.spread.shares(tiling, view)
        return shares_of(self.poses_rad, tiling, view)

    def heatmap(self, view: Viewport, rows: int = 18, columns: int = 36) -> "Heatmap":
        chances = self.in_view(Tiling.even(rows, columns, 2 * columns, 2 * rows), view)
        return Heatmap(chances.reshape(*chances.shape[:-1], rows, columns))


@dataclass(frozen=True, slots=True)
class Heatmap:
    """The chance that each cell of an ERP map is in view."""

    chances: Floats  # [batch, horizons, rows, columns]

    def trajectory(self) -> Floats:
        """The mean direction of what is seen, upright."""
        centres = cell_centres_rad(*self.chances.shape[2:])
        vectors = direction(centres) * np.cos(centres[..., 1:])
        poses = looking_along(np.tensordot(self.chances, vectors, axes=2))
        return np.pad(poses, ((0, 0), (0, 0), (0, 1)))

    def in_view(self, tiling: Tiling, view: Viewport) -> Floats:
        """A tile is as likely to be seen as the likeliest cell of its pieces."""
        return tiling.by_tile(_by_rectangle(np.maximum, self.chances, tiling.pieces), np.maximum)

    def shares(self, tiling: Tiling, view: Viewport) -> Floats:
        areas = np.cos(cell_centres_rad(*self.chances.shape[2:])[..., 1])
        chances = _by_rectangle(np.add, self.chances * areas, tiling.pieces)
        chances /= _by_rectangle(np.add, areas, tiling.pieces)
        return _summing_to_one(tiling.by_tile(chances * tiling.pieces.solid_angles()))


def _by_rectangle(join: np.ufunc, cells: Floats, grid: Grid) -> Floats:
    """Join the cells whose centres are in each rectangle. One that has none takes the next cell.

    Shapes: [..., cell rows, cell columns] -> [..., rows, columns].
    """
    for axis, edges in ((-2, grid.y_edges), (-1, grid.x_edges)):
        count = cells.shape[axis]
        firsts = np.ceil(np.array(edges[:-1]) / edges[-1] * count - 0.5).astype(int)
        cells = join.reduceat(cells, np.minimum(firsts, count - 1), axis=axis)
    return cells


Prediction = Trajectory | Heatmap
