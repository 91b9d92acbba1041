"""HSMF-Net's policy (section 4.1): every tile, weighted by its nearness to the predicted view."""

from collections.abc import Callable
from dataclasses import dataclass

from tilecast.arrays import Ints
from tilecast.client.policies.interface import Policy, Situation
from tilecast.delivery.allocation import Allocation, tile_weights


@dataclass(frozen=True)
class Ilp(Policy):
    decision_ms = 100

    nu: float
    solve: Callable[[Allocation], Ints]

    def choose(self, situation: Situation) -> Ints:
        return self.solve(
            Allocation(
                weights=tile_weights(situation.in_view().reshape(situation.grid.shape)),
                distortion=situation.mse * situation.grid.sphere_factors()[:, None],
                size_bytes=situation.size_bytes,
                budget_bytes=situation.budget_bytes,
                nu=self.nu,
            )
        )
