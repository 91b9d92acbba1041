"""Which part of the ERP picture a rectilinear viewport shows."""

from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Floats
from tilecast.sphere.grid import Grid
from tilecast.sphere.orientation import latitude_rad, to_rotation

# Coverage is exact along a line of latitude, and sampled on about this many such lines.
COVERAGE_LINES = 256
SCREEN_MARKS = 20  # an overlap is sampled on this many points across, and as many down


@dataclass(frozen=True, slots=True)
class Viewport:
    width_deg: float = 100
    height_deg: float = 100

    def widened(self, margin_deg: float) -> "Viewport":
        """The viewport with a margin on each side. A flat picture must stay below 180°."""
        sides_deg = self.width_deg, self.height_deg
        return Viewport(*(min(side + 2 * margin_deg, 179) for side in sides_deg))

    def spans(self, angles_rad: Floats, latitudes_rad: Floats) -> Floats:
        """Where each line of latitude is in view, as fractions of the picture's width.

        Shapes: [poses, 3], [lines] -> [poses, lines, 5, (start, end)]. Most spans are empty.
        """
        from tilecast.sphere import footprint  # Numba is slow to load

        sides = self._inward_normals() @ to_rotation(angles_rad).as_matrix().mT
        return footprint.spans(sides, latitudes_rad)

    def coverage(self, angles_rad: Floats, grid: Grid, lines: int = COVERAGE_LINES) -> Floats:
        """The solid angle of each rectangle that is in view.

        Shapes: [poses, 3] -> [poses, rows, columns].
        """
        from tilecast.sphere import footprint

        lines_per_row = -(-lines // grid.shape[0])
        row_heights = np.diff(grid.y_edges)[:, None]
        within_row = (np.arange(lines_per_row) + 0.5) / lines_per_row
        y_px = np.array(grid.y_edges[:-1])[:, None] + row_heights * within_row
        latitudes = latitude_rad(y_px, grid.picture.height)
        thickness_rad = np.pi * row_heights / grid.picture.height / lines_per_row
        return footprint.coverage(
            self.spans(angles_rad, latitudes.ravel()),
            2 * np.pi * np.cos(latitudes) * thickness_rad,
            np.array(grid.x_edges) / grid.picture.width,
        )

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
        """Whether each ball is at least partly inside every face of a frustum of limited depth.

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
