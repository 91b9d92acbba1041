"""The error of each small part of a picture, measured once, so that a WS-PSNR is a weighted sum.

Tiles divide into blocks, and blocks into cells. The table has each block's error in each frame. It
also has a *pattern*: how that error is spread over the block's cells, on average over the segment.
The pattern matters only for blocks on the viewport's edge, so it is not stored for each frame.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tilecast.arrays import Bools, Floats, Ints, Pixels
from tilecast.dash.manifest import Manifest, Representation
from tilecast.dash.recipe import Recipe
from tilecast.dash.sidecars import Errors
from tilecast.jit import compiled
from tilecast.quality.wspsnr import decibels, row_weights
from tilecast.sphere.grid import Grid, Region
from tilecast.sphere.viewport import Viewport


class ErrorMeter:
    """Fills in one segment's table, a stream at a time."""

    def __init__(self, recipe: Recipe, manifest: Manifest, segment: int) -> None:
        self.errors = Errors.blank(recipe, manifest, segment)
        self._recipe = recipe
        self._layer_of = manifest.layer_of
        self._index_of = {each.id: index for index, each in enumerate(manifest)}
        self._first_still = len(manifest.layers)

    def measure(self, stream: Representation, source: Pixels, decoded: Pixels) -> None:
        """Shapes: [frames, height, width] of the stream's region."""
        mse = self._fill(self._layer_of[stream.id], stream.region, source, decoded)
        self.errors.stream_mse[self._index_of[stream.id]] = mse

    def measure_still(self, tile: int, key: Representation, source: Pixels, still: Pixels) -> None:
        """A tile's key frame, shown in place of all its frames. `still` is [height, width]."""
        level, shown = self._recipe.key_levels.index(key.qp), [still] * len(source)
        mse = self._fill(self._first_still + level, key.region, source, shown)
        self.errors.still_mse[tile, level] = mse

    def _fill(self, layer: int, region: Region, source: Pixels, decoded: Iterable[Pixels]) -> float:
        """Returns the unweighted MSE."""
        blocks, cells = self._recipe.block_grid, self._recipe.cell_grid
        rows, columns = blocks.within(region)
        y_edges, x_edges = _edges_of(blocks, rows, columns)
        weights = row_weights(blocks.picture.height)[region.rows].astype(np.float32)
        by_column = np.zeros((len(source), len(y_edges) - 1, region.width), np.float32)
        by_pixel = np.zeros(source.shape[1:], np.float32)
        row_of = np.repeat(np.arange(len(y_edges) - 1), np.diff(y_edges))
        shares = weights / np.add.reduceat(weights, y_edges[:-1])[row_of]
        for frame, pair in enumerate(zip(source, decoded, strict=True)):
            _add_errors(*pair, shares, row_of, by_column[frame], by_pixel)
        by_pixel /= len(source)

        block_mse = _means(by_column, x_edges, axis=2)
        down, across = self._recipe.cells_per_block
        own_cells = _scaled(rows, down), _scaled(columns, across)
        cell_y_edges, cell_x_edges = _edges_of(cells, *own_cells)
        cell_mse = _means(_means(by_pixel, cell_y_edges, axis=0), cell_x_edges, axis=1)
        usual_mse = np.kron(block_mse.mean(axis=0), np.ones((down, across)))

        self.errors.block_mse[layer, :, rows, columns] = block_mse
        self.errors.pattern[layer, *own_cells] = cell_mse / np.maximum(usual_mse, 1e-9)
        return float(by_pixel.mean(dtype=np.float64))


@compiled()
def _add_errors(
    source: Pixels, shown: Pixels, shares: Floats, row_of: Ints, by_column: Floats, by_pixel: Floats
) -> None:
    """Add one frame's squared errors, by each line's share of its row of blocks, and plainly."""
    for y in range(len(source)):
        weighted, plain, share = by_column[row_of[y]], by_pixel[y], shares[y]
        for x in range(source.shape[1]):
            error = np.float32(source[y, x]) - np.float32(shown[y, x])
            weighted[x] += share * error * error
            plain[x] += error * error


def _scaled(span: slice, factor: int) -> slice:
    return slice(span.start * factor, span.stop * factor)


