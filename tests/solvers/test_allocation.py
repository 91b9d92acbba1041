from itertools import product

import highspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from tilecast.client.abr.ilp import Ilp
from tilecast.solvers import fast
from tilecast.solvers.allocation import Allocation, greedy, tile_weights
from tilecast.solvers.deadlines import NOTHING, pack
from tilecast.solvers.ilp import Limits, solve
from tilecast.sphere.tiling import Tiling


def random_problem(seed, tiles, qualities, nu, fullness):
    rng = np.random.default_rng(seed)
    sizes = -np.sort(-rng.integers(400, 60_000, (tiles, qualities)))
    distortion = np.sort(rng.lognormal(2, 1.5, (tiles, qualities))) * 10.0 ** rng.integers(-2, 2)
    budget = sizes[:, -1].sum() + fullness * (sizes[:, 0] - sizes[:, -1]).sum()
    return Allocation(rng.dirichlet(np.ones(tiles)), distortion, sizes, budget, nu)


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0, 0.4, 1, 3]), st.floats(0, 1.1))
def test_the_ilp_matches_brute_force_on_up_to_six_tiles(seed, tiles, nu, fullness):
    problem = random_problem(seed, tiles, 4, nu, fullness)
    choices = np.array(list(product(range(4), repeat=tiles)))
    # Eq. 11 to 15 as the paper writes them, over its indicator a[i, j].
    a = np.eye(4)[choices]
    w, d = problem.weights[:, None], problem.distortion
    mean = (w * d * a).sum(axis=(1, 2))
    costs = mean + nu * (w * np.abs(d - mean[:, None, None]) * a).sum(axis=(1, 2))
    best = costs[(problem.size_bytes * a).sum(axis=(1, 2)) <= problem.budget_bytes].min()

    exact, by_default = solve(problem, Limits(gap=0, nodes=10**6)), solve(problem)
    assert problem.fits(exact)
    assert problem.cost(exact) == pytest.approx(best, rel=1e-5)
    assert problem.fits(by_default)
    assert problem.cost(by_default) == pytest.approx(best, rel=1.1e-3)
    quick = fast.solve(problem)
    assert problem.fits(quick)
    assert nu or problem.cost(quick) == pytest.approx(best, rel=1e-3)


def test_a_solve_is_the_same_after_other_code_has_used_highs_with_more_threads():
    problem = random_problem(0, 32, 5, 0.4, 0.3)
    before = problem.cost(solve(problem))
    assert before < problem.cost(greedy(problem))
    highspy.Highs.resetGlobalScheduler(True)
    other = highspy.Highs()
    other.silent()
    other.setOptionValue("threads", 2)
    other.minimize(other.addBinary())
    assert problem.cost(solve(problem)) == before


@pytest.mark.parametrize("nu", [0, 0.4, 1])
def test_the_fast_solver_matches_highs_on_a_sessions_problems(package, ladder_bps, nu):
    gaps = []

    def both(problem):
        quick = fast.solve(problem)
        gaps.append(problem.cost(quick) / problem.cost(solve(problem)) - 1)
        return quick

    session = {"head": "synthetic", "predictor": "static", "buffer_target_s": 1.5}
    tilecast.stream(package, bandwidth=f"{ladder_bps[1]}", policy=Ilp(nu, both), **session)
    assert len(gaps) == 8
    assert np.mean(gaps) < 1e-3
    assert max(gaps) < 1e-2


@given(st.integers(0, 10**6))
def test_packing_keeps_each_deadline_and_is_within_a_step_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    gain, cost = -np.sort(-rng.uniform(0.1, 1, (2, 2, 3, 2)))
    room = np.sort(rng.uniform(0.2, 4, 2))
    gains, costs = (np.pad(each, ((0, 0), (0, 0), (0, 1))).reshape(6, 3) for each in (gain, cost))

    def worth(choices):
        spent = costs[range(6), choices].reshape(2, 3).sum(axis=1).cumsum()
        return gains[range(6), choices].sum() if (spent <= room + 1e-9).all() else -np.inf

    best = max(map(worth, product(range(3), repeat=6)))
    found = worth(pack(gain, cost, room, np.zeros((2, 3), bool))[0].ravel())
    assert best - 2 * gain.max() <= found <= best


def test_packing_takes_the_best_value_and_whatever_is_required():
    gain, cost = np.array([[[9.0, 6], [4, 3], [1, 0.5]]]), np.array([[[3.0, 1]] * 3])
    free, last = np.zeros((1, 3), bool), np.array([[False, False, True]])
    assert pack(gain, cost, np.array([4.0]), free)[0].tolist() == [[0, 1, NOTHING]]
    assert pack(gain, cost, np.array([0.5]), last)[0].tolist() == [[NOTHING, NOTHING, 1]]
    assert pack(gain, cost, np.array([99.0]), free, 2.0)[0].tolist() == [[1, 1, NOTHING]]


@pytest.mark.parametrize("limits", [Limits(nodes=1), Limits(time_s=1e-9), Limits(gap=0.5)])
def test_a_solve_that_is_cut_short_still_fits_the_budget(limits):
    problem = random_problem(1, 32, 5, 1.0, 0.3)
    assert problem.fits(solve(problem, limits))


@pytest.mark.parametrize("solver", [solve, fast.solve])
def test_when_nothing_fits_every_tile_takes_the_lowest_quality(solver):
    assert solver(random_problem(1, 8, 5, 0.4, -0.01)).tolist() == [4] * 8


def test_the_variance_term_evens_out_the_tiles():
    distortion, sizes = np.array([[1.0, 10], [9, 15]]), np.array([[2, 1], [2, 1]])
    plain, evened = (Allocation(np.full(2, 0.5), distortion, sizes, 3, nu) for nu in (0, 1))
    assert solve(plain).tolist() == [0, 1]
    assert solve(evened).tolist() == [1, 0]


def test_weights_fall_with_distance_and_wrap_at_the_seam():
    in_view = np.zeros((4, 8), bool)
    in_view[1, 0] = True
    weights = tile_weights(in_view.ravel(), Tiling.even(4, 8, 250, 126)).reshape(4, 8)
    assert weights.sum() == pytest.approx(1)
    relative = weights / weights[1, 0]
    assert relative[1] == pytest.approx([1, 1 / 2, 1 / 5, 1 / 10, 1 / 17, 1 / 10, 1 / 5, 1 / 2])
    assert relative[3, 7] == pytest.approx(1 / 6)
