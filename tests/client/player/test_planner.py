from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from fakes import requests_of, segment_index, sent
from tilecast.client.player.outlook import Plan
from tilecast.client.player.planner import Planner
from tilecast.client.player.playback import Playback
from tilecast.network.connections import Totals

DECISION_S = 0.01


class Bench:
    """A planner whose segment 0 began at time 0, with a new prediction 0.1 s after each plan."""

    def __init__(self):
        index = segment_index()
        self.requests, self.link = requests_of(index)
        (playback := Playback(index.manifest.timeline, 0)).add(0)
        predictions = Mock(until_next_s=lambda _: 0.1)
        self.planner = Planner(self.requests, playback, predictions, DECISION_S)

    def plan(self, plan, takes_s=0):
        outlook = SimpleNamespace(segment=0, rate_bps=80_000, has_started=True, _step=0)
        outlook.totals, outlook.starts_s = Totals(self.link.now_s), np.array([-self.link.now_s])
        self.planner.ask(outlook)
        self.link.now_s += takes_s
        self.planner.adopt(plan)

    def taken(self, now_s, **limit):
        self.link.now_s = now_s
        return [each.media[:3] for each in iter(lambda: self.planner.take(**limit), None)]


@pytest.fixture
def bench():
    return Bench()


def test_requests_go_in_the_plans_order_once_the_decision_is_made(bench):
    bench.plan(Plan([(1, 1, 0), (1, 0, 2)]))
    assert (bench.taken(0.009), bench.taken(0.01)) == ([], [(1, 1, 0), (1, 0, 2)])


def test_a_slow_decision_is_charged_its_real_time(bench):
    bench.plan(Plan([(1, 0, 0)]), takes_s=0.3)
    bench.taken(0.3)
    assert bench.planner.decisions[1].decide_s == pytest.approx(0.3)


def test_a_new_plan_is_due_with_the_next_prediction_and_replaces_the_old(bench):
    bench.plan(Plan([(1, 0, 0)]))
    assert [bench.planner.is_due(now_s) for now_s in (0.09, 0.1)] == [False, True]
    bench.link.now_s = 0.1
    bench.plan(Plan([(1, 1, 1)]))
    assert bench.taken(0.2) == [(1, 1, 1)]


def test_a_final_plan_stands_until_its_tiles_have_come_and_its_wait_is_over(bench):
    bench.plan(Plan([(1, 0, 0)], wait_s=0.5))
    bench.link.now_s = 0.1
    bench.requests.send(request := bench.planner.take())
    assert not bench.planner.is_due(0.6)
    bench.requests.end(request)
    assert [bench.planner.is_due(now_s) for now_s in (0.4, 0.5)] == [False, True]


def test_what_is_no_better_or_was_lost_or_is_too_late_is_not_requested(bench):
    sent(bench.requests, 1, 0, 1)
    bench.requests.lost.add((1, 1, 0))
    bench.plan(Plan([(0, 0, 0), (1, 0, 1), (1, 0, 2), (1, 1, 0), (1, 0, 0)]))
    bench.planner.drop(0)
    assert bench.taken(0.1) == [(1, 0, 0)]


def test_a_plan_abandons_only_the_tiles_that_it_names(bench):
    both = [sent(bench.requests, 1, tile, 0) for tile in (0, 1)]
    bench.plan(Plan([], abandon=[(1, 1)]))
    assert [each.is_abandoned for each in both] == [False, True]


def test_a_request_is_held_back_until_the_link_is_nearly_idle(bench):
    request = sent(bench.requests, 1, 0, 0)  # 4,000 bytes, or 0.4 s
    bench.plan(Plan([(1, 1, 0)]))
    assert not bench.planner.admits(0.02)
    request.received_bytes = 3950
    bench.link.now_s = 0.395
    assert bench.planner.admits(0.395)
