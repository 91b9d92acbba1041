"""A grid of rectangles over the ERP picture: the pieces of its tiles, or finer cells."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tilecast.arrays import Floats
from tilecast.sphere.orientation import latitude_rad


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def area(self) -> int:
        return self.width * self.height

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

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y_edges) - 1, len(self.x_edges) - 1

    @property
    def picture(self) -> Region:
        return Region(0, 0, self.x_edges[-1], self.y_edges[-1])

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def split(self, rows: int, columns: int) -> "Grid":
        """The grid in which each rectangle is cut into `rows` × `columns`."""
        down, across = self.shape
        return Grid(_cut(self.x_edges, [columns] * across), _cut(self.y_edges, [rows] * down))

    def split_by_size(self, rows: int, columns: int) -> "Grid":
        """The same for the largest rectangles. Smaller ones are cut into fewer parts."""

        def cut(edges: tuple[int, ...], most: int) -> tuple[int, ...]:
            lengths = np.diff(edges)
            return _cut(edges, (-(-most * lengths // lengths.max())).tolist())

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
        latitudes = latitude_rad(np.array(self.y_edges, float), self.picture.height)
        heights = -np.diff(np.sin(latitudes))
        return np.outer(heights, np.diff(self.x_edges) * 2 * np.pi / self.picture.width)


def _cut(edges: tuple[int, ...], parts: list[int]) -> tuple[int, ...]:
    spans = zip(pairwise(edges), parts, strict=True)
    return (*(a + (b - a) * i // count for (a, b), count in spans for i in range(count)), edges[-1])
