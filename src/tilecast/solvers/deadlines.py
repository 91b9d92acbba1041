"""Sharing a link's time among items that are due at several deadlines."""

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.jit import compiled

NOTHING = -1


@compiled()
def pack(gain: Floats, cost: Floats, room: Floats, required: Bools) -> tuple[Ints, Floats, float]:
    """Choose at most one option of each item, for the highest total gain.

    The cost of everything that is due by a deadline must fit in that deadline's `room`. A required
    item gets at least its last option, even if that does not fit.

    Upgrades along each item's convex hull are taken in order of gain per cost. Each deadline
    includes the earlier ones, so this is optimal except for the last upgrade at each deadline.

    Returns each item's option, that option's gain per cost, and the *price*: the gain per cost of
    the best upgrade that did not fit.

    Shapes: [deadlines, items, options] twice, [deadlines], [deadlines, items].
    """
    deadlines, items, options = gain.shape
    chosen, left = np.full((deadlines, items), NOTHING), room.copy()
    steps, slopes, count = np.empty((gain.size, 4), np.int64), np.empty(gain.size), 0
    for due in range(deadlines):
        for item in range(items):
            at, at_gain, at_cost = NOTHING, 0.0, 0.0
            if required[due, item]:
                at = chosen[due, item] = options - 1
                at_gain, at_cost = gain[due, item, at], cost[due, item, at]
                for later in range(due, deadlines):
                    left[later] -= at_cost
            steepest = np.inf
            while True:
                best, slope = NOTHING, 0.0
                for option in range(options):
                    more = max(cost[due, item, option] - at_cost, 1e-9)
                    if gain[due, item, option] - at_gain > slope * more:
                        best, slope = option, (gain[due, item, option] - at_gain) / more
                if best == NOTHING:
                    break
                steepest = min(
                    slope, steepest * (1 - 1e-9)
                )  # so that an item's steps stay in order
                steps[count, 0], steps[count, 1], steps[count, 2] = due, item, at
                steps[count, 3], slopes[count] = best, -steepest
                at, at_gain, at_cost = best, gain[due, item, best], cost[due, item, best]
                count += 1

    price, worth = 0.0, np.zeros((deadlines, items))
    for step in np.argsort(slopes[:count]):
        due, item, at, to = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        if chosen[due, item] != at:
            continue
        more = cost[due, item, to] - (0.0 if at == NOTHING else cost[due, item, at])
        fits = True
        for later in range(due, deadlines):
            fits &= more <= left[later]
        if fits:
            for later in range(due, deadlines):
                left[later] -= more
            chosen[due, item], worth[due, item] = to, gain[due, item, to] / cost[due, item, to]
        elif more > left[-1] and left[-1] < room[-1] / 2:
            # The remaining room is worth more to the next plan than to a poorer upgrade now.
            return chosen, worth, max(price, -slopes[step])
        else:
            price = max(price, -slopes[step])
    return chosen, worth, price
