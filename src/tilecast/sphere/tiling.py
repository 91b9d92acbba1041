"""How the ERP picture is divided into tiles. Nothing else needs to know their rows and columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.errors import InputError
from tilecast.sphere.grid import Grid, Region
from tilecast.sphere.orientation import cell_centres_rad, latitude_rad

MAX_PIECES = 1 << 16  # a viewport's coverage is held for each piece, at many poses


@dataclass(frozen=True)
class Tiling:
    """Rectangles that cover the picture once. A tile's number is its place in `regions`.

    The tiles' edges, drawn across the whole picture, cut it into a grid of *pieces*. Each piece
    lies in one tile, so what is computed on that grid can be gathered by tile.
    """

    regions: tuple[Region, ...]

    @classmethod
    def in_rows(cls, counts: Sequence[int], width: int, height: int) -> Self:
        """Rows of nearly equal height, each with its own number of nearly equal tiles."""
        rows = pairwise(_even_edges(len(counts), height))
        return cls(
            tuple(
                Region(left, top, right - left, bottom - top)
                for count, (top, bottom) in zip(counts, rows, strict=True)
                for left, right in pairwise(_even_edges(count, width))
            )
        )

    @classmethod
    def even(cls, rows: int, columns: int, width: int, height: int) -> Self:
        return cls.in_rows([columns] * rows, width, height)

    @classmethod
    def checked(cls, regions: Iterable[Region]) -> Self | None:
        """None if the rectangles overlap, leave a gap, or make too many pieces."""
        tiling = cls(tuple(regions))
        is_valid = (
            len(tiling) > 0
            and all(min(x, y, width - 1, height - 1) >= 0 for x, y, width, height in tiling.regions)
            and sum(each.area for each in tiling.regions) == tiling.picture.area
            and len(tiling.pieces) <= MAX_PIECES
            and tiling._tile_of_piece.min() >= 0
        )
        return tiling if is_valid else None

    def __len__(self) -> int:
        return len(self.regions)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.regions)  # policies look their geometry up by it, for every plan

    @cached_property
    def pieces(self) -> Grid:
        return Grid(
            tuple(sorted({0, *(x for r in self.regions for x in (r.x, r.x + r.width))})),
            tuple(sorted({0, *(y for r in self.regions for y in (r.y, r.y + r.height))})),
        )

    @property
    def picture(self) -> Region:
        return self.pieces.picture

    @cached_property
    def is_grid(self) -> bool:
        """Whether the tiles are in rows and columns, and numbered along each row."""
        return np.array_equal(self._tile_of_piece.ravel(), np.arange(len(self)))

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns, for plug-ins that are written for a grid."""
        if not self.is_grid:
            raise InputError("these tiles are not in rows and columns. Use `regions`, not `shape`.")
        return self.pieces.shape

    def tiles_of(self, cells: Grid) -> Ints:
        """The tile of each cell, in a grid that has the tiles' edges. Shape: [rows, columns]."""
        rows = np.searchsorted(self.pieces.y_edges, cells.y_edges[:-1], side="right") - 1
        columns = np.searchsorted(self.pieces.x_edges, cells.x_edges[:-1], side="right") - 1
        return self._tile_of_piece[np.ix_(rows, columns)]

    def by_tile(self, by_piece: Floats, join: np.ufunc = np.add) -> Floats:
        """Join the values of each tile's pieces. Shapes: [..., rows, columns] -> [..., tiles]."""
        flat = by_piece.reshape(*by_piece.shape[:-2], len(self.pieces))
        if self.is_grid:
            return flat
        order, firsts = self._pieces_by_tile
        return join.reduceat(flat[..., order], firsts, axis=-1)

    def within(self, region: Region) -> Bools:
        """Which tiles lie inside a region. Shape: [tiles]."""
        starts, stops = self._spans[..., 0], self._spans[..., 1]
        last = region.columns.stop, region.rows.stop
        return np.all((starts >= (region.x, region.y)) & (stops <= last), axis=1)

    def sphere_factors(self) -> Floats:
        """Each tile's solid angle over its ERP area (HSMF-Net, Eq. 10). Shape: [tiles]."""
        latitudes = latitude_rad(self._spans[:, 1].astype(float), self.picture.height)
        return (np.diff(np.sin(latitudes)) / np.diff(latitudes))[:, 0]

    @cached_property
    def centres_rad(self) -> Floats:
        """The yaw and pitch of each tile's middle. That of a cap is its pole. Shape: [tiles, 2]."""
        _, _, width, height = self.picture
        if self == Tiling.even(*self.pieces.shape, width, height):
            # Rounding to even pixels would favour one of two tiles that are equally far away.
            return cell_centres_rad(*self.pieces.shape).reshape(-1, 2)
        x, y = self._spans.mean(axis=-1).T
        top, bottom = self._spans[:, 1].T
        is_ring = np.array([each.width == width for each in self.regions])
        y = np.select([is_ring & (top == 0), is_ring & (bottom == height)], [0, height], y)
        return np.column_stack([(x / width - 0.5) * 2 * np.pi, latitude_rad(y, height)])

    def steps_to(self, chosen: Bools) -> Floats:
        """How many tile pitches lie between each tile and each chosen one, across and down.

        It is 0 where their spans overlap, and 1 for neighbours. It wraps at the seam.
        Shapes: [tiles] -> [tiles, chosen tiles, 2].
        """
        starts, stops = self._spans_in_pitches[..., 0], self._spans_in_pitches[..., 1]
        ahead, behind = starts[chosen] - stops[:, None], starts[:, None] - stops[chosen]
        gaps = np.maximum(ahead, behind)
        over_the_seam = stops[:, 0].max() + np.minimum(ahead, behind)[..., 0]
        gaps[..., 0] = np.minimum(gaps[..., 0], over_the_seam)
        return np.where(gaps < 0, 0, gaps + 1)

    @cached_property
    def _spans(self) -> Ints:
        """In pixels. Shape: [tiles, (x, y), (start, stop)]."""
        return np.array(self.regions).reshape(-1, 2, 2).cumsum(axis=1).swapaxes(1, 2)

    @cached_property
    def _spans_in_pitches(self) -> Floats:
        """The same, measured by the tiles of the row and of the column that have the most."""
        spans = []
        for axis, lines in enumerate([self._tile_of_piece, self._tile_of_piece.T]):
            fullest = lines[np.count_nonzero(np.diff(lines), axis=1).argmax()]
            edges = np.unique(self._spans[fullest, axis])
            spans.append(np.interp(self._spans[:, axis], edges, np.arange(len(edges))))
        return np.stack(spans, axis=1)

    @cached_property
    def _tile_of_piece(self) -> Ints:
        """-1 where there is none. Shape: [rows, columns]."""
        tiles = np.full(self.pieces.shape, -1)
        for tile, region in enumerate(self.regions):
            tiles[self.pieces.within(region)] = tile
        return tiles

    @cached_property
    def _pieces_by_tile(self) -> tuple[Ints, Ints]:
        """The pieces in the order of their tiles, and where each tile's begin."""
        tiles = self._tile_of_piece.ravel()
        order = tiles.argsort(kind="stable")
        return order, np.searchsorted(tiles[order], np.arange(len(self)))


def _even_edges(parts: int, length: int) -> list[int]:
    """Each edge is on an even pixel, as 4:2:0 requires."""
    return [2 * (length // 2 * i // parts) for i in range(parts + 1)]
