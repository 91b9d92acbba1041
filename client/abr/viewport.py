"""Policies that give the predicted viewport one quality, and the rest the lowest."""

from dataclasses import dataclass

import numpy as np

from tilecast.arrays import Bools, Ints
from tilecast.client.abr.interface import Policy, Situation


@dataclass(frozen=True)
class ViewportOnly(Policy):
    """The predicted viewport at the best quality that fits, and the rest at the lowest."""

    margin_deg: float = 0

    def choose(self, situation: Situation) -> Ints:
        return one_quality_for(situation.in_view(self.margin_deg), situation)


@dataclass(frozen=True)
class TwoTier(ViewportOnly):
    """Duanmu et al. 2017: a base tier buffered far ahead, and a wide viewport fetched late."""

    fallback = True

    margin_deg: float = 15


def one_quality_for(wanted: Bools, situation: Situation) -> Ints:
    sizes = situation.size_bytes
    affordable = wanted @ sizes + ~wanted @ sizes[:, -1] <= situation.budget_bytes
    lowest = len(affordable) - 1
    return np.where(wanted, affordable.argmax() if affordable.any() else lowest, lowest)
