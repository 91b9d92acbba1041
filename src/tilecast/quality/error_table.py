"""The error of each small part of a picture, measured once, so that a WS-PSNR is a weighted sum.

Tiles divide into blocks, and blocks into cells. The table has each block's error in each frame,
and how that error lies among the block's cells on average over the segment. The pattern matters
only for blocks that the viewport's edge cuts, and saves storing every cell of every frame.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from tilecast.arrays import Floats, Ints, Pixels
from tilecast.dash.manifest import Manifest, Representation
from tilecast.dash.recipe import Recipe
from tilecast.dash.sidecars import Errors
from tilecast.quality.wspsnr import decibels, row_weights
from tilecast.sphere.grid import Grid, Region
from tilecast.sphere.viewport import Viewport

_CACHED_PIXELS = 2**17  # errors are summed in pieces that stay in the processor's cache


class ErrorMeter:
    """Fills in one segment's table, a stream at a time."""

    def __init__(self, recipe: Recipe, manifest: Manifest, segment: int) -> None:
        self.errors = Errors.blank(recipe, manifest, segment)
        self._recipe = recipe
        self._layer_of = manifest.layer_of
        self._index_of = {each.id: index for index, each in enumerate(manifest)}

    def measure(self, stream: Representation, source: Pixels, decoded: Pixels) -> None:
        """Shapes: [frames, height, width] of the stream's region."""
        blocks, cells, region = self._recipe.block_grid, self._recipe.cell_grid, stream.region
        y_edges, x_edges = _edges_within(blocks, region)
        weights = row_weights(blocks.picture.height)[region.rows].astype(np.float32)
        by_column = np.empty((len(source), len(y_edges) - 1, region.width), np.float32)
        by_pixel = np.zeros(source.shape[1:], np.float32)
        for row, (top, bottom) in enumerate(pairwise(y_edges)):
            shares = weights[top:bottom] / weights[top:bottom].sum()
            at_once = max(1, _CACHED_PIXELS // by_pixel[top:bottom].size)
            for first in range(0, len(source), at_once):
                frames = slice(first, first + at_once)
                part = frames, slice(top, bottom)
                error = np.subtract(source[part], decoded[part], dtype=np.float32)
                squared = np.square(error, out=error)
                by_column[frames, row] = np.einsum("y,fyx->fx", shares, squared)
                by_pixel[top:bottom] += squared[0] if at_once == 1 else squared.sum(axis=0)
        by_pixel /= len(source)

        block_mse = _means(by_column, x_edges, axis=2)
        cell_y_edges, cell_x_edges = _edges_within(cells, region)
        cell_mse = _means(_means(by_pixel, cell_y_edges, axis=0), cell_x_edges, axis=1)
        usual_mse = np.kron(block_mse.mean(axis=0), np.ones(self._recipe.cells_per_block))

        layer = self._layer_of[stream.id]
        self.errors.block_mse[layer, :, *blocks.within(region)] = block_mse
        self.errors.pattern[layer, *cells.within(region)] = cell_mse / np.maximum(usual_mse, 1e-9)
        self.errors.stream_mse[self._index_of[stream.id]] = by_pixel.mean(dtype=np.float64)


def _edges_within(grid: Grid, region: Region) -> tuple[Ints, Ints]:
    rows, columns = grid.within(region)
    return (
        np.array(grid.y_edges[rows.start : rows.stop + 1]) - region.y,
        np.array(grid.x_edges[columns.start : columns.stop + 1]) - region.x,
    )


def _means(values: Floats, edges: Ints, axis: int) -> Floats:
    sums = np.add.reduceat(values, edges[:-1], axis=axis)
    return (sums.swapaxes(axis, -1) / np.diff(edges)).swapaxes(axis, -1)


@dataclass(frozen=True, slots=True)
class ViewedErrors:
    """One segment's table, reduced to what one viewer looked at. It holds for any network."""

    in_view: Floats  # [frames, tiles]: each tile's share of the viewport
    error: Floats  # [frames, tiles, layers]: its part of the viewport's weighted MSE

    @classmethod
    def reduce(cls, errors: Errors, recipe: Recipe, angles_rad: Floats, view: Viewport) -> Self:
        def by_block(cells: Floats) -> Floats:
            return _grouped(cells, recipe.cells_per_block)

        def summed_by_tile(blocks: Floats) -> Floats:
            nested = blocks.reshape(-1, *recipe.block_grid.shape)
            return _grouped(nested, recipe.blocks_per_tile).sum(axis=-1, dtype=np.float64)

        coverage = view.coverage(angles_rad, recipe.cell_grid).astype(np.float32)
        covered = by_block(coverage)  # [blocks, frames, cells]
        pattern = by_block(errors.pattern)  # [blocks, layers, cells]
        areas = by_block(recipe.cell_grid.solid_angles()[None].astype(np.float32))
        # Scaled to a mean of 1, so that a block wholly in view counts just its own MSE.
        pattern = pattern * (areas.sum(axis=-1, keepdims=True) / (pattern @ areas.mT))
        weights = (covered @ pattern.mT).T  # [layers, frames, blocks]

        seen = summed_by_tile(covered.sum(axis=-1).T).T
        total = seen.sum(axis=1, keepdims=True)
        error = summed_by_tile(weights * errors.block_mse.reshape(weights.shape))
        error = error.reshape(-1, *weights.shape[:2]).transpose(2, 0, 1)
        return cls(seen / total, error / total[..., None])

    def quality_db(self, shown_layers: Ints) -> tuple[Floats, Floats]:
        """Each frame's WS-PSNR, and the deviation of its tiles' own, by their shares of the view.

        Shapes: [frames, tiles] -> [frames] twice.
        """
        frames, tiles = shown_layers.shape
        errors = self.error[np.arange(frames)[:, None], np.arange(tiles), shown_layers]
        tiles_db = decibels(errors / np.maximum(self.in_view, 1e-30))
        tiles_db -= np.vecdot(self.in_view, tiles_db)[:, None]
        return decibels(errors.sum(axis=1)), np.sqrt(np.vecdot(self.in_view, tiles_db**2))


def _grouped(values: Floats, group: tuple[int, int]) -> Floats:
    """Shapes: [batch, rows, columns] -> [groups, batch, members of a group]."""
    batch, rows, columns = values.shape
    nested = values.reshape(batch, rows // group[0], group[0], columns // group[1], group[1])
    return nested.transpose(1, 3, 0, 2, 4).reshape(-1, batch, group[0] * group[1])
