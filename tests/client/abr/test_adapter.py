"""The adapter that runs a `Policy`, with no player around it."""

import math
from unittest.mock import MagicMock, Mock

import numpy as np
import pytest

from fakes import FALLBACK_BYTES, segment_index
from tilecast import RunError
from tilecast.client.abr.adapter import PolicyAdapter
from tilecast.network.connections import Totals


def adapter(*choices, has_fallback=False):
    """Its rule gives 40 kb/s, its buffer holds 2 s, and it plays four segments."""
    policy, rule = Mock(), Mock(rate_bps=lambda _: 40_000)
    policy.choose.side_effect = [c if isinstance(c, str) else np.array(c) for c in choices]
    index, limits = segment_index(has_fallback=has_fallback), {"buffer_max_s": 2, "decision_s": 0}
    return PolicyAdapter(policy, rule, index, range(4), may_skip=has_fallback, **limits), policy


def outlook(position_s=0.0):
    playing = int(position_s)
    link = {"rate_bps": 1e6, "rtt_s": 0.04, "connections": 6, "totals": Totals(), "keys": None}
    starts_s = np.arange(playing, playing + 3) - position_s
    return MagicMock(
        segment=playing, starts_s=starts_s, has_started=True, lateness=2, decoders=9, **link
    )


def test_each_plan_is_the_next_segment_with_its_largest_tile_first():
    planner, _ = adapter([0, 0], [0, 2])
    assert planner.plan(outlook()).requests == [(0, 1, 0), (0, 0, 0)]
    assert planner.plan(outlook()).requests == [(1, 0, 0), (1, 1, 2)]


def test_a_full_buffer_is_waited_out_and_so_is_the_end():
    planner, policy = adapter(*[[2, 2]] * 4)
    plans = [planner.plan(outlook(0.25)) for _ in range(4)]
    assert (plans[-1].requests, plans[-1].wait_s, policy.choose.call_count) == ([], 0.75, 3)
    assert len(planner.plan(outlook(1)).requests) == 2
    assert planner.plan(outlook(1)).wait_s == math.inf


def test_the_fallback_is_paid_from_the_budget_and_a_skipped_tile_is_not_requested():
    planner, policy = adapter([3, 0], has_fallback=True)
    plan = planner.plan(outlook())
    assert policy.choose.call_args.args[0].budget_bytes == 5000 - FALLBACK_BYTES
    assert (plan.requests, plan.budget.is_passed) == ([(0, 1, 0)], True)


def test_a_segment_whose_tiles_could_no_longer_show_is_passed_over():
    planner, _ = adapter([0, 3], has_fallback=True)
    assert planner.plan(outlook(0.6)).budget.segment == 1


def test_a_policy_that_waits_is_asked_about_the_same_segment_again():
    planner, _ = adapter("wait", [0, 0])
    waiting = planner.plan(outlook())
    assert (waiting.requests, waiting.wait_s) == ([], 0.1)
    assert planner.plan(outlook()).budget.segment == 0


def test_a_policy_that_waits_for_ever_is_stopped():
    (planner, _), starved = adapter(*["wait"] * 700), outlook()
    with pytest.raises(RunError, match="waited for 60 s"):
        list(map(planner.plan, [starved] * 700))
