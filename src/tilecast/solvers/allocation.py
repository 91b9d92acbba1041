"""The choice of one quality for each tile (HSMF-Net, Eq. 7 to 15)."""

from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.solvers.knapsack import relax
from tilecast.sphere.tiling import Tiling


def tile_weights(in_view: Bools, tiling: Tiling) -> Floats:
    """Relevance of each tile, summing to 1 (Eq. 7). Shapes: [tiles] -> [tiles].

    Distance is in tile pitches, to the nearest tile in view, and wraps at the seam.
    """
    weights = 1 / (1 + (tiling.steps_to(in_view) ** 2).sum(axis=-1).min(axis=1))
    return weights / weights.sum()


def objective(weights: Floats, distortion: Floats, nu: float) -> float:
    """Eq. 11 to 13: the weighted distortion, plus ν times its spread among the tiles.

    It is written as plain loops, because the fast solver compiles it.
    """
    mean = spread = 0.0
    for tile in range(len(weights)):
        mean += weights[tile] * distortion[tile]
    for tile in range(len(weights)):
        spread += weights[tile] * abs(distortion[tile] - mean)
    return mean + nu * spread


@dataclass(frozen=True, slots=True)
class Allocation:
    """Minimise Λ + ν·Ξ within a budget. Qualities run from best to worst."""

    weights: Floats  # [tiles]
    distortion: Floats  # [tiles, qualities], on the sphere (Eq. 9)
    size_bytes: Ints  # [tiles, qualities]
    budget_bytes: float
    nu: float

    def cost(self, qualities: Ints) -> float:
        chosen = self.distortion[np.arange(len(qualities)), qualities]
        return objective(self.weights, chosen, self.nu)

    def fits(self, qualities: Ints) -> bool:
        return self.size_bytes[np.arange(len(qualities)), qualities].sum() <= self.budget_bytes


def greedy(problem: Allocation) -> Ints:
    """Start from the smallest choices, and keep taking the upgrade that most lowers Λ per byte."""
    qualities = np.empty(len(problem.weights), np.int64)
    weighted = problem.weights[:, None] * problem.distortion
    relax(weighted, np.array(problem.size_bytes, np.int64), float(problem.budget_bytes), qualities)
    return qualities
