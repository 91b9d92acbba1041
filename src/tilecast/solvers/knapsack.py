"""The multiple-choice knapsack: one option of each item, for the least cost within a budget."""

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.jit import compiled

MOST_STATES = 512


@compiled()
def relax(cost: Floats, size: Ints, budget: float, chosen: Ints) -> float:
    """Write a greedy answer into `chosen`, and return a byte's price in the linear relaxation.

    Shapes: [items, options] twice, [items].
    """
    items, options = cost.shape
    steps, slopes, left = np.empty(items, np.int64), np.empty(items), budget
    for item in range(items):
        chosen[item] = np.argmin(size[item])
        left -= size[item, chosen[item]]
    price, changed = 0.0, -1
    while True:
        for item in range(items):
            if changed in (-1, item):
                at, slopes[item] = chosen[item], 0.0
                for option in range(options):
                    more = size[item, option] - size[item, at]
                    slope = (cost[item, at] - cost[item, option]) / max(more, 1e-6)
                    if slope > slopes[item] and (price == 0 or more <= left):
                        steps[item], slopes[item] = option, slope
        changed = int(np.argmax(slopes))
        if slopes[changed] == 0:
            return price
        more = size[changed, steps[changed]] - size[changed, chosen[changed]]
        if more <= left:
            chosen[changed], left = steps[changed], left - more
        elif price == 0:
            price = slopes[changed]


@compiled()
def near_best(cost: Floats, size: Ints, budget: float, slack: float, most: int) -> Ints:
    """The greedy answer, then up to `most` answers within `slack` of the best, cheapest first.

    An option's priced cost is its cost plus its size times the price of a byte. Its *regret* is how
    far that exceeds the lowest priced cost of its item. An answer costs the relaxation's bound,
    plus its regrets, plus the price of its unspent bytes. So a good answer can only hold options
    with little regret. Dynamic programming over sizes searches those, starting with the items that
    are cheapest to change.
    """
    items, options = cost.shape
    greedy, base = np.empty(items, np.int64), np.empty(items, np.int64)
    price = relax(cost, size, budget, greedy)
    regret, stiffness = np.empty((items, options)), np.full(items, 1e300)
    spare, to_beat = budget, price * budget
    for item in range(items):
        for option in range(options):
            regret[item, option] = cost[item, option] + price * size[item, option]
        base[item] = np.argmin(regret[item])
        least = regret[item, base[item]]
        for option in range(options):
            regret[item, option] -= least
            moved = abs(size[item, option] - size[item, base[item]])
            if moved > 0:
                stiffness[item] = min(stiffness[item], regret[item, option] / moved)
        spare -= size[item, base[item]]
        to_beat += regret[item, greedy[item]] - price * size[item, greedy[item]]

    # A state holds unspent bytes, regret and the last change. Each list has the most unspent first.
    # The three lists hold the states before this item, with its options so far, and with the next.
    states, changes = (
        np.empty((3, MOST_STATES, 3)),
        np.empty((cost.size * MOST_STATES, 3), np.int32),
    )
    states[0, 0, 0], states[0, 0, 1], states[0, 0, 2] = spare, 0.0, -1
    now, count, made = 0, 1, 0
    for _ in range(items):
        item = int(np.argmin(stiffness))
        per_byte, stiffness[item] = stiffness[item], np.inf  # the least that any change now costs
        before, count_before = now, count
        for option in range(options):
            more, worse = size[item, option] - size[item, base[item]], regret[item, option]
            if option == base[item] or worse > to_beat + slack:
                continue
            into = (now + 1) % 3 if (now + 1) % 3 != before else (now + 2) % 3
            kept, changed, filled, cheapest = 0, 0, 0, np.inf
            while (kept < count or changed < count_before) and filled < MOST_STATES:
                is_change = kept == count or (
                    changed < count_before
                    and states[before, changed, 0] - more > states[now, kept, 0]
                )
                source, row = (before, changed) if is_change else (now, kept)
                changed, kept = changed + is_change, kept + (not is_change)
                unspent = states[source, row, 0] - more * is_change
                regrets, last = states[source, row, 1] + worse * is_change, states[source, row, 2]
                to_come = min(price, per_byte) * unspent if unspent >= 0 else -per_byte * unspent
                total = regrets + price * unspent
                if regrets + to_come > to_beat + slack or total > cheapest - slack / 10:
                    continue
                if is_change:
                    changes[made, 0], changes[made, 1], changes[made, 2] = last, item, option
                    last, made = made, made + 1
                states[into, filled, 0], states[into, filled, 1] = unspent, regrets
                states[into, filled, 2], filled, cheapest = last, filled + 1, total
                to_beat = min(to_beat, total) if unspent >= 0 else to_beat
            now, count = into, filled

    while count and states[now, count - 1, 0] < 0:
        count -= 1
    answers = np.empty((1 + min(most, count), items), np.int64)
    for rank in range(len(answers)):
        for item in range(items):
            answers[rank, item] = base[item] if rank else greedy[item]
        change = int(states[now, count - rank, 2]) if rank else -1
        while change >= 0:
            answers[rank, changes[change, 1]] = changes[change, 2]
            change = changes[change, 0]
    return answers
