"""TCP in the model. On `FAST`, a full packet takes one millisecond."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from links import FAST, PACKET, arrivals_s, connect, ended_by, send
from tilecast.network.loss import RandomLoss
from tilecast.traces.profiles import parse_profile

INSTANT = parse_profile("100G")


def lose(monkeypatch, number):
    """Lose one packet. The handshake's two come first, and then each request's one."""

    def last_lost(_, packets):
        nonlocal number
        number -= packets
        return number + packets if -packets < number <= 0 else 0

    monkeypatch.setattr(RandomLoss, "last_lost", last_lost)


def test_a_short_packet_has_the_same_overhead_as_a_full_one():
    assert arrivals_s(FAST, 0, 1, [PACKET + 98]) == pytest.approx([(1500 + 150) * 8 / 12e6])


@pytest.mark.parametrize(("packets", "rounds"), [(10, 1), (11, 2), (30, 2), (31, 3), (60, 3)])
def test_slow_start_begins_with_ten_packets_and_doubles(packets, rounds):
    [ended_s] = arrivals_s(INSTANT, 0.1, 1, [packets * PACKET])
    assert math.floor(ended_s / 0.1) == 1 + rounds


def test_a_connection_that_has_been_used_keeps_its_window():
    first_s, second_s = arrivals_s(INSTANT, 0.1, 1, [300 * PACKET] * 2)
    assert first_s > 0.6  # a handshake, and 10, 20, 40, 80 and 150 packets
    assert second_s - first_s < 0.2


@pytest.mark.parametrize("queue_s", [0.2, 1])
def test_a_long_response_fills_the_link(queue_s):
    [ended_s] = arrivals_s(FAST, 0.04, 1, [9000 * PACKET], queue_s=queue_s)
    assert 9.08 < ended_s < 9.08 + 3 * 0.04  # 10 and 20 packets don't fill a round trip's 40


def test_the_last_packets_of_a_response_that_overflows_wait_for_a_timeout():
    def ended_s(queue_s):
        return arrivals_s(FAST, 0.1, 1, [8 * PACKET], queue_s=queue_s)[0]

    assert ended_s(0.0075) == pytest.approx(0.208)
    assert ended_s(0.0065) > 0.208 + 0.1 + 0.2


@pytest.mark.parametrize(
    ("number", "least_s", "most_s"),
    [(1, 1, 1), (3, 0.3, 0.35), (4, 0.09, 0.11), (13, 0.4, 0.45)],
    ids=["handshake", "request", "first packet", "last packet"],
)
def test_a_lost_packet_costs_a_round_trip_or_a_timeout(monkeypatch, number, least_s, most_s):
    lose(monkeypatch, number)
    [ended_s] = arrivals_s(FAST, 0.1, 1, [10 * PACKET], loss=0.01)
    assert least_s <= round(ended_s - 0.21, 6) <= most_s


@pytest.mark.parametrize(("protocol", "is_held"), [("http1", False), ("h2", True)])
def test_only_http2_holds_other_responses_behind_a_lost_packet(monkeypatch, protocol, is_held):
    lose(monkeypatch, 5 if protocol == "h2" else 7)  # the first response's first
    first_s, second_s = arrivals_s(FAST, 0.1, 2, [5 * PACKET, PACKET], protocol, loss=0.01)
    assert first_s > 0.3
    assert second_s == pytest.approx(first_s if is_held else 0.206)


def test_the_stated_share_is_lost_at_places_that_the_seed_decides():
    def lost(seed):
        loss = RandomLoss(0.02, seed)
        return [number for number in range(10_000) if loss.last_lost(1)]

    assert len(lost(0)) == len(lost(1)) == 200
    assert lost(0) == lost(0) != lost(1)


@settings(max_examples=25)
@given(
    profile=st.sampled_from(["200k", "30M", "steps:2M,0,100k,every=0.3"]),
    sizes=st.lists(st.integers(400, 60_000), min_size=1, max_size=6),
    rtt_s=st.sampled_from([0, 0.02, 0.3]),
    protocol=st.sampled_from(["http1", "h2"]),
    queue_s=st.sampled_from([0, 0.05, 1]),
    loss=st.sampled_from([0, 0.2]),
)
def test_every_response_ends_within_the_capacity_whenever_the_clock_stops(profile, sizes, **link):
    def ends_s(step_s):
        _, connections = connect(capacity, limit=6, **link)
        sent = [send(connections, size) for size in sizes]
        while connections.free < 6:
            assert connections.link.next_event_s < math.inf
            ended_by(connections, connections.link.now_s + step_s)
            connections.totals()
        return [each.ended_s for each in sent]

    capacity = parse_profile(profile)
    assert ends_s(math.inf) == ends_s(0.013)
    assert capacity.bits_by(max(ends_s(math.inf))) >= 8 * sum(sizes) * 1500 / 1448 - 1
