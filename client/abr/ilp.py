"""HSMF-Net's policy (section 4.1): every tile, weighted by its nearness to the predicted view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.abr.interface import Policy, Situation
from tilecast.solvers.allocation import Allocation, tile_weights
from tilecast.sphere.tiling import Tiling


@dataclass(frozen=True)
class Ilp(Policy):
    decision_ms = 100

    nu: float
    solve: Callable[[Allocation], Ints]

    def choose(self, situation: Situation) -> Ints:
        weights, factors = _geometry(situation.in_view().tobytes(), situation.grid)
        return self.solve(
            Allocation(
                weights=weights,
                distortion=situation.mse * factors,
                size_bytes=situation.size_bytes,
                budget_bytes=situation.budget_bytes,
                nu=self.nu,
            )
        )


@lru_cache(maxsize=4096)  # few sets of tiles are ever in view
def _geometry(in_view: bytes, tiling: Tiling) -> tuple[Floats, Floats]:
    weights = tile_weights(np.frombuffer(in_view, bool), tiling)
    return weights, tiling.sphere_factors()[:, None]
