"""Sharing a link's time among items that are due at several deadlines."""

from heapq import heapify, heappop, heappush

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.jit import compiled

NOTHING = -1


@compiled()
def pack(
    gain: Floats, cost: Floats, room: Floats, required: Bools, least: float = 0.0
) -> tuple[Ints, Floats, float]:
    """Choose at most one option of each item, for the highest total gain.

    The cost of everything that is due by a deadline must fit in that deadline's `room`. A required
    item gets at least its last option, even if that does not fit. No other step is taken unless it
    adds more than the `least` gain per cost.

    Upgrades along each item's convex hull are taken in order of gain per cost. Each deadline
    includes the earlier ones, so this is optimal except for the last upgrade at each deadline.

    Returns each item's option, that option's gain per cost, and the *price*: the gain per cost of
    the best upgrade that did not fit.

    Shapes: [deadlines, items, options] twice, [deadlines], [deadlines, items].
    """
    deadlines, items, options = gain.shape
    chosen, left = np.full((deadlines, items), NOTHING), room.copy()
    steps = [(0.0, 0, 0)][:0]  # a heap of each item's next step: its negative slope, item, option
    for due in range(deadlines):
        for item in range(items):
            if required[due, item]:
                chosen[due, item] = options - 1
                for later in range(due, deadlines):
                    left[later] -= cost[due, item, options - 1]
            to, slope = _next_step(gain[due, item], cost[due, item], chosen[due, item])
            if to != NOTHING:
                steps.append((-slope, due * items + item, to))
    heapify(steps)

    price, worth = 0.0, np.zeros((deadlines, items))
    while steps:
        negative_slope, place, to = heappop(steps)
        if -negative_slope <= least:
            break
        due, item = divmod(place, items)
        at = chosen[due, item]
        more = cost[due, item, to] - (0.0 if at == NOTHING else cost[due, item, at])
        fits = True
        for later in range(due, deadlines):
            fits &= more <= left[later]
        if not fits:
            price = max(price, -negative_slope)
            if more > left[-1] and left[-1] < room[-1] / 2:
                break  # what is left over serves the next plan better than any lesser step would
            continue
        for later in range(due, deadlines):
            left[later] -= more
        chosen[due, item], worth[due, item] = to, gain[due, item, to] / cost[due, item, to]
        to, slope = _next_step(gain[due, item], cost[due, item], to)
        if to != NOTHING:
            heappush(steps, (-slope, place, to))
    return chosen, worth, price


@compiled()
def _next_step(gain: Floats, cost: Floats, at: int) -> tuple[int, float]:
    """The option that adds most gain for its added cost, and that ratio."""
    at_gain, at_cost = (0.0, 0.0) if at == NOTHING else (gain[at], cost[at])
    best, slope = NOTHING, 0.0
    for option in range(len(gain)):
        more = max(cost[option] - at_cost, 1e-9)
        if gain[option] - at_gain > slope * more:
            best, slope = option, (gain[option] - at_gain) / more
    return best, slope
