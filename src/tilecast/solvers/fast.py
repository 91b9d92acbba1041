"""A fast solver for HSMF-Net's allocation.

Fix the mean Λ, and the shares of the weight above and below it. The objective is then a sum over
tiles, which is a knapsack problem. The solver solves that, sets Λ to the answer's mean, and
repeats. It judges every candidate by the exact objective.
"""

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.jit import compiled
from tilecast.solvers.allocation import Allocation, objective
from tilecast.solvers.knapsack import near_best, relax

ROUNDS = 4
WARM_UP_ROUNDS = 3
CANDIDATES = 8
TOLERANCE = 5e-4

_objective = compiled()(objective)


def solve(problem: Allocation) -> Ints:
    """Each tile's quality, or the lowest if nothing fits."""
    sizes, budget_bytes = np.array(problem.size_bytes, np.int64), float(problem.budget_bytes)
    if sizes.min(axis=1).sum() > budget_bytes:
        return np.full(len(sizes), sizes.shape[1] - 1)
    return _solve(problem.weights, problem.distortion, sizes, budget_bytes, float(problem.nu))


@compiled()
def _solve(weights: Floats, distortion: Floats, sizes: Ints, budget: float, nu: float) -> Ints:
    best = np.empty(len(sizes), np.int64)
    relax(_separated(weights, distortion, 0.0, 0.0, 0.0), sizes, budget, best)
    least, mean, tilt = _judge(weights, distortion, nu, best)
    for turn in range(WARM_UP_ROUNDS if nu else 0):
        trial = np.empty(len(sizes), np.int64)
        relax(_separated(weights, distortion, nu, mean, tilt), sizes, budget, trial)
        found, new_mean, new_tilt = _judge(weights, distortion, nu, trial)
        if found < least:
            least, best = found, trial
        mean, tilt = new_mean, tilt + (new_tilt - tilt) / (turn + 1)
    for _ in range(ROUNDS if nu else 1):
        cost = _separated(weights, distortion, nu, mean, tilt)
        answers = near_best(cost, sizes, budget, TOLERANCE * least, CANDIDATES)
        for rank in range(len(answers)):
            found, new_mean, new_tilt = _judge(weights, distortion, nu, answers[rank])
            if found < least:
                least, best = found, answers[rank]
            if rank == 1:
                mean, tilt = (mean + new_mean) / 2, (tilt + new_tilt) / 2
    return best


@compiled()
def _separated(weights: Floats, distortion: Floats, nu: float, mean: float, tilt: float) -> Floats:
    """Each choice's part of the objective, to first order in the change of the mean."""
    cost = np.empty(distortion.shape)
    for tile in range(len(cost)):
        for quality in range(distortion.shape[1]):
            d = distortion[tile, quality]
            cost[tile, quality] = weights[tile] * (d + nu * (abs(d - mean) - tilt * d))
    return cost


@compiled()
def _judge(
    weights: Floats, distortion: Floats, nu: float, qualities: Ints
) -> tuple[float, float, float]:
    """The objective, the mean, and the *tilt*: the weight above the mean minus the weight below."""
    chosen, mean, tilt = np.empty(len(weights)), 0.0, 0.0
    for tile in range(len(weights)):
        chosen[tile] = distortion[tile, qualities[tile]]
        mean += weights[tile] * chosen[tile]
    for tile in range(len(weights)):
        tilt += weights[tile] if chosen[tile] > mean else -weights[tile]
    return _objective(weights, chosen, nu), mean, tilt
