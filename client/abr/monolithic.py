"""The baseline without tiles."""

import numpy as np

from tilecast.arrays import Ints
from tilecast.client.abr.interface import Policy, Situation
from tilecast.client.abr.viewport import one_quality_for


class Monolithic(Policy):
    """The whole picture, at the best quality that the budget allows."""

    tiling = "whole"

    def choose(self, situation: Situation) -> Ints:
        return one_quality_for(np.ones(1, bool), situation)