def _edges_of(grid: Grid, rows: slice, columns: slice) -> tuple[Ints, Ints]:
    """From the top left of those rows and columns."""
    y_edges = np.array(grid.y_edges[rows.start : rows.stop + 1])
    x_edges = np.array(grid.x_edges[columns.start : columns.stop + 1])
    return y_edges - y_edges[0], x_edges - x_edges[0]


def _means(values: Floats, edges: Ints, axis: int) -> Floats:
    """A narrow block can have cells with no pixels. Such a cell takes the next pixel's value."""
    sums = np.add.reduceat(values, edges[:-1], axis=axis)
    return (sums.swapaxes(axis, -1) / np.maximum(np.diff(edges), 1)).swapaxes(axis, -1)


@dataclass(frozen=True, slots=True)
class ViewedErrors:
    """One segment's table, reduced to what one viewer looked at. It is the same on any network."""

    in_view: Floats  # [frames, tiles]: each tile's share of the viewport
    error: Floats  # [frames, tiles, layers]: its part of the viewport's weighted MSE

    @classmethod
    def reduce(cls, errors: Errors, recipe: Recipe, angles_rad: Floats, view: Viewport) -> Self:
        coverage = view.coverage(angles_rad, recipe.cell_grid)
        (rows, columns), (down, across) = recipe.block_grid.shape, recipe.cells_per_block
        ever = coverage.max(axis=0).reshape(rows, down, columns, across)
        row, column = np.nonzero(ever.max(axis=1).max(axis=2))

        def by_block(cells: Floats) -> Floats:
            """Shapes: [batch, cell rows, cell columns] -> [blocks ever in view, batch, cells]."""
            nested = cells.reshape(len(cells), rows, down, columns, across)
            return nested[:, row, :, column].reshape(len(row), len(cells), -1)

        covered, pattern = by_block(coverage), by_block(errors.pattern)
        areas = by_block(recipe.cell_grid.solid_angles()[None].astype(np.float32))
        # Scaled to a mean of 1, so that a block wholly in view counts just its own MSE.
        pattern *= areas.sum(axis=-1, keepdims=True) / (pattern @ areas.mT)
        parts = (covered @ pattern.mT) * errors.block_mse.T[column, row]  # [blocks, frames, layers]

        tiles = recipe.block_tiles[row, column]
        seen = np.zeros((len(recipe.tiling), len(coverage)))
        error = np.zeros((len(seen), *parts.shape[1:]))
        for tile in np.unique(tiles):
            seen[tile] = covered[tiles == tile].sum(axis=(0, 2))
            error[tile] = parts[tiles == tile].sum(axis=0)
        total = seen.sum(axis=0)[:, None]
        return cls(seen.T.copy() / total, error.swapaxes(0, 1).copy() / total[..., None])

    def quality_db(
        self, showing: Ints, layers: Ints, is_counted: Bools
    ) -> tuple[Floats, Floats, tuple[float, float]]:
        """Score the frames, given which stream fills each tile and each stream's layer.

        Returns each frame's WS-PSNR, or NaN if it is not counted, and each stream's share of the
        view, summed over the frames. Last come the means of the WS-PSNR and of the deviation of
        the tiles' own. Shapes: [frames, tiles], [streams], [frames] -> [frames], [streams].
        """
        return _quality_db(self.in_view, self.error, showing, layers, is_counted)


_decibels: Any = compiled()(decibels)  # of one number at a time


@compiled()
def _quality_db(
    in_view: Floats, error: Floats, showing: Ints, layers: Ints, is_counted: Bools
) -> tuple[Floats, Floats, tuple[float, float]]:
    frames_db, shares = np.full(len(showing), np.nan), np.zeros(len(layers))
    total_db = total_spread_db = counted = 0.0
    for frame in range(len(showing)):
        if not is_counted[frame]:
            continue
        mse = mean_db = mean_square = 0.0
        for tile, share in enumerate(in_view[frame]):
            if share > 0:
                part = error[frame, tile, layers[showing[frame, tile]]]
                tile_db = _decibels(part / share)
                mse, mean_db = mse + part, mean_db + share * tile_db
                mean_square += share * tile_db**2
                shares[showing[frame, tile]] += share
        frames_db[frame] = _decibels(mse)
        total_db, counted = total_db + frames_db[frame], counted + 1
        total_spread_db += max(mean_square - mean_db**2, 0.0) ** 0.5
    return frames_db, shares, (total_db / max(counted, 1), total_spread_db / max(counted, 1))
