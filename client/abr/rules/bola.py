"""BOLA-BASIC (Spiteri et al., INFOCOM 2016), as we reimplemented it."""

import numpy as np

from tilecast.client.abr.rules.interface import Conditions, RateRule


class Bola(RateRule):
    """Chooses a quality from the buffer alone."""

    GAMMA_P = 5

    def rate_bps(self, conditions: Conditions) -> float:
        rates_bps = conditions.nominal_bps
        utilities = np.log(rates_bps / rates_bps.min()) + self.GAMMA_P
        # V is such that the best quality stops paying just as the buffer is full.
        scores = conditions.buffer_max_s / utilities.max() * utilities - conditions.buffer_s
        return float(conditions.ladder_bps[0, (scores / rates_bps).argmax()])
