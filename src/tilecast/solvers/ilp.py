"""The allocation as a mixed-integer linear programme, stated in Pyomo and solved by HiGHS."""

import math
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from pyomo.core import Binary, ConcreteModel, Constraint, NonNegativeReals, Objective, Var, quicksum
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler

from tilecast.arrays import Ints
from tilecast.errors import RunError
from tilecast.solvers.allocation import Allocation, greedy

HIGHS_OPTIONS = {
    "output_flag": False,
    "threads": 1,  # with limits on gap and nodes alone, a solve then repeats bit for bit
    # On problems this small, these cost more time than the search that they save.
    "mip_allow_cut_separation_at_nodes": False,
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 0,  # no strong branching
    "mip_allow_restart": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_heuristic_run_feasibility_jump": False,
}


@dataclass(frozen=True, slots=True)
class Limits:
    gap: float = 1e-3
    nodes: int = 500
    time_s: float = math.inf


def solve(problem: Allocation, limits: Limits = Limits()) -> Ints:
    """Each tile's quality: the best found within the limits, or the lowest if nothing fits."""
    tiles, qualities = problem.size_bytes.shape
    # Starting from an answer that fits guarantees a fair result, whichever limit stops the search.
    start = greedy(problem)
    if not problem.fits(start):
        return np.full(tiles, qualities - 1)
    model = _model(problem, start)
    _improve(model, limits)
    picks = np.array([pick.value for pick in model.pick.values()]).reshape(tiles, qualities)
    found = picks.argmax(axis=1)
    return found if problem.fits(found) else start  # HiGHS has a tolerance; the budget has none


def _model(problem: Allocation, start: Ints) -> Any:
    """Each tile picks one quality, so Ξ needs one variable for each tile and no quadratic term.

    The weighted deviations from the mean sum to 0, so Ξ is twice the sum of the positive ones.
    """
    tiles, qualities = map(range, problem.size_bytes.shape)
    weights, sizes = problem.weights.tolist(), problem.size_bytes.tolist()
    # The cost is scaled to about 1, which suits the solver's absolute tolerances.
    distortion = problem.distortion / (problem.cost(start) or 1)
    at_start = distortion[tiles, start]
    mean_at_start = float(problem.weights @ at_start)

    model = ConcreteModel()
    pick = model.pick = Var(
        tiles, qualities, domain=Binary, initialize=lambda _, i, j: int(start[i] == j)
    )
    mean = model.mean = Var(domain=NonNegativeReals, initialize=mean_at_start)
    above = model.above = Var(
        tiles, domain=NonNegativeReals, initialize=lambda _, i: max(0, at_start[i] - mean_at_start)
    )
    chosen = [quicksum(float(distortion[i, j]) * pick[i, j] for j in qualities) for i in tiles]
    spent = quicksum(sizes[i][j] * pick[i, j] for i in tiles for j in qualities)

    model.is_mean = Constraint(expr=mean == quicksum(weights[i] * chosen[i] for i in tiles))
    model.is_above = Constraint(tiles, rule=lambda _, i: above[i] >= chosen[i] - mean)
    spread = 2 * quicksum(weights[i] * above[i] for i in tiles)
    model.cost = Objective(expr=mean + problem.nu * spread)  # Eq. 11 to 13
    model.budget = Constraint(expr=spent <= math.floor(problem.budget_bytes))  # Eq. 14
    model.one_each = Constraint(  # Eq. 15
        tiles, rule=lambda _, i: quicksum(pick[i, j] for j in qualities) == 1
    )
    return model


def _improve(model: Any, limits: Limits) -> None:
    """Move the model's variables from their values to the best solution found.

    Pyomo's own interface to HiGHS redirects the whole process's stdout and stderr while it solves,
    which would swallow what other threads print. So HiGHS is handed the model's matrices.
    """
    form = LinearStandardFormCompiler().write(model)  # minimise c·x where A·x <= rhs
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = form.A.shape
    lp.col_cost_ = form.c.toarray()[0]
    lp.col_lower_ = np.zeros(lp.num_col_)
    lp.col_upper_ = np.array([1 if x.is_binary() else math.inf for x in form.columns])
    lp.row_lower_, lp.row_upper_ = np.full(lp.num_row_, -math.inf), form.rhs
    matrix = lp.a_matrix_
    matrix.start_, matrix.index_, matrix.value_ = form.A.indptr, form.A.indices, form.A.data
    kinds = highspy.HighsVarType
    lp.integrality_ = [kinds.kInteger if x.is_binary() else kinds.kContinuous for x in form.columns]

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    stops = {"mip_rel_gap": limits.gap, "mip_max_nodes": limits.nodes, "time_limit": limits.time_s}
    for name, value in (HIGHS_OPTIONS | stops).items():
        highs.setOptionValue(name, value)
    highs.passModel(lp)
    solution = highspy.HighsSolution()
    solution.col_value = [x.value for x in form.columns]
    highs.setSolution(solution)
    if highs.run() == highspy.HighsStatus.kError:
        # If other code has used more threads, HiGHS refuses one thread until its pool is reset.
        highspy.Highs.resetGlobalScheduler(True)
        if highs.run() == highspy.HighsStatus.kError:
            raise RunError(f"HiGHS failed: {highs.modelStatusToString(highs.getModelStatus())}")
    if highs.getInfo().primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        for variable, value in zip(form.columns, highs.getSolution().col_value, strict=True):
            variable.set_value(value, skip_validation=True)
