from itertools import product

import numpy as np
import pytest

from tilecast.client.abr.rules.bola import Bola
from tilecast.client.abr.rules.buffer import BufferRule
from tilecast.client.abr.rules.interface import Conditions
from tilecast.client.abr.rules.mpc import RobustMpc

LADDER_BPS = np.tile([4e6, 2e6, 1e6], (5, 1))


def conditions(buffer_s, *samples_bps):
    return Conditions(buffer_s, 10, 1, samples_bps[-1], samples_bps, LADDER_BPS, LADDER_BPS[0])


@pytest.mark.parametrize(("buffer_s", "expected"), [(2.5, 4e6), (3, 6e6), (2, 2e6), (0, 2e5)])
def test_the_buffer_rule(buffer_s, expected):
    assert BufferRule(2.5, 2e5).rate_bps(conditions(buffer_s, 4e6)) == expected


def test_bola_steps_up_at_the_buffer_levels_that_its_paper_gives():
    # Two rungs, one twice the other, tie where Q = V·(2·(v + γp) − (v + ln 2 + γp)).
    v = 10 / (np.log(4) + 5)
    for level_s, below_bps in ((v * (5 - np.log(2)), 1e6), (v * 5, 2e6)):
        assert Bola().rate_bps(conditions(level_s - 0.01, 1e9)) == below_bps
        assert Bola().rate_bps(conditions(level_s + 0.01, 1e3)) == 2 * below_bps


def test_mpc_spends_its_buffer_but_does_not_plan_to_stall():
    assert RobustMpc().rate_bps(conditions(1, 2.1e6)) == 2e6
    assert RobustMpc().rate_bps(conditions(9, 2.1e6)) == 4e6
    assert RobustMpc().rate_bps(conditions(0, 5e5)) == 1e6


def test_mpc_grows_careful_after_a_wrong_forecast():
    steady, surprised = RobustMpc(), RobustMpc()
    steady.rate_bps(conditions(1, 4.4e6))
    surprised.rate_bps(conditions(1, 6.6e6))
    assert steady.rate_bps(conditions(1, 4.4e6, 4.4e6)) == 4e6
    assert surprised.rate_bps(conditions(1, 6.6e6, 3.3e6)) == 2e6  # the same harmonic mean


@pytest.mark.parametrize("seed", range(12))
def test_mpc_looks_five_segments_ahead_with_any_number_of_qualities(seed):
    random, qualities = np.random.default_rng(seed), 7
    ladder_bps = -np.sort(-random.uniform(2e5, 5e6, (5, qualities)))
    ladder_bps[4] *= 3  # only a horizon of five sees this
    nominal_bps, buffer_s, link_bps = ladder_bps[:4].mean(axis=0), random.uniform(1, 4), 2e6
    plans = np.array(list(product(range(qualities), repeat=5)))
    ends_s = (ladder_bps[range(5), plans] / link_bps).cumsum(axis=1)
    stall_s = np.maximum(ends_s - buffer_s - np.arange(5), 0).max(axis=1)
    changes_bps = np.abs(np.diff(nominal_bps[plans], prepend=nominal_bps[-1]))
    qoe = (nominal_bps[plans] - changes_bps).sum(axis=1) - 4 * nominal_bps[0] * stall_s
    given = Conditions(buffer_s, 10, 1, link_bps, [link_bps], ladder_bps, nominal_bps)
    first = ladder_bps[0].tolist().index(RobustMpc().rate_bps(given))
    assert qoe[plans[:, 0] == first].max() == pytest.approx(qoe.max())
