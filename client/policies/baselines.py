"""The usual baselines. Each is our reimplementation, from its published description."""

from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Ints
from tilecast.client.policies.interface import Policy, Situation


class Monolithic(Policy):
    """The whole picture, at the best quality that the budget allows."""

    tiling = "whole"

    def choose(self, situation: Situation) -> Ints:
        return _one_quality_for(np.ones(1, bool), situation)


@dataclass(frozen=True)
class ViewportOnly(Policy):
    """The predicted viewport at the best quality that fits, and the rest at the lowest."""

    margin_deg: float = 0

    def choose(self, situation: Situation) -> Ints:
        return _one_quality_for(situation.in_view(self.margin_deg), situation)


@dataclass(frozen=True)
class TwoTier(ViewportOnly):
    """Duanmu et al. 2017: a base tier buffered far ahead, and a wide viewport fetched late."""

    fallback = True

    margin_deg: float = 15


def _one_quality_for(wanted: Bools, situation: Situation) -> Ints:
    sizes = situation.size_bytes
    affordable = wanted @ sizes + ~wanted @ sizes[:, -1] <= situation.budget_bytes
    lowest = len(affordable) - 1
    return np.where(wanted, affordable.argmax() if affordable.any() else lowest, lowest)
