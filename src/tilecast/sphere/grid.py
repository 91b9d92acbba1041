"""A grid of rectangles over the ERP picture: its tiles, or the finer cells inside them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from tilecast.arrays import Floats
from tilecast.sphere.orientation import latitude_rad


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def rows(self) -> slice:
        return slice(self.y, self.y + self.height)

    @property
    def columns(self) -> slice:
        return slice(self.x, self.x + self.width)


@dataclass(frozen=True)
class Grid:
    """Rectangles are numbered along each row, from the top left. Edges are in pixels."""

    x_edges: tuple[int, ...]
    y_edges: tuple[int, ...]

    @classmethod
    def even(cls, rows: int, columns: int, width: int, height: int) -> Self:
        """Tiles of nearly equal size. Each edge is on an even pixel, as 4:2:0 requires."""
        return cls(
            tuple(2 * (width // 2 * i // columns) for i in range(columns + 1)),
            tuple(2 * (height // 2 * i // rows) for i in range(rows + 1)),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y_edges) - 1, len(self.x_edges) - 1

    @property
    def picture(self) -> Region:
        return Region(0, 0, self.x_edges[-1], self.y_edges[-1])

    @property
    def regions(self) -> list[Region]:
        return [
            Region(left, top, right - left, bottom - top)
            for top, bottom in pairwise(self.y_edges)
            for left, right in pairwise(self.x_edges)
        ]

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def split(self, rows: int, columns: int) -> "Grid":
        """The grid in which each rectangle is cut into `rows` × `columns`."""

        def cut(edges: tuple[int, ...], parts: int) -> tuple[int, ...]:
            inner = (a + (b - a) * i // parts for a, b in pairwise(edges) for i in range(parts))
            return (*inner, edges[-1])

        return Grid(cut(self.x_edges, columns), cut(self.y_edges, rows))

    def within(self, region: Region) -> tuple[slice, slice]:
        """The rows and columns that make up a region. Its sides must lie on this grid's edges."""
        return (
            slice(self.y_edges.index(region.rows.start), self.y_edges.index(region.rows.stop)),
            slice(
                self.x_edges.index(region.columns.start), self.x_edges.index(region.columns.stop)
            ),
        )

    def solid_angles(self) -> Floats:
        """Shape: [rows, columns]."""
        heights = -np.diff(np.sin(self._latitudes_rad()))
        return np.outer(heights, np.diff(self.x_edges) * 2 * np.pi / self.picture.width)

    def sphere_factors(self) -> Floats:
        """Each rectangle's solid angle over its ERP area (HSMF-Net, Eq. 10). Shape: [tiles]."""
        latitudes = self._latitudes_rad()
        return np.repeat(np.diff(np.sin(latitudes)) / np.diff(latitudes), self.shape[1])

    def _latitudes_rad(self) -> Floats:
        return latitude_rad(np.array(self.y_edges, float), self.picture.height)
