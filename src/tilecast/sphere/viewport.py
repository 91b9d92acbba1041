"""Which part of the ERP picture a rectilinear viewport shows."""

from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Floats
from tilecast.sphere.grid import Grid
from tilecast.sphere.orientation import latitude_rad, to_rotation

# Coverage is exact along a line of latitude, and sampled on about this many such lines.
COVERAGE_LINES = 256
SCREEN_MARKS = 20  # an overlap is sampled on this many points each way


@dataclass(frozen=True, slots=True)
class Viewport:
    width_deg: float = 100
    height_deg: float = 100

    def widened(self, margin_deg: float) -> "Viewport":
        """On each side, as far as a flat picture can be."""
        sides_deg = self.width_deg, self.height_deg
        return Viewport(*(min(side + 2 * margin_deg, 179) for side in sides_deg))

    def spans(self, angles_rad: Floats, latitudes_rad: Floats) -> Floats:
        """Where each line of latitude is in view, as fractions of the picture's width.

        Each of the frustum's four sides hides one arc of the line, which leaves five spans, in
        order. Most are empty. Shapes: [poses, 3], [lines] -> [poses, lines, 5, (start, end)].
        """
        sides = self._inward_normals() @ to_rotation(angles_rad).as_matrix().swapaxes(1, 2)
        x, y, z = np.moveaxis(sides[:, None], -1, 0)
        cosine = z * np.tan(latitudes_rad)[:, None] / np.maximum(np.hypot(x, y), 1e-300)
        half_shown = np.arccos(np.clip(cosine, -1, 1)) / (2 * np.pi)
        hidden_from = (np.arctan2(y, x) / (2 * np.pi) + 0.5 + half_shown) % 1
        hidden_to = hidden_from + 1 - 2 * half_shown

        order = np.argsort(hidden_from, axis=-1)
        hidden_from = np.take_along_axis(hidden_from, order, axis=-1)
        hidden_to = np.take_along_axis(hidden_to, order, axis=-1)
        past_seam = np.maximum(hidden_to.max(axis=-1, keepdims=True) - 1, 0)
        starts = np.maximum.accumulate(np.concatenate([past_seam, hidden_to], -1), axis=-1)
        ends = np.concatenate([hidden_from, np.ones_like(past_seam)], -1)
        return np.minimum(np.stack([starts, np.maximum(starts, ends)], -1), 1)

    def coverage(self, angles_rad: Floats, grid: Grid, lines: int = COVERAGE_LINES) -> Floats:
        """The solid angle of each rectangle that is in view.

        Shapes: [poses, 3] -> [poses, rows, columns].
        """
        rows, columns = grid.shape
        lines_per_row = -(-lines // rows)
        row_heights = np.diff(grid.y_edges)[:, None]
        within_row = (np.arange(lines_per_row) + 0.5) / lines_per_row
        y_px = np.array(grid.y_edges[:-1])[:, None] + row_heights * within_row
        latitudes = latitude_rad(y_px, grid.picture.height)
        thickness_rad = np.pi * row_heights / grid.picture.height / lines_per_row
        # Rounded so that sums of them are exact, and what is out of view comes to exactly 0.
        line_areas = (2 * np.pi * np.cos(latitudes) * thickness_rad + 1024).ravel() - 1024

        spans = self.spans(angles_rad, latitudes.ravel())
        pose, line, span = np.nonzero(spans[..., 1] - spans[..., 0] > 1e-12)
        ends = spans[pose, line, span]
        edges = np.array(grid.x_edges) / grid.picture.width
        column = np.minimum(np.searchsorted(edges, ends, side="right") - 1, columns - 1)
        target = ((pose * rows + line // lines_per_row)[:, None] * columns + column).ravel()
        # A span's start switches its line on, and its end off, for whole rectangles at a time.
        # The part of a rectangle that lies before such a switch is then put right.
        switches = line_areas[line, None] * [1, -1]
        steps = np.bincount(target, switches.ravel(), len(angles_rad) * rows * columns)
        covered = np.cumsum(steps.reshape(-1, rows, columns), axis=-1, dtype=float)
        covered *= np.diff(edges)
        np.subtract.at(covered.reshape(-1), target, (switches * (ends - edges[column])).ravel())
        return covered

    def share_within(self, angles_rad: Floats, other: "Viewport", other_rad: Floats) -> Floats:
        """How much of this screen lies inside another frustum. Shapes: [poses, 3] -> [poses]."""
        marks = (np.arange(SCREEN_MARKS) + 0.5) / SCREEN_MARKS * 2 - 1
        across, up = np.tan(np.radians([self.width_deg, self.height_deg]) / 2)
        rays = np.reshape(np.meshgrid([1], marks * across, marks * up), (3, -1))
        relative = (to_rotation(other_rad).inv() * to_rotation(angles_rad)).as_matrix()
        sides = (other._inward_normals() @ relative).astype(np.float32)
        is_inside = (sides.reshape(-1, 3) @ rays.astype(np.float32) >= 0).reshape(len(sides), 4, -1)
        return is_inside.all(axis=1).mean(axis=1)

    def contains(
        self, angles_rad: Floats, offsets: Floats, depth: float, radii: Floats | float = 0
    ) -> Bools:
        """Whether each ball reaches past every face of the frustum, cut off at a depth.

        Shapes: [..., 3], [..., balls, 3] from the eye -> [..., balls].
        """
        turns = to_rotation(angles_rad.reshape(-1, 3)).as_matrix()
        faced = offsets @ turns.reshape(*angles_rad.shape[:-1], 3, 3)
        inside = (faced @ self._inward_normals().T).min(axis=-1)
        return np.minimum(inside, np.minimum(faced[..., 0], depth - faced[..., 0])) >= -radii

    def _inward_normals(self) -> Floats:
        across, up = np.radians([self.width_deg, self.height_deg]) / 2
        return np.array(
            [[np.sin(across), side * np.cos(across), 0] for side in (-1, 1)]
            + [[np.sin(up), 0, side * np.cos(up)] for side in (-1, 1)]
        )
